"""A legacy scorer's own scale. Scores are kept on it, and never converted."""

from math import isfinite

from evalbook.files.names import fold
from evalbook.rules.values import Json, JsonObject, as_text, excerpt, parse

_RANGE = ("min", "max", "pass_at")
_LABELS = {"pass_labels": "pass", "fail_labels": "fail", "other_labels": "undecided"}
SCALE_FIELDS = (*_RANGE, "lower_is_better", *_LABELS)
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read_scale(row: JsonObject) -> JsonObject | None:
    """The scale that a row's filled cells define, if any. A ValueError says what is wrong with it."""
    if any(name in row for name in _LABELS):
        if mixed := [name for name in _RANGE if name in row]:
            raise ValueError(f"a scale has either labels or a range, but this has labels and {mixed[0]}")
        return _labelled_scale(row)
    if not any(name in row for name in SCALE_FIELDS):
        return None
    if missing := [name for name in _RANGE if name not in row]:
        raise ValueError(f"a scale of numbers needs min, max and pass_at, but {missing[0]} is empty")
    low, high, pass_at = (_number(name, row[name]) for name in _RANGE)
    if not (low < high and low <= pass_at <= high):
        raise ValueError("min must be below max, and pass_at from min to max")
    lower_is_better = _TRUTH.get(fold(as_text(row.get("lower_is_better", False))))
    if lower_is_better is None:
        raise ValueError(f"lower_is_better must be true or false, not {excerpt(row['lower_is_better'])}")
    return {"min": low, "max": high, "pass_at": pass_at, "lower_is_better": lower_is_better}


def _labelled_scale(row: JsonObject) -> JsonObject:
    scale = {name: _labels(name, row.get(name, [])) for name in _LABELS}
    if not (scale["pass_labels"] and scale["fail_labels"]):
        raise ValueError("a scale of labels needs both pass_labels and fail_labels")
    every = [fold(label) for labels in scale.values() for label in labels]
    if len(set(every)) < len(every):
        raise ValueError("a label is listed twice")
    return scale


def _labels(name: str, value: Json) -> list[str]:
    if isinstance(value, str):
        try:
            value = parse(value) if value.startswith("[") else value.split("|")
        except ValueError:
            raise ValueError(f"{name} must be a JSON list, or labels with | between them") from None
    return sorted(filter(None, (as_text(label).strip() for label in (value if isinstance(value, list) else [value]))))


def _number(name: str, value: Json) -> int | float:
    try:
        if not isinstance(value, bool) and isfinite(number := float(value)):
            return int(number) if number.is_integer() else number
    except TypeError, ValueError, OverflowError:
        pass
    raise ValueError(f"{name} must be a number such as 4 or 0.5, not {excerpt(value)}")


def read_score(scale: JsonObject, value: Json) -> tuple[Json, str]:
    """The score as the scale writes it, and whether that is pass, fail or undecided. Raises ValueError."""
    if value is None:
        return None, "undecided"
    if "min" in scale:
        score = _number("score", value)
        if scale["min"] <= score <= scale["max"]:
            passed = score <= scale["pass_at"] if scale["lower_is_better"] else score >= scale["pass_at"]
            return score, "pass" if passed else "fail"
    else:
        wanted = fold(as_text(value))
        for name, status in _LABELS.items():
            for label in scale[name]:
                if fold(label) == wanted:
                    return label, status
    raise ValueError(f"the score {excerpt(value)} is not on the scorer's scale ({describe_scale(scale)})")


def describe_scale(scale: JsonObject) -> str:
    if "min" in scale:
        side = "less" if scale["lower_is_better"] else "more"
        return f"{scale['min']} to {scale['max']}, passing at {scale['pass_at']} or {side}"
    return "; ".join(f"{status}: {' | '.join(scale[name])}" for name, status in _LABELS.items() if scale[name])
