"""One check's pass rate for each value of a metadata field."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice

from sqlalchemy import ColumnElement, and_, select

from evalbook.datasets.models import Example
from evalbook.evaluations.models import Case, CaseResult, Evaluation
from evalbook.platform.bulk import stream_rows
from evalbook.reports.counts import answer_or_ask
from evalbook.rules.refusal import invalid_field, suggest
from evalbook.rules.values import Json, as_text, decode, visible
from evalbook.scorers.checks import Check
from evalbook.stats.proportions import DEFAULT_CONFIDENCE, wilson

MOST_VALUES = 200
# What a page counts before it answers.
FIRST_CASES = 10_000
_PAGE_ROWS = 5_000
_LABEL_CHARACTERS = 200


@dataclass
class Group:
    """The cases with one value. The label is empty for those with none, and None for all past MOST_VALUES."""

    label: str | None
    confidence: float
    examples: int = 0
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def pass_rate(self) -> float:
        return self.counts["pass"] / self.counts.total()

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.pass_rate, self.examples, self.confidence)


def same_example(evaluation: Evaluation) -> ColumnElement[bool]:
    return and_(Example.version_id == evaluation.suite_version.dataset_version_id, Example.position == Case.position)


def label_of(value: Json) -> str:
    """A value as one line that survives a page, a form and a URL."""
    return "" if value is None else " ".join(visible(as_text(value)[:_LABEL_CHARACTERS]).split())


def group_key(label: str) -> str:
    """As in a check's `where`, “Law” and “law ” are one value."""
    return label.strip().casefold()


def metadata_fields(evaluation: Evaluation) -> dict[str, str]:
    """The dataset's metadata fields, by their labels."""
    dataset = evaluation.suite_version.dataset_version
    return {label_of(name): name for name in (dataset.metadata_fields if dataset else ()) if label_of(name)}


def label_reader(evaluation: Evaluation, field_label: str) -> Callable[[str | None], dict[str, str]]:
    """Gives the labels that stored metadata has in one field, by their `group_key`. A list has one for each item."""
    known = metadata_fields(evaluation)
    if field_label not in known:
        raise invalid_field("field", f"The examples have no such metadata. {suggest(field_label, known)}")

    @lru_cache(maxsize=256)
    def labels_of(metadata_json: str | None) -> dict[str, str]:
        value = decode(metadata_json or "{}").get(known[field_label])
        labels = map(label_of, value if isinstance(value, list) else [value])
        return {group_key(label): label for label in labels} or {"": ""}

    return labels_of


def break_down(evaluation: Evaluation, check: Check, field_label: str) -> tuple[list[Group], bool]:
    """The groups, and whether they are of the whole report. While a job counts that, they are of its FIRST_CASES."""
    if evaluation.total <= FIRST_CASES:
        return _groups(evaluation, check, field_label, whole=True), True
    # An unknown field is refused before a job is asked.
    label_reader(evaluation, field_label)
    if (kept := answer_or_ask(evaluation, ["breakdown", check.id, field_label])) is None:
        return _groups(evaluation, check, field_label, whole=False), False
    return [Group(**group | {"counts": Counter(group["counts"])}) for group in kept], True


def count_groups(evaluation: Evaluation, check_id: str, field_label: str) -> Json:
    check = next(check for check in evaluation.suite_version.checks if check.id == check_id)
    return [vars(group) for group in _groups(evaluation, check, field_label, whole=True)]


def _groups(evaluation: Evaluation, check: Check, field_label: str, *, whole: bool) -> list[Group]:
    """Lowest rate first. Undecided results stay in the denominator."""
    labels_of, confidence = label_reader(evaluation, field_label), check.confidence or DEFAULT_CONFIDENCE
    status = select(CaseResult.status).where(CaseResult.case_id == Case.id, CaseResult.check_id == check.id)
    query = (
        select(Case.id, Case.repeat, status.scalar_subquery(), Example.metadata_json)
        .outerjoin_from(Case, Example, same_example(evaluation))
        .where(Case.evaluation_id == evaluation.id)
    )
    groups: dict[str, Group] = {}
    others = Group(None, confidence)
    for rows in islice(stream_rows(query, Case.id, page_rows=_PAGE_ROWS), None if whole else FIRST_CASES // _PAGE_ROWS):
        for _, repeat, result, metadata_json in rows:
            counted_in_others = False
            for key, label in labels_of(metadata_json).items() if result else ():
                if key not in groups and len(groups) < MOST_VALUES:
                    groups[key] = Group(label, confidence)
                group = groups.get(key, others)
                if group is others and counted_in_others:
                    continue
                counted_in_others |= group is others
                group.examples += repeat == 1
                group.counts[result] += 1
    ranked = sorted(groups.values(), key=lambda group: (group.pass_rate, -group.examples, group.label))
    return [*ranked, others] if others.examples else ranked
