"""What can be labelled: an evaluation's cases, the traces that a rule scored, or traces as a whole."""

from functools import cached_property
from typing import Any

from sqlalchemy import ColumnElement, Select, Text, cast, func, literal, null, select

from evalbook.accounts.access import Actor
from evalbook.evaluations.models import Case, CaseResult, Evaluation, Output
from evalbook.evaluations.read import get_evaluation, load_cases
from evalbook.platform.database import db
from evalbook.reports.read import report_of
from evalbook.review.judges import judge_digest
from evalbook.review.models import OnlineResult, OnlineRule
from evalbook.review.results import results_of_trace
from evalbook.review.rules import current_models
from evalbook.rules.refusal import Refusal, invalid_field, suggest
from evalbook.rules.values import JsonObject
from evalbook.scorers.base import Sample
from evalbook.scorers.checks import Check
from evalbook.suites.models import SuiteVersion
from evalbook.traces.completion import latest_completion
from evalbook.traces.models import Trace
from evalbook.traces.policy import policy_of
from evalbook.traces.release import sample_of_trace

# What a label of a whole trace has in place of a check.
OVERALL = "overall"
ITEM_COLUMNS = ("item_id", "key", "repeat", "status", "judge", "trace_id")
LATEST_TRACES = 10_000
Items = Select[*tuple[Any, ...]]
_DECIDED = ("pass", "fail")


def _items(*columns: Any) -> Items:
    return select(*(column.label(name) for name, column in zip(ITEM_COLUMNS, columns, strict=True)))


class Scope:
    """By itself, the project's traces with no check."""

    key, title, id_field = "traces", "Traces", "trace_id"
    version: SuiteVersion | None = None

    def __init__(self, project_id: int) -> None:
        self.project_id = project_id
        # What names it in a URL.
        self.query: dict[str, int] = {}

    @cached_property
    def checks(self) -> dict[str, Check]:
        """Judges first."""
        checks = self.version.checks if self.version else []
        return {check.id: check for check in sorted(checks, key=lambda check: check.runs_in != "model")}

    @property
    def check_ids(self) -> list[str]:
        return list(self.checks) or [OVERALL]

    def check_id(self, given: str | None) -> str:
        judges = [check.id for check in self.checks.values() if check.runs_in == "model"]
        if given is None and len(likely := judges or self.check_ids) == 1:
            return likely[0]
        if given not in self.check_ids:
            problem = f"There is no check “{given[:200]}” here." if given else "Say which check this is about."
            raise invalid_field("check", f"{problem} {suggest(given or '', self.check_ids)}")
        return str(given)

    @cached_property
    def models(self) -> JsonObject:
        return current_models(self.project_id)

    def judge(self, check_id: str) -> str | None:
        return judge_digest(self.version, self.checks[check_id], self.models) if self.version else None

    def items(self, check_id: str) -> Items:
        nothing = cast(null(), Text)
        traces = _items(Trace.id, Trace.trace_id, literal(1), nothing, cast(null(), Text), Trace.trace_id)
        return traces.where(Trace.project_id == self.project_id)

    def items_to_look_up(self, check_id: str) -> Items:
        """The same, for a query that names their ids."""
        return self.items(check_id)

    def reviewable(self) -> list[ColumnElement[bool]]:
        """Which items the queue offers. It never depends on whether one passed."""
        latest = Trace.completion > latest_completion(self.project_id) - LATEST_TRACES
        return [latest, Trace.erased_ns.is_(None), Trace.has_root == 1, Trace.purpose.is_distinct_from("evaluation")]

    def size(self, check_id: str) -> tuple[range, int] | None:
        """Where the items never change: a range that holds their ids, and how many were decided."""
        return None

    def sample(self, item_id: int, key: str) -> Sample:
        return sample_of_trace(self.project_id, key, policy_of(self.project_id))

    def reason(self, item_id: int, key: str, check_id: str) -> str | None:
        return None


