"""promptfoo's assertions as scorers. Only one that decides the same way is a counterpart."""

import csv
import re
from functools import lru_cache

import re2
from marshmallow import ValidationError

from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import refusal_from
from evalbook.rules.values import Json, JsonObject, as_text, decode, encode, unpacked
from evalbook.scorers.base import build_scorer
from evalbook.scorers.builtin.judge import RUBRICS
from evalbook.suites.file import parse_yaml
from evalbook.suites.importing.js_patterns import for_re2

_CONTAINS = re.compile(r"(i?)contains(?:-(all|any))?")
_VARIABLE = re.compile(r"\{\{\s*([A-Za-z_]\w*(?:\.\w+)*)\s*\}\}")
_TEMPLATE = re.compile(r"\{[{%#]")
_CODE = ("javascript", "python", "ruby", "webhook")
_LONGEST_VALUE = 100_000


class NoCounterpart(Exception):
    """Its text is a sentence without the full stop."""


def counterpart(assertion: JsonObject, variables: JsonObject, judge_model: str | None) -> JsonObject:
    """The `scorer`, `config` and `negate` of a check."""
    kind = assertion["type"].removeprefix("not-")
    negate = kind != assertion["type"]
    if kind in _CODE:
        raise NoCounterpart("It runs code. Rewrite it with a scorer, or as a command check")
    if assertion.get("transform"):
        raise NoCounterpart("Its transform is code. A selector under output may do the same")
    if assertion.get("normalizeUnicode") and kind in ("equals", "contains"):
        raise NoCounterpart("It sets normalizeUnicode, which no scorer does in the same way")
    if isinstance(assertion.get("value"), dict) and "$ref" in assertion["value"] and kind != "is-json":
        raise NoCounterpart("Its value is a $ref that leads out of the config")
    if kind == "llm-rubric":
        name, config = "judge", _judge(assertion, variables, judge_model)
    else:
        name, config = _scorer(kind, assertion, variables)
    if name == "json_schema" and negate:
        raise NoCounterpart("A negated json_schema check fails text that is not JSON, which promptfoo passes")
    if problem := _problem_with(name, encode(config)):
        raise NoCounterpart(problem)
    return {"scorer": name, "config": config, **({"negate": True} if negate else {})}


@lru_cache(maxsize=1024)
def _problem_with(scorer: str, config_json: str) -> str | None:
    try:
        built = build_scorer(scorer, decode(config_json))
    except ValidationError as error:
        return refusal_from(error).message.removeprefix("config.").removesuffix(".")
    return "It would pass every output" if scorer != "json_schema" and built.always_passes() else None


def _scorer(kind: str, assertion: JsonObject, variables: JsonObject) -> tuple[str, JsonObject]:
    def value() -> Json:
        return _filled(assertion.get("value"), variables)

    if contains := _CONTAINS.fullmatch(kind):
        config = {"value": _texts(value()), "match": contains[2]} if contains[2] else {"value": _text(value())}
        return "contains", config | ({"ignore_case": True} if contains[1] else {})
    match kind:
        case "equals" if isinstance(value(), dict | list):
            return "json_schema", {"schema": {"const": value()}}
        case "equals":
            return ("exact", {"value": text}) if (text := _text(value())) else ("regex", {"pattern": "^$"})
        case "starts-with":
            return "regex", {"pattern": "^" + re2.escape(_text(value()).encode(errors="replace")).decode()}
        case "regex":
            try:
                return "regex", {"pattern": for_re2(_text(value()))}
            except ValueError as error:
                raise NoCounterpart(str(error)) from None
        case "is-json":
            return ("json_schema", {"schema": _schema(value())}) if value() else ("json_valid", {})
        case "latency" | "cost" if assertion.get("threshold") is not None:
            return kind, {"max_ms" if kind == "latency" else "max_usd": assertion["threshold"]}
        case "word-count":
            words = int(text) if re.fullmatch(r"[0-9]{1,9}", text := as_text(value())) else value()
            bounds = words if isinstance(words, dict) else {"min": words, "max": words}
            return "length", bounds | {"unit": "words"}
    raise NoCounterpart("No scorer decides the same way")


def _judge(assertion: JsonObject, variables: JsonObject, model: str | None) -> JsonObject:
    if assertion.get("rubricPrompt"):
        raise NoCounterpart("It has a rubricPrompt of its own. Write it as the rubric of a judge check")
    rubric = _text(_filled(assertion.get("value"), variables)).strip()
    if not model:
        raise NoCounterpart("It needs a model. Import again with a judge model (--judge-model NAME)")
    # The bare word would select a built-in rubric.
    config = {"model": model, "rubric": f"{rubric}." if rubric.lower() in RUBRICS else rubric}
    return config | ({"min_score": assertion["threshold"]} if assertion.get("threshold") else {})


def _schema(value: Json) -> JsonObject:
    try:
        schema = parse_yaml(value, "Its schema") if isinstance(value := unpacked(value), str) else value
    except Refusal as refusal:
        raise NoCounterpart(refusal.message.removesuffix(".")) from None
    if not isinstance(schema, dict):
        raise NoCounterpart("Its value is not a JSON Schema")
    # That is the draft which promptfoo's validator assumes.
    return {"$schema": "http://json-schema.org/draft-07/schema#"} | schema


def _text(value: Json) -> str:
    if value is None or isinstance(value, dict | list):
        raise NoCounterpart("It needs a text as its value")
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _texts(value: Json) -> list[str]:
    if isinstance(value, list):
        return [_text(item) for item in value]
    try:
        items = next(csv.reader([_text(value)], skipinitialspace=True, strict=True), [])
    except csv.Error:
        raise NoCounterpart("Its value is not a list with commas between the items") from None
    return [item.strip() for item in items if item.strip()]


def _filled(value: Json, variables: JsonObject) -> Json:
    if isinstance(value, list):
        items, size = [], 0
        for item in value:
            items.append(_filled(item, variables) if isinstance(item, str) else item)
            _require_short(size := size + len(as_text(items[-1])))
        return items
    if not isinstance(value, str):
        return value
    if value.startswith(("file://", "package:")):
        raise NoCounterpart("Its value is in another file. Write the value itself")
    if _TEMPLATE.search(_VARIABLE.sub("", value)):
        raise NoCounterpart("Its value is a template with more than plain {{ variables }}")
    pieces = _VARIABLE.split(value)
    pieces[1::2] = [_variable(path, variables) for path in pieces[1::2]]
    _require_short(sum(map(len, pieces)))
    return "".join(pieces)


def _require_short(characters: int) -> None:
    if characters > _LONGEST_VALUE:
        raise NoCounterpart(f"Its value has more than {_LONGEST_VALUE:,} characters")


def _variable(path: str, variables: JsonObject) -> str:
    found: Json = variables
    for step in path.split("."):
        found = found.get(step) if isinstance(found, dict) else None
    if found is None or isinstance(found, dict | list):
        raise NoCounterpart(f"The test has no text in the variable “{path}”")
    if "{{" in (text := _text(found)) or text.startswith("file://"):
        raise NoCounterpart(f"The variable “{path}” is itself a template or a file")
    return text
