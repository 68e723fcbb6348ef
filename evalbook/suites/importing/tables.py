"""Proposing a suite for a plain table. Inspect's and openai/evals' files are such: they name no scorer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from evalbook.datasets.publish import example_records
from evalbook.datasets.rows import example_rows
from evalbook.files.fields import FieldMap
from evalbook.files.names import fold, suggested_fields
from evalbook.files.read import read_table
from evalbook.files.records import Records
from evalbook.files.table import Source, bad_file
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import decode, excerpt
from evalbook.suites.importing.conversion import Conversion, ProposedCheck
from evalbook.suites.importing.expected import ExpectedValues

# The model-written evaluations that Inspect ships keep their answer here.
_MATCHING_BEHAVIOR = "answer_matching_behavior"
_NO_EXPECTED = ProposedCheck(
    {"id": "not-blank", "scorer": "regex", "config": {"pattern": r"\S"}, "required": False},
    "No expected values were found, so this only looks for blank outputs and cannot give a pass. Add a real check.",
)


def likely_fields(columns: Sequence[str]) -> dict[str, str | list[str] | None]:
    by_name = {fold(column): column for column in columns}
    fields: dict[str, str | list[str] | None] = {**suggested_fields(columns)}
    fields["expected"] = fields["expected"] or by_name.get(_MATCHING_BEHAVIOR)
    if isinstance(question := fields["input"], str) and "choices" in by_name and fields["expected"]:
        # The question cannot be answered without them.
        fields["input"] = [question, by_name["choices"]]
    return fields


class _Survey:
    """One pass over the rows, which refuses what saving them would."""

    def __init__(self, records: Records) -> None:
        self.examples = self.outputs = 0
        self.expected = ExpectedValues()
        self.own_checks: Counter[str] = Counter()
        ids: set[str] = set()
        for row, record in example_rows(records):
            self.outputs += row.output_json is not None
            if row.key in ids:
                if row.repeat is None:
                    raise records.refusal(row.number, f"the id {excerpt(row.key)} is used twice", "DUPLICATE_ID")
                continue
            if row.key:
                ids.add(row.key)
            self.examples += 1
            self.expected.add(record.get("expected"))
            self.own_checks.update({check["id"]: 1 for check in decode(row.checks_json)})


def convert_table(source: Source, chosen: FieldMap, columns: list[str] | None = None) -> Conversion:
    """`columns` are those to choose among; by default, the ones that a preview shows."""
    columns = columns or read_table(source).columns
    names, fields = set(map(fold, columns)), _fields(columns, chosen)

    def read() -> Records:
        return example_records(read_table(source), fields)

    records = read()
    try:
        survey = _Survey(records)
    except Refusal as refusal:
        if refusal.code != "DUPLICATE_ID" or "id" in chosen:
            raise
        again = convert_table(source, {**chosen, "id": None}, columns)
        again.notes.append(f"Rows are numbered instead of using their ids. {refusal.message}")
        return again
    if not survey.examples:
        raise bad_file(source.name, "there are no examples in it")

    notes = list(records.notes)
    if 0 < (blank := survey.examples - survey.expected.count) < survey.examples:
        notes.append(f"The expected value is empty in {blank:,} of {survey.examples:,} examples.")
    if "input" not in (records.mapped or ()):
        notes.append("No column was taken as the input.")
    taken = {fold(one) for given in fields.values() if given for one in ([given] if isinstance(given, str) else given)}
    others = [column for column in columns if fold(column) not in taken.union(records.mapped or ())]
    if others and not (survey.expected.count and survey.outputs):
        notes.append(f"Kept as metadata: {', '.join(others[:30])}.")
    if unrun := [name for name in ("sandbox", "files", "setup") if name in names and "target" in names]:
        notes.append(f"Inspect's {', '.join(unrun)} are kept as metadata. Nothing is set up from them.")
    # In Inspect's multiple choice, a list means that all of it must be chosen.
    lists_are_alternatives = fold(str(fields.get("expected"))) in ("target", "ideal") and "choices" not in names
    checks = checks_for(
        survey.own_checks,
        survey.expected,
        survey.examples,
        lists_are_alternatives=lists_are_alternatives,
        has_choices="choices" in names,
    ) or [replace(_NO_EXPECTED, examples=survey.examples)]
    return Conversion(read, checks, survey.examples, survey.outputs, notes, fields)


def _fields(columns: list[str], chosen: FieldMap) -> FieldMap:
    """Less what goes without saying: a column with its field's name, or no column where none has that name."""
    fields = likely_fields([column for column in columns if column not in chosen.values()]) | dict(chosen)
    if "repeat" not in chosen and not fields["id"]:
        fields["repeat"] = None
    implied = {"id" if name == "example_id" else name for name in map(fold, columns)}
    return {
        name: column
        for name, column in fields.items()
        if (column != name or name not in columns) and (column or name in implied)
    }


def checks_for(
    own_checks: Counter[str],
    expected: ExpectedValues,
    examples: int,
    *,
    lists_are_alternatives: bool = False,
    has_choices: bool = False,
) -> list[ProposedCheck]:
    checks = [
        ProposedCheck({"id": check_id, "per_example": True}, "Each example's own checks with this id.", count)
        for check_id, count in own_checks.items()
    ]
    if expected.count:
        settings, summary = expected.fitting_check(lists_are_alternatives, has_choices=has_choices)
        check_id = "expected-answer" if "answer" in own_checks else "answer"
        checks.append(ProposedCheck({"id": check_id, **settings}, summary, examples))
    return checks
