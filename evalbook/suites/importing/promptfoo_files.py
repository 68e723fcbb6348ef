"""Reading promptfoo's configs and files of tests into one flat run of tests."""

import glob
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path, PurePath

from evalbook.files.json_rows import start_of
from evalbook.files.json_values import document_values
from evalbook.files.names import fold, is_assertion, is_common
from evalbook.files.read import read_table
from evalbook.files.table import Source, Table, bad_file
from evalbook.rules.refusal import suggest
from evalbook.rules.values import Json, JsonObject, encode, excerpt
from evalbook.suites.file import parse_yaml
from evalbook.suites.importing.promptfoo_references import USED_KEYS, dereferenced
from evalbook.suites.importing.promptfoo_rows import row_as_test

PlacedTests = Iterator[tuple[str, JsonObject]]
_OBJECTS = ("vars", "options", "metadata")
_TEST_KEYS = (
    *(*_OBJECTS, "assert", "description", "threshold", "providerOutput", "assertScoringFunction"),
    *("provider", "providers", "prompts"),
)
_ASSERTION_KEYS = (
    *("type", "value", "threshold", "weight", "metric", "config", "provider", "rubricPrompt", "transform"),
    *("contextTransform", "normalizeUnicode", "description"),
)
_JSON_FILES = (".json", ".jsonl")
_TEST_FILES = (".yaml", ".yml", ".json", ".jsonl", ".csv", ".tsv", ".xlsx")
_DEFAULT_TEST = ("defaulttest", "defaulttests")
_ONLY_IN_A_CONFIG = (*_DEFAULT_TEST, "prompts", "providers", "targets", "extensions")
_DEEPEST, _MOST_YAML_BYTES = 8, 10_000_000


def is_document(source: Source) -> bool:
    """YAML, or a config written as JSON."""
    if _suffix(source) in _JSON_FILES and start_of(source).startswith("{"):
        values = document_values(source)
        return _is_config(next(values)[1]) and next(values, None) is None
    return _suffix(source) in (".yaml", ".yml")


def _is_config(wrapper: JsonObject) -> bool:
    """A plain dataset may keep its rows under `tests` too."""
    lists = [value for key, value in wrapper.items() if _plain_key(key) in ("tests", "scenarios")]
    items = (item for given in lists if isinstance(given, list) for item in given if isinstance(item, dict))
    is_nested = any(item.keys() & {"vars", "assert", "tests"} and not any(map(is_common, item)) for item in items)
    return is_nested or bool(lists and any(_plain_key(key) in _ONLY_IN_A_CONFIG for key in wrapper))


def holds_tests(table: Table) -> bool:
    is_nested = not table.cells_are_text and not {"vars", "assert"}.isdisjoint(table.columns)
    return _has_own_columns(table) or (is_nested and not any(map(is_common, table.columns)))


def _has_own_columns(table: Table) -> bool:
    return any(map(is_assertion, table.columns))


def _suffix(source: Source) -> str:
    return PurePath(source.name).suffix.lower()


def _plain_key(key: str) -> str:
    return fold(key).replace("_", "")


def _parsed(source: Source) -> Json:
    source.stream.seek(0)
    if _suffix(source) in _JSON_FILES:
        values = [value for _, value in document_values(source)]
        return values[0] if len(values) == 1 else values
    return parse_yaml(source.stream.read(_MOST_YAML_BYTES + 1), source.name, most_bytes=_MOST_YAML_BYTES)


def _merged(base: JsonObject, test: JsonObject) -> JsonObject:
    objects = {key: base[key] | test[key] for key in _OBJECTS}
    return base | test | objects | {"assert": base["assert"] + test["assert"]}


def _with_default(default: JsonObject, test: JsonObject) -> JsonObject:
    return _merged(default | {"assert": []} if test["options"].get("disableDefaultAsserts") is True else default, test)


def _require_resolved(value: Json, place: str) -> None:
    if isinstance(value, dict) and "$ref" in value:
        raise bad_file(place, f"the $ref {excerpt(value['$ref'])} leads to nothing in the config")


