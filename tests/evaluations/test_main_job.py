import pytest

from tests.support.bundles import verify
from tests.support.public_checks import GSM8K_CHECK, GSM8K_FIELDS


def test_outputs_become_a_signed_report_whose_bundle_verifies(api_on_both):
    api = api_on_both
    suite = api.create_suite({"2+2": "4", "3+3": "6", "4+4": "8"})

    body = api.evaluate(suite, {"2+2": "4", "3+3": "7"})

    assert (body["ending"], body["verdict"]) == ("completed", "fail")
    assert api.statuses(body) == {"2+2": "pass", "3+3": "fail", "4+4": "missing"}
    verified = verify(api, api.bundle(body))
    assert (verified.cases, verified.cases_not_scored_again) == (3, 0)


@pytest.mark.parametrize(
    ("system", "passes", "interval", "verdict"),
    [
        ("6b_verification", 515, [0.364474, 0.417057], "pass"),
        ("175b_finetuning", 458, [0.322017, 0.373336], "fail"),
    ],
)
def test_gsm8k_gives_its_published_counts(api, shared_data, system, passes, interval, verdict):
    dataset = api.import_dataset(shared_data / "gsm8k/test.jsonl", fields=GSM8K_FIELDS)
    suite = api.create_suite(dataset=dataset, checks=[GSM8K_CHECK])
    solutions = shared_data / "gsm8k/model_solutions.jsonl"

    started = api.upload("evaluations", solutions, suite={"id": suite["id"]}, fields={"output": f"{system}.solution"})

    body = api.report(started.json())["body"]
    (check,) = body["checks"]
    assert (check["counts"]["pass"], check["counts"]["fail"], body["verdict"]) == (
        passes,
        1319 - passes,
        verdict,
    )
    assert check["interval"] == pytest.approx(interval, abs=1e-6)
