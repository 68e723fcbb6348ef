"""Scorers that look at an output as text."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from marshmallow import fields
lazy from rapidfuzz.distance import Prefix

from evalbook.rules.validation import Whole
from evalbook.rules.values import Json, as_text, excerpt, json_equal, json_key, parse
from evalbook.scorers.base import NO_EXPECTED, Sample, Score, Scorer, scorer, setting
from evalbook.scorers.patterns import Pattern, compile_pattern
from evalbook.scorers.settings import Text, Texts, one_of, require_bounds

_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_MAYBE_MANY_MARKS = re.compile(r"[^\x00-\u02ff\w]{100,}")
# Thai, Lao, Burmese, Khmer, kana and Han are written without spaces, so a word may end at any of their characters.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_MAYBE_AN_EDGE = re.compile(rf"\W|{_UNSPACED.pattern}")


def comparable(value: Json, *, ignore_case: bool = False) -> str:
    """A value as text in which an accent has one spelling, however it was typed."""
    text = as_text(value)
    text = text.casefold() if ignore_case else text
    return text if text.isascii() else unicodedata.normalize("NFC", _MAYBE_MANY_MARKS.sub(_marks_in_order, text))


def _marks_in_order(run: re.Match[str]) -> str:
    """As normalising leaves them. Python's own sort of them is quadratic, and takes hours over a few megabytes."""
    parts = "".join(unicodedata.normalize("NFD", character) for character in run[0])
    stretches = groupby(parts, lambda part: bool(unicodedata.combining(part)))
    return "".join("".join(sorted(stretch, key=unicodedata.combining)) for _, stretch in stretches)


def texts_of(output: Json) -> list[str]:
    """What a search looks through: the output and, if it is not text, each string in it that JSON disguises."""
    if isinstance(output, str):
        return [output]
    whole = as_text(output)
    return [whole, *(parse(string) for string in dict.fromkeys(_JSON_STRING.findall(whole)) if "\\" in string)]


def _runs_on(end: str, neighbour: str) -> bool:
    """Whether a word goes on from the character at its end into the one beside it."""
    if not neighbour or _UNSPACED.search(end + neighbour):
        return False
    # Marks are the vowels of Indic scripts. This one only makes an emoji of a sign.
    is_mark = unicodedata.category(neighbour) in ("Mn", "Mc") and neighbour != "\ufe0f"
    return neighbour.isalnum() or neighbour == "_" or is_mark


def has_whole_word(text: str, word: str) -> bool:
    start = text.find(word)
    while start >= 0:
        end = start + len(word)
        if not _runs_on(word[0], text[start - 1 : start]) and not _runs_on(word[-1], text[end : end + 1]):
            return True
        edge = _MAYBE_AN_EDGE.search(text, start)
        start = text.find(word, edge.end()) if edge else -1
    return False


@scorer("exact", version=1)
@dataclass(frozen=True)
class Exact(Scorer):
    """Passes when the output is the expected value."""

    value: str | None = setting(Text(), "The text to match. By default, the expected value.")
    ignore_case: bool = setting(fields.Boolean(), "Ignore letter case.", default=False)
    trim: bool = setting(fields.Boolean(), "Ignore white space at both ends.", default=False)

    def score(self, sample: Sample) -> Score:
        expected = self.value or sample.expected
        if expected is None:
            return NO_EXPECTED
        wanted, got = self._fold(expected), self._fold(sample.output)
        if wanted == got or json_equal(expected, sample.output):
            return Score.passed()
        at = Prefix.similarity(wanted, got)
        return Score.failed(f"Expected {excerpt(expected, around=at)}, got {excerpt(sample.output, around=at)}.")

    def describe_pass(self, sample: Sample) -> str:
        return f"The output is {excerpt(sample.output)}"

    def _fold(self, value: Json) -> str:
        text = comparable(value, ignore_case=self.ignore_case)
        return text.strip() if self.trim else text


