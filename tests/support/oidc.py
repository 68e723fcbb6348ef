"""oidc-provider-mock, an OpenID provider that is not ours, in a process of its own on loopback."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

# It needs an older Authlib than EvalBook does, which scripts/test installs here.
_LIBRARIES = Path(sys.prefix, "oidc-provider-libraries")
_SERVE = """
import sys
from oidc_provider_mock import run_server_in_thread
with run_server_in_thread(require_nonce=True) as server:
    print(server.server_port, flush=True)
    sys.stdin.read()
"""


@contextmanager
def running_provider():
    """Gives its issuer."""
    assert _LIBRARIES.is_dir(), "The provider's libraries are not installed. scripts/test installs them."
    environment = os.environ | {"PYTHONPATH": str(_LIBRARIES), "AUTHLIB_INSECURE_TRANSPORT": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _SERVE], env=environment, text=True, **pipes) as provider:
        yield f"http://127.0.0.1:{int(provider.stdout.readline())}"
