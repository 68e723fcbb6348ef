"""Adding, editing and removing one example."""

from typing import NamedTuple

from flask import flash, render_template, request
from flask.typing import ResponseReturnValue

from evalbook.datasets.edit import edit_dataset
from evalbook.datasets.models import DatasetVersion
from evalbook.datasets.read import get_dataset_version, get_example
from evalbook.datasets.schemas import VersionQuery
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.validation import text_id
from evalbook.rules.values import Json, JsonObject, excerpt, parse, visible
from evalbook.web.filters import pretty
from evalbook.web.forms import load_query
from evalbook.web.shell import current_actor, see_other

_BLANK: JsonObject = {"input": None, "expected": None, "metadata": {}, "checks": []}


class Box(NamedTuple):
    """A value as a textarea holds it. An empty box is no value."""

    text: str
    kind: str


def edit_example(dataset_id: int) -> ResponseReturnValue:
    """Without an `id` in the query, this adds one."""
    version = _version(dataset_id)
    example = get_example(version, request.args["id"]) if "id" in request.args else None
    boxes = {name: _box(name, (example or _BLANK)[name]) for name in _BLANK}
    refusal = None
    if request.method == "POST":
        try:
            typed = {name: _typed(name) for name in _BLANK}
            values = {name: _value(name, box) for name, box in typed.items() if box != boxes[name]}
            return _saved(_change(version, example["id"], values) if example else _add(version, values), version)
        except Refusal as refused:
            refusal = refused
    page = render_template("datasets/example.html", version=version, example=example, boxes=boxes, refusal=refusal)
    return page, refusal.status if refusal else 200


def remove_example(dataset_id: int) -> ResponseReturnValue:
    version = _version(dataset_id)
    key = get_example(version, request.args.get("id", ""))["id"]
    return _saved(edit_dataset(current_actor(), version, changed={key: None}, note=_note("Removed", key)), version)


def _version(dataset_id: int) -> DatasetVersion:
    current_actor().require("member", "edit a dataset")
    return get_dataset_version(current_actor(), dataset_id, load_query(VersionQuery)["version"])


def _change(version: DatasetVersion, key: str, values: JsonObject) -> DatasetVersion:
    return (
        edit_dataset(current_actor(), version, changed={key: values}, note=_note("Edited", key)) if values else version
    )


def _add(version: DatasetVersion, values: JsonObject) -> DatasetVersion:
    if values.get("input") is None and values.get("expected") is None:
        raise invalid_field("input", "Give the example an input or an expected value.")
    if key := request.form.get("id", "").strip():
        try:
            values["id"] = text_id(key)
        except ValueError as error:
            raise invalid_field("id", f"Cannot be used: {error}.") from None
    return edit_dataset(current_actor(), version, added=[values], note="Added an example")


def _note(verb: str, key: str) -> str:
    return f"{verb} example {visible(excerpt(key))}"


def _saved(version: DatasetVersion, before: DatasetVersion) -> ResponseReturnValue:
    flash("Nothing was changed." if version is before else f"{version.note}. This is now version {version.number}.")
    return see_other(".show", dataset_id=version.dataset_id)


def _box(name: str, value: Json) -> Box:
    if value == _BLANK[name]:
        return Box("", "text" if value is None else "json")
    if not isinstance(value, str):
        return Box(visible(pretty(value)), "json")
    # A textarea would alter carriage returns and control characters, so such text is edited as a JSON string.
    if value and "\r" not in value and visible(value) == value:
        return Box(value, "text")
    return Box(visible(pretty([value])[1:-1].strip()), "json")


def _typed(name: str) -> Box:
    kind = request.form.get(f"{name}_kind", "text") if _BLANK[name] is None else "json"
    # Browsers send every line break as CRLF.
    return Box(request.form.get(name, "").replace("\r\n", "\n"), kind)


def _value(name: str, box: Box) -> Json:
    if box.kind != "json":
        return box.text or None
    try:
        value = parse(box.text) if box.text.strip() else _BLANK[name]
    except ValueError as error:
        raise invalid_field(name, f"This is not JSON: {error}.") from None
    if _BLANK[name] is not None and type(value) is not type(_BLANK[name]):
        raise invalid_field(name, f"Must be a JSON {'object' if name == 'metadata' else 'list'}.")
    return value
