"""The lines that digests are taken over. A bundle holds these very lines, so their form is fixed.

Arguments called `*_json` are stored JSON text, which goes into a line untouched.
"""

from collections.abc import Mapping
from typing import NamedTuple

from evalbook.rules.values import Json, encode

UNDECIDED = ("error", "stale", "missing", "unsupported")
STATUSES = ("pass", "fail", "error", "unsupported", "missing", "stale")


class Result(NamedTuple):
    """What one check made of one case.

    `facts` are figures for the report's metrics and are part of the evidence. `reason` and `detail` may
    quote the output, so they belong to the bodies, which can be erased.
    """

    status: str
    score: float | None
    assurance: str
    reason: str | None = None
    facts: Json = None
    detail: Json = None


class StoredOutput(NamedTuple):
    """An output as its row holds it. With a `problem`, an undecided status, there is nothing to score."""

    output_json: str | None = None
    output_metadata_json: str | None = None
    latency_ms: float | None = None
    usage_json: str | None = None
    cost_usd: float | None = None
    assurance: str = "reported"
    problem: str | None = None
    problem_reason_json: str | None = None
    # Where it came from, when that is not simply the execution mode. See `Sample.source`.
    source_json: str | None = None


class CaseEvidence(NamedTuple):
    kind: str
    key: str
    repeat: int
    bodies_digest: str
    results: Mapping[str, Result]
    # A digest of its example, where a baseline on another dataset needs one. Not part of its line.
    content: str = ""


def example_line(key: str, input_json: str, expected_json: str, metadata_json: str, checks_json: str) -> str:
    return (
        f'{{"id":{encode(key)},"input":{input_json},"expected":{expected_json},'
        f'"metadata":{metadata_json},"checks":{checks_json}}}'
    )


def bodies_line(salt: str, key: str, repeat: int, output: StoredOutput, results: Mapping[str, Result]) -> str:
    """A case's output and reasons. The salt stops anyone from guessing erased bodies by their digest."""
    reasons = {check: results[check].reason for check in sorted(results) if results[check].reason}
    details = {check: results[check].detail for check in sorted(results) if results[check].detail}
    return (
        f'{{"id":{encode(key)},"repeat":{repeat},"output":{output.output_json or "null"},'
        f'"output_metadata":{output.output_metadata_json or "null"},'
        f'"latency_ms":{_number(output.latency_ms)},"usage":{output.usage_json or "null"},'
        f'"cost_usd":{_number(output.cost_usd)},"assurance":"{output.assurance}",'
        f'"problem":{encode(output.problem) if output.problem else "null"},'
        f'"problem_reason":{output.problem_reason_json or "null"},'
        f'"source":{output.source_json or "null"},'
        f'"reasons":{encode(reasons) if reasons else "{}"},"details":{encode(details) if details else "{}"},'
        f'"salt":"{salt}"}}'
    )


def evidence_line(case: CaseEvidence) -> str:
    results = ",".join(
        f'{encode(check)}:{{"status":"{result.status}","score":{_number(result.score)},'
        f'"assurance":"{result.assurance}","facts":{"null" if result.facts is None else encode(result.facts)}}}'
        for check, result in sorted(case.results.items())
    )
    return (
        f'{{"kind":"{case.kind}","id":{encode(case.key)},"repeat":{case.repeat},'
        f'"results":{{{results}}},"bodies":"{case.bodies_digest}"}}'
    )


def _number(number: float | None) -> str:
    # Adding 0.0 gives one spelling for what a database may return as 1 or 1.0, and as -0.0 or 0.0.
    return "null" if number is None else repr(number + 0.0)
