"""Seeded experiments through the comparison that reports use. The limits allow for the simulation's own noise."""

from random import Random

import pytest

from evalbook.rules.comparisons import adjust_for_variants
from evalbook.rules.evidence import Result
from evalbook.scorers.checks import Check
from evalbook.scorers.comparison import CheckComparison
from evalbook.scorers.pairing import ExampleEvidence
from evalbook.stats.agreement import lee_interval
from evalbook.stats.means import Mean
from evalbook.stats.proportions import wilson

TRIALS = 600
CHECK = Check({"id": "a", "scorer": "exact", "no_worse_than": {"margin": 0.1}})
RESULTS = (Result("fail", 0.0, "reported"), Result("pass", 1.0, "reported"))


def experiment(random, *, variants=1, repeats=1, loss=0.0):
    """Forty examples differ in difficulty, and each variant passes them `loss` less often."""
    chances = [random.uniform(0.15, 0.95) for _ in range(40)]

    def run(less):
        draws = ([RESULTS[random.random() < chance - less] for _ in range(repeats)] for chance in chances)
        return [ExampleEvidence("example", "", "", {"a": results}) for results in draws]

    baseline, comparisons = run(0), [CheckComparison(CHECK, {}, {}) for _ in range(variants)]
    for comparison in comparisons:
        for pair in zip(baseline, run(loss), strict=True):
            comparison.add(*pair)
    return adjust_for_variants([comparison.summary() for comparison in comparisons])


@pytest.mark.parametrize(("variants", "repeats"), [(1, 1), (1, 4), (4, 1), (3, 3)])
def test_identical_variants_are_seldom_called_different(variants, repeats):
    random = Random(1)
    trials = (experiment(random, variants=variants, repeats=repeats) for _ in range(TRIALS))
    false = sum(any(one["conclusion"] != "no_clear_difference" for one in trial) for trial in trials)
    assert 0 < false / TRIALS <= 0.065


@pytest.mark.parametrize("repeats", [1, 4])
def test_intervals_cover_and_a_loss_of_the_whole_margin_seldom_passes(repeats):
    random = Random(2)
    found = [experiment(random, repeats=repeats, loss=0.1)[0] for _ in range(TRIALS)]
    assert 0.93 <= sum(one["interval"][0] <= -0.1 <= one["interval"][1] for one in found) / TRIALS <= 0.975
    assert sum(one["no_worse_than"]["status"] == "pass" for one in found) / TRIALS <= 0.04


def against_margin(pairs, margin=0.02, check=None):
    """Each pair is an example's scores, or its passes out of 4 repeats, before and after."""

    def evidence(value):
        graded = [Result("pass", value, "reported")]
        results = graded if isinstance(value, float) else [RESULTS[repeat < value] for repeat in range(4)]
        return ExampleEvidence("example", "", "", {"a": results})

    definition = {"id": "a", "no_worse_than": {"margin": margin}} | (check or {"scorer": "chrf"})
    comparison = CheckComparison(Check(definition), {}, {})
    for pair in pairs:
        comparison.add(*map(evidence, pair))
    return comparison.summary()["no_worse_than"]


@pytest.mark.parametrize(("examples", "margin"), [(20, 0.02), (40, 0.05), (100, 0.05)])
def test_a_rare_large_loss_of_the_whole_margin_seldom_passes(examples, margin):
    random = Random(4)

    def run():
        return ((0.9, 0.0 if random.random() < margin / 0.9 else random.gauss(0.9, 0.01)) for _ in range(examples))

    assert sum(against_margin(run(), margin)["status"] == "pass" for _ in range(300)) / 300 <= 0.03


@pytest.mark.parametrize(("same", "check"), [(0.9, None), (3, {"scorer": "exact"})])
def test_identical_scores_or_repeats_pass_with_as_many_examples_as_pass_or_fail(same, check):
    few, enough = (against_margin([(same, same)] * examples, check=check) for examples in (188, 189))
    assert (few["status"], few["examples_needed"], enough["status"]) == ("inconclusive", 189, "pass")


def test_the_same_loss_on_every_example_fails():
    assert against_margin([(4, 0)] * 20, check={"scorer": "exact"})["status"] == "fail"
    assert (
        against_margin([(100.0, 900.0)] * 20, 50, {"scorer": "latency", "config": {"max_ms": 1e4}})["status"] == "fail"
    )


@pytest.mark.parametrize("losses", [0, 1, 7, 29])
def test_the_bound_for_unseen_losses_is_wilsons_where_each_is_whole(losses):
    low, _ = Mean([-1.0] * losses + [0.0] * (29 - losses)).interval_within(1)
    assert -low == pytest.approx(wilson(losses / 29, 29)[1])


def test_the_intervals_of_a_mean_and_of_a_corrected_rate_cover():
    random, means, rates = Random(3), 0, 0

    def share(chance, count):
        return sum(random.random() < chance for _ in range(count)) / count

    for _ in range(TRIALS):
        low, high = Mean(random.betavariate(3, 2) for _ in range(15)).interval()
        means += low <= 0.6 <= high
        seen = share(0.6 * 0.9 + 0.4 * 0.2, 300), share(0.8, 50), share(0.9, 50)
        low, high = lee_interval(*seen, judged=300, labelled_fail=50, labelled_pass=50)
        rates += low <= 0.6 <= high
    assert 0.93 <= means / TRIALS <= 0.975
    assert 0.93 <= rates / TRIALS <= 0.98
