"""What a file becomes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from evalbook.files.fields import FieldMap
from evalbook.files.records import Records
from evalbook.rules.values import JsonObject


@dataclass
class ProposedCheck:
    definition: JsonObject
    # What it does, or why it cannot, in a sentence.
    summary: str
    examples: int = 0
    is_supported: bool = True

    @property
    def id(self) -> str:
        return str(self.definition["id"])

    @property
    def required(self) -> bool:
        return bool(self.definition.get("required", True))


@dataclass
class Conversion:
    # Reads the examples from the first, each time that it is called.
    records: Callable[[], Records]
    checks: list[ProposedCheck]
    examples: int
    outputs: int
    notes: list[str] = field(default_factory=list)
    # How to read the file as it is. None where the examples are not its rows.
    fields: FieldMap | None = None
    has_rubrics: bool = False
    # A suite file's keys that say how to get outputs.
    run: JsonObject = field(default_factory=dict)

    def definitions(self) -> list[JsonObject]:
        return [check.definition for check in self.checks]
