from random import Random

import pytest
from scipy.stats import fisher_exact

from evalbook.review.drops import FALSE_ALARM, RateWatch, _is_rarer_than


def alarms(seed, *stretches):
    """The numbers of the results at which a watch speaks up. A stretch is a rate and a length."""
    random, watch = Random(seed), RateWatch()
    outcomes = (random.random() < rate for rate, length in stretches for _ in range(length))
    return [number for number, passed in enumerate(outcomes, 1) if watch.add(passed)]


@pytest.mark.parametrize("rate", [0.5, 0.9, 0.99])
def test_a_steady_rate_seldom_raises_an_alarm_in_two_hundred_looks(rate):
    assert sum(bool(alarms(seed, (rate, 5_000))) for seed in range(100)) <= 100 * FALSE_ALARM


def test_a_drop_is_told_soon_and_once_and_a_rise_never():
    for seed in range(100):
        (told,) = alarms(seed, (0.95, 1_000), (0.7, 2_000))
        assert 1_000 < told <= 1_250
        assert not [number for number in alarms(seed, (0.7, 1_000), (0.95, 1_000)) if number > 1_100]


@pytest.mark.parametrize(
    ("recent", "size", "earlier", "before"), [(15, 25, 95, 100), (0, 25, 25, 25), (360, 400, 950, 1000)]
)
def test_the_chance_is_fishers(recent, size, earlier, before):
    p = fisher_exact([[recent, size - recent], [earlier, before - earlier]], alternative="less").pvalue
    counts = (recent, size, recent + earlier, size + before)
    assert (_is_rarer_than(p * 1.001, *counts), _is_rarer_than(p * 0.999, *counts)) == (True, False)
