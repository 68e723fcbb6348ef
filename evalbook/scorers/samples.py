"""Building the sample of a case from what is stored."""

from evalbook.rules.evidence import StoredOutput
from evalbook.rules.values import JsonObject, decode
from evalbook.scorers.base import Sample, Score

NO_OUTPUT = Score("missing", None, "No output arrived for this case.")
_NO_SUBJECT = Score("missing", None, "This evaluation has no subject to check.")


def example_sample(input_json: str, expected_json: str, metadata_json: str, checks_json: str) -> Sample:
    return Sample(
        input=decode(input_json),
        expected=decode(expected_json),
        metadata=decode(metadata_json),
        checks=decode(checks_json),
        problem=NO_OUTPUT,
    )


def subject_sample(subject: JsonObject, *, has_dataset: bool) -> Sample:
    return Sample(
        kind="subject",
        output=subject,
        problem=None if subject else _NO_SUBJECT,
        takes_every_check=subject.get("kind") == "repository_change" and not has_dataset,
    )


def trace_sample() -> Sample:
    return Sample(kind="trace", problem=NO_OUTPUT)


def attach_source(sample: Sample, source: JsonObject | None) -> None:
    if source:
        sample.source = source
        if sample.kind == "trace":
            sample.input, sample.metadata = source.get("input"), source.get("metadata", {})


def attach_output(sample: Sample, stored: StoredOutput) -> None:
    sample.output = decode(stored.output_json)
    sample.output_metadata = decode(stored.output_metadata_json)
    sample.latency_ms = stored.latency_ms
    sample.usage = decode(stored.usage_json)
    sample.cost_usd = stored.cost_usd
    sample.assurance = stored.assurance
    attach_source(sample, decode(stored.source_json))
    sample.problem = Score(stored.problem, None, decode(stored.problem_reason_json)) if stored.problem else None