def _require_known(given: JsonObject, known: tuple[str, ...], noun: str, place: str) -> None:
    """A misspelt `assert` or `value` would otherwise leave something unchecked."""
    if unknown := [key for key in given if key not in known]:
        raise bad_file(place, f"{excerpt(unknown[0])} is not a key of {noun}. {suggest(unknown[0], known)}")


def _require_none_astray(config: JsonObject, name: str) -> None:
    """Other keys are free to hold what anchors and references use, so only a near miss that nothing uses is one."""
    meanings = {"defaulttest": "defaultTest", "assert": "defaultTest", "tests": "tests", "scenarios": "scenarios"}
    used = [config.get(key) for key in USED_KEYS]
    for key in (key for key in config if key not in USED_KEYS):
        if close := get_close_matches(_plain_key(key)[:200], meanings, n=1, cutoff=0.65):
            own = set(_demands(config[key]))
            if _plain_key(key) in _DEFAULT_TEST or (own and own.isdisjoint(_demands(used))):
                raise bad_file(name, f"{excerpt(key)} is unknown. Did you mean “{meanings[close[0]]}”?")


def _demands(value: Json) -> Iterator[str]:
    """The assertions in a value, and the files that it names."""
    if (isinstance(value, dict) and "type" in value) or (isinstance(value, str) and value.startswith("file://")):
        # A merge may have added other keys, such as a weight.
        yield encode([value["type"], value.get("value")] if isinstance(value, dict) else value)
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _demands(inner)


