import base64
import hashlib
import json

import pytest
import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from evalbook.reports.signing import private_signing_key
from evalbook.reports.verify import NotIntact
from evalbook.rules.signatures import sign
from tests.support.api import EXACT
from tests.support.bundles import unzip, verify, zip_up
from tests.support.server import wait_for

AWKWARD = [18446744073709551616, 18446744073709551617, "a\0b", "x\udc00", "007", -0.0, 1e22, {"b": 1, "a": "\u2028"}]


def sha256(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@pytest.fixture
def files(api):
    suite = api.create_suite({"a": "right", "b": "right"}, [EXACT | {"min_pass_rate": 0.9}])
    return unzip(api.bundle(api.evaluate(suite, {"a": "right", "b": "wrong"}, subject={"build": "é"})))


def test_a_report_can_be_checked_with_no_evalbook_code(api, files):
    report = json.loads(files["report.json"])
    body, signed = report["body"], rfc8785.dumps(report["body"])

    key = load_pem_public_key(api.request("GET", "signing-key").content)
    key.verify(base64.b64decode(report["signature"]["value"]), signed)

    assert report == api.get(f"evaluations/{body['evaluation_id']}/report")
    assert report["digest"] == sha256(signed)
    assert body["subject_digest"] == sha256('{"build":"é"}'.encode())
    assert [body[part]["digest"] for part in ("suite", "dataset", "evidence")] == [
        sha256(files[name]) for name in ("suite.json", "dataset.jsonl", "results.jsonl")
    ]
    assert b"wrong" not in signed + files["results.jsonl"]
    manifest = json.loads(files["manifest.json"])
    assert "evalbook verify" in manifest["how_to_verify"]
    assert [manifest[name] for name in ("mode", "execution_mode", "scorers")] == [
        "offline",
        "existing_outputs",
        {"exact": 1},
    ]


def test_awkward_values_come_back_exactly_and_their_bundle_verifies(api_on_both):
    api = api_on_both
    suite = api.create_suite([{"input": value, "expected": value, "metadata": {"m": value}} for value in AWKWARD])
    outputs = AWKWARD[1:] + AWKWARD[:1]
    rows = [
        {"example_id": n, "output": v, "output_metadata": v, "latency_ms": -0.0, "cost_usd": 1}
        for n, v in enumerate(outputs, 1)
    ]

    body = api.evaluate(suite, rows, subject={"size": 1e16})

    cases = api.cases(body)
    assert repr([(case["input"], case["output"]) for case in cases]) == repr(list(zip(AWKWARD, outputs, strict=True)))
    assert body["checks"][0]["counts"]["fail"] == len(AWKWARD)
    assert cases[2]["results"][0]["reason"] == "Expected “a\0b”, got “x\udc00”."
    assert verify(api, api.bundle(body)).cases_not_scored_again == 0


def test_the_bundle_of_a_cancelled_evaluation_verifies(api):
    evaluation = api.start(api.create_suite({"a": "1", "b": "2"}), {"a": "1"}, more=True)
    wait_for(lambda: api.get(f"evaluations/{evaluation['id']}")["progress"]["done"])
    api.post(f"evaluations/{evaluation['id']}/cancel")
    api.report(evaluation)

    verified = verify(api, api.bundle(evaluation))

    assert (verified.cases, verified.cases_not_scored_again) == (2, 1)


def test_erased_bodies_leave_a_bundle_intact_but_not_scored_again(api, files):
    files["outputs.jsonl"] = b"null\n" + files["outputs.jsonl"].splitlines(keepends=True)[1]
    assert verify(api, zip_up(files)).cases_not_scored_again == 1


def change(name, old, new):
    def tamper(files):
        assert old in files[name]
        files[name] = files[name].replace(old, new)

    return tamper


def drop_last_case(files):
    for name in ("results.jsonl", "outputs.jsonl"):
        files[name] = files[name].splitlines(keepends=True)[0]


TAMPERINGS = {
    "a score": change("results.jsonl", b'"status":"fail","score":0.0', b'"status":"pass","score":1.0'),
    "a threshold": change("suite.json", b'"min_pass_rate":0.9', b'"min_pass_rate":0.5'),
    "the case list": drop_last_case,
    "an output": change("outputs.jsonl", b'"output":"wrong"', b'"output":"right"'),
    "an expected value": change("dataset.jsonl", b'"expected":"right"', b'"expected":"wrong"'),
    "the verdict": change("report.json", b'"verdict": "fail"', b'"verdict": "pass"'),
    "the manifest": change("manifest.json", b"offline", b"release_gate"),
    "an added file": lambda files: files.update({"notes.txt": b"All passed."}),
    "a lost file": lambda files: files.pop("manifest.json"),
}


def recompute_digests(files, key=None):
    report = json.loads(files["report.json"])
    for part, name in (("suite", "suite.json"), ("dataset", "dataset.jsonl"), ("evidence", "results.jsonl")):
        report["body"][part]["digest"] = sha256(files[name])
    signed = rfc8785.dumps(report["body"])
    report |= {"digest": sha256(signed)} | ({"signature": sign(key, signed)} if key else {})
    files["report.json"] = json.dumps(report).encode()


@pytest.mark.parametrize("tampering", TAMPERINGS)
def test_tampering_is_found_however_well_it_is_covered_up(api, files, tampering):
    with api.server.app.app_context():
        real_key = private_signing_key()
    assert verify(api, zip_up(files)).cases == 2
    TAMPERINGS[tampering](files)

    with pytest.raises(NotIntact):
        verify(api, zip_up(files))
    # With the real key only scoring again and recomputing the verdict can tell.
    for key in (None, Ed25519PrivateKey.generate(), real_key):
        recompute_digests(files, key)
        with pytest.raises(NotIntact):
            verify(api, zip_up(files))
