"""Handing a trace to an evaluation or a dataset, as far as the capture policy allows."""

from collections.abc import Iterator, Sequence

from evalbook.accounts.access import Actor
from evalbook.rules.evidence import StoredOutput
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import JsonObject, encode, encode_optional, excerpt
from evalbook.scorers.base import Sample, Score
from evalbook.scorers.samples import attach_output, trace_sample
from evalbook.traces.policy import CapturePolicy, policy_of
from evalbook.traces.read import load_trace, load_traces
from evalbook.traces.redaction import EVERYWHERE, Place, embedded_json, marked_places
from evalbook.traces.spans import normal_id
from evalbook.traces.tree import Prices, in_tree_order, usage_of
from evalbook.traces.views import SpanView, TraceView

ERASED = Score.unsupported("This trace's bodies were erased, by retention or by a stricter capture policy.")
_UNKNOWN = Score("missing", None, "No trace with this id has arrived in this project.")
_NO_ROOT = Score("missing", None, "This trace's root span has not arrived.")
_UNRELEASED = Score.unsupported("The capture policy does not release traces to evaluations.")
_DROPPED = Score.unsupported("The capture policy drops this trace's bodies.")
_NOT_FOR_JUDGES = "The capture policy does not release traces to judges. An admin can turn on release_to_judges."
_BODY_PREFIXES = ("input.", "output.", "llm.", "gen_ai.input", "gen_ai.output", "gen_ai.prompt", "gen_ai.completion")
_MOST_METADATA_CHARACTERS, _MOST_PLACES = 500, 100


def trace_output(
    project_id: int, trace_id: str, policy: CapturePolicy, *, with_input: bool = True, prices: Prices | None = None
) -> StoredOutput:
    """The root span's output and what the whole trace did, or the reason why there is nothing to score.

    `with_input` adds the trace's input and metadata, for a case that has no example.
    """
    return _output(trace_id, load_trace(project_id, trace_id, policy), policy, prices, with_input=with_input)


def trace_outputs(
    project_id: int, trace_ids: Sequence[str], policy: CapturePolicy, prices: Prices, *, product_only: bool = False
) -> Iterator[StoredOutput]:
    """`trace_output` for each, read in bulk. `product_only` leaves out what an evaluator inside a trace used."""
    for trace_id, view in zip(trace_ids, load_traces(project_id, trace_ids, policy), strict=True):
        yield _output(trace_id, view, policy, prices, product_only=product_only)


def _output(
    trace_id: str,
    view: TraceView | None,
    policy: CapturePolicy,
    prices: Prices | None,
    *,
    with_input: bool = True,
    product_only: bool = False,
) -> StoredOutput:
    if problem := _obstacle(view, policy) or (None if view and view.root else _NO_ROOT):
        return withheld(trace_id, problem)
    assert view
    root = view.spans[0]
    source: JsonObject = {"trace_id": view.trace.trace_id}
    calls = [{"name": call.name, "arguments": call.arguments} for call in view.tool_calls]
    values = {"output": root.output, "output_metadata": {"tool_calls": calls}}
    if with_input:
        values |= {"input": root.input, "metadata": _metadata(view)}
        source |= {"input": values["input"], "metadata": values["metadata"]}
    if redacted := _redacted_places(view, values):
        source["redacted"] = redacted
    if not policy.release_to_judges:
        source["withheld_from_judges"] = _NOT_FOR_JUDGES
    used = view.usage
    if product_only and len(view.product_spans) < len(view.spans):
        used = usage_of(in_tree_order(span.outline for span in view.product_spans))
    usage = {name: count for name, count in used.tokens._asdict().items() if count is not None}
    return StoredOutput(
        output_json=encode(root.output),
        output_metadata_json=encode(values["output_metadata"]),
        latency_ms=root.duration_ms,
        usage_json=encode_optional(usage or None),
        cost_usd=used.cost_usd(prices),
        source_json=encode(source),
    )


def withheld(trace_id: str, problem: Score) -> StoredOutput:
    source_json = encode({"trace_id": normal_id(trace_id)})
    return StoredOutput(problem=problem.status, problem_reason_json=encode(problem.reason), source_json=source_json)


def sample_of_trace(project_id: int, trace_id: str, policy: CapturePolicy) -> Sample:
    return as_sample(trace_output(project_id, trace_id, policy))


def as_sample(output: StoredOutput) -> Sample:
    sample = trace_sample()
    attach_output(sample, output)
    return sample


def traces_as_examples(actor: Actor, trace_ids: Sequence[str], *, output_as_expected: bool = False) -> list[JsonObject]:
    """Examples for `edit_dataset` or `publish_dataset`. Once in a dataset they outlive the traces' retention.

    A trace is often kept because its output was wrong, so that becomes the expected value only on request.
    """
    policy, examples = policy_of(actor.project_id), []
    for trace_id in dict.fromkeys(map(normal_id, trace_ids)):
        view = load_trace(actor.project_id, trace_id, policy)
        problem = _obstacle(view, policy)
        span = _first_with_input(view) if view and not problem else None
        if view is None or span is None:
            reason = problem.reason if problem else "None of its spans recorded an input."
            raise Refusal("TRACE_NOT_RELEASED", f"Trace {excerpt(trace_id)} cannot become an example. {reason}")
        metadata = _metadata(view) | {"trace_id": trace_id}
        expected = span.output if output_as_expected else None
        examples.append({"id": trace_id, "input": span.input, "expected": expected, "metadata": metadata})
    return examples


def _obstacle(view: TraceView | None, policy: CapturePolicy) -> Score | None:
    if not policy.release_to_evaluations:
        return _UNRELEASED
    return {"erased": ERASED, "none": _DROPPED}.get(view.bodies) if view else _UNKNOWN


def _first_with_input(view: TraceView) -> SpanView | None:
    """Many roots are a web request or `main`, and say nothing of what was asked."""
    return next((span for span in view.spans if span.input is not None), None)


def _metadata(view: TraceView) -> JsonObject:
    """What a check's `where` can select on: the root's short attributes, and a few facts of the trace."""
    content = view.spans[0].content
    stated = embedded_json(content["attributes"].get("metadata"))
    attributes = content.get("resource", {}) | content["attributes"] | (stated if isinstance(stated, dict) else {})
    short = {
        key: value
        for key, value in attributes.items()
        if not key.startswith((*_BODY_PREFIXES, "telemetry.", "metadata"))
        and len(encode(value)) <= _MOST_METADATA_CHARACTERS
    }
    return short | {"name": content["name"], "status": view.spans[0].outline.status, "model": view.models}


def _redacted_places(view: TraceView, values: JsonObject) -> list[Place]:
    changed = [place for span in view.spans for place in span.redacted]
    places: list[Place] = []
    for name, value in values.items() if changed else ():
        marked = list(marked_places(value, [name]))
        places += [[name]] if EVERYWHERE in changed or len(marked) > _MOST_PLACES else marked
    return places
