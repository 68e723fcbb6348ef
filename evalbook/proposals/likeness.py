"""Grouping short texts by the words that they share: cosine distance and average linkage, with no model."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

lazy import numpy as np
lazy from scipy.cluster.hierarchy import linkage

Words = frozenset[str]
# Chinese and Japanese have no spaces, so each character counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]{2,}")
_EMPTY_WORDS = frozenset(
    re.findall(
        r"\w+",
        """about after all also although am an and answer answered answers any are as assistant at be because been
        before but by can could did do does each fail failed fails for from had has have he her his how however if in
        instead into is it its me model much many my no not of on one only or our out output please rather reply
        response she should so than that the their them then there these they this though to too user was we were what
        when where which while who why will with would you your wrong incorrect gives""",
    )
)
# Cutting words short makes "invent", "invents" and "invented" one word, in most languages that have endings.
_STEM_LETTERS = 5
# Linkage takes quadratic memory, so it sees this many distinct texts and the rest join the nearest group.
_MOST_LINKED = 1_200


def whole_words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold())) - _EMPTY_WORDS


def words_of(text: str) -> Words:
    return frozenset(word.removesuffix("s")[:_STEM_LETTERS] for word in whole_words(text))


def group_alike(texts: Sequence[Words], least_likeness: float) -> list[list[int]]:
    """The texts' places in groups, largest first. Two texts of a group are on average at least that alike."""
    places: defaultdict[Words, list[int]] = defaultdict(list)
    for place, text in enumerate(texts):
        places[text].append(place)
    distinct = sorted(filter(None, places), key=lambda text: (-len(places[text]), sorted(text)))
    groups: defaultdict[int, list[int]] = defaultdict(list)
    for text, group in zip(distinct, _link(distinct, least_likeness), strict=True):
        groups[group] += places[text]
    return sorted((sorted(members) for group, members in groups.items() if group), key=lambda one: (-len(one), one))


def _link(texts: Sequence[Words], least_likeness: float) -> list[int]:
    """Each text's group, or 0 for a text that is like none."""
    if len(texts) < 2:
        return [1] * len(texts)
    half = _MOST_LINKED // 2
    # The commonest texts, and an even spread of the others.
    spread = np.linspace(min(half, len(texts) - 1), len(texts) - 1, half, dtype=int)
    linked = np.union1d(np.arange(min(half, len(texts))), spread).tolist()
    cosines_with = _comparer([texts[place] for place in linked], texts)
    cosines = np.concatenate([cosines_with(texts[place])[at + 1 :] for at, place in enumerate(linked)])
    labels = np.zeros(len(linked), dtype=int)
    for label, members in enumerate(_average_linkage((1 - cosines).round(9).clip(0), 1 - least_likeness)):
        labels[members] = label
    sizes, known = np.bincount(labels), dict(zip(linked, (labels + 1).tolist(), strict=True))

    def nearest(text: Words) -> int:
        likeness = (np.bincount(labels, cosines_with(text)) / sizes).round(9)
        return int(best) + 1 if likeness[best := likeness.argmax()] >= least_likeness else 0

    return [known.get(place) or nearest(text) for place, text in enumerate(texts)]


def _average_linkage(distances: Any, furthest: float) -> list[list[int]]:
    merges = linkage(distances, "average")
    groups = {place: [place] for place in range(len(merges) + 1)}
    for number, (left, right, *_) in enumerate(merges[merges[:, 2] <= furthest], len(groups)):
        groups[number] = groups.pop(int(left)) + groups.pop(int(right))
    return sorted(groups.values(), key=min)


def _comparer(sample: Sequence[Words], texts: Sequence[Words]) -> Callable[[Words], Any]:
    """Gives the cosines of one of `texts` with the others in the sample."""
    uses = Counter(chain.from_iterable(texts))
    shared = {word: row for row, word in enumerate({word for text in sample for word in text if uses[word] > 1})}

    def rows_of(text: Words) -> list[int]:
        return [shared[word] for word in text if word in shared]

    holds, lengths = np.zeros((len(shared), len(sample)), dtype=np.uint8), np.array([len(text) for text in sample])
    for column, text in enumerate(sample):
        holds[rows_of(text), column] = 1
    return lambda text: holds[rows_of(text)].sum(axis=0, dtype=np.uint16) / np.sqrt(lengths * len(text))


def most_typical_first(texts: Sequence[Words]) -> list[int]:
    """The texts' places, by how much each has in common with the others."""
    uses = Counter(chain.from_iterable(texts))
    shared = {text: sum(uses[word] for word in text) / (len(text) or 1) ** 0.5 for text in set(texts)}
    return sorted(range(len(texts)), key=lambda place: -shared[texts[place]])