class RuleScope(Scope):
    def __init__(self, actor: Actor, rule: OnlineRule) -> None:
        super().__init__(rule.project_id)
        self.actor, self.rule_id, self.version = actor, rule.id, rule.suite_version
        self.key, self.title, self.query = f"rule:{rule.id}", rule.name, {"rule_id": rule.id}

    def items(self, check_id: str) -> Items:
        traces = _items(Trace.id, Trace.trace_id, literal(1), OnlineResult.status, OnlineResult.judge, Trace.trace_id)
        own = (Trace.project_id == self.project_id, OnlineResult.rule_id == self.rule_id)
        return traces.join_from(OnlineResult, Trace).where(*own, OnlineResult.check_id == check_id)

    def reviewable(self) -> list[ColumnElement[bool]]:
        return [OnlineResult.status.in_(_DECIDED), Trace.erased_ns.is_(None)]

    def reason(self, item_id: int, key: str, check_id: str) -> str | None:
        results = (result for _, result in results_of_trace(self.actor, key))
        return next((one.reason for one in results if (one.rule_id, one.check) == (self.rule_id, check_id)), None)


class EvaluationScope(Scope):
    id_field = "example_id"

    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__(evaluation.project_id)
        self.evaluation, self.version = evaluation, evaluation.suite_version
        self.key, self.query = f"evaluation:{evaluation.id}", {"evaluation_id": evaluation.id}
        self.title = f"{evaluation.suite_version.suite.name} #{evaluation.id}"
        self.models = (evaluation.settings or {}).get("judges", {})

    def items(self, check_id: str) -> Items:
        return self._cases(check_id).where(Case.evaluation_id == self.evaluation.id)

    def items_to_look_up(self, check_id: str) -> Items:
        # Given an index that it may use, SQLite reads the whole evaluation instead of looking up a thousand ids.
        return self._cases(check_id).where(Case.evaluation_id + 0 == self.evaluation.id)

    def _cases(self, check_id: str) -> Items:
        cases = _items(
            Case.id, Case.key, Case.repeat, CaseResult.status, literal(self.judge(check_id)), Output.trace_id
        )
        cases = cases.join_from(Case, CaseResult).outerjoin(Output, Output.case_id == Case.id)
        return cases.where(CaseResult.check_id == check_id)

    def reviewable(self) -> list[ColumnElement[bool]]:
        return [CaseResult.status.in_(_DECIDED), Output.problem.is_(None)]

    def size(self, check_id: str) -> tuple[range, int] | None:
        first, last = (
            db.session.scalar(select(end(Case.id)).filter_by(evaluation_id=self.evaluation.id)) or 0
            for end in (func.min, func.max)
        )
        counts = next(check["counts"] for check in report_of(self.evaluation).body["checks"] if check["id"] == check_id)
        return range(first, last + 1), sum(counts[status] for status in _DECIDED)

    def sample(self, item_id: int, key: str) -> Sample:
        return load_cases(self.evaluation, [item_id])[0].sample

    def reason(self, item_id: int, key: str, check_id: str) -> str | None:
        return load_cases(self.evaluation, [item_id])[0].results[check_id].reason


def get_scope(actor: Actor, evaluation_id: int | None = None, rule_id: int | None = None) -> Scope:
    if evaluation_id and rule_id:
        raise invalid_field("rule_id", "Give an evaluation or a rule, not both.")
    if rule_id:
        return RuleScope(actor, actor.get(OnlineRule, rule_id))
    if not evaluation_id:
        return Scope(actor.project_id)
    evaluation = get_evaluation(actor, evaluation_id)
    if not evaluation.is_finished:
        raise Refusal("REPORT_NOT_READY", "This evaluation can be reviewed once it has ended.", status=409)
    return EvaluationScope(evaluation)


def scope_with_key(actor: Actor, key: str) -> Scope:
    kind, _, number = key.partition(":")
    return get_scope(actor, **({f"{kind}_id": int(number)} if number else {}))
