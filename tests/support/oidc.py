"""oidc-provider-mock, an OpenID provider that is not ours, in a process of its own on loopback."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

# Its last release for Python 3.11 uses parts of Authlib that 1.10 no longer has, so it gets an Authlib of its own.
_ITS_AUTHLIB = "authlib>=1.6,<1.7"
_SERVE = """
import sys
from oidc_provider_mock import run_server_in_thread
with run_server_in_thread(require_nonce=True) as server:
    print(server.server_port, flush=True)
    sys.stdin.read()
"""


def _libraries():
    folder = Path(sys.prefix, "oidc-provider-libraries")
    if not folder.exists():
        draft = tempfile.mkdtemp(dir=sys.prefix)
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", draft, _ITS_AUTHLIB]
        subprocess.run(install, check=True)
        with suppress(OSError):
            # Another test process may have been quicker.
            Path(draft).rename(folder)
    return folder


@contextmanager
def running_provider():
    """Gives its issuer."""
    environment = os.environ | {"PYTHONPATH": str(_libraries()), "AUTHLIB_INSECURE_TRANSPORT": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _SERVE], env=environment, text=True, **pipes) as provider:
        yield f"http://127.0.0.1:{int(provider.stdout.readline())}"
