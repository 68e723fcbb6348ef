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
