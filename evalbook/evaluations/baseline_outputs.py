"""The baseline's outputs, for judges that compare with them."""

from collections.abc import Sequence

from sqlalchemy import select

from evalbook.evaluations.models import OUTCOMES, Case, Evaluation
from evalbook.evaluations.read import LoadedCase, load_cases
from evalbook.platform.bulk import fetch_rows
from evalbook.rules.values import json_equal
from evalbook.scorers.base import Sample, Score

_OTHER_INPUT = Sample(problem=Score.unsupported("Its example has another input."))


def baseline_samples(baseline: Evaluation | None, cases: Sequence[LoadedCase]) -> dict[int, Sample | None]:
    """By case id; None where the baseline has no such case. One whose output is still to come is left out."""
    if baseline is None:
        return {case.id: None for case in cases}
    wanted = {case.id: (case.kind, case.key, (case.repeat - 1) % baseline.repeats + 1) for case in cases}
    kinds, keys, repeats = (set(column) for column in zip(*wanted.values(), strict=True))
    twins = select(Case.id).filter_by(evaluation_id=baseline.id)
    ids = [
        row.id for row in fetch_rows(twins.where(Case.kind.in_(kinds), Case.key.in_(keys), Case.repeat.in_(repeats)))
    ]
    found = {(twin.kind, twin.key, twin.repeat): twin for twin in load_cases(baseline, ids)}
    samples: dict[int, Sample | None] = {}
    for case in cases:
        if (twin := found.get(wanted[case.id])) is None:
            samples[case.id] = None
        elif twin.output or twin.state in OUTCOMES:
            samples[case.id] = twin.sample if json_equal(twin.sample.input, case.sample.input) else _OTHER_INPUT
    return samples
