"""A row of promptfoo's tests.csv as the test that its YAML would hold."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import lru_cache

from evalbook.files.names import fold, is_assertion
from evalbook.rules.values import JsonObject, as_text, excerpt

# A cell that starts with none of these is the text to equal, colon or not.
_TYPES = (
    r"answer-relevance|agent-rubric|bleu|classifier|i?contains(?:-all|-any)?|(?:contains|is)-(?:html|json|sql|xml)"
    r"|context-(?:faithfulness|recall|relevance)|conversation-relevance|cost|equals|factuality|finish-reason|g-eval"
    r"|gleu|guardrails|is-refusal|is-valid-[a-z-]+|javascript|latency|levenshtein|llm-rubric|meteor|model-graded-[a-z]+"
    r"|moderation|perplexity(?:-score)?|pi|python|regex|rouge-[nls]|ruby|search-rubric|similar(?::cosine|:dot|:euclidean)?"
    r"|skill-used|starts-with|tool-call-f1|trace-[a-z-]+|trajectory:[a-z-]+|webhook|word-count|fn|eval|grade"
)
_CELL = re.compile(rf"(not-)?({_TYPES})(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_OLD_NAMES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_THRESHOLD_COLUMN = re.compile(r"__config:(__expected\d*):threshold")
_UNESCAPED_COMMA = re.compile(r"(?<!\\),")
_SETTINGS = {"__description": "description", "__provideroutput": "providerOutput"}


def row_as_test(row: JsonObject, note: Callable[[str], None]) -> JsonObject:
    """Raises ValueError."""
    test: JsonObject = {"vars": {}, "metadata": {}, "options": {}}
    thresholds: dict[str, JsonObject] = {}
    assertions, metric = {}, None
    for column, value in row.items():
        name, cell = fold(column), "" if value is None else as_text(value)
        if meant := _misspelt(name):
            raise ValueError(f"the column {excerpt(column)} is unknown. Did you mean “{meant}”?")
        if not name.startswith("__"):
            test["vars"][column.strip()] = value
        elif not cell.strip():
            continue
        elif is_assertion(name):
            assertions[column] = _assertion(cell.strip())
        elif name.startswith("__metadata:"):
            key = column.strip().partition(":")[2]
            items = [item.strip().replace("\\,", ",") for item in _UNESCAPED_COMMA.split(cell)]
            test["metadata"][key.removesuffix("[]")] = items if key.endswith("[]") else cell
        elif name in _SETTINGS:
            test[_SETTINGS[name]] = cell
        elif name in ("__prefix", "__suffix"):
            test["options"][name[2:]] = cell
        elif name == "__metric":
            metric = cell
        elif name == "__threshold":
            test["threshold"] = _number(column, cell)
        elif configured := _THRESHOLD_COLUMN.fullmatch(name):
            thresholds[_position(configured[1])] = {"threshold": _number(column, cell)}
        else:
            test["vars"][column.strip()] = value
            note(f"“{column}” is none of promptfoo's own columns, so it is a variable.")
    settings = {column: {"metric": metric} | thresholds.get(_position(fold(column)), {}) for column in assertions}
    return test | {"assert": [assertion | settings[column] for column, assertion in assertions.items()]}


@lru_cache(maxsize=1024)
def _misspelt(name: str) -> str | None:
    """As a variable, it would leave its assertion or threshold unchecked."""
    if name.startswith("__config:") and not _THRESHOLD_COLUMN.fullmatch(name):
        return "__config:__expected:threshold"
    is_close = name.startswith("_") and get_close_matches(name[:200].rstrip("0123456789"), ["__expected"], cutoff=0.85)
    return "__expected" if is_close and not is_assertion(name) else None


def _position(column: str) -> str:
    return column.removeprefix("__expected") or "1"


def _assertion(cell: str) -> JsonObject:
    if cell.startswith("file://"):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    match = _CELL.fullmatch(cell)
    if not match or (match[2] in _OLD_NAMES and (match[1] or match[3] or match[4] is None)):
        return {"type": "equals", "value": cell}
    kind = _OLD_NAMES.get(match[2], match[2])
    assertion: JsonObject = {"type": (match[1] or "") + kind, "value": match[4] and match[4].strip()}
    return assertion | ({"threshold": float(match[3])} if match[3] else {})


def _number(column: str, cell: str) -> float:
    if not re.fullmatch(r"\d+(?:\.\d+)?|\.\d+", cell.strip()):
        raise ValueError(f"{column} must be a number such as 0.8, not {excerpt(cell)}")
    return float(cell)
