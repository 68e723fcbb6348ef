"""Scoring a batch of a rule's traces. Nothing here writes a result."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evalbook.evaluations.trace_prices import project_prices
from evalbook.rules.evidence import Result
from evalbook.rules.values import JsonObject
from evalbook.scorers.base import Sample, Score
from evalbook.scorers.checks import Check, assurance_over
from evalbook.targets.chat import ChatEndpoint
from evalbook.targets.direct import make_calls
from evalbook.targets.endpoints import Answer, Call
from evalbook.targets.judging import Judging, judge_of, prepare_judging
from evalbook.traces.policy import CapturePolicy
from evalbook.traces.release import as_sample, trace_outputs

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
    policy: CapturePolicy
    checks: Sequence[Check]
    models: JsonObject
    # A judge's logical request id starts with this, and is the same after a crash.
    request_prefix: str
    _asked: list[tuple[ScoredTrace, Judging, list[Call]]] = field(default_factory=list)
    _endpoints: dict[str, ChatEndpoint] = field(default_factory=dict)

    def score(self, rows: Sequence[Any], budget_id: int | None) -> list[ScoredTrace]:
        """As many of the rows as fit in a time slice. Each holds the first fields of a ScoredTrace."""
        trace_ids, prices, scored = [row.trace_id for row in rows], project_prices(self.project_id), []
        outputs = trace_outputs(self.project_id, trace_ids, self.policy, prices, product_only=True)
        stop_at = time.monotonic() + _MOST_SECONDS
        for row, output in zip(rows, outputs, strict=True):
            trace, sample = ScoredTrace(*row), as_sample(output)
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
            if any(answer.unfunded for answer in own):
                trace.unfunded = True
            else:
                trace.results[judging.check.id] = judging.result(own)
