"""Working on an evaluation that calls a target or a judge.

One thread holds the evaluation's lease and a backlog of its cases, and does all the writing, in groups.
"""

import hmac
import time
from functools import partial
from uuid import UUID

from flask import current_app

from evalbook.evaluations.baseline_outputs import baseline_samples
from evalbook.evaluations.dispatch import end_early, end_if_overdue
from evalbook.evaluations.execute import obtain_outputs, score_here
from evalbook.evaluations.execution_modes import execution_mode_named
from evalbook.evaluations.leases import claim_cases, fenced, has_due_cases
from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import LoadedCase, load_cases
from evalbook.evaluations.settle import delegate_cases, insert_results, settle_cases, store_outputs
from evalbook.platform.bulk import CHUNK_CHARACTERS
from evalbook.platform.outages import is_outage
from evalbook.platform.secrets import derive_key
from evalbook.platform.stopping import stopping
from evalbook.rules.evidence import StoredOutput
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import encode
from evalbook.scorers.base import Sample
from evalbook.scorers.checks import Check
from evalbook.targets.chat import ChatEndpoint
from evalbook.targets.endpoints import Answer, Call
from evalbook.targets.judging import Judging, judge_of, prepare_judging
from evalbook.targets.templates import Unrenderable, variables_of
from evalbook.targets.window import TICK_SECONDS, Window

_SMALLEST_BACKLOG = 100
_BACKLOG_CHARACTERS = 4 * CHUNK_CHARACTERS
_RETRY_SECONDS = 0.5


def execute_calls(lease_id: int, evaluation: Evaluation) -> None:
    """Work until no case is due, the evaluation has an ending, or this process is told to stop."""
    window = Window(budget_id=evaluation.settings.get("budget_id"), lease_id=lease_id, fence=partial(fenced, lease_id))
    try:
        backlog = _Backlog(lease_id, evaluation, window)
    except Refusal as refusal:
        end_early(evaluation, "failed", refusal.message)
        return
    try:
        while not stopping.is_set():
            # Read first, so that the call which caused it is among those that are recorded.
            halt = window.halt
            backlog.record(window.advance())
            if halt:
                end_early(evaluation, "failed", halt)
            end_if_overdue(evaluation)
            if evaluation.ending or not (backlog.top_up() or backlog.held):
                return
            if not backlog.take_news():
                window.wait()
        backlog.keep_replies()
    except Exception as error:
        if is_outage(error):
            backlog.keep_replies()
        raise
    finally:
        window.close()


