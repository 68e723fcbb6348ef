"""A station that requires a suite: ask, wait for the callback, fetch the report and decide."""

import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from .decide import Decision, Json, Question, objections
from .inbox import EVENTS_PATH, Inbox
from .link import Link, NoAnswer

DEADLINE = timedelta(hours=2)


def commit_subject(repository: str, commit_sha: str, base_commit_sha: str | None = None) -> Json:
    subject = {"kind": "repository_change", "repository_full_name": repository, "commit_sha": commit_sha}
    return subject | ({"base_commit_sha": base_commit_sha} if base_commit_sha else {})


class Station:
    def __init__(self, link: Link, inbox: Inbox, *, required: bool = True) -> None:
        self.link, self.inbox, self.required = link, inbox, required

    def request(self, suite_id: int, subject: Json, *, wait: timedelta = DEADLINE, **changes: Any) -> Json:
        return {
            "idempotency_key": f"codebook:job:{uuid.uuid4()}:evaluator:{suite_id}",
            "mode": "release_gate",
            "suite": {"id": suite_id, "version": None},
            "subject": subject,
            "deadline": (datetime.now(UTC) + wait).isoformat(),
            "callback_url": self.inbox.base_url + EVENTS_PATH,
        } | changes

    def ask(self, suite_id: int, subject: Json, **options: Any) -> Question:
        request = self.request(suite_id, subject, **options)
        return Question(request, self.link.call("evaluations", **request))

    def cancel(self, question: Question) -> str:
        return str(self.link.call("cancel", evaluation_id=question.admitted["id"])["status"])

    def wait(self, question: Question) -> bool:
        """Whether a callback came before the deadline. Its id says when to look, and nothing else in it is read."""
        deadline, seen = datetime.fromisoformat(question.request["deadline"]), 0
        while (left := (deadline - datetime.now(UTC)).total_seconds()) > 0:
            first, seen = seen, self.inbox.wait(seen, left)
            events = (message.body for message in self.inbox.received[first:seen] if message.path == EVENTS_PATH)
            if any(event.get("evaluation_id") == question.admitted["id"] for event in events):
                return True
        return False

    def decide(self, question: Question, head: Callable[[], str | None] = lambda: None) -> Decision:
        """`head` says where the pull request is, and is asked last."""
        if not self.wait(question):
            return Decision(["The deadline passed before the report arrived."], self.required)
        try:
            report = self.link.call("report", evaluation_id=question.admitted["id"])
        except NoAnswer as error:
            return Decision([str(error)], self.required)
        return Decision(objections(self.link, question, report, head()), self.required, report)

    def gate(
        self, suite_id: int, subject: Json, head: Callable[[], str | None] = lambda: None, **options: Any
    ) -> Decision:
        try:
            question = self.ask(suite_id, subject, **options)
        except NoAnswer as error:
            return Decision([str(error)], self.required)
        try:
            return self.decide(question, head)
        except KeyboardInterrupt:
            return Decision([f"The run was cancelled, and the evaluation is {self.cancel(question)}."], self.required)
