"""From failures to clusters: by check and status, then by the likeness of reasons, then by that of inputs."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from evalbook.proposals.failures import Cluster, Failure
from evalbook.proposals.likeness import Words, group_alike, most_typical_first, whole_words, words_of
from evalbook.proposals.symptoms import symptoms_of, wrong_part
from evalbook.rules.values import visible

_Group = list[Failure]
# What differs between two reasons of one kind: quoted text, JSON and numbers.
_VALUE = re.compile(
    r"“.*?”(?:(?:, | and | or )“.*?”)*(?=[\s.,;:]|$)|“.*|(?<!\w)'[^'\s]*'|[\[{].*[\]}]|-?\d+(?:[.,]\d+)*", re.DOTALL
)
_MARK = re.compile(r"^[^\w\s]+$")
_HTTP_STATUS = re.compile(r"The [\w ]+ answered HTTP (\d{3})")
_QUOTED = re.compile(r"“(.*?)”", re.DOTALL)
# A judge words one fault in many ways. A program words it in one.
_ALIKE_PROSE, _ALIKE_VALUES, _ALIKE_SENTENCES, _ALIKE_INPUTS = 0.2, 0.5, 0.8, 0.2
_LEAST_EXAMPLES, _LEAST_SHARE, _NEARLY_ALL = 3, 0.01, 0.9
_MOST_FOR_A_CHECK, _LABEL_CHARACTERS = 20, 140
_HANDFUL, _TOO_MANY_TO_READ = 5, 30
_MIXED = "Other reasons, with little in common"


def cluster_failures(failures: Sequence[Failure], share_read: float = 1) -> list[Cluster]:
    """Largest first. Every failure is in exactly one, and their order makes no difference."""
    ordered = sorted(failures, key=lambda one: (one.check, one.status, one.key, -one.period, one.case_id or 0))
    clusters: list[Cluster] = []
    for (_, _, is_prose), group in _by(ordered, lambda one: (one.check, one.status, one.is_prose)).items():
        found = _largest_first(_by_http_status(group) if is_prose else _of_scorer(group))
        is_one_lump = len(found) == 1 and len(group) >= _NEARLY_ALL * len(failures)
        # The parts inherit the label, and words from a trace must not reach a part that a proposal may quote.
        is_of_one_source = len({one.from_trace for one in group}) == 1
        # A proposal about traces says only the symptom, so each part would pass for the whole of it.
        is_named = group[0].from_trace and found[0].symptom
        if is_one_lump and is_of_one_source and not is_named and len(found[0].examples) >= _TOO_MANY_TO_READ:
            found = list(_by_input(found[0]))
        clusters += _merged(found)
    _name_topics(clusters)
    for cluster in clusters:
        cluster.size = round(len(cluster.failures) / share_read)
    return _largest_first(clusters)


def _by[Key: Hashable](failures: Iterable[Failure], key_of: Callable[[Failure], Key]) -> dict[Key, _Group]:
    groups = defaultdict(list)
    for failure in failures:
        groups[key_of(failure)].append(failure)
    return groups


def _largest_first(clusters: Iterable[Cluster]) -> list[Cluster]:
    return sorted(clusters, key=lambda one: (one.label == _MIXED, -len(one.failures), one.check, one.label))


def _merged(clusters: list[Cluster]) -> Iterable[Cluster]:
    """A label names one cluster, and a check has no more clusters than a person would read."""
    by_label: dict[str, Cluster] = {}
    for place, cluster in enumerate(clusters):
        kept = cluster if place < _MOST_FOR_A_CHECK else Cluster(_MIXED, cluster.failures)
        if by_label.setdefault(kept.label, kept) is not kept:
            by_label[kept.label].failures += kept.failures
    return by_label.values()


def _of_scorer(failures: _Group) -> Iterator[Cluster]:
    """A built-in scorer has a few sentences, which differ only in the values that they quote."""
    symptoms = iter(symptoms_of(failures))
    named = _by(failures, lambda _: next(symptoms))
    yield from (Cluster(symptom.label, group, symptom.label) for symptom, group in named.items() if symptom)
    for shape, group in _by(named.get(None, []), lambda one: _VALUE.sub("…", one.reason)).items():
        values = [words_of(value := _quoted(one.reason)) or frozenset(_MARK.findall(value)) for one in group]
        alike, rest = _split(group, values, _standing_out(group, group_alike(values, _ALIKE_VALUES)))
        yield from (Cluster(_shared_wording(members), members) for members in alike)
        if rest and shape == "Expected …, got ….":
            kind = "number" if rest[0].reason[-2].isdigit() else "answer"
            label = f"Another wrong {kind}" if len(rest) < len(failures) else f"A wrong {kind}"
            yield Cluster(label, rest)
        elif rest:
            yield Cluster(re.sub(" in …$", " in the output", _shared_wording(rest)), rest)


def _quoted(reason: str) -> str:
    part = wrong_part(reason)
    # After the first, a reason quotes the output at large.
    return part if part != reason else "".join(_QUOTED.findall(reason)[:1])


def _by_http_status(failures: _Group) -> Iterator[Cluster]:
    """Other numbers vary within a kind of failure, but 401, 429 and 500 each need another fix."""
    for group in _by(failures, lambda one: (said := _HTTP_STATUS.match(one.reason)) and said[1]).values():
        yield from _of_prose(group)


def _of_prose(failures: _Group) -> Iterator[Cluster]:
    # A word that only echoes the input says what was asked, not what went wrong.
    reasons = [(words := words_of(one.reason)) - one.input_words or words for one in failures]
    alike, rest = _split(failures, reasons, _alike_reasons(failures, reasons))
    yield from (Cluster(_wording(members), members) for members in alike)
    # Among few failures, or where a reason has no words, sameness is all there is to go by.
    shapes = _by(rest, lambda one: _VALUE.sub("…", one.reason)).values()
    if len(shapes) <= _LEAST_EXAMPLES:
        yield from (Cluster(_wording(members), members) for members in shapes)
    else:
        yield Cluster(_MIXED, rest)


def _alike_reasons(failures: _Group, reasons: list[Words]) -> list[list[int]]:
    # A handful of fixed sentences are taken as they stand: one word may be all that tells two faults apart.
    fixed = _sizeable(failures, group_alike(reasons, _ALIKE_SENTENCES))
    if 1 < len(fixed) <= _HANDFUL and sum(map(len, fixed)) >= (1 - _LEAST_SHARE) * len(failures):
        return fixed
    likeness = _ALIKE_PROSE if failures[0].status == "fail" else _ALIKE_VALUES
    groups = _sizeable(failures, group_alike(reasons, likeness))
    if not (stock := _stock_words(reasons)):
        return groups
    # Perhaps only a stock phrase holds some of them together.
    own = [reason - stock if len(reason - stock) > 1 else frozenset() for reason in reasons]
    finer = _standing_out(failures, group_alike(own, likeness))
    is_whole = sum(map(len, finer)) >= _NEARLY_ALL * len(failures)
    return finer if is_whole and len(finer) > len(groups) else groups


def _stock_words(texts: Sequence[Words]) -> set[str]:
    uses = Counter(word for words in texts for word in words)
    return {word for word, count in uses.items() if count >= _NEARLY_ALL * len(texts)}


def _by_input(cluster: Cluster) -> Iterator[Cluster]:
    """Where the reasons tell nothing apart, what was asked may."""
    failures = cluster.failures
    inputs = [one.input_words for one in failures]
    stock = _stock_words(inputs)
    inputs = [words - stock for words in inputs]
    alike, rest = _split(failures, inputs, _standing_out(failures, group_alike(inputs, _ALIKE_INPUTS)))
    if len(alike) + bool(rest) < 2:
        yield cluster
        return
    stem = cluster.label.removesuffix(".")
    for members in alike:
        words = Counter(word for one in members for word in whole_words(one.input) if not words_of(word) <= stock)
        commonest = sorted(words, key=lambda word: (-words[word], word))[:3]
        yield Cluster(f"{stem}, on inputs with: {', '.join(commonest)}", members, cluster.symptom)
    if rest:
        yield Cluster(f"{stem}, on other inputs", rest, cluster.symptom)


def _sizeable(failures: _Group, groups: list[list[int]]) -> list[list[int]]:
    """One example that fails again and again is not a kind of failure."""
    least = max(_LEAST_EXAMPLES, _LEAST_SHARE * len({one.key for one in failures}))
    return [group for group in groups if len({failures[place].key for place in group}) >= least]


def _standing_out(failures: _Group, groups: list[list[int]]) -> list[list[int]]:
    """The few that are far larger than the rest. Many of a like size are one kind, with a value that varies."""
    sizes = [*map(len, groups), 0]
    cuts = [count for count in range(1, min(len(groups), _HANDFUL) + 1) if sizes[count - 1] >= 3 * sizes[count]]
    return _sizeable(failures, groups[: max(cuts, default=0)])


def _split(failures: _Group, texts: Sequence[Words], groups: list[list[int]]) -> tuple[list[_Group], _Group]:
    """The groups, each with its most typical first, and the failures that are in none."""
    taken = {place for group in groups for place in group}
    ranked = [[group[at] for at in most_typical_first([texts[place] for place in group])] for group in groups]
    rest = [one for place, one in enumerate(failures) if place not in taken]
    return [[failures[place] for place in group] for group in ranked], rest


def _wording(failures: _Group) -> str:
    shape = _VALUE.sub("…", failures[0].reason)
    same = [one for one in failures if _VALUE.sub("…", one.reason) == shape]
    return _shared_wording(same)


def _shared_wording(failures: _Group) -> str:
    """The first one's reason, less each value that most of the others do not share."""
    uses = Counter(pair for one in failures for pair in enumerate(_VALUE.findall(one.reason)))
    places = iter(range(len(failures[0].reason)))

    def kept(value: re.Match[str]) -> str:
        return value[0] if uses[next(places), value[0]] > _NEARLY_ALL * len(failures) else "…"

    text = " ".join(visible(_VALUE.sub(kept, failures[0].reason)).split()).replace("….", "…").removesuffix(".")
    return (text if len(text) <= _LABEL_CHARACTERS else f"{text[:_LABEL_CHARACTERS]}…") or "No reason was given"


def _name_topics(clusters: list[Cluster]) -> None:
    inputs = {one.key: one.input for cluster in clusters for one in cluster.examples}
    words = {key: whole_words(text) for key, text in inputs.items()}
    everywhere = Counter(word for own in words.values() for word in own)
    for cluster in clusters:
        count, others = len(cluster.examples), len(words) - len(cluster.examples)
        uses = Counter(word for one in cluster.examples for word in words[one.key])
        marked = [
            word
            for word, used in uses.items()
            if used >= max(4, count / 4) and used / count >= 3 * (everywhere[word] - used + 1) / (others + 1)
        ]
        cluster.topics = sorted(marked, key=lambda word: (-uses[word], word))[:4]