@scorer("contains", version=1)
@dataclass(frozen=True)
class Contains(Scorer):
    """Passes when the output contains a text, or any or all of several."""

    value: list[str] | None = setting(Texts(), "What to look for. By default, the expected value.")
    match: str | None = setting(one_of("all", "any"), "How many of several texts must be there.")
    ignore_case: bool = setting(fields.Boolean(), "Ignore letter case.", default=False)
    whole_word: bool = setting(fields.Boolean(), "Do not count a text inside a longer word.", default=False)

    def score(self, sample: Sample) -> Score:
        wanted = self._wanted(sample)
        if not wanted or None in wanted:
            return NO_EXPECTED
        if not self.value and not all(as_text(item).strip() for item in wanted):
            return Score.unsupported("The expected text is blank, and any output would contain it.")
        absent = self._absent(wanted, sample)
        if not absent or (self.match == "any" and len(absent) < len(wanted)):
            return Score.passed()
        return Score.failed(f"The output lacks {_listed(absent)}.")

    def describe_pass(self, sample: Sample) -> str:
        wanted = self._wanted(sample)
        absent = set(map(json_key, self._absent(wanted, sample)))
        return f"The output contains {_listed([item for item in wanted if json_key(item) not in absent])}"

    def when_negated(self) -> Contains:
        """Forbidding several texts forbids each, unless `match: all` says otherwise."""
        return Contains(self.value, self.match or "any", self.ignore_case, self.whole_word)

    def _wanted(self, sample: Sample) -> list[Json]:
        return self.value or (sample.expected if isinstance(sample.expected, list) else [sample.expected])

    def _absent(self, wanted: list[Json], sample: Sample) -> list[Json]:
        has = has_whole_word if self.whole_word else str.__contains__
        absent = [(item, comparable(item, ignore_case=self.ignore_case)) for item in wanted]
        for text in texts_of(sample.output):
            folded = comparable(text, ignore_case=self.ignore_case)
            absent = [pair for pair in absent if not has(folded, pair[1])]
        return [item for item, _ in absent]


def _listed(items: list[Json]) -> str:
    more = f" and {len(items) - 5} more" if len(items) > 5 else ""
    return ", ".join(excerpt(item) for item in items[:5]) + more


def _valid_when_normalised(pattern: str) -> None:
    compile_pattern(comparable(pattern))


@scorer("regex", version=1)
@dataclass(frozen=True)
class Regex(Scorer):
    """Passes when a pattern matches somewhere in the output."""

    pattern: str = setting(Text(required=True, validate=_valid_when_normalised), "A pattern in RE2's syntax.")
    ignore_case: bool = setting(fields.Boolean(), "Ignore letter case.", default=False)

    @cached_property
    def _compiled(self) -> Pattern:
        return compile_pattern(comparable(self.pattern), self.ignore_case)

    def score(self, sample: Sample) -> Score:
        if self._match(sample.output) is not None:
            return Score.passed()
        return Score.failed(f"Nothing matches {excerpt(self.pattern)} in {excerpt(sample.output)}.")

    def always_passes(self) -> bool:
        # An empty match is found in any text unless the pattern is tied to both ends or to a word's edge.
        ties = self.pattern.replace("[^", "[").replace("\\A", "^").replace("\\z", "$")
        return self._match("") is not None and not (("^" in ties and "$" in ties) or "\\B" in ties)

    def describe_pass(self, sample: Sample) -> str:
        return f"The output contains {excerpt(self._match(sample.output))}"

    def _match(self, output: Json) -> str | None:
        matches = (self._compiled.first_match(comparable(text)) for text in texts_of(output))
        return next((found for found in matches if found is not None), None)


@scorer("length", version=1)
@dataclass(frozen=True)
class Length(Scorer):
    """Passes when the output's length is within bounds."""

    graded = True

    min: int | None = setting(Whole(0, 10**9), "The shortest that passes.")
    max: int | None = setting(Whole(0, 10**9), "The longest that passes.")
    unit: str = setting(one_of("characters", "words", "lines"), "What to count.", default="characters")

    def __post_init__(self) -> None:
        require_bounds(self.min, self.max)

    @property
    def direction(self) -> int:
        """Within its bounds, neither longer nor shorter is better."""
        return 0

    def score(self, sample: Sample) -> Score:
        text = comparable(sample.output)
        length = len(text.split() if self.unit == "words" else text.splitlines() if self.unit == "lines" else text)
        if self.min is not None and length < self.min:
            return Score.failed(f"The output has {length:,} {self.unit}; it needs {self.min:,}.", length)
        if self.max is not None and length > self.max:
            return Score.failed(f"The output has {length:,} {self.unit}; the most is {self.max:,}.", length)
        return Score.passed(length)

    def always_passes(self) -> bool:
        return not self.min and self.max is None
