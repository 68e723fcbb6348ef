"""Reading promptfoo's configs and files of tests into one flat run of tests."""

import glob
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePath

from evalbook.files.json_rows import start_of
from evalbook.files.json_values import document_values
from evalbook.files.names import fold, is_assertion, is_common
from evalbook.files.read import read_table
from evalbook.files.table import Source, Table, bad_file
from evalbook.rules.refusal import suggest
from evalbook.rules.values import Json, JsonObject, excerpt
from evalbook.suites.file import parse_yaml
from evalbook.suites.importing.promptfoo_references import dereferenced
from evalbook.suites.importing.promptfoo_rows import row_as_test

PlacedTests = Iterator[tuple[str, JsonObject]]
_OBJECTS = ("vars", "options", "metadata")
_TEST_KEYS = (
    *(*_OBJECTS, "assert", "description", "threshold", "providerOutput", "assertScoringFunction"),
    *("provider", "providers", "prompts"),
)
_TEST_FILES = (".yaml", ".yml", ".json", ".jsonl", ".csv", ".tsv", ".xlsx")
_DEFAULT_TEST = ("defaulttest", "defaulttests")
_ONLY_IN_A_CONFIG = (*_DEFAULT_TEST, "prompts", "providers", "targets", "extensions")
_DEEPEST, _MOST_YAML_BYTES = 8, 10_000_000


def is_document(source: Source) -> bool:
    """YAML, or a config written as JSON."""
    if _suffix(source) == ".json" and start_of(source).startswith("{"):
        (_, config), *others = islice(document_values(source), 2)
        keys = set(map(_plain_key, config))
        return not (others or keys.isdisjoint(("tests", "scenarios")) or keys.isdisjoint(_ONLY_IN_A_CONFIG))
    return _suffix(source) in (".yaml", ".yml")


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
    if _suffix(source) == ".json":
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
        for key in config.keys() - {"defaultTest"}:
            if _plain_key(key) in _DEFAULT_TEST:
                raise bad_file(name, f"“{key}” is unknown. Did you mean “defaultTest”?")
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
        # A misspelt `assert` would otherwise leave its test unchecked.
        if unknown := [key for key in test if key not in _TEST_KEYS]:
            raise bad_file(place, f"{excerpt(unknown[0])} is not a key of a test. {suggest(unknown[0], _TEST_KEYS)}")
        objects = {key: test.get(key) or {} for key in _OBJECTS}
        for key, value in objects.items():
            _require_resolved(value, place)
            if not isinstance(value, dict):
                raise bad_file(place, f"{key} must be written here, as names and values")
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
            if assertion["type"] == "assert-set" and not in_set:
                assertion = assertion | {"assert": self._assertions(assertion.get("assert"), where, in_set=True)}
            assertions.append(assertion)
        return assertions
