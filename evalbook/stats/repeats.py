"""Chances over k tries. `examples[c]` counts the examples that passed c of their `repeats`."""

from collections.abc import Mapping
from math import comb


def pass_hat_k(examples: Mapping[int, int], repeats: int, k: int) -> float | None:
    """The chance that all of k tries pass."""
    ways = comb(repeats, k) * sum(examples.values())
    return sum(count * comb(passes, k) for passes, count in examples.items()) / ways if ways else None


def pass_at_k(examples: Mapping[int, int], repeats: int, k: int) -> float | None:
    """The chance that any of k tries passes."""
    draws = comb(repeats, k)
    ways = draws * sum(examples.values())
    passing = sum(count * (draws - comb(repeats - passes, k)) for passes, count in examples.items())
    return passing / ways if ways else None
