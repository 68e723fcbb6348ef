"""The short form of the drill, and proof that its checks can fail."""

import pytest
from sqlalchemy import delete, select, update

from drill.faults import KINDS_OF_FAULT
from drill.run import drilled
from evalbook.evaluations.models import Case, CaseResult, Evaluation, Output
from evalbook.platform.database import changed_rows, transaction
from evalbook.reports.models import Report
from evalbook.traces.models import SpanRow


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_one_fault_of_each_kind_loses_nothing_and_planted_damage_is_found(database, tmp_path):
    with drilled(database, tmp_path, KINDS_OF_FAULT, seed=1, pace=3) as aftermath:
        assert len(set(aftermath.faults)) == KINDS_OF_FAULT
        assert aftermath.violations() == []

        expected = plant_damage(aftermath.load)

        found = aftermath.violations()
    assert [start for start in expected if not any(violation.startswith(start) for violation in found)] == []


def plant_damage(load):
    """Returns how the violations should begin."""
    first = {(asked.kind, asked.good): asked for asked in reversed(load.asked)}
    submitted, wrong, called, judged, gate = (
        first[key].id
        for key in [("submitted", True), ("submitted", False), ("target", True), ("judge", True), ("gate", True)]
    )
    stuck, trace_id = first["judge", False].id, next(iter(load.spans))

    def case(evaluation_id):
        return select(Case.id).filter_by(evaluation_id=evaluation_id, key="q1").scalar_subquery()

    with load.api.server.app.app_context(), transaction():
        for statement in (
            delete(Output).filter_by(case_id=case(submitted)),
            update(Evaluation).filter_by(id=wrong).values(verdict="pass"),
            update(Evaluation).filter_by(id=called).values(done=Evaluation.done + 1),
            update(CaseResult).filter_by(case_id=case(called)).values(status="fail"),
            delete(Report).filter_by(evaluation_id=judged),
            update(Evaluation).filter_by(id=stuck).values(verdict=None),
            delete(SpanRow).filter_by(span_id=max(load.spans[trace_id])),
        ):
            assert changed_rows(statement)
    first["target", True].seen = {"q2": {"output": "An earlier reply"}}
    load.codebook.inbox.received[:] = [one for one in load.codebook.inbox.received if one.body["evaluation_id"] != gate]
    load.asked.remove(unacknowledged := first["target", False])
    return [
        f"Lost: 1 acknowledged outputs of evaluation {submitted} ",
        f"Wrong verdict: evaluation {wrong} ",
        f"Twice: evaluation {called} (target) counts",
        f"Twice: 1 finished cases of evaluation {called} ",
        f"Wrong result: 1 in evaluation {called} ",
        f"Not intact: the bundle of evaluation {called} ",
        f"No report: evaluation {judged} ",
        f"Stuck: evaluation {stuck} ",
        f"Lost: trace {trace_id} ",
        f"Wrong events: evaluation {gate} ",
        f"Twice: evaluation {unacknowledged.id} was admitted",
    ]
