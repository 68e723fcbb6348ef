"""Admitting an evaluation: pinning its suite, making its cases and queueing it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import delete, select, update
from sqlalchemy.exc import IntegrityError

from evalbook.accounts.access import Actor
from evalbook.accounts.idempotency import key_reused
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.call_settings import pin_judges
from evalbook.evaluations.dispatch import enqueue_evaluation
from evalbook.evaluations.execution_modes import execution_mode_named
from evalbook.evaluations.execution_modes.base import ExecutionMode
from evalbook.evaluations.models import Case, CaseResult, Evaluation, Output, StagedBatch
from evalbook.platform.bulk import delete_in_chunks
from evalbook.platform.database import add, changed_rows, db, lock, transaction
from evalbook.platform.secrets import hash_token
from evalbook.rules.digests import canonical, digest_of
from evalbook.rules.limits import MAX_SUBJECT_BYTES
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.times import now
from evalbook.rules.values import JsonObject
from evalbook.scorers.samples import subject_sample
from evalbook.targets.budgets import create_budget

GATE_DEADLINE, DEFAULT_DEADLINE = timedelta(hours=2), timedelta(hours=24)
_MODE_OF_FIELD = {
    "outputs": "existing_outputs",
    "more": "existing_outputs",
    "binding_id": "http_target",
    "trace_ids": "trace_replay",
}


def admit_evaluation(actor: Actor, admission: Admission) -> Evaluation:
    if earlier := _admitted_before(actor, admission):
        return earlier
    try:
        with admitting(actor, [admission]) as (evaluation,):
            return evaluation
    except IntegrityError:
        # Of several requests with one key, the database lets one publish.
        if earlier := _admitted_before(actor, admission):
            return earlier
        raise


@contextmanager
def admitting(actor: Actor, admissions: Sequence[Admission]) -> Iterator[list[Evaluation]]:
    """Admit all or none. The block runs inside the one transaction that makes them visible."""
    actor.require("member", "run a suite")
    sources = [prepare_admission(actor, admission) for admission in admissions]
    evaluations: list[Evaluation] = []
    ids: list[int] = []
    try:
        for source in sources:
            evaluations.append(_insert(source))
            ids.append(evaluations[-1].id)
        cases = [_add_cases(source, evaluation) for source, evaluation in zip(sources, evaluations, strict=True)]
        with transaction():
            for published in zip(evaluations, admissions, cases, strict=True):
                _publish(*published)
            yield evaluations
    except BaseException:
        for evaluation_id in ids:
            discard_admission(evaluation_id)
        raise


def funded(actor: Actor, admission: Admission, budget_usd: float | None) -> Admission:
    if budget_usd is None:
        return admission
    return replace(admission, settings=admission.settings | {"budget_id": create_budget(actor, budget_usd).id})


def prepare_admission(actor: Actor, admission: Admission) -> ExecutionMode:
    """Refuse whatever does not fit, and settle the rest. Nothing is stored."""
    _require_mode(actor, admission)
    execution_mode = _execution_mode(admission)
    settled = replace(admission, execution_mode=execution_mode, deadline=_deadline(admission))
    source = execution_mode_named(execution_mode)(actor, settled)
    pin_judges(actor, admission.version, source.settings)
    return source


def _insert(source: ExecutionMode) -> Evaluation:
    actor, admission, origin = source.actor, source.admission, source.admission.origin
    with transaction():
        return add(
            Evaluation(
                project_id=actor.project_id,
                suite_id=admission.version.suite_id,
                suite_version_id=admission.version.id,
                status="admitting",
                mode=admission.mode,
                execution_mode=admission.execution_mode,
                settings=source.settings,
                subject=admission.subject,
                subject_digest=_subject_digest(admission.subject),
                repeats=source.repeats,
                label=admission.label,
                baseline_id=admission.baseline and admission.baseline.id,
                deadline=admission.deadline,
                notes=list(admission.notes),
                origin_key=origin.key if origin else "",
                origin=origin and origin.description,
                organization_id=(origin or actor).organization_id,
                context=admission.context,
                callback_url=admission.callback_url,
                created_by=actor.name,
            )
        )


def _add_cases(source: ExecutionMode, evaluation: Evaluation) -> int:
    admission, cases = source.admission, source.add_cases(evaluation)
    subject = subject_sample(admission.subject, has_dataset=bool(admission.version.dataset_version_id))
    if any(check.applies_to(subject) for check in admission.version.checks):
        with transaction():
            add(Case(evaluation_id=evaluation.id, kind="subject", key="subject", repeat=1, state="queued"))
        cases += 1
    if admission.fill:
        admission.fill(evaluation)
    return cases


def _publish(evaluation: Evaluation, admission: Admission, cases: int) -> None:
    lock(evaluation)
    if evaluation.ending:
        raise Refusal("ADMISSION_ABANDONED", "Admission stalled and was given up. Try again.", status=409)
    evaluation.status, evaluation.total = "queued", cases
    if admission.idempotency_key:
        evaluation.idempotency_key = hash_token(admission.idempotency_key)
        evaluation.request_digest = admission.request_digest
    enqueue_evaluation(evaluation)


def _admitted_before(actor: Actor, admission: Admission) -> Evaluation | None:
    if not admission.idempotency_key:
        return None
    earlier = db.session.scalar(
        actor.select(Evaluation).filter_by(
            origin_key=admission.origin.key if admission.origin else "",
            idempotency_key=hash_token(admission.idempotency_key),
        )
    )
    if earlier and earlier.request_digest != admission.request_digest:
        raise key_reused()
    return earlier


def _require_mode(actor: Actor, admission: Admission) -> None:
    version, mode = admission.version, admission.mode
    if mode not in version.modes:
        problem = f"Version {version.number} does not list {mode}. Use one of: {', '.join(version.modes)}."
        raise invalid_field("mode", problem, "MODE_NOT_APPLICABLE")
    if mode == "release_gate" and not admission.subject:
        raise invalid_field("subject", "A release gate needs a subject: what is being released.", "SUBJECT_REQUIRED")
    if mode == "release_gate" and not version.activated_by_admin:
        problem = f"Only a version that an admin activated can gate a release, and version {version.number} was not."
        raise invalid_field("suite", problem, "VERSION_NOT_ACTIVATED")
    # Or a member could pass on an older, looser version and so supersede a failure. A peer's pin is its admin's.
    may_pin = admission.origin is not None or actor.may("admin")
    if mode == "release_gate" and version.number != version.suite.active_number and not may_pin:
        problem = f"Version {version.suite.active_number} is active now. Only an admin may gate on an earlier one."
        raise invalid_field("suite", problem, "VERSION_NOT_ACTIVATED")


def _execution_mode(admission: Admission) -> str:
    """The one that was asked for, or the default. Other fields must fit it; they never choose it."""
    is_commit = admission.subject.get("kind") == "repository_change"
    chosen = admission.execution_mode or ("repository_change" if is_commit else "existing_outputs")
    if is_commit != (chosen == "repository_change"):
        raise _mismatch("subject", "A subject of kind repository_change goes with that execution mode, and no other.")
    if chosen == "managed_prompt" and "prompt" not in admission.settings:
        raise _mismatch("execution_mode", "managed_prompt is started as an experiment or in the playground.")
    for name, needed in _MODE_OF_FIELD.items():
        given = getattr(admission, name) not in (None, False)
        if given and chosen != needed:
            raise _mismatch(name, f"This belongs to execution_mode {needed}, not to {chosen}.")
    for name in ("binding_id", "trace_ids"):
        if chosen == _MODE_OF_FIELD[name] and getattr(admission, name) is None:
            raise _mismatch(name, f"The execution mode {chosen} needs this.")
    return chosen


def _mismatch(field: str, problem: str) -> Refusal:
    return invalid_field(field, problem, "EXECUTION_MODE_MISMATCH")


def _subject_digest(subject: JsonObject) -> str:
    try:
        content = canonical(subject)
    except ValueError as error:
        raise invalid_field("subject", f"This cannot be digested as RFC 8785 JSON: {error}.") from None
    if len(content) > MAX_SUBJECT_BYTES:
        raise invalid_field("subject", f"A subject may have at most {MAX_SUBJECT_BYTES:,} bytes.", "TOO_LARGE")
    return digest_of(content)


def _deadline(admission: Admission) -> datetime:
    if admission.deadline is None:
        return now() + (GATE_DEADLINE if admission.mode == "release_gate" else DEFAULT_DEADLINE)
    if admission.deadline <= now():
        raise invalid_field("deadline", "This time has already passed.", "DEADLINE_PASSED")
    return admission.deadline


def discard_admission(evaluation_id: int) -> None:
    with transaction():
        unpublished = update(Evaluation).filter_by(id=evaluation_id, status="admitting")
        if not changed_rows(unpublished.values(ending="failed")):
            return
    case_ids = select(Case.id).filter_by(evaluation_id=evaluation_id)
    delete_in_chunks(CaseResult, CaseResult.case_id.in_(case_ids))
    delete_in_chunks(Output, Output.case_id.in_(case_ids))
    delete_in_chunks(Case, Case.evaluation_id == evaluation_id)
    with transaction():
        changed_rows(delete(StagedBatch).filter_by(evaluation_id=evaluation_id))
        changed_rows(delete(Evaluation).filter_by(id=evaluation_id))
