import re

from tests.support.gates import BAD, GOOD, READY, gate_suite, send_output, waiting_suite
from tests.support.site import Site


def gate_ids(page):
    return re.findall(r'/gates/(\d+)"', page)


def test_a_subject_is_listed_once_with_its_attempts_and_a_pass_after_a_fail_is_pointed_out(
    codebook, api, site, stranger
):
    assert "No gates yet" in site.text("gates")
    suite = waiting_suite(api)
    attempts = [codebook.ask(suite, {"build": "<b>7</b>"}) for _ in range(3)]
    for question, output in zip(attempts, "21", strict=False):
        send_output(api, question, output)
        assert codebook.wait(question)

    listed = site.as_role("viewer").text("gates")

    (gate_id,) = gate_ids(listed)
    assert all(words in listed for words in ("1 of 1 gate has a current pass", "1 failed", "Waiting for outputs"))
    page = site.text(f"gates/{gate_id}")
    assert re.findall(r"#(\d+)</a>\s+.*?</span> (\w+)</span>", page, re.DOTALL) == [
        (str(attempts[1].admitted["id"]), "Current"),
        (str(attempts[0].admitted["id"]), "Superseded"),
    ]
    assert ("failed 1 of its 2 attempts" in page, "Under way" in page, "<b>7" in page + listed) == (True, True, False)
    assert Site(site.server, stranger.actor).get(f"gates/{gate_id}").status_code == 404


def test_gates_are_filtered_and_paged_by_key(api, site, suite):
    other = gate_suite(api, [READY], modes=["offline", "release_gate"], gate_expiry_days=1e-9)
    api.evaluate({"id": other}, subject=GOOD)
    for suite_id, subject in ((suite, GOOD | {"note": 'a "100%"'}), (suite, BAD), (other, GOOD)):
        report = api.report(api.start({"id": suite_id}, mode="release_gate", subject=subject))
    expired, bad, good = gate_ids(site.text("gates"))

    for query, wanted in (
        ({"verdict": "fail"}, [bad]),
        ({"suite_id": other}, [expired]),
        ({"status": "current", "verdict": "pass"}, [good]),
        ({"q": " RED "}, [bad]),
        ({"q": '%"'}, [good]),
        ({"q": " "}, [expired, bad, good]),
        ({"after": report["id"]}, [bad, good]),
    ):
        assert gate_ids(site.text("gates", **query)) == wanted, query
    assert "1 of 3 gates has a current pass; 2 would block" in site.text("gates")
    assert site.get("gates", params={"q": "\0"}).status_code == 422
