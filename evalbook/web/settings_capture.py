"""The Trace capture tab."""

from flask import flash, render_template, request
from flask.typing import ResponseReturnValue

from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.validation import load
from evalbook.rules.values import JsonObject, visible
from evalbook.traces.policy import CapturePolicy, PolicySchema, policy_of, refused_spans, set_policy
from evalbook.traces.redaction import capture
from evalbook.web.shell import Link, current_actor, project_blueprint, see_other

blueprint = project_blueprint("settings_capture")
NAVIGATION = [Link("settings", 60, "Trace capture", "settings_capture.policy")]
_MOST_TRIAL_CHARACTERS = 20_000


@blueprint.route("/settings/capture", methods=["GET", "POST"])
def policy() -> ResponseReturnValue:
    actor, refusal, trial = current_actor(), None, None
    current = policy_of(actor.project_id)
    if request.method == "POST":
        actor.require("admin", "change the capture policy")
        try:
            patterns = _typed_patterns(current)
            if "try" not in request.form:
                set_policy(actor, _typed_switches() | {"patterns": patterns})
                flash("The capture policy was saved.")
                return see_other(".policy")
            trial = _redacted(request.form.get("sample", ""), patterns)
        except Refusal as refused:
            refusal = refused
    page = render_template(
        "settings/capture.html", policy=current, refusal=refusal, trial=trial, refused_spans=refused_spans(actor)
    )
    return page, refusal.status if refusal else 200


def _typed_patterns(current: CapturePolicy) -> list[str]:
    text = request.form.get("patterns", "").replace("\r\n", "\n")
    # A pattern from the API may hold what this box would alter.
    if text == visible("\n".join(current.patterns)):
        return current.patterns
    lines = {number: line.strip() for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    try:
        patterns: list[str] = load(PolicySchema(), {"patterns": list(lines.values())})["patterns"]
    except Refusal as refusal:
        field, problems = next(iter(refusal.fields.items()))
        index = field.partition(".")[2]
        where = f"Line {list(lines)[int(index)]}: " if index else "There are too many lines. "
        raise invalid_field("patterns", where + " ".join(problems)) from None
    return patterns


def _typed_switches() -> JsonObject:
    form = request.form
    days = None if "keep_for_good" in form else form.get("retention_days", "")
    switches = {name: name in form for name in ("release_to_evaluations", "release_to_judges")}
    loaded: JsonObject = load(PolicySchema(), {"bodies": form.get("bodies", ""), "retention_days": days, **switches})
    return loaded


def _redacted(sample: str, patterns: list[str]) -> str:
    if len(sample) > _MOST_TRIAL_CHARACTERS:
        raise invalid_field("sample", f"Try at most {_MOST_TRIAL_CHARACTERS:,} characters.")
    content = {"name": "", "attributes": {}, "input": sample.replace("\r\n", "\n")}
    return str(capture(content, "redacted", patterns).content["input"])
