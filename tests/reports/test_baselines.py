import json

import pytest
import rfc8785

from evalbook.evaluations.read import get_evaluation
from evalbook.reports.comparison import compare_variants, page_changes
from evalbook.reports.sides import FEW_CASES
from evalbook.reports.signing import private_signing_key
from evalbook.reports.verify import NotIntact
from evalbook.rules.comparisons import describe_difference
from evalbook.rules.digests import digest_of
from evalbook.rules.signatures import sign
from tests.support.api import EXACT
from tests.support.bundles import unzip, verify, zip_up
from tests.support.experiments import examples_listed
from tests.support.server import wait_for
from tests.support.site import Site

NO_WORSE = EXACT | {"no_worse_than": {"margin": 0.2}}
GATE = {"mode": "release_gate", "subject": {"build": 1}}


def answers(right, of=20):
    return {str(n): "yes" if n < right else "no" for n in range(of)}


def revise(api, suite, examples, checks):
    name = api.get(f"suites/{suite['id']}")["name"]
    api.post(f"suites/{suite['id']}/versions", api.suite_body(examples, checks, name=name))


def test_two_fixes_in_twenty_are_noise_and_the_reason_says_which_margin_could_be_shown(api, site):
    suite = api.create_suite(answers(20), [EXACT | {"no_worse_than": {"margin": 0.02}}])
    before = api.evaluate(suite, answers(17))
    after = api.evaluate(suite, answers(19), baseline=before["evaluation_id"])

    assert before["checks"][0]["interval"] == pytest.approx([0.640, 0.948], abs=5e-4)
    assert before["checks"][0]["reason"] == "`answer` has no baseline to compare with."
    (check,) = after["checks"]
    assert (check["comparison"]["p_value"], check["comparison"]["conclusion"]) == (0.5, "no_clear_difference")
    assert (before["verdict"], after["verdict"], check["min_pass_rate"]) == ("inconclusive", "inconclusive", None)
    assert "only a margin above 7.7 points, not 2 points" in check["reason"]
    assert "fixes 2 and breaks 0: no clear difference" in site.text(f"reports/{after['evaluation_id']}")


def test_a_pass_that_is_clearly_worse_says_so_at_once_and_the_auditor_learns_of_an_unchecked_baseline(
    api, site, evalbook, tmp_path
):
    suite = api.create_suite(answers(20), [EXACT | {"min_pass_rate": 0.3}])
    before = api.evaluate(suite, answers(20))
    reference = api.upload("baselines", ("before.zip", api.bundle(before))).json()["reference"]
    noise, worse = (api.evaluate(suite, answers(right), baseline=reference) for right in (19, 10))
    (tmp_path / "worse.zip").write_bytes(api.bundle(worse))
    (tmp_path / "key.pem").write_bytes(api.request("GET", "signing-key").content)

    said = evalbook("verify", tmp_path / "worse.zip", "--key", tmp_path / "key.pem").stdout

    assert "Pass: `answer` passed 10 of 20; it needs 30%. But `answer` lost 50 points (" in said
    assert f"Compared with evaluation {before['evaluation_id']}, report sha256:" in said
    assert "who signed that was not checked" in said
    assert "Give it no_worse_than" in site.text(f"reports/{worse['evaluation_id']}")
    assert "Give it no_worse_than" not in site.text(f"reports/{noise['evaluation_id']}")


@pytest.mark.parametrize(
    ("measure", "difference", "interval", "said"),
    [
        ("pass_rate", -0.0004, [-0.00112, 0.000294], "−0.04 points (−0.11 to 0.03)"),
        ("pass_rate", 0.0, [-0.031, 0.031], "0 points (−3.1 to 3.1)"),
        ("score", -0.0353, [-0.1, 0.0294], "−0.035 (−0.100 to 0.029)"),
        ("score", 1250.0, [20.4, 2479.6], "1,250 (20 to 2,480)"),
        ("score", 2e-9, None, "2e-09 (no interval can be estimated)"),
    ],
)
def test_a_difference_and_its_interval_have_one_precision(measure, difference, interval, said):
    assert describe_difference({"measure": measure, "difference": difference, "interval": interval}) == said


