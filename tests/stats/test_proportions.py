import pytest

from evalbook.stats.proportions import fewest_straight_passes, wilson


@pytest.mark.parametrize(
    ("passes", "examples", "interval"),
    [
        (81, 263, (0.2553, 0.3662)),
        (15, 148, (0.0624, 0.1605)),
        (0, 20, (0, 0.1611)),
        (1, 29, (0.0061, 0.1718)),
        (29, 29, (0.8830, 1)),
    ],
)
def test_wilson_gives_the_intervals_of_newcombe_1998(passes, examples, interval):
    assert wilson(passes / examples, examples) == pytest.approx(interval, abs=5e-5)


@pytest.mark.parametrize(("bound", "examples"), [(0.8, 16), (0.9, 35), (0.95, 73), (0.99, 381)])
def test_fewest_straight_passes_is_where_the_bound_is_first_reached(bound, examples):
    assert fewest_straight_passes(bound) == examples
    assert wilson(1, examples - 1)[0] < bound <= wilson(1, examples)[0]
