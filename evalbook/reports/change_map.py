"""Where each kind of change lies among an evaluation's cases, so that five in a million are found at once."""

import re
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterator, Sequence

from evalbook.rules.values import JsonObject
from evalbook.scorers.checks import Check
from evalbook.scorers.pairing import CHANGES, ExampleEvidence, change_of

# Stored maps hold these, so a new change goes at the end of CHANGES.
_CODES = {change: ord("a") + place for place, change in enumerate(CHANGES)}


class ChangeMap:
    """For each check, one byte for each case id. A removed example is marked among the baseline's cases."""

    def __init__(self, checks: Sequence[Check], first_id: int, first_baseline_id: int) -> None:
        self._checks, self._first_ids = checks, {"run": first_id, "baseline": first_baseline_id}
        self._marks: dict[str, dict[str, bytearray]] = {side: defaultdict(bytearray) for side in self._first_ids}

    def note(
        self, before: ExampleEvidence | None, baseline_ids: list[int], after: ExampleEvidence | None, ids: list[int]
    ) -> None:
        for check in self._checks:
            change = change_of(check, before, after)
            side, own = ("baseline", baseline_ids) if change == "removed" else ("run", ids)
            if change and own:
                marks, place = self._marks[side][check.id], own[0] - self._first_ids[side]
                if place >= len(marks):
                    marks.extend(bytes(place + 4_096 - len(marks)))
                marks[place] = _CODES[change]

    def packed(self) -> JsonObject:
        return {
            side: {
                "first_id": self._first_ids[side],
                "checks": {check: b64encode(zlib.compress(marks, 1)).decode() for check, marks in checks.items()},
            }
            for side, checks in self._marks.items()
        }


def marked_ids(packed: JsonObject, check_id: str, change: str | None, after: int) -> Iterator[int]:
    """The first case of each example with this change, or with any but `removed`."""
    side = packed["baseline" if change == "removed" else "run"]
    if check_id in side["checks"]:
        marks = zlib.decompress(b64decode(side["checks"][check_id]))
        wanted = re.compile(bytes([_CODES[change]]) if change else rb"[^\0]")
        start = min(len(marks), max(0, after + 1 - side["first_id"]))
        yield from (side["first_id"] + found.start() for found in wanted.finditer(marks, start))