def test_examples_pair_by_id_and_content_and_the_rest_are_listed_apart(api_on_both):
    api = api_on_both
    suite = api.create_suite(
        dict.fromkeys(["same", "broken", "fixed", "edited", "removed", "undecided"], "y"), [NO_WORSE]
    )
    before = api.evaluate(suite, {"same": "y", "broken": "y", "fixed": "n", "edited": "y", "removed": "n"})
    examples = {"undecided": "y", "added": "y", "edited": "z", "fixed": "y", "broken": "y", "same": "y"}
    revise(api, suite, examples, [NO_WORSE])

    after = api.evaluate(suite, examples | {"broken": "n"}, baseline=before["evaluation_id"])

    found = after["checks"][0]["comparison"]
    assert [found[name] for name in ("pairs", "fixed", "broken", "undecided")] == [3, 1, 1, 1]
    assert found["unpaired"] == {"added": 1, "removed": 1, "edited": 1}
    assert after["verdict"] == "inconclusive"
    assert verify(api, api.bundle(after)).cases == 6
    reference = api.upload("baselines", ("before.zip", api.bundle(before))).json()["reference"]
    from_bundle = api.evaluate(suite, examples | {"broken": "n"}, baseline=reference)
    assert from_bundle["baseline"]["digest"] == after["baseline"]["digest"]
    with api.server.app.app_context():
        sides = [get_evaluation(api.actor, body["evaluation_id"]) for body in (before, after)]
        for change in [*examples, "removed"]:
            assert [one.key for one in page_changes(*sides, "answer", change).items] == [change]
        first = page_changes(*sides, "answer", limit=4)
        rest = page_changes(*sides, "answer", after=first.next)
        assert ([one.key for one in (*first.items, *rest.items)], rest.next) == (list(examples), None)


