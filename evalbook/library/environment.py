"""Filling in `${env:NAME}`. No message repeats a value."""

import os
import re

from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import JsonObject
from evalbook.suites.run_schemas import REFERENCE
from evalbook.targets.secrets import hide_query

_ORIGIN = re.compile(r"(\w+://)?[^/?#]*")


def _variable(name: str, field: str) -> str:
    # CI gives a fork's pull request empty secrets.
    if value := os.environ.get(name, "").strip():
        return value
    raise invalid_field(field, f"The environment variable {name} is not set, or is empty.", "ENVIRONMENT_NOT_SET")


def _filled(text: str, field: str) -> str:
    return REFERENCE.sub(lambda reference: _variable(reference[1], field), text)


def filled_url(url: str, field: str) -> str:
    shown = _ORIGIN.sub("", hide_query(url, {}, field)[0], count=1)
    if reference := REFERENCE.search(shown):
        problem = (
            f"{reference[0]} would be stored and shown here. It may stand for the start of the address, "
            "or for a query value whose name has “key” or “token” in it."
        )
        raise invalid_field(field, problem)
    return _filled(url, field)


def with_environment(settings: JsonObject, field: str) -> JsonObject:
    """A suite file's target or model as the API takes it."""
    filled, url_field = dict(settings), "url" if "url" in settings else "base_url"
    filled[url_field] = filled_url(settings[url_field], f"{field}.{url_field}")
    filled["headers"] = {}
    for name, value in settings["headers"].items():
        if value is None:
            raise invalid_field(f"{field}.headers.{name}", "This has no value.")
        filled["headers"][name] = _filled(value, f"{field}.headers.{name}")
    if url_field == "base_url":
        name = filled.pop("api_key_env", None)
        filled["api_key"] = _variable(name, f"{field}.api_key_env") if name else ""
    return filled
