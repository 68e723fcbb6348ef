"""Scoring a batch of a rule's traces. Nothing here writes a result."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import select

from evalbook.evaluations.trace_prices import project_prices
from evalbook.platform.bulk import fetch_rows
from evalbook.rules.evidence import Result
from evalbook.rules.values import JsonObject
from evalbook.scorers.base import Sample, Score
from evalbook.scorers.checks import Check, assurance_over
from evalbook.targets.chat import ChatEndpoint
from evalbook.targets.direct import make_calls
from evalbook.targets.endpoints import Answer, Call
from evalbook.targets.judging import Judging, judge_of, prepare_judging
from evalbook.traces.ingest import OUTLINE_COLUMNS
from evalbook.traces.models import SpanRow
from evalbook.traces.policy import policy_of
from evalbook.traces.release import sample_of_trace
from evalbook.traces.spans import Outline
from evalbook.traces.tree import Prices, in_tree_order, usage_of

_NO_COMMANDS = Score.unsupported("A command cannot run here: online scoring executes nothing.")
_MOST_SECONDS = 1.0


@dataclass
class ScoredTrace:
    row_id: int
    completion: int
    started_ns: int
    trace_id: str
    results: dict[str, Result] = field(default_factory=dict)
    # A judge that the budget did not cover was never asked, and has no result.
    unfunded: bool = False

    @property
    def state(self) -> str:
        statuses = {result.status for result in self.results.values()}
        if self.unfunded:
            return "unfunded"
        if "error" in statuses:
            return "errored"
        if not statuses:
            return "skipped"
        return "scored" if statuses <= {"pass", "fail"} else "unsupported"


@dataclass
class Batch:
    project_id: int
    checks: Sequence[Check]
    models: JsonObject
    # A judge's logical request id starts with this, and is the same after a crash.
    request_prefix: str
    _asked: list[tuple[ScoredTrace, Judging, list[Call]]] = field(default_factory=list)
    _endpoints: dict[str, ChatEndpoint] = field(default_factory=dict)

    def score(self, rows: Sequence[Any], budget_id: int | None) -> list[ScoredTrace]:
        """As many of the rows as fit in a time slice. Each holds the first fields of a ScoredTrace."""
        policy, prices = policy_of(self.project_id), project_prices(self.project_id)
        evaluated, scored = _with_evaluation_spans([row[0] for row in rows]), []
        stop_at = time.monotonic() + _MOST_SECONDS
        for trace in (ScoredTrace(*row) for row in rows):
            sample = sample_of_trace(self.project_id, trace.trace_id, policy, prices=prices)
            if trace.row_id in evaluated:
                _leave_out_evaluation(sample, evaluated[trace.row_id], prices)
            for check in self.checks:
                if check.applies_to(sample) and (result := self._apply(check, sample, trace)):
                    trace.results[check.id] = result
            scored.append(trace)
            if time.monotonic() > stop_at:
                break
        if self._asked:
            self._ask_judges(budget_id)
        return scored

    def _apply(self, check: Check, sample: Sample, trace: ScoredTrace) -> Result | None:
        if check.runs_in == "worker":
            return check.apply(sample)
        if check.runs_in == "runner":
            return check.result(_NO_COMMANDS, assurance_over(sample.assurance))
        judging, name = prepare_judging(check, sample), judge_of(check).model
        if not judging.questions:
            return judging.result([])
        if name not in self.models:
            return judging.result([Answer(error=f"The model connection “{name}” was deleted.")])
        if name not in self._endpoints:
            self._endpoints[name] = ChatEndpoint(self.models[name])
        request_id = f"{self.request_prefix}-{trace.row_id}-{self.checks.index(check)}"
        questions = enumerate(judging.questions)
        calls = [self._endpoints[name].chat(question, f"{request_id}-{place}") for place, question in questions]
        self._asked.append((trace, judging, calls))
        return None

    def _ask_judges(self, budget_id: int | None) -> None:
        answers = iter(make_calls([call for _, _, calls in self._asked for call in calls], budget_id=budget_id))
        for trace, judging, calls in self._asked:
            own = [next(answers) for _ in calls]
            if any(not answer.acted and (answer.error or "").startswith("Not called: the budget") for answer in own):
                trace.unfunded = True
            else:
                trace.results[judging.check.id] = judging.result(own)


def _with_evaluation_spans(row_ids: list[int]) -> dict[int, list[Outline]]:
    mixed = select(SpanRow.trace_row_id).where(SpanRow.trace_row_id.in_(row_ids), SpanRow.purpose == "evaluation")
    outlines = defaultdict(list)
    for row in fetch_rows(select(SpanRow.trace_row_id, *OUTLINE_COLUMNS).where(SpanRow.trace_row_id.in_(mixed))):
        outlines[row[0]].append(Outline._make(row[1:]))
    return outlines


def _leave_out_evaluation(sample: Sample, outlines: list[Outline], prices: Prices) -> None:
    """What an evaluator inside the trace used is not the product's usage."""
    left_out: set[str | None] = set()
    for node in in_tree_order(outlines):
        if node.outline.purpose == "evaluation" or node.outline.parent_span_id in left_out:
            left_out.add(node.outline.span_id)
    usage = usage_of(in_tree_order(outline for outline in outlines if outline.span_id not in left_out))
    sample.usage = {name: count for name, count in usage.tokens._asdict().items() if count is not None} or None
    sample.cost_usd = usage.cost_usd(prices)