def test_a_large_comparison_is_worked_out_once_and_lists_the_same_examples(api_on_both):
    api, site = api_on_both, Site(api_on_both.server, api_on_both.actor)
    old = {f"q{n}": "y" for n in range(FEW_CASES // 2 + 1)}
    new = {"added": "y"} | {key: "z" if key == "q500" else "y" for key in reversed(old) if key not in ("q499", "q7")}
    broken = [key for key in new if key.endswith("3")]

    def evaluate(outputs, **more):
        twice = [{"example_id": key, "repeat": n, "output": outputs[key]} for key in outputs for n in (1, 2)]
        return api.evaluate(suite, twice, repeats=2, **more)["evaluation_id"]

    suite = api.create_suite(old)
    before = evaluate(old | {"q0": "n"})
    revise(api, suite, new, [EXACT])
    after = evaluate(new | dict.fromkeys(broken, "n"), baseline=before)

    assert [one["example_id"] for one in api.list(f"evaluations/{after}/changes", check="answer")] == broken
    forth = {"broken": broken, "fixed": ["q0"], "edited": ["q500"], "added": ["added"], "removed": ["q7", "q499"]}
    back = {"fixed": broken[::-1], "broken": ["q0"], "added": ["q7", "q499"], "removed": ["added"]}
    for run, baseline, changes in ((after, before, forth), (before, after, back)):
        path = f"reports/{run}/compare?baseline={baseline}"
        assert "Comparing 2,00" in site.text(path)
        wait_for(lambda path=path: "Comparing 2,00" not in site.text(path))
        assert {change: examples_listed(site, path, change=change) for change in changes} == changes
        (compared,) = api.get(f"evaluations/{run}/comparison", baseline=baseline)["comparisons"]
        assert (compared["fixed"], compared["broken"]) == (len(changes["fixed"]), len(changes["broken"]))


def test_a_dropped_example_or_a_loosened_check_is_no_pass_but_a_new_threshold_is_fine(api):
    suite = api.create_suite(answers(20), [NO_WORSE])
    baseline = api.evaluate(suite, answers(20))["evaluation_id"]
    for count, check, verdict, words in [
        (19, NO_WORSE, "inconclusive", "1 only in the baseline"),
        (20, NO_WORSE | {"config": {"ignore_case": True}}, "inconclusive", "has changed since the baseline"),
        (20, NO_WORSE | {"min_pass_rate": 0.5}, "pass", "None"),
    ]:
        revise(api, suite, answers(count, count), [check])
        body = api.evaluate(suite, answers(count, count), baseline=baseline)
        assert (body["verdict"], words in str(body["checks"][0]["reason"])) == (verdict, True)


def test_several_variants_are_adjusted_for_their_number(api):
    suite = api.create_suite(answers(20))
    ids = [api.evaluate(suite, answers(right))["evaluation_id"] for right in (10, 16, 11)]
    with api.server.app.app_context():
        baseline, b, c = (get_evaluation(api.actor, number) for number in ids)
        (alone,), (among, _) = compare_variants(baseline, {"B": b}), compare_variants(baseline, {"B": b, "C": c})
    assert (alone["conclusion"], among["conclusion"], among["p_adjusted"]) == ("better", "no_clear_difference", 0.0625)


def test_a_slower_run_is_worse_and_one_with_no_interval_does_not_pass(api):
    check = {"id": "time", "scorer": "latency", "config": {"max_ms": 1000}, "no_worse_than": {"margin": 20}}
    suite = api.create_suite(answers(20), [check])

    def timed(base, spread, **more):
        return api.evaluate(
            suite, [{"example_id": n, "output": "", "latency_ms": base + n * spread} for n in range(20)], **more
        )

    baseline = timed(200, 0)["evaluation_id"]
    bodies = [timed(*times, baseline=baseline) for times in ((300, 1), (100, 1), (200, 0))]
    assert [(body["verdict"], body["checks"][0]["comparison"]["conclusion"]) for body in bodies] == [
        ("fail", "worse"),
        ("pass", "better"),
        ("inconclusive", "no_clear_difference"),
    ]


def test_each_example_must_pass_enough_of_its_repeats(api):
    suite = api.create_suite(answers(50, 50), [EXACT | {"min_pass_rate": 0.9, "min_repeats_passed": 8}])

    def run(repeats, last):
        rows = [{"example_id": n, "repeat": r + 1, "output": "yes"} for n in range(49) for r in range(repeats)]
        rows += [{"example_id": 49, "repeat": r + 1, "output": output} for r, output in enumerate(last)]
        return api.evaluate(suite, rows, repeats=repeats)["checks"][0]

    never = run(10, ["no"] * 10)
    assert (never["status"], never["pass_rate"]) == ("fail", 0.98)
    assert never["reason"] == "`answer` needs each example to pass 8 times, and “49” did not."
    assert run(10, ["yes"] * 8 + ["no"] * 2)["status"] == "pass"
    assert run(10, ["yes"] * 7 + ["no"] * 2)["status"] == "missing"
    assert run(2, ["yes"] * 2)["status"] == "inconclusive"


def test_a_weak_baseline_cannot_be_slipped_into_a_gate(api):
    member = api.as_role("member")
    suite = api.create_suite(answers(20), [NO_WORSE], modes=["offline", "release_gate"])
    main = api.evaluate(suite, answers(20), label="main")["evaluation_id"]
    passed = api.evaluate(suite, answers(20), baseline="label:main", **GATE)
    weak = member.evaluate(suite, answers(0), label="main")["evaluation_id"]

    def refused(who, baseline):
        return who.refusal("evaluations", {"suite": {"id": suite["id"]}, "baseline": baseline} | GATE)["code"]

    assert (passed["verdict"], passed["baseline"]["evaluation_id"]) == ("pass", main)
    assert passed["baseline_choice"] == {"asked": "label:main", "role": "admin"}
    assert (
        refused(member, weak) == refused(member, "label:main") == refused(api, "label:main") == "BASELINE_NOT_TRUSTED"
    )
    assert member.evaluate(suite, answers(5), baseline=passed["evaluation_id"], **GATE)["verdict"] == "fail"
    # That failure superseded it.
    assert refused(member, passed["evaluation_id"]) == "BASELINE_NOT_TRUSTED"


def test_a_baseline_or_margin_that_makes_no_sense_is_refused(api, stranger):
    suite = api.create_suite(answers(1, 1))
    other, foreign = (who.start(who.create_suite(answers(1, 1)), {"0": "yes"})["id"] for who in (api, stranger))
    for baseline, code in [
        (other, "BASELINE_NOT_COMPARABLE"),
        (foreign, "NOT_FOUND"),
        ("main", "INVALID"),
        ("label:\0", "INVALID"),
        (True, "INVALID"),
    ]:
        assert api.refusal("evaluations", {"suite": {"id": suite["id"]}, "baseline": baseline})["code"] == code
    error = api.refusal("suites", api.suite_body(answers(20), [EXACT | {"no_worse_than": {"margin": 2}}]))
    assert "0.02" in error["fields"]["checks.0.no_worse_than.margin"][0]


def test_an_evaluation_cancelled_before_its_baseline_ends_has_none(api):
    suite = api.create_suite(answers(20), [NO_WORSE])
    evaluation = api.start(suite, answers(20), baseline=api.start(suite, more=True)["id"])
    api.post(f"evaluations/{evaluation['id']}/cancel")
    body = api.report(evaluation)["body"]
    assert (body["verdict"], body["baseline"]) == ("inconclusive", None)
    assert verify(api, api.bundle(body)).cases == 20


def test_tampering_with_the_baseline_is_found(api):
    suite = api.create_suite(answers(20), [NO_WORSE])
    files = unzip(api.bundle(api.evaluate(suite, answers(5), baseline=api.start(suite, answers(20))["id"])))
    assert verify(api, zip_up(files)).report["body"]["verdict"] == "fail"

    with pytest.raises(NotIntact, match="holds exactly"):
        verify(api, zip_up({name: content for name, content in files.items() if name != "baseline.jsonl"}))
    files["baseline.jsonl"] = files["baseline.jsonl"].replace(b'"pass",1.0', b'"fail",0.0', 1)
    with pytest.raises(NotIntact, match=r"baseline\.jsonl does not match"):
        verify(api, zip_up(files))

    report = json.loads(files["report.json"])
    report["body"]["baseline"]["digest"] = digest_of(files["baseline.jsonl"])
    signed = rfc8785.dumps(report["body"])
    with api.server.app.app_context():
        report |= {"digest": digest_of(signed), "signature": sign(private_signing_key(), signed)}
    with pytest.raises(NotIntact, match="comparison"):
        verify(api, zip_up(files | {"report.json": json.dumps(report)}))
