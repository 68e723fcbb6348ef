"""promptfoo's tests as examples that bring their own checks, and a suite that applies them all."""

import hashlib
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from evalbook.datasets.rows import example_row
from evalbook.files.records import Records
from evalbook.files.table import Source, bad_file
from evalbook.rules.limits import MAX_CELL_CHARACTERS, MAX_CHECKS
from evalbook.rules.values import Json, JsonObject, as_text, encode, excerpt, visible
from evalbook.suites.importing.assertions import NoCounterpart, counterpart
from evalbook.suites.importing.conversion import Conversion, ProposedCheck
from evalbook.suites.importing.promptfoo_files import TestReader
from evalbook.suites.importing.promptfoo_run import run_of

# Lists of variables and `defaultTest` multiply, so a small file can stand for a great deal.
MOST_TESTS, _MOST_ASSERTIONS, _MOST_CHARACTERS = 100_000, 500_000, 200_000_000
_MOST_JUDGES = MAX_CHECKS * 3 // 4
# The metadata by which a judge finds its examples, since they cannot bring one.
_RUBRICS = "imported_rubrics"
_AFTER_THE_CALL = (
    *("provider", "rubricPrompt", "factuality", "transform", "postprocess", "runSerially"),
    *("disableVarExpansion", "disableDefaultAsserts", "disableConversationVar"),
)


def convert_tests(source: Source, judge_model: str | None, folder: Path | None) -> Conversion:
    reader, suite = TestReader(folder), _Suite(judge_model)
    examples: list[JsonObject] = []
    places, size, obstacle = [], 0, None
    for place, test in reader.read(source):
        obstacle = obstacle or _own_way_to_run(test)
        for variables in _combinations(test):
            places.append(place)
            try:
                examples.append(suite.example(test, variables))
                row = example_row(0, examples[-1])
            except ValueError as error:
                raise bad_file(place, str(error)) from None
            size += row.size() + len(row.checks_json)
            if len(examples) > MOST_TESTS or suite.assertions > _MOST_ASSERTIONS or size > _MOST_CHARACTERS:
                limits = f"{MOST_TESTS:,} tests, {_MOST_ASSERTIONS:,} assertions and {_MOST_CHARACTERS:,} characters"
                raise bad_file(place, f"an import may come to at most {limits}")
        if test["options"].keys() & {"prefix", "suffix"}:
            reader.note("A prefix or suffix is kept as metadata. A prompt can use it as {{ metadata.prefix }}.")
    if not suite.checks:
        raise bad_file(source.name, "there is no test with an assertion in it, so there is nothing to check")
    if len(suite.checks) > MAX_CHECKS:
        raise bad_file(source.name, f"its types and metrics make more than the {MAX_CHECKS} checks a suite may have")
    checks = list(suite.checks.values())
    if suite.unchecked:
        reader.note(f"No assertion applies to {suite.unchecked:,} of the {len(examples):,} tests.")
    if blocking := [check.id for check in checks if check.required and not check.is_supported]:
        advice = f"The suite cannot pass while these are required: {', '.join(blocking)}."
        reader.notes.insert(0, f"{advice} Add checks in their place, then set required: false on them.")
    run = _run(reader, folder, obstacle)
    return Conversion(
        lambda: Records(enumerate(examples), places.__getitem__),
        checks,
        len(examples),
        sum("output" in example for example in examples),
        reader.notes,
        has_rubrics=suite.has_rubrics,
        run=run,
    )


def _run(reader: TestReader, folder: Path | None, obstacle: str | None) -> JsonObject:
    if not (keys := [key for key in ("prompts", "providers", "targets") if reader.config.get(key)]):
        return {}
    if obstacle or not folder:
        reader.note(f"Not imported: {', '.join(keys)}. {obstacle or 'Only `evalbook import` reads them'}.")
    elif run := run_of(reader.config, folder, reader.note):
        return run
    reader.note("In a prompt of your own, the variable x is {{ input.x }}.")
    return {}


def _own_way_to_run(test: JsonObject) -> str | None:
    """Why the config's prompts, run on its providers, would not give this test the output that promptfoo does."""
    own = [key for key in ("provider", "providers", "prompts", "providerOutput") if key in test]
    if own := own + [key for key, value in test["options"].items() if value and key not in _AFTER_THE_CALL]:
        return f"A test sets {excerpt(own[0])}, which changes how its output is made"
    is_template = any(isinstance(value, str) and "{{" in value for value in test["vars"].values())
    return "A variable is itself a template" if is_template else None


def _combinations(test: JsonObject) -> Iterator[JsonObject]:
    """A variable that is a list of texts makes a test of each."""
    variables, expands = test["vars"], not test["options"].get("disableVarExpansion")
    alternatives = [
        value if expands and isinstance(value, list) and value and isinstance(value[0], str) else [value]
        for value in variables.values()
    ]
    return (dict(zip(variables, values, strict=True)) for values in product(*alternatives))


def _weight(assertion: JsonObject) -> float:
    weight = assertion.get("weight")
    return float(weight) if isinstance(weight, int | float) and 0 <= weight < 1e100 else 1.0


