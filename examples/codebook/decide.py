"""From a report to a decision. Anything short of a pass on every condition is "cannot tell"."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import rfc8785

from .link import Link

Json = dict[str, Any]


@dataclass(frozen=True)
class Question:
    """What was asked, and the 202 answer to it."""

    request: Json
    admitted: Json


@dataclass(frozen=True)
class Decision:
    reasons: list[str]
    required: bool = True
    report: Json | None = None

    @property
    def passed(self) -> bool:
        return not self.reasons

    @property
    def blocks(self) -> bool:
        """An advisory suite is only recorded."""
        return self.required and not self.passed

    def __str__(self) -> str:
        return "Pass." if self.passed else f"Cannot tell: {' '.join(self.reasons)}"


def digest(value: Any) -> str:
    return f"sha256:{hashlib.sha256(rfc8785.dumps(_as_doubles(value))).hexdigest()}"


def _as_doubles(value: Any) -> Any:
    """RFC 8785 writes 1e16 as digits, which Python reads back as an integer that it then cannot write."""
    if isinstance(value, dict):
        return {name: _as_doubles(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_as_doubles(inner) for inner in value]
    return float(value) if type(value) is int and abs(value) >= 2**53 else value


def objections(link: Link, question: Question, report: Json, head_sha: str | None = None) -> list[str]:
    """`head_sha` is where the pull request is now, if there is one."""
    try:
        if digest(report["body"]) != report["digest"]:
            return ["The report was tampered with: its digest does not match its body."]
        found = [*_not_ours(link, question, report["body"]), *_outdated(report), *_not_passed(question, report["body"])]
    except (KeyError, TypeError, ValueError) as error:
        return [f"The report is malformed ({error!r})."]
    if head_sha is not None and head_sha != question.request["subject"].get("commit_sha"):
        found.append("The pull request has moved since the evaluation was asked for.")
    return found


def _not_ours(link: Link, question: Question, body: Json) -> Iterator[str]:
    request, admitted = question.request, question.admitted
    if (body["organization_id"], body["project_id"], body["origin"]) != (
        link.organization_id,
        link.project_id,
        link.origin,
    ):
        yield "The report is another organization's, project's or workspace's."
    if {body["subject_digest"], digest(body["subject"])} != {digest(request["subject"])}:
        yield "The report is about another candidate."
    version = request["suite"]["version"] or admitted["suite"]["version"]
    if (body["suite"]["id"], body["suite"]["version"]) != (request["suite"]["id"], version):
        yield "The report is for another suite or version."
    if (body["evaluation_id"], body["mode"]) != (admitted["id"], request["mode"]):
        yield "The report is another evaluation's."


def _outdated(report: Json) -> Iterator[str]:
    expires_at = report["body"]["expires_at"]
    if report["status"] != "current":
        yield f"The report is {report['status']}."
    elif expires_at and datetime.fromisoformat(expires_at) <= datetime.now(UTC):
        yield "The report is expired."


def _not_passed(question: Question, body: Json) -> Iterator[str]:
    if body["verdict"] != "pass":
        yield f"EvalBook's verdict is {body['verdict']}."
    if body["ending"] != "completed":
        yield f"The evaluation ended early: {body.get('ending_reason') or body['ending']}"
    if body["evidence"]["complete"] is not True:
        yield "The evidence is incomplete."
    statuses = {check["id"]: check["status"] for check in body["checks"]}
    required = {
        *question.admitted["required_check_ids"],
        *(check["id"] for check in body["checks"] if check["required"]),
    }
    if not required:
        yield "The suite has no required check."
    for check_id in sorted(required):
        if (status := statuses.get(check_id, "missing")) != "pass":
            yield f"The required check {check_id} is reported as {status}."
