"""How templates show values."""

import json
import re
import shlex
from datetime import datetime
from functools import cache
from math import floor, log10
from typing import Any

from flask import Flask, request, url_for
from jinja2 import StrictUndefined
from markupsafe import Markup, escape

from evalbook.platform.settings import ASSETS
from evalbook.rules.times import now, rfc3339
from evalbook.rules.values import Json, as_text, visible
from evalbook.rules.verdicts import percent


def _showable(value: Any) -> Any:
    # Markup comes from macros, whose own values have already been through here.
    return visible(value) if type(value) is str else value


def pretty(value: Json) -> str:
    """Text as it is, and any other value as indented JSON."""
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def one_line(value: Json, width: int = 160) -> str:
    text = " ".join(as_text(value)[: width * 2].split())
    return text if len(text) <= width else f"{text[:width]}…"


def with_code(sentence: str) -> Markup:
    """A sentence of EvalBook's own, with its `names` set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(visible(sentence)))))


def counted(number: int, singular: str, plural: str | None = None) -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def dollars(amount: float | None, unknown: str = "unknown") -> str:
    """In cents, or to two digits where it is less than ten of them."""
    if amount is None:
        return unknown
    return f"${amount:,.{min(9, 1 - floor(log10(amount))) if 0 < amount < 0.1 else 2}f}"


def duration(seconds: float) -> str:
    for unit, length in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= length:
            return counted(round(seconds / length), unit)
    return counted(max(1, round(seconds)), "second")


def when(moment: datetime) -> Markup:
    """Relative, so that it needs no time zone. The exact time shows on hover."""
    age = (now() - moment).total_seconds()
    words = "just now" if 0 <= age < 60 else f"{duration(age)} ago" if age > 0 else f"in {duration(-age)}"
    exact = f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(rfc3339(moment), exact, words)


def url_with(**changes: Any) -> str:
    """This page's address with some query values changed. None removes one."""
    assert request.endpoint
    # `url_for` would take names such as `_external` as its own options.
    query: dict[str, Any] = {
        name: value for name, value in request.args.items() if name.isidentifier() and name[0] != "_"
    }
    query.pop("project_id", None)
    return url_for(request.endpoint, **(query | changes | (request.view_args or {})))


@cache
def slot(folder: str) -> list[str]:
    """The templates that other components put in a folder to appear on a page, in the order of their names."""
    return sorted(f"{folder}/{path.name}" for path in (ASSETS / "templates" / folder).glob("*.html"))


def install_filters(app: Flask) -> None:
    environment = app.jinja_env
    environment.finalize, environment.undefined = _showable, StrictUndefined
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.globals.update(dollars=dollars, slot=slot, url_with=url_with)
    environment.filters.update(
        between=lambda interval: " to ".join(map(percent, interval)),
        counted=counted,
        duration=duration,
        number="{:,}".format,
        one_line=one_line,
        percent=percent,
        pretty=pretty,
        rfc3339=rfc3339,
        shell_word=shlex.quote,
        when=when,
        with_code=with_code,
    )
