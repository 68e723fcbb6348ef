"""Schemathesis sends what the OpenAPI document allows, and what it does not.

For a longer run: EVALBOOK_TEST_EXAMPLES=100 EVALBOOK_TEST_SEED=2 pytest tests/api
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api import Api
from tests.support.everything import fill_without_addresses, rows_of

EXAMPLES, SEED = os.environ.get("EVALBOOK_TEST_EXAMPLES", "2"), os.environ.get("EVALBOOK_TEST_SEED", "1")
_CALLS_OUT = re.compile(r"^/(bindings|models|links|deliveries|experiments|proposals/.*/send)")
_TAKES_AN_ADDRESS = re.compile(r'"\w*url": \{')


def expanded(part, document):
    """As text, with every schema that it refers to."""
    text, seen = json.dumps(part), set()
    while names := set(re.findall(r'#/components/schemas/([^"]+)', text)) - seen:
        text += "".join(json.dumps(document["components"]["schemas"][name]) for name in names)
        seen |= names
    return text


def without_ways_to_call_out(document):
    """Generated addresses must never be called, so no operation that takes or calls one is left."""
    for path, operations in document["paths"].items():
        for method in set(operations) - {"get"}:
            body = expanded(operations[method].get("requestBody"), document)
            if _CALLS_OUT.search(path) or _TAKES_AN_ADDRESS.search(body):
                del operations[method]
    return document


@pytest.mark.slow
def test_no_generated_request_breaks_the_server_and_every_answer_fits_the_document(start_server, tmp_path):
    # It has no allowed hosts, and no binding, model, link or webhook that an evaluation could use.
    server = start_server("--workers", "1")
    api = Api(server, server.new_project())
    ids = fill_without_addresses(api, "words")
    document = without_ways_to_call_out(api.get("openapi.json"))
    for operations in document["paths"].values():
        keeping = [operation for method, operation in operations.items() if method != "delete"]
        for parameter in (one for operation in keeping for one in operation.get("parameters", ())):
            if parameter["in"] == "path" and parameter["name"] in ids:
                parameter["schema"]["enum"] = [ids[parameter["name"]]]
    (tmp_path / "openapi.json").write_text(json.dumps(document))
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = {
        "--url": f"{server.url}/api/v1",
        "--header": f"Authorization: Bearer {api.key}",
        "--checks": checks,
        "--phases": "fuzzing",
        "--max-examples": EXAMPLES,
        "--seed": SEED,
        "--generation-database": "none",
        "--suppress-health-check": "all",
        "--max-redirects": "0",
    }
    command = [Path(sys.executable).with_name("schemathesis"), "run", "openapi.json", "--no-shrink"]

    run = subprocess.run(
        [*command, *(f"{name}={value}" for name, value in options.items())],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    print(run.stdout, run.stderr, server.log())
    assert run.returncode == 0
    assert int(re.search(r"Tested: (\d+)", run.stdout)[1]) > 70
    rows = rows_of(api)
    assert not any(rows[table] for table in ("bindings", "model_connections", "peer_links", "outbox_messages"))
