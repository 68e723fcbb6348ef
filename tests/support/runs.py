"""Reading what `evalbook run --json` printed."""

import json


def body_of(result, exit_code=0):
    assert result.returncode == exit_code, result.stdout + result.stderr
    return json.loads(result.stdout)["body"]