class _Backlog:
    def __init__(self, lease_id: int, evaluation: Evaluation, window: Window) -> None:
        self._lease_id, self._evaluation, self._window = lease_id, evaluation, window
        self._checks, self._mode = evaluation.suite_version.checks, execution_mode_named(evaluation.execution_mode)
        self._execution_mode = evaluation.execution_mode
        self._target = self._mode.target(evaluation.settings)
        self._judges = {name: ChatEndpoint(model) for name, model in evaluation.settings.get("judges", {}).items()}
        self._compares = any(check.runs_in == "model" and judge_of(check).compares for check in self._checks)
        # The time tells apart installations that share a secret, and a database restored to an earlier id.
        purpose = f"request ids {evaluation.id} {evaluation.created_at.isoformat()}"
        self._request_key = derive_key(current_app.config["ENCRYPTION_KEY"], purpose)
        self.held: dict[int, LoadedCase] = {}
        self._awaiting_baseline: list[LoadedCase] = []
        self._has_news = False
        # Replies that are not yet known to be committed.
        self._outputs: list[tuple[LoadedCase, StoredOutput]] = []
        self._judged: dict[int, LoadedCase] = {}

    def take_news(self) -> bool:
        """Whether the window got calls since this was last asked."""
        news, self._has_news = self._has_news, False
        return news

    def top_up(self) -> bool:
        """Claim more cases once half of the backlog is done. Returns whether there were any."""
        most = max(_SMALLEST_BACKLOG, 6 * self._window.width)
        if self.held:
            average_size = sum(case.size for case in self.held.values()) // len(self.held) + 1
            most = min(most, max(2 * self._window.width, 2, _BACKLOG_CHARACTERS // average_size))
        if len(self.held) > most // 2 or not has_due_cases(self._evaluation):
            return False
        cases = load_cases(self._evaluation, claim_cases(self._lease_id, self._evaluation, most - len(self.held)))
        self.held |= {case.id: case for case in cases}
        if self._target is None:
            obtain_outputs(self._lease_id, self._evaluation, cases)
        ready, unsent = [], []
        for case in cases:
            if not self._target or case.output or case.kind != "example" or not case.unanswered(self._checks):
                ready.append(case)
                continue
            try:
                variables = variables_of(case.sample, case.key, case.repeat)
                self._send(self._target.call_for(variables, self._request_id(case)), case)
            except Unrenderable as error:
                unsent.append((case, Answer(error=str(error)).stored()))
        self._score(ready + self._store(unsent))
        self._has_news = True
        return True

    def record(self, calls: list[Call]) -> None:
        self._take_in(calls)
        self._score(self._store(self._outputs), list(self._judged.values()))
        self._outputs, self._judged = [], {}

    def keep_replies(self) -> None:
        """Make no more calls, and store every reply that was paid for, waiting out any outage.

        Whoever claims the cases next scores them. Storing a reply again changes nothing.
        """
        under_way = True
        while under_way or self._outputs or self._judged:
            calls, under_way = self._window.wind_down()
            self._take_in(calls)
            try:
                if self._outputs or self._judged:
                    with fenced(self._lease_id):
                        self._store(self._outputs)
                        insert_results(list(self._judged.values()))
                    self._outputs, self._judged = [], {}
            except Exception as error:
                if not is_outage(error):
                    raise
                time.sleep(_RETRY_SECONDS)
            if under_way:
                time.sleep(TICK_SECONDS)

    def _take_in(self, calls: list[Call]) -> None:
        for call in calls:
            assert call.answer is not None
            if isinstance(call.purpose, LoadedCase):
                self._outputs.append((call.purpose, call.answer.stored()))
                continue
            case, judging, answers, place = call.purpose
            answers[place] = call.answer
            if len(answers) == len(judging.questions):
                case.results[judging.check.id] = judging.result([answers[place] for place in sorted(answers)])
                self._judged[case.id] = case

    def _store(self, outputs: list[tuple[LoadedCase, StoredOutput]]) -> list[LoadedCase]:
        if outputs:
            store_outputs(self._lease_id, self._execution_mode, outputs)
        return [case for case, _ in outputs]

    def _score(self, fresh: list[LoadedCase], judged: list[LoadedCase] | None = None) -> None:
        """`fresh` cases have just had their output committed, and `judged` ones got a judge's result."""
        for case in fresh:
            score_here(case, self._checks, self._mode)
        asking = self._awaiting_baseline + [case for case in fresh if self._unjudged(case)]
        baselines = baseline_samples(self._evaluation.baseline, asking) if asking and self._compares else None
        self._awaiting_baseline = [case for case in asking if baselines is not None and case.id not in baselines]
        asked = [case for case in asking if baselines is None or case.id in baselines]
        for case in asked:
            self._ask_judges(case, baselines[case.id] if baselines else None)
        self._write(list({case.id: case for case in (*fresh, *asked, *(judged or ()))}.values()))

    def _unjudged(self, case: LoadedCase) -> list[Check]:
        return [check for check in case.unanswered(self._checks) if check.runs_in == "model"]

    def _ask_judges(self, case: LoadedCase, baseline: Sample | None) -> None:
        for check in self._unjudged(case):
            judging: Judging = prepare_judging(check, case.sample, baseline)
            if not judging.questions:
                case.results[check.id] = judging.result([])
            answers: dict[int, Answer] = {}
            for place, question in enumerate(judging.questions):
                call = self._judges[judge_of(check).model].chat(question, self._request_id(case, check.id, place))
                self._send(call, (case, judging, answers, place))

    def _write(self, cases: list[LoadedCase]) -> None:
        if not cases:
            return
        finished: list[LoadedCase] = []
        delegated: list[LoadedCase] = []
        unfinished: list[LoadedCase] = []
        for case in cases:
            group = unfinished if self._unjudged(case) else delegated if case.unanswered(self._checks) else finished
            group.append(case)
        with fenced(self._lease_id):
            insert_results(unfinished)
            delegate_cases(self._lease_id, self._evaluation, delegated)
            settle_cases(self._lease_id, self._evaluation.id, finished)
        for case in finished + delegated:
            del self.held[case.id]

    def _send(self, call: Call, purpose: object) -> None:
        call.purpose, self._has_news = purpose, True
        self._window.add(call)

    def _request_id(self, case: LoadedCase, *more: object) -> str:
        """The same after any restart."""
        return str(
            UUID(bytes=hmac.digest(self._request_key, encode([case.id, *more]).encode(), "sha256")[:16], version=4)
        )
