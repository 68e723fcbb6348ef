"""Tails of the t and binomial distributions. They come from mpmath, which loads in an eighth of SciPy's time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from math import log, log1p
from sys import float_info
from typing import Any

lazy from mpmath import MPContext

from evalbook.stats.proportions import z_value

_in_use = threading.Lock()


@cache
def _context() -> Any:
    context = MPContext()
    context.dps = 30
    return context


@contextmanager
def _mpmath() -> Iterator[Any]:
    """A context changes its precision as it works, so it serves one thread at a time and no user's code."""
    with _in_use:
        yield _context()


def _t_tails(mp: Any, t: Any, freedom: int) -> Any:
    return mp.betainc(freedom / 2, 0.5, 0, freedom / (freedom + mp.mpf(t) ** 2), regularized=True)


def t_tails(t: float, freedom: int) -> float:
    """The chance that Student's t is further from zero than this."""
    # The left is an upper bound's logarithm. mpmath would take seconds to find the digits of what a float calls 0.
    if -freedom / 2 * log1p(t * t / freedom) < log(float_info.min):
        return 0.0
    with _mpmath() as mp:
        return float(_t_tails(mp, t, freedom))


@lru_cache(maxsize=1024)
def t_value(confidence: float, freedom: int) -> float:
    """How far from zero Student's t stays with this confidence."""
    with _mpmath() as mp:
        # In logarithms the tail is nearly straight, so a few steps from the normal value reach it.
        start, rest = log(z_value(confidence)), 1 - mp.mpf(confidence)
        found = mp.findroot(lambda at: mp.log(_t_tails(mp, mp.exp(at), freedom) / rest), (start, start + 0.01))
        return float(mp.exp(found))


def fair_coin_tail(heads: int, tosses: int) -> float:
    """The chance of at most this many heads, for fewer than half of the tosses."""
    with _mpmath() as mp:
        # The incomplete beta function as DLMF 8.17.8 has it. mpmath's own form stalls on thousands of tosses.
        series = mp.hyp2f1(tosses + 1, 1, tosses - heads + 1, 0.5, maxterms=10**6)
        return float(mp.ldexp(mp.binomial(tosses, heads) * series, -tosses - 1))
