"""Ways of being wrong that have a name, read from an output or from a reason of the form "Expected a, got b"."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from evalbook.proposals.failures import Failure


class Symptom(NamedTuple):
    label: str
    hypothesis: str


EMPTY = Symptom("The output is empty", "The call ends early or its answer is read from the wrong place.")
REFUSAL = Symptom("The output declines to answer", "An instruction or a safety rule is too broad for these inputs.")
FENCED = Symptom("The JSON is inside a Markdown fence", "Nothing asks for bare JSON or takes the fence off.")
FORM = Symptom("Right but for case, spaces or punctuation", "The form of the answer is not specified or normalised.")
ORDER = Symptom("The right parts in another order", "The order of a date, a name or a list is not specified.")
WRAPPED = Symptom("The expected text is there, with more around it", "Nothing asks for the answer alone.")
CUT = Symptom("The output stops short of the expected text", "A length limit or a stop sequence cuts it off.")
SIGN = Symptom("The number has the wrong sign", "A subtraction is done the wrong way round.")
SCALE = Symptom("The number is off by a power of ten", "A unit or a percentage is converted wrongly.")
DOUBLE = Symptom("The number is double or half the expected one", "Something is counted twice, or only one way.")
MULTIPLE = Symptom("The number is off by a factor of 3 to 12", "A multiplication or a division is left out or added.")
FRACTION = Symptom("A fraction where a whole number is expected", "The wrong quantities are divided, or not rounded.")
PASSED_BY = Symptom("The expected number is reached, but another is given", "The working goes on a step too far.")
ECHO = Symptom("The number given is one from the input", "A given quantity is returned instead of the result.")
HYPOTHESES = dict(
    (EMPTY, REFUSAL, FENCED, FORM, ORDER, WRAPPED, CUT, SIGN, SCALE, DOUBLE, MULTIPLE, FRACTION, PASSED_BY, ECHO)
)

# Two unrelated numbers can be in these ratios too.
_RATIOS = (SIGN, SCALE, DOUBLE, MULTIPLE)
_TIMES_CHANCE, _LEAST_SHARE = 2, 0.02
_TEXTS = re.compile(r"Expected “(.*)”, got “(.*)”\.", re.DOTALL)
_NUMBERS = re.compile(r"Expected (-?\d+(?:\.\d+)?), got (-?\d+(?:\.\d+)?)\.")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_REFUSING = re.compile(
    r"\bI(?: can(?:no|['\u2019])t| won['\u2019]t|(?: am|['\u2019]m) (?:unable|not able) to) "
    r"(?:help|assist|answer|provide|comply|do that)|^As an AI\b",
    re.IGNORECASE,
)
_NOT_A_LETTER = re.compile(r"[\W_]+")


def symptoms_of(failures: Sequence[Failure]) -> list[Symptom | None]:
    """For the failures of one built-in check. A ratio is named only where it is commoner than chance makes it."""
    numbers = [_numbers(failure.reason) for failure in failures]
    found = [
        _of_working(one, *pair) or _of_numbers(*pair) if pair else _of_text(one)
        for one, pair in zip(failures, numbers, strict=True)
    ]
    pairs, counts = sorted(filter(None, numbers), key=hash), Counter(found)
    shifts = range(1, min(len(pairs), 4))
    mismatched = ((pair[0], pairs[place - shift][1]) for shift in shifts for place, pair in enumerate(pairs))
    chance = Counter(_of_numbers(*pair) for pair in mismatched)
    least = {
        ratio: max(_TIMES_CHANCE * chance[ratio] / (len(shifts) or 1), _LEAST_SHARE * len(pairs)) for ratio in _RATIOS
    }
    # Where the ratio is all that there is, the expected values are just few.
    doubtful = {ratio for ratio in _RATIOS if counts[ratio] < min(least[ratio], len(pairs) / 4)}
    doubtful |= {one for one in (PASSED_BY, ECHO) if counts[one] < _LEAST_SHARE * len(pairs)}
    return [None if symptom in doubtful else symptom for symptom in found]


def wrong_part(reason: str) -> str:
    """What a reason says of the output, without what was expected."""
    return texts[2] if (texts := _TEXTS.fullmatch(reason)) else reason


def _numbers(reason: str) -> tuple[float, float] | None:
    match = _NUMBERS.fullmatch(reason)
    return (float(match[1]), float(match[2])) if match else None


def _of_working(failure: Failure, expected: float, got: float) -> Symptom | None:
    asked, written = ({float(one) for one in _NUMBER.findall(text or "")} for text in (failure.input, failure.output))
    if expected in written - asked and got != -expected:
        return PASSED_BY
    return ECHO if got in asked and not _of_numbers(expected, got) else None


def _of_numbers(expected: float, got: float) -> Symptom | None:
    if got == -expected:
        return SIGN
    ratio = max(got / expected, expected / got) if got and expected else 0
    factor = round(ratio) if 0 < ratio < 1e9 and math.isclose(ratio, round(ratio)) else 0
    if factor >= 10 and str(factor).rstrip("0") == "1":
        return SCALE
    if 2 <= factor <= 12:
        return DOUBLE if factor == 2 else MULTIPLE
    return FRACTION if expected.is_integer() and not got.is_integer() else None


def _of_text(failure: Failure) -> Symptom | None:
    if failure.output is not None:
        if not (output := failure.output.strip()):
            return EMPTY
        if _REFUSING.search(output[:120]):
            return REFUSAL
        if output.startswith("```") and "not JSON" in failure.reason.replace("valid ", ""):
            return FENCED
    texts = _TEXTS.fullmatch(failure.reason)
    # An excerpt does not show whether the rest agrees.
    if not texts or "…" in texts[1]:
        return None
    expected, got = (_NOT_A_LETTER.sub(" ", text).casefold().strip() for text in texts.groups())
    if not (expected and got):
        return None
    if expected == got:
        return None if any(map(str.isdigit, got)) and texts[1].casefold() != texts[2].casefold().strip(" .\n") else FORM
    if len(parts := expected.split()) > 2 and sorted(parts) == sorted(got.split()):
        return ORDER
    if f" {expected} " in f" {got} ":
        return WRAPPED
    return CUT if expected.startswith(got) and not got.isdigit() else None
