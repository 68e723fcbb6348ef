"""promptfoo's prompts as chat messages, whose templates read the test's variables from `input`."""

import glob
import re
from pathlib import Path

from jinja2 import Environment, TemplateSyntaxError, meta
from marshmallow import ValidationError

from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import refusal_from
from evalbook.rules.values import Json, JsonObject, excerpt, parse
from evalbook.suites.file import parse_yaml
from evalbook.suites.importing.assertions import NoCounterpart
from evalbook.targets.schemas import MessageSchema

_TEXT_FILES = (".txt", ".md", ".j2", ".json", ".yaml", ".yml")
_ELSEWHERE = re.compile(r"(?:file|portkey|langfuse|helicone)://.*|exec:.*|[^\s{]+\.\w{1,5}(?::[\w.]+)?")
_SEPARATOR = re.compile(r"^[ \t]*---[ \t]*$", re.MULTILINE)
_JSON_START = re.compile(r'\[\s*\{\s*"|\{\s*"')
_nunjucks = Environment(keep_trailing_newline=True)
_nunjucks.globals.clear()
_nunjucks.filters["dump"] = _nunjucks.filters["tojson"]


def read_prompt(prompt: Json, folder: Path) -> list[tuple[str | None, list[JsonObject]]]:
    """The label and messages of each prompt that an entry of `prompts` stands for."""
    entry = prompt if isinstance(prompt, dict) else {"raw": prompt}
    raw, label = entry.get("raw") or entry.get("id"), entry.get("label")
    if not isinstance(raw, str) or entry.get("config"):
        raise NoCounterpart("It is not plain text, or has a config of its own")
    texts = _texts_in(raw.removeprefix("file://"), folder) if _ELSEWHERE.fullmatch(raw) else [raw]
    return [(label if isinstance(label, str) and len(texts) == 1 else None, _messages(text)) for text in texts]


def _texts_in(pattern: str, folder: Path) -> list[str]:
    if not pattern.endswith(_TEXT_FILES):
        raise NoCounterpart("It is code, or kept by a service")
    texts: list[str] = []
    for name in sorted(glob.glob(pattern, root_dir=folder, recursive=True)) or [pattern]:  # noqa: PTH207
        try:
            text = (folder / name).read_text("utf-8-sig")
        except OSError, ValueError:
            raise NoCounterpart(f"{excerpt(name)} cannot be read as UTF-8 text") from None
        texts += filter(None, map(str.strip, _SEPARATOR.split(text))) if name.endswith(".txt") else [text]
    return texts


def _messages(text: str) -> list[JsonObject]:
    try:
        if _JSON_START.match(text.lstrip()):
            chat = parse(text)
        elif re.match(r"(?:\s|#.*\n|---)*+- (?:role|content):", text):
            chat = parse_yaml(text, "It")
        else:
            chat = [{"role": "user", "content": text}]
        messages = [message | {"content": _on_input(message["content"])} for message in chat]
        MessageSchema(many=True).load(messages)
    except ValidationError as error:
        raise NoCounterpart(refusal_from(error).message.removesuffix(".")) from None
    except Refusal, ValueError, TypeError, KeyError, TemplateSyntaxError, RecursionError:
        raise NoCounterpart("It is not a text or a list of text messages with a template that can be read") from None
    return messages


def _on_input(template: Json) -> str:
    if not isinstance(template, str):
        raise TypeError
    variables = meta.find_undeclared_variables(_nunjucks.parse(template))
    if variables & {"env", "_conversation"}:
        raise NoCounterpart("It reads the environment or earlier tests")
    pieces, before = [], ""
    for _, kind, text in _nunjucks.lex(template):
        if kind == "name" and (before, text) == ("|", "dump"):
            text = "tojson"
        elif kind == "name" and text in variables and before not in (".", "|", "is"):
            text = f"input.{text}"
        pieces.append(text)
        before = before if kind == "whitespace" else text
    return "".join(pieces)