def _needs_them_all(threshold: Json, assertions: list[JsonObject]) -> bool:
    """Whether a weighted score reaches the threshold exactly when every assertion passes."""
    weights = [weight for assertion in assertions if (weight := _weight(assertion))]
    if not weights or not isinstance(threshold, int | float):
        return False
    is_graded = any(assertion["type"].endswith(("llm-rubric", "assert-set")) for assertion in assertions)
    return not is_graded and (sum(weights) - min(weights)) / sum(weights) < threshold <= 1


def _slug(text: Json) -> str:
    return re.sub(r"\W+", "-", as_text(text)[:200]).strip("-")[:60] or "assertion"


class _Suite:
    def __init__(self, judge_model: str | None) -> None:
        self.checks: dict[str, ProposedCheck] = {}
        self.assertions = self.unchecked = 0
        self.has_rubrics = False
        self._judge_model = judge_model
        self._judges: set[str] = set()

    def example(self, test: JsonObject, variables: JsonObject) -> JsonObject:
        options = test["options"]
        kept = {key: (options | test).get(key) for key in ("description", "prefix", "suffix")}
        metadata = {key: value for key, value in kept.items() if value} | test["metadata"]
        checks, size = [], 0
        for check in self._checks(test, variables, options, required=True):
            checks.append(check)
            if (size := size + len(encode(check))) > MAX_CELL_CHARACTERS:
                raise ValueError(f"its assertions come to more than {MAX_CELL_CHARACTERS:,} characters")
        if files := [value for value in variables.values() if isinstance(value, str) and value.startswith("file://")]:
            checks.append(self._unsupported("vars", f"A variable is the unread file {excerpt(files[0])}.", True))
        for check_id in {check["id"] for check in checks}:
            self.checks[check_id].examples += 1
        self.unchecked += not checks
        if judges := [check["id"] for check in checks if check["scorer"] == "judge"]:
            metadata[_RUBRICS] = judges
        example = {"input": variables, "metadata": metadata, "checks": [c for c in checks if c["scorer"] != "judge"]}
        return example | ({"output": test["providerOutput"]} if "providerOutput" in test else {})

    def _checks(
        self, group: JsonObject, variables: JsonObject, options: JsonObject, *, required: bool
    ) -> Iterator[JsonObject]:
        """`group` is a test or an assert-set."""
        threshold = group.get("threshold")
        if group.get("assertScoringFunction"):
            yield self._unsupported("scoring-function", "Code decides the test from its assertions.", required)
            required = False
        elif threshold == 0:
            required = False
        elif threshold and group["assert"] and not _needs_them_all(threshold, group["assert"]):
            reason = f"A weighted score of the assertions must reach {excerpt(threshold)}. Checks have no weights."
            yield self._unsupported("threshold", reason, required)
            required = False
        for assertion in group["assert"]:
            self.assertions += 1
            counts = required and _weight(assertion) > 0
            if assertion["type"] == "assert-set" and "type" not in group:
                yield from self._checks(assertion, variables, options, required=counts)
            else:
                inherited = {"rubricPrompt": options.get("rubricPrompt")}
                transform = assertion.get("transform") or options.get("transform") or options.get("postprocess")
                transform = transform or options.get("transformVars")
                yield self._check(inherited | assertion | {"transform": transform}, variables, counts)

    def _check(self, assertion: JsonObject, variables: JsonObject, required: bool) -> JsonObject:
        kind = _slug(assertion["type"])
        self.has_rubrics |= kind.endswith("llm-rubric")
        try:
            check = counterpart(assertion, variables, self._judge_model)
            if check["scorer"] == "judge":
                return self._judge(check, required)
        except NoCounterpart as why:
            value = "" if assertion.get("value") is None else f" {excerpt(assertion['value'])}"
            return self._unsupported(kind, f"promptfoo's {kind}{value}: {why}.", required)
        name = _slug(assertion["metric"]) if assertion.get("metric") else kind
        # That prefix marks the checks that block, which a metric must not join.
        name = f"metric-{name}" if name.startswith(("unsupported-", "rubric-")) or name.endswith("-optional") else name
        summary = f"Each example's own assertions of this {'metric' if assertion.get('metric') else 'type'}."
        return {"id": self._declare(name, {"per_example": True}, summary, required), **check}

    def _judge(self, check: JsonObject, required: bool) -> JsonObject:
        name = f"rubric-{hashlib.sha256(encode(check).encode()).hexdigest()[:10]}"
        if name not in self._judges and len(self._judges) >= _MOST_JUDGES:
            raise NoCounterpart(f"There are over {_MOST_JUDGES} rubrics. Write one judge check that reads the input")
        self._judges.add(name)
        check_id = self._declare(
            name, check, f"A judge with the rubric {excerpt(check['config']['rubric'])}.", required
        )
        self.checks[check_id].definition["where"] = {_RUBRICS: check_id}
        return {"id": check_id, **check}

    def _unsupported(self, kind: str, reason: str, required: bool) -> JsonObject:
        check_id = self._declare(f"unsupported-{kind}", {"per_example": True}, reason, required)
        self.checks[check_id].is_supported = False
        return {"id": check_id, "scorer": "unsupported", "config": {"reason": visible(reason)}}

    def _declare(self, name: str, settings: JsonObject, summary: str, required: bool) -> str:
        check_id = name if required else f"{name}-optional"
        if check_id not in self.checks:
            definition = {"id": check_id, **settings, **({} if required else {"required": False})}
            self.checks[check_id] = ProposedCheck(definition, summary)
        return check_id
