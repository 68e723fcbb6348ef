"""Catching outputs that are in another order than their examples, by the inputs that their file repeats."""

import json
from functools import cached_property

from sqlalchemy import select

from evalbook.datasets.models import DatasetVersion, Example
from evalbook.platform.bulk import fetch_rows, stream_rows
from evalbook.rules.values import Json, decode, unpacked


def mark_of(value: Json) -> int:
    """Equal, within this process, for an input however a file spells it."""
    value = unpacked(value)
    return hash(" ".join((value if isinstance(value, str) else json.dumps(value, sort_keys=True)).split()))


class DatasetInputs:
    def __init__(self, dataset: DatasetVersion, column: str | None) -> None:
        self._column = column
        self._inputs = select(Example.position, Example.input_json).filter_by(version_id=dataset.id)

    def misplaced(self, marks: list[tuple[int, int]]) -> tuple[int, int] | None:
        """Of positions and the marks given for them, the index of the first that is another's, and that position.

        An input that no example has proves nothing: it may be a whole prompt.
        """
        rows = fetch_rows(self._inputs.where(Example.position.in_({position for position, _ in marks})))
        own = {position: self._marks(input_json) for position, input_json in rows}
        for index, (position, mark) in enumerate(marks):
            if mark not in own[position] and mark in self._positions:
                return index, self._positions[mark]
        return None

    def _marks(self, input_json: str) -> list[int]:
        """An input that was made of several columns may be repeated by just one of them."""
        value = decode(input_json)
        has_part = isinstance(value, dict) and self._column in value
        return [mark_of(value), mark_of(value[self._column])] if has_part else [mark_of(value)]

    @cached_property
    def _positions(self) -> dict[int, int]:
        pages = stream_rows(self._inputs, Example.position)
        return {mark: position for rows in pages for position, text in rows for mark in self._marks(text)}