class TestReader:
    def __init__(self, folder: Path | None) -> None:
        self.notes: list[str] = []
        self._folder = folder
        self.config: JsonObject = {}

    def note(self, sentence: str) -> None:
        if sentence not in self.notes and len(self.notes) < 30:
            self.notes.append(sentence)

    def read(self, source: Source) -> PlacedTests:
        """Each test with its place, and with `defaultTest` in it."""
        if not is_document(source):
            yield from self._rows(source)
            return
        document, name = _parsed(source), source.name
        config = {"tests": document} if isinstance(document, list) else document
        if not isinstance(config, dict) or not (config.get("tests") or config.get("scenarios")):
            raise bad_file(name, "YAML is read as promptfoo's config or list of tests, and this has no tests")
        config = self.config = dereferenced(config, name)
        if config.get("extensions"):
            self.note("Not imported: extensions. Whatever they do to tests or results does not happen here.")
        for key in ("evaluateOptions", "commandLineOptions"):
            if isinstance(config.get(key), dict) and config[key].get("repeat"):
                self.note(f"Not imported: {key}.repeat. Set repeats in the suite file.")
        _require_none_astray(config, name)
        defaults = list(self._tests(config.get("defaultTest") or {}, f"{name}, defaultTest"))
        if len(defaults) != 1:
            raise bad_file(f"{name}, defaultTest", "this must be one test")
        default = defaults[0][1]
        for place, test in self._tests(config.get("tests") or [], f"{name}, tests"):
            yield place, _with_default(default, test)
        for where, scenario in self._scenarios(config.get("scenarios") or [], f"{name}, scenarios"):
            for _, setting in self._tests(scenario.get("config") or {}, f"{where}.config"):
                for place, test in self._tests(scenario.get("tests") or {}, f"{where}.tests"):
                    yield place, _with_default(default, _merged(setting, test))

    def _scenarios(self, given: Json, place: str, *, in_file: bool = False) -> PlacedTests:
        for number, scenario in enumerate(given if isinstance(given, list) else [given]):
            if isinstance(scenario, str) and not in_file:
                for path in self._files(scenario, place):
                    with path.open("rb") as stream:
                        yield from self._scenarios(_parsed(Source(path.name, stream)), path.name, in_file=True)
            elif isinstance(scenario, dict) and scenario.keys() <= {"config", "tests", "description"}:
                yield f"{place}.{number}", scenario
            else:
                raise bad_file(f"{place}.{number}", "a scenario has config, tests and a description, and no other key")

    def _rows(self, source: Source) -> PlacedTests:
        table = read_table(source)
        for number, row in table.rows:
            is_flat = table.cells_are_text or _has_own_columns(table)
            try:
                test = row_as_test(row, self.note) if is_flat else row
            except ValueError as error:
                raise bad_file(table.place(number), str(error)) from None
            yield table.place(number), self._checked(test, table.place(number))
        for sentence in table.notes:
            self.note(sentence)

    def _tests(self, given: Json, place: str, depth: int = 0) -> PlacedTests:
        if depth > _DEEPEST:
            raise bad_file(place, "the files of tests refer to each other without end")
        if isinstance(given, list):
            for number, item in enumerate(given):
                yield from self._tests(item, f"{place}.{number}", depth + 1)
        elif isinstance(given, str):
            for path in self._files(given, place):
                with path.open("rb") as stream:
                    source = Source(path.name, stream)
                    if is_document(source):
                        yield from self._tests(_parsed(source), path.name, depth + 1)
                    else:
                        yield from self._rows(source)
        else:
            yield place, self._checked(given, place)

    def _files(self, reference: str, place: str) -> list[Path]:
        pattern = reference.removeprefix("file://")
        if "://" in pattern or not pattern.lower().endswith(_TEST_FILES):
            raise bad_file(place, f"tests cannot be read from {excerpt(reference)}. Save them as CSV, YAML or JSONL")
        if self._folder is None:
            raise bad_file(place, f"this names the file {excerpt(pattern)}. Use evalbook import, which can open it")
        if not (found := sorted(glob.glob(pattern, root_dir=self._folder, recursive=True))):  # noqa: PTH207
            raise bad_file(place, f"there is no file {excerpt(pattern)}")
        return [self._folder / name for name in found]

    def _checked(self, test: Json, place: str) -> JsonObject:
        if not isinstance(test, dict):
            raise bad_file(place, "a test must be an object with vars and assert")
        _require_resolved(test, place)
        _require_known(test, _TEST_KEYS, "a test", place)
        objects = {key: test.get(key) or {} for key in _OBJECTS}
        for key, value in objects.items():
            _require_resolved(value, place)
            if not isinstance(value, dict):
                raise bad_file(place, f"{key} must be written here, as names and values")
            if any(map(is_assertion, value)) or any(_demands(value.get("assert"))):
                raise bad_file(place, f"assertions among {key} would not be checked. Put them in the test's assert")
        objects["vars"] = {name: self._text_of(value) for name, value in objects["vars"].items()}
        given = {key: value for key, value in test.items() if value is not None}
        return given | objects | {"assert": self._assertions(test.get("assert") or [], f"{place}, assert")}

    def _text_of(self, value: Json) -> Json:
        """The content of a text file that a variable names, or else the variable as it is."""
        names_text = isinstance(value, str) and value.startswith("file://") and value.endswith((".txt", ".md"))
        if self._folder and names_text:
            with suppress(OSError, ValueError):
                return (self._folder / value.removeprefix("file://")).read_text("utf-8-sig").strip()
        return value

    def _assertions(self, given: Json, place: str, *, in_set: bool = False) -> list[JsonObject]:
        if not isinstance(given, list):
            raise bad_file(place, "this must be a list")
        assertions = []
        for number, assertion in enumerate(given):
            where = f"{place}.{number}"
            _require_resolved(assertion, where)
            if not isinstance(assertion, dict) or not isinstance(assertion.get("type"), str):
                raise bad_file(where, "an assertion needs a type")
            is_set = assertion["type"] == "assert-set"
            _require_known(assertion, _ASSERTION_KEYS + ("assert",) * is_set, "an assertion", where)
            if is_set and not in_set:
                assertion = assertion | {"assert": self._assertions(assertion.get("assert"), where, in_set=True)}
            assertions.append(assertion)
        return assertions
