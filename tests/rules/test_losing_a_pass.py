"""Turning a result from pass into anything else never improves a verdict, through the tally that reports use."""

from hypothesis import given, settings
from hypothesis import strategies as st

from evalbook.rules.evidence import STATUSES, CaseEvidence, Result
from evalbook.rules.verdicts import verdict_of
from evalbook.scorers.checks import Check, fingerprints
from evalbook.scorers.pairing import Baseline, by_example
from evalbook.scorers.tally import summarize

RANK = {"fail": 0, "error": 1, "inconclusive": 1, "pass": 2}
_RESULTS = {status: Result(status, {"pass": 1.0, "fail": 0.0}.get(status), "reported") for status in STATUSES}


def cases(run):
    return [
        CaseEvidence("example", str(key), repeat, "", {"answer": _RESULTS[status]})
        for key, repeats in enumerate(run)
        for repeat, status in enumerate(repeats)
    ]


def verdict(rules, run, baseline):
    checks = [Check({"id": "answer", "scorer": "exact", "config": {}} | rules)]
    earlier = baseline and Baseline(fingerprints(checks), by_example(cases(baseline)))
    return verdict_of(summarize(checks, cases(run), earlier), "completed")


@st.composite
def evaluations(draw, with_margin):
    examples, repeats = draw(st.integers(1, 12)), draw(st.integers(1, 3))
    optional = {
        "min_pass_rate": st.sampled_from([0.1, 0.5, 0.8, 1.0]),
        "confidence": st.sampled_from([0.8, 0.95]),
        "min_repeats_passed": st.integers(1, repeats),
    }
    margin = {"no_worse_than": st.sampled_from([{"margin": size} for size in (0, 0.05, 0.2, 0.5)])}
    rules = draw(st.fixed_dictionaries(margin if with_margin else {}, optional=optional))

    def run(*others):
        one = st.lists(st.sampled_from(["pass", "pass", "fail", *others]), min_size=repeats, max_size=repeats)
        return draw(st.lists(one, min_size=examples, max_size=examples))

    return rules, run(*draw(st.sampled_from([(), (), ("error",), ("missing",)]))), run() if with_margin else None


def with_one_pass_lost(run):
    for place, repeats in enumerate(run):
        if "pass" in repeats:
            for status in ("fail", STATUSES[2 + place % 4]):
                changed = list(repeats)
                changed[repeats.index("pass")] = status
                yield [*run[:place], changed, *run[place + 1 :]]


@given(evaluations(with_margin=False))
def test_losing_a_pass_never_improves_a_verdict(evaluation):
    rules, run, baseline = evaluation
    before = verdict(rules, run, baseline)
    for worse in with_one_pass_lost(run):
        assert RANK[verdict(rules, worse, baseline)] <= RANK[before], worse


@settings(max_examples=300)
@given(evaluations(with_margin=True))
def test_against_a_baseline_losing_a_pass_never_improves_a_verdict(evaluation):
    rules, run, baseline = evaluation
    before = verdict(rules, run, baseline)
    for worse in with_one_pass_lost(run):
        assert RANK[verdict(rules, worse, baseline)] <= RANK[before], worse


def test_with_repeats_and_a_baseline_losing_a_pass_never_earns_a_pass():
    rules, both, one = {"no_worse_than": {"margin": 0.5}}, ["pass", "pass"], ["pass", "fail"]
    baseline = [["fail", "fail"], both, one]
    assert RANK[verdict(rules, [one, both, both], baseline)] <= RANK[verdict(rules, [both] * 3, baseline)]


def test_against_a_baseline_an_error_does_not_lift_a_fail():
    rules, baseline, failures = {"no_worse_than": {"margin": 0.2}}, [["pass"]] * 12, [["fail"]] * 11
    before, after = (verdict(rules, [*failures, [last]], baseline) for last in ("pass", "error"))
    assert RANK[after] <= RANK[before]
