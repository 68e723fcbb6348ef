"""A command that shows a cluster's failure again, and the evaluation that it starts."""

import shlex
from dataclasses import replace

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.accounts.models import Project
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.admit import admit_evaluation, funded
from evalbook.evaluations.batches import OutputBatch, SubmittedOutput
from evalbook.evaluations.models import Case, Evaluation, Output
from evalbook.evaluations.read import ACCEPTED_OUTPUT
from evalbook.evaluations.rerun import budget_of, role_to_rerun, same_admission
from evalbook.files.records import Records
from evalbook.platform.bulk import stream_rows
from evalbook.platform.database import db
from evalbook.proposals.clusters import Clustering
from evalbook.proposals.failures import Cluster
from evalbook.reports.read import report_of
from evalbook.review.models import OnlineRule
from evalbook.rules.labels import REPRODUCTION
from evalbook.rules.refusal import invalid_field

_NAMED_EXAMPLES = 10
_READ_FROM_TRACE = ("null", None, None, None, None)


def reproduction_command(
    actor: Actor, clustering: Clustering, cluster: Cluster, evaluation: Evaluation | None, site_url: str
) -> str:
    """With no server's address, it names the project in the data folder."""
    evaluation_id = evaluation.id if evaluation else None
    keys = list(dict.fromkeys(one.key for one in cluster.failures if one.evaluation_id == evaluation_id))
    source = f"--rule={clustering.scope_id}" if evaluation_id is None else str(evaluation_id)
    # With the equals sign, an id that starts with a dash is still a value.
    examples = [f"--example={key}" for key in keys[:_NAMED_EXAMPLES]]
    command = shlex.join(["evalbook", "reproduce", source, f"--check={cluster.check}", *examples])
    if site_url:
        return f"EVALBOOK_URL={shlex.quote(site_url)} {command}"
    return f"{command} --project={shlex.quote(db.session.get_one(Project, actor.project_id).name)}"


def reproduce_evaluation(
    actor: Actor,
    original: Evaluation,
    *,
    commit_sha: str | None,
    idempotency_key: str | None,
    request_digest: str | None,
) -> Evaluation:
    """The same suite version on the same outputs, endpoint, prompt, traces or commit. It supersedes no report."""
    actor.require(role_to_rerun(original), "reproduce this evaluation")
    report_of(original)
    subject = original.subject
    if commit_sha and original.execution_mode != "repository_change":
        raise invalid_field("commit_sha", f"Evaluation {original.id} did not check a commit.")
    if commit_sha:
        subject = subject | {"commit_sha": commit_sha}
    is_gate = original.mode == "release_gate"
    if is_gate:
        # Another subject is another gate, and without the card it is no evidence about that card.
        subject = subject | {"reproduces": original.id}
        subject.pop("resource_id", None)
    admission = replace(
        same_admission(original),
        mode="offline" if is_gate and "offline" in original.suite_version.modes else original.mode,
        subject=subject,
        label=REPRODUCTION,
        baseline=None if is_gate else original.baseline,
        notes=[f"This reproduces evaluation {original.id}."],
        outputs=_same_outputs(original) if original.execution_mode == "existing_outputs" else None,
        more=False,
        idempotency_key=idempotency_key,
        request_digest=request_digest,
    )
    budget = budget_of(original)
    return admit_evaluation(actor, funded(actor, admission, budget.limit_usd if budget else None))


def reproduce_traces(
    actor: Actor, rule_id: int, trace_ids: list[str], *, idempotency_key: str | None, request_digest: str | None
) -> Evaluation:
    """A replay of some of an online rule's traces against its suite version."""
    version = actor.get(OnlineRule, rule_id).suite_version
    admission = Admission(
        version=version,
        mode="offline" if "offline" in version.modes else "online",
        execution_mode="trace_replay",
        trace_ids=trace_ids,
        label=REPRODUCTION,
        idempotency_key=idempotency_key,
        request_digest=request_digest,
    )
    return admit_evaluation(actor, admission)


def _same_outputs(evaluation: Evaluation) -> OutputBatch:
    values = (Output.output_json, Output.output_metadata_json, Output.latency_ms, Output.usage_json, Output.cost_usd)
    query = select(Case.id, Case.key, Case.repeat, Output.trace_id, *values).join_from(Case, Output, ACCEPTED_OUTPUT)
    query = query.where(Case.evaluation_id == evaluation.id, Case.kind == "example", Output.problem.is_(None))
    # A trace is read again, so that the capture policy decides and retention finds the copy.
    rows = (
        SubmittedOutput(row.id, row.key, row.repeat, _READ_FROM_TRACE if row.trace_id else row[4:], row.trace_id)
        for page in stream_rows(query, Case.id, page_rows=200)
        for row in page
    )
    return OutputBatch(Records((), lambda case_id: f"Case {case_id}", frozenset(), []), rows, keyed=True)
