"""Running an evaluation again, whole or only where it was undecided. Either is a new evaluation."""

from dataclasses import replace
from functools import partial

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.admit import admit_evaluation, funded, prepare_admission
from evalbook.evaluations.baselines import with_baseline
from evalbook.evaluations.carry_over import carry_over, has_traced_outputs
from evalbook.evaluations.dispatch import CALLING_MODES
from evalbook.evaluations.models import Case, CaseResult, Evaluation, Output
from evalbook.evaluations.read import select_evaluations
from evalbook.platform.database import db
from evalbook.platform.secrets import hash_token
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import JsonObject
from evalbook.targets.models import Budget
from evalbook.targets.schemas import TOKEN_CAPS

# The settings that decide what a call answers. A key, a timeout or a limit may well be what was put right.
_DECISIVE = ("url", "body", "output_path", "extract", "stream", "base_url", "model", "parameters")


def role_to_rerun(evaluation: Evaluation) -> str:
    return "admin" if evaluation.execution_mode == "managed_prompt" else "member"


def budget_of(evaluation: Evaluation) -> Budget | None:
    budget_id = evaluation.settings.get("budget_id")
    return db.session.get(Budget, budget_id) if budget_id else None


def why_not_again(original: Evaluation) -> str | None:
    if original.origin_key:
        return "A peer asked for this evaluation, and only that peer can ask for it again."
    if original.execution_mode == "existing_outputs":
        return "Its outputs were submitted, so there is nothing to run. Start an evaluation with the new outputs."
    return None


def run_again(
    actor: Actor,
    original: Evaluation,
    *,
    budget_usd: float | None = None,
    idempotency_key: str | None = None,
    request_digest: str | None = None,
) -> Evaluation:
    """The same suite version, subject and prompt, with targets as they are now and a budget of its own."""
    actor.require(role_to_rerun(original), "run this evaluation again")
    if reason := why_not_again(original):
        raise Refusal("CANNOT_RUN_AGAIN", reason, status=409)
    asked = original.settings.get("baseline_choice", {}).get("asked")
    # A gate's baseline must be trusted today. Any other stays the very one that was compared with.
    baseline = asked if original.mode == "release_gate" else original.baseline_id or asked
    admission = with_baseline(actor, same_admission(original), baseline)
    changes = _changed_targets(actor, admission, original)
    notes = [f"This runs evaluation {original.id} again.", *(f"Since then {change}." for change in changes)]
    if budget_usd is None and (budget := budget_of(original)):
        budget_usd = budget.limit_usd
    admission = replace(admission, notes=notes, idempotency_key=idempotency_key, request_digest=request_digest)
    return admit_evaluation(actor, funded(actor, admission, budget_usd))


def why_not_retry(original: Evaluation) -> str | None:
    if original.mode == "release_gate":
        return "A gate is decided by one whole run, so its cases are never retried. Run it again."
    if not original.is_finished:
        return "This evaluation has not finished yet."
    if original.execution_mode not in (*CALLING_MODES, "existing_outputs") or original.origin_key:
        return "Only an evaluation of submitted outputs, an endpoint or a prompt that this project started is retried."
    if not _has_retryable_case(original):
        return "No case is undecided in a way that another try could change."
    if has_traced_outputs(original):
        return "Some outputs were read from traces, which are not copied. Start an evaluation with those traces."
    return None


def retry_of(actor: Actor, original: Evaluation) -> Evaluation | None:
    same_key = {"origin_key": "", "idempotency_key": hash_token(_retry_key(original))}
    return db.session.scalar(select_evaluations(actor).filter_by(**same_key))


def retry_undecided(actor: Actor, original: Evaluation, *, budget_usd: float | None = None) -> Evaluation:
    """An evaluation has one retry, which is returned again: a second would be another roll for the same cases.

    It spends what is left of the original's budget, unless it is given its own.
    """
    actor.require(role_to_rerun(original), "retry this evaluation")
    if earlier := retry_of(actor, original):
        return earlier
    if reason := why_not_retry(original):
        raise Refusal("CANNOT_RETRY", reason, status=409)
    bundle = original.settings["baseline_choice"]["asked"] if original.settings.get("bundled_baseline_id") else None
    admission = with_baseline(actor, same_admission(original), original.baseline_id or bundle)
    if changes := _changed_targets(actor, admission, original):
        problem = f"Since evaluation {original.id} {' and '.join(changes)}, so a retry would mix two things."
        raise Refusal("TARGET_CHANGED", f"{problem} Run it again instead.", status=409)
    budget = budget_of(original)
    admission = replace(
        admission,
        settings=admission.settings | {"retry_of": original.id} | ({"budget_id": budget.id} if budget else {}),
        fill=partial(carry_over, original),
        idempotency_key=_retry_key(original),
    )
    return admit_evaluation(actor, funded(actor, admission, budget_usd))


def _retry_key(original: Evaluation) -> str:
    # No header can hold a line break, so no caller's key is this one.
    return f"retry\n{original.id}"


def same_admission(original: Evaluation) -> Admission:
    settings, traces = original.settings, select(Case.key).filter_by(evaluation_id=original.id, kind="trace")
    is_replay = original.execution_mode == "trace_replay"
    return Admission(
        version=original.suite_version,
        mode=original.mode,
        execution_mode=original.execution_mode,
        subject=original.subject,
        repeats=original.repeats,
        label=original.label,
        settings={"prompt": settings["prompt"]} if "prompt" in settings else {},
        binding_id=settings.get("binding", {}).get("id"),
        trace_ids=list(db.session.scalars(traces.order_by(Case.id))) if is_replay else None,
        # Keeps out the dataset's own outputs.
        more=original.execution_mode == "existing_outputs",
    )


def _changed_targets(actor: Actor, admission: Admission, original: Evaluation) -> list[str]:
    before, after = _decisive(original.settings), _decisive(prepare_admission(actor, admission).settings)
    return [
        f"{title} has another {', '.join(changed)}"
        for title, fields in before.items()
        if (changed := [name for name in _DECISIVE if fields.get(name) != after[title].get(name)])
    ]


def _decisive(settings: JsonObject) -> dict[str, JsonObject]:
    targets = {f"the {kind}": settings[kind] for kind in ("binding", "model") if kind in settings}
    for name, judge in settings.get("judges", {}).items():
        # A judge's reply that was cut off is an error, so its cap decides no verdict.
        parameters = {key: value for key, value in judge["parameters"].items() if key not in TOKEN_CAPS}
        targets[f"the judge “{name}”"] = judge | {"parameters": parameters}
    return targets


def _has_retryable_case(original: Evaluation) -> bool:
    undecided = select(Case.id).join(CaseResult).where(Case.evaluation_id == original.id)
    undecided = undecided.where(Case.state.in_(("undecided", "fail")), CaseResult.status.in_(("error", "missing")))
    has_output = select(Output.case_id).where(Output.case_id == Case.id, Output.problem.is_(None)).exists()
    costly = [check.id for check in original.suite_version.checks if check.runs_in != "worker"]
    scorable = has_output | (Case.kind == "subject")
    retryable = scorable & CaseResult.check_id.in_(costly) if original.ending == "completed" else scorable
    if original.execution_mode in CALLING_MODES:
        retryable |= ~scorable
    return db.session.scalar(undecided.where(retryable).limit(1)) is not None
