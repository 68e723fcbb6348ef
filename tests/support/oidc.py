"""oidc-provider-mock, an OpenID provider that is not ours, in a process of its own on loopback."""

import os
import subprocess
import sys
from contextlib import contextmanager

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
    environment = os.environ | {"AUTHLIB_INSECURE_TRANSPORT": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _SERVE], env=environment, text=True, **pipes) as provider:
        yield f"http://127.0.0.1:{int(provider.stdout.readline())}"
