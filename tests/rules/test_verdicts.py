import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalbook.rules.evidence import STATUSES
from evalbook.rules.verdicts import check_status, percent, verdict_of


def status(min_pass_rate, confidence=None, *, passes=0, **others):
    counts = dict.fromkeys(STATUSES, 0) | others | {"pass": passes}
    return check_status(counts, sum(counts.values()), min_pass_rate, confidence)


@pytest.mark.parametrize(
    ("wanted", "min_pass_rate", "confidence", "counts"),
    [
        ("missing", 0.5, None, {}),
        ("pass", 0.35, None, {"passes": 7, "fail": 13}),
        ("pass", 0.07, None, {"passes": 7, "fail": 93}),
        ("fail", 0.35, None, {"passes": 6, "fail": 14}),
        ("fail", 0.9, None, {"passes": 5, "fail": 2, "error": 3}),
        ("error", 0.9, None, {"passes": 5, "error": 5}),
        ("missing", 0.5, None, {"passes": 9, "missing": 1}),
        ("error", 0.1, None, {"error": 1, "stale": 1, "missing": 1, "unsupported": 1}),
        ("stale", 0.1, None, {"stale": 1, "missing": 1, "unsupported": 1}),
        ("missing", 0.1, None, {"missing": 1, "unsupported": 1}),
        ("inconclusive", 0.8, 0.95, {"passes": 17, "fail": 3}),
        ("inconclusive", 0.9, 0.95, {"passes": 17, "fail": 3}),
        ("fail", 0.95, 0.95, {"passes": 17, "fail": 3}),
        ("pass", 0.6, 0.95, {"passes": 17, "fail": 3}),
    ],
)
def test_a_checks_status_follows_the_table(wanted, min_pass_rate, confidence, counts):
    assert status(min_pass_rate, confidence, **counts) == wanted


@pytest.mark.parametrize(
    ("required", "ending", "wanted"),
    [
        (["pass", "pass"], "completed", "pass"),
        (["pass", "error", "fail"], "completed", "fail"),
        (["missing", "error"], "completed", "error"),
        (["pass", "unsupported"], "completed", "inconclusive"),
        ([], "completed", "inconclusive"),
        (["pass"], "cancelled", "inconclusive"),
        (["pass"], "failed", "inconclusive"),
    ],
)
def test_the_verdict_looks_at_required_checks_and_the_ending(required, ending, wanted):
    checks = [{"required": True, "status": name} for name in required] + [{"required": False, "status": "fail"}]
    assert verdict_of(checks, ending) == wanted


@given(
    passes=st.integers(1, 60),
    others=st.dictionaries(st.sampled_from(STATUSES[1:]), st.integers(0, 8), max_size=2),
    becomes=st.sampled_from(STATUSES[1:]),
    needed=st.integers(1, 100),
    confidence=st.sampled_from([None, 0.8, 0.95]),
)
def test_losing_a_pass_never_improves_a_check(passes, others, becomes, needed, confidence):
    rank = {"pass": 2, "fail": 0}
    before = status(needed / 100, confidence, passes=passes, **others)
    after = status(needed / 100, confidence, passes=passes - 1, **others | {becomes: others.get(becomes, 0) + 1})
    assert rank.get(after, 1) <= rank.get(before, 1)


def test_only_all_is_shown_as_100_percent_and_only_none_as_0():
    assert [percent(rate) for rate in (1, 0.99999, 0.3904, 0.00001, 0)] == ["100%", "99.9%", "39%", "<0.1%", "0%"]
