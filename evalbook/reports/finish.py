"""Finishing an evaluation: its report, and the supersession of the one before, in one transaction."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta

from sqlalchemy import select, update

from evalbook.evaluations.dispatch import enqueue_evaluation, is_ready_to_finish
from evalbook.evaluations.leases import fenced
from evalbook.evaluations.models import Evaluation, Lease
from evalbook.evaluations.read import stream_evidence
from evalbook.platform.bulk import insert_if_absent
from evalbook.platform.database import add, changed_rows, db, lock
from evalbook.platform.hooks import call_hooks
from evalbook.reports.models import Gate, Report
from evalbook.reports.sides import RunSide, own_sides
from evalbook.reports.signing import private_signing_key
from evalbook.rules.digests import LineDigest, canonical, digest_of
from evalbook.rules.evidence import evidence_line
from evalbook.rules.signatures import sign
from evalbook.rules.times import now, rfc3339
from evalbook.rules.values import JsonObject
from evalbook.rules.verdicts import is_evidence_complete, verdict_of
from evalbook.scorers.checks import scorer_versions
from evalbook.scorers.pairing import Baseline, baseline_line
from evalbook.scorers.tally import summarize

REPORT_FORMAT = 1


def finish_if_complete(lease_id: int, evaluation: Evaluation) -> None:
    if not is_ready_to_finish(evaluation) or not _become_finisher(lease_id, evaluation):
        return
    # Results never change, so this long read needs no lock.
    sides = own_sides(evaluation)
    checks, evidence_digest, baseline = _sum_up(evaluation, sides)
    key = private_signing_key()
    with fenced(lease_id):
        # A cancel may have come meanwhile. Under this lock it is either in the report or too late.
        lock(evaluation)
        ending = evaluation.ending or "completed"
        evaluation.status = evaluation.ending = ending
        evaluation.verdict, evaluation.finished_at = verdict_of(checks, ending), now()
        gate_id = expires_at = None
        if evaluation.mode == "release_gate":
            gate_id = _supersede(evaluation)
            days = evaluation.suite_version.definition["gate_expiry_days"]
            expires_at = evaluation.finished_at + timedelta(days=days)
        body = canonical(_body(evaluation, checks, evidence_digest, expires_at) | {"baseline": baseline})
        report = add(
            Report(
                project_id=evaluation.project_id,
                evaluation_id=evaluation.id,
                gate_id=gate_id,
                body_json=body.decode(),
                digest=digest_of(body),
                signature=sign(key, body),
                issued_at=evaluation.finished_at,
                expires_at=expires_at,
            )
        )
        if sides:
            sides.keep_changes()
        call_hooks("report_issued", report)
        for dependent in db.session.scalars(select(Evaluation).filter_by(baseline_id=evaluation.id, verdict=None)):
            enqueue_evaluation(dependent)


def _become_finisher(lease_id: int, evaluation: Evaluation) -> bool:
    with fenced(lease_id):
        lock(evaluation)
        rival = select(Lease.id).filter_by(evaluation_id=evaluation.id, finishing=True)
        if evaluation.is_finished or db.session.scalar(rival):
            return False
        return bool(changed_rows(update(Lease).filter_by(id=lease_id).values(finishing=True)))


def _sum_up(evaluation: Evaluation, sides: RunSide | None) -> tuple[list[JsonObject], str, JsonObject | None]:
    """The checks, the evidence's digest, and what the report says of the baseline."""
    checks, digest = evaluation.suite_version.checks, LineDigest()
    if sides is None:
        return summarize(checks, _digested(stream_evidence(evaluation.id), evidence_line, digest)), digest.value, None
    described, baseline_digest = sides.describe_baseline(), LineDigest()
    examples = sides.baseline_examples(mapping=True)
    baseline = Baseline(described["checks"], _digested(examples, baseline_line, baseline_digest))
    summaries = summarize(checks, _digested(sides.run_cases(), evidence_line, digest), baseline)
    return summaries, digest.value, described | {"digest": baseline_digest.value}


def _digested[Item](items: Iterable[Item], line_of: Callable[[Item], str], digest: LineDigest) -> Iterator[Item]:
    for item in items:
        digest.add(line_of(item))
        yield item


def _supersede(evaluation: Evaluation) -> int:
    """Admission order decides: an older evaluation that finishes late is superseded at once."""
    identity = {name: getattr(evaluation, name) for name in ("project_id", "origin_key", "suite_id", "subject_digest")}
    insert_if_absent(Gate, current_evaluation_id=evaluation.id, **identity)
    gate = db.session.scalars(select(Gate).filter_by(**identity)).one()
    lock(gate)
    gate.current_evaluation_id = max(gate.current_evaluation_id, evaluation.id)
    return gate.id


def _body(
    evaluation: Evaluation, checks: list[JsonObject], evidence_digest: str, expires_at: datetime | None
) -> JsonObject:
    version = evaluation.suite_version
    dataset = version.dataset_version
    return {
        "format": REPORT_FORMAT,
        "evaluation_id": evaluation.id,
        "organization_id": evaluation.organization_id,
        "project_id": evaluation.project_id,
        "origin": evaluation.origin,
        "mode": evaluation.mode,
        "execution_mode": evaluation.execution_mode,
        "subject": evaluation.subject,
        "subject_digest": evaluation.subject_digest,
        "suite": {"id": version.suite_id, "version": version.number, "digest": version.digest},
        "dataset": dataset and {"id": dataset.dataset_id, "version": dataset.number, "digest": dataset.digest},
        "repeats": evaluation.repeats,
        "scorers": scorer_versions(version.checks),
        "ending": evaluation.ending,
        "ending_reason": evaluation.ending_reason,
        "verdict": evaluation.verdict,
        "checks": checks,
        "baseline_choice": evaluation.settings.get("baseline_choice"),
        "evidence": {
            "complete": is_evidence_complete(checks),
            "cases": evaluation.total,
            "digest": evidence_digest,
        },
        "issued_at": rfc3339(evaluation.finished_at),
        "expires_at": rfc3339(expires_at),
    }
