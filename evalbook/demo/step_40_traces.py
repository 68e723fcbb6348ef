"""Two days of the support assistant's traffic, and a suite to replay it with. All of it is model-written."""

import time
from collections.abc import Iterator
from hashlib import sha256
from random import Random

from evalbook.accounts.access import Actor
from evalbook.demo import DEMO_FILES
from evalbook.platform.database import db
from evalbook.rules.values import JsonObject, encode, parse
from evalbook.suites.file import read_suite_file
from evalbook.suites.models import Suite
from evalbook.suites.publish import create_suite
from evalbook.traces.ingest import ingest_spans
from evalbook.traces.otlp import event
from evalbook.traces.spans import Span

_SUITE_FILE = "live-replies.yaml"
_MS, _MINUTE = 10**6, 60 * 10**9
_RESOURCE = {"service.name": "support-assistant", "demo.note": "Model-written, for a made-up shop."}
_INSTRUCTIONS = "You answer for an outdoor shop. Look things up, be brief, link to the help page, and promise nothing."
# Dollars for a token of the made-up model.
_INPUT_PRICE, _OUTPUT_PRICE = 1e-6, 4e-6


def add(actor: Actor) -> None:
    lines, now_ns = (DEMO_FILES / "conversations.jsonl").read_text(encoding="utf-8").splitlines(), time.time_ns()
    runs = (_Run(parse(line), now_ns - (4 + 3 * age**2) * _MINUTE) for age, line in enumerate(lines))
    ingest_spans(actor, (span for run in runs for span in run.spans()), whole=True)
    definition = read_suite_file((DEMO_FILES / _SUITE_FILE).read_bytes(), _SUITE_FILE)
    if not db.session.scalar(actor.select(Suite).filter_by(name=definition["name"])):
        create_suite(actor, definition)


class _Run:
    """Its ids come from its question, so a second delivery changes nothing."""

    def __init__(self, talk: JsonObject, started_ns: int) -> None:
        self.talk, self.started_ns, self.clock_ns = talk, started_ns, started_ns + 6 * _MS
        self.trace_id, self.chance = _id(talk["question"], 32), Random(talk["question"])
        self.root_id = _id(self.trace_id, 16)

    def spans(self) -> Iterator[Span]:
        talk, answer = self.talk, self.talk["answer"]
        told = [_message("system", _INSTRUCTIONS), _message("user", talk["question"])]
        call = {"type": "tool_call", "id": "call_1", "name": talk["tool"], "arguments": talk["arguments"]}
        request = {"role": "assistant", "parts": [call]}
        yield self._model_call(told, request)
        yield self._tool_call()
        if answer:
            result = _message("tool", talk.get("error") or encode(talk["result"]))
            yield self._model_call([*told, request, result], _message("assistant", answer))
        attributes = {"gen_ai.operation.name": "invoke_agent", "input.value": talk["question"], "prompt": "v3"}
        attributes |= {"output.value": answer} if answer else {}
        content = {"name": "support reply", "attributes": attributes, "resource": _RESOURCE}
        content |= {} if answer else {"status_message": "No reply was sent."}
        status = "ok" if answer else "error"
        yield Span(self.trace_id, self.root_id, None, status, self.started_ns, self.clock_ns, content)
        if feedback := talk.get("feedback"):
            stated = {"gen_ai.evaluation.name": "feedback", "gen_ai.evaluation.score.label": feedback}
            yield self._step("feedback", 2, {"evalbook.kind": "evaluator"} | stated)

    def _model_call(self, told: list[JsonObject], reply: JsonObject) -> Span:
        read, written = 180 + len(encode(told)) // 4, len(encode(reply)) // 4
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "demo-small",
            "gen_ai.input.messages": encode(told),
            "gen_ai.output.messages": encode([reply]),
            "gen_ai.usage.input_tokens": read,
            "gen_ai.usage.output_tokens": written,
            "gen_ai.usage.cost": read * _INPUT_PRICE + written * _OUTPUT_PRICE,
        }
        return self._step("chat demo-small", self.chance.randint(250, 600) + 12 * written, attributes)

    def _tool_call(self) -> Span:
        talk, name = self.talk, f"execute_tool {self.talk['tool']}"
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": talk["tool"],
            "gen_ai.tool.call.id": "call_1",
            "gen_ai.tool.call.arguments": encode(talk["arguments"]),
        }
        if "error" not in talk:
            result = {"gen_ai.tool.call.result": talk["result"]}
            return self._step(name, self.chance.randint(40, 320), attributes | result)
        span = self._step(name, 8_000, attributes)
        raised = event("exception", 8_000 * _MS, {"exception.type": "OrderError", "exception.message": talk["error"]})
        span.status = "error"
        span.content |= {"status_message": talk["error"], "events": [raised]}
        return span

    def _step(self, name: str, milliseconds: int, attributes: JsonObject) -> Span:
        started_ns, self.clock_ns = self.clock_ns, self.clock_ns + milliseconds * _MS
        span_id = _id(f"{self.trace_id} {started_ns - self.started_ns}", 16)
        content = {"name": name, "attributes": attributes, "resource": _RESOURCE}
        return Span(self.trace_id, span_id, self.root_id, "ok", started_ns, self.clock_ns, content)


def _id(text: str, digits: int) -> str:
    return sha256(text.encode()).hexdigest()[:digits]


def _message(role: str, text: str) -> JsonObject:
    return {"role": role, "parts": [{"type": "text", "content": text}]}
