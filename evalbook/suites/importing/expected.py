"""Choosing a scorer from what the expected values look like."""

import re
from collections import Counter
from contextlib import suppress

from marshmallow import ValidationError

from evalbook.rules.values import Json, JsonObject, as_text, parse
from evalbook.scorers.base import build_scorer

# No leading zero: 007 is a code, which 7 must not match.
_NUMBER = r"-?\$?(?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(?:\.\d+)?"
_BARE_NUMBER = re.compile(rf"{_NUMBER}(?:[eE][-+]\d{{1,2}})?")
_FINAL_NUMBER = re.compile(rf"^(####|A:|Answer:) *{_NUMBER}\Z", re.MULTILINE)
_MOST_LABELS, _LONGEST_LABEL, _MOST_SHORT_WORDS = 20, 40, 5


class ExpectedValues:
    def __init__(self) -> None:
        self._kinds: Counter[str] = Counter()
        self._labels: dict[str, str] = {}

    @property
    def count(self) -> int:
        return self._kinds.total()

    def add(self, value: Json) -> None:
        if value is None or not (text := as_text(value).strip()):
            return
        self._kinds[_kind(value, text)] += 1
        if len(self._labels) <= _MOST_LABELS:
            self._labels.setdefault(text.casefold(), text)

    def fitting_check(self, lists_are_alternatives: bool, *, has_choices: bool) -> tuple[JsonObject, str]:
        """A check less its id, and a sentence about it."""
        kinds = set(self._kinds)
        if kinds == {"number"}:
            return {"scorer": "number"}, "The expected values are numbers. If outputs hold several, set “pick” to last."
        if len(kinds) == 1 and (marker := min(kinds).removeprefix("after ")) not in kinds:
            return (
                {"scorer": "number", "config": {"pick": "last"}, "expected": {"regex": f"{marker} *(.+)"}},
                f"The expected number follows “{marker}”. It is compared with the output's last number.",
            )
        if "list" in kinds and lists_are_alternatives and "object" not in kinds:
            config = {"min_score": 1, "ignore_case": True}
            return (
                {"scorer": "edit_distance", "config": config, "output": {"regex": r"(?s)\S.*\S|\S"}},
                "The output must be one of the expected texts, apart from letter case and outer spaces.",
            )
        if kinds <= {"object", "list"}:
            return (
                {"scorer": "json_equal", "config": {"allow_fence": True}},
                "The expected values are JSON. Spacing and the order of keys do not matter.",
            )
        if labels := self._few_labels():
            return {"scorer": "choice", "config": {"choices": labels}}, "The expected values are a few labels."
        if has_choices and kinds == {"short"}:
            return {"scorer": "choice"}, "The output must be the expected choice, such as A or (a)."
        if self._kinds["long"] * 2 <= self.count:
            return (
                {"scorer": "exact", "config": {"ignore_case": True, "trim": True}},
                "The expected values are short texts. If outputs are whole sentences, try contains.",
            )
        return (
            {"scorer": "token_f1", "config": {"min_score": 0.8}},
            "The expected values are prose. This measures shared words, not truth; a judge can assess the meaning.",
        )

    def _few_labels(self) -> list[str] | None:
        labels = sorted(self._labels.values())
        if not 2 <= len(labels) <= min(_MOST_LABELS, self.count / 2) or max(map(len, labels)) > _LONGEST_LABEL:
            return None
        try:
            build_scorer("choice", {"choices": labels})
        except ValidationError:
            return None
        return labels


def _kind(value: Json, text: str) -> str:
    if isinstance(value, list):
        return "object" if any(isinstance(item, dict | list) for item in value) else "list"
    if text.startswith(("{", "[")):
        with suppress(ValueError):
            parse(text)
            return "object"
    if type(value) in (int, float) or _BARE_NUMBER.fullmatch(text):
        return "number"
    if final := _FINAL_NUMBER.search(text):
        return f"after {final[1]}"
    return "short" if len(text.split(maxsplit=_MOST_SHORT_WORDS)) <= _MOST_SHORT_WORDS else "long"
