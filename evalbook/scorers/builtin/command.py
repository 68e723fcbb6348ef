"""The scorer that executes code. These are only its settings: a runner does the work."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from marshmallow import ValidationError, fields, validate

from evalbook.rules.validation import Name
from evalbook.scorers.base import Scorer, scorer, setting
from evalbook.scorers.settings import Text, Texts

CASE_FILE = "case.json"
USUAL_TEST_CONFIGURATION = [
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "tox.ini",
    "setup.cfg",
    "pyproject.toml",
    "sitecustomize.py",
    "package.json",
    "jest.config.*",
    "vitest.config.*",
    ".mocharc.*",
    "Makefile",
    ".github/workflows/",
]


def _fits_a_shell(script: str) -> None:
    if not script.strip():
        raise ValidationError("Must not be blank: an empty command always passes.")
    if len(script) > 20_000:
        raise ValidationError("May have at most 20,000 characters. Put a longer script in files.")
    if "\0" in script or not _is_unicode(script):
        raise ValidationError("Cannot hold NUL or a lone surrogate.")


def _is_unicode(text: str) -> bool:
    return text.encode(errors="ignore").decode() == text


class _Script(Text):
    def __init__(self, **options: Any) -> None:
        super().__init__(validate=_fits_a_shell, metadata={"multiline": True}, **options)

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> str:
        # To a shell, a carriage return is part of the last word.
        return super()._deserialize(value, *arguments, **options).replace("\r\n", "\n")


class _InnerPath(Name):
    """A file inside the working folder."""

    def _deserialize(self, *arguments: Any, **options: Any) -> str:
        path = PurePosixPath(super()._deserialize(*arguments, **options))
        if path.is_absolute() or ".." in path.parts or not path.parts or "\\" in str(path):
            raise ValidationError("Must be a path inside the working folder, such as tests/check.py.")
        return str(path)


def _valid_patterns(patterns: list[str]) -> None:
    for pattern in patterns:
        parts = PurePosixPath(pattern.strip().lstrip("/")).parts
        if not parts or ".." in parts or pattern.startswith("!") or "\\" in pattern or not pattern.isprintable():
            raise ValidationError(f"{pattern!r} would protect nothing. Write a path such as tests/ or *.ini.")
        if re.search(r",|/\s+\S|\s[*/]", pattern.strip()):
            raise ValidationError(f"{pattern!r} looks like several paths. List each apart; ? matches a comma or space.")


def _matches(report: str, name: str) -> bool:
    """As in the sandbox, where only `*` is special."""
    return PurePosixPath("/", name).match("/" + re.sub(r"[?[]", r"[\g<0>]", report))


def _protected_paths() -> Texts:
    field = Texts(metadata={"suggestion": USUAL_TEST_CONFIGURATION})
    field.validators = [validate.Length(max=200), _valid_patterns]
    return field


@scorer("command", version=1)
@dataclass(frozen=True)
class Command(Scorer):
    """Runs a shell command in a runner's sandbox, on a commit or once for each case. Exit 0 passes."""

    runs_in = "runner"
    reads = ("output", "input", "metadata")

    run: str = setting(_Script(required=True), "The shell command, such as `python3 -m pytest --junitxml=junit.xml`.")
    setup: str | None = setting(_Script(), "A command that prepares the folder first. Its failure is an error.")
    files: dict[str, str] | None = setting(
        fields.Dict(
            keys=_InnerPath(), values=fields.String(), validate=validate.Length(max=200), metadata={"multiline": True}
        ),
        "Files to put in the working folder, by name. They overwrite the repository's.",
    )
    junit: str | None = setting(_InnerPath(), "The JUnit XML file that the command writes. `*` matches several.")
    result_file: str | None = setting(
        _InnerPath(), "A JSON file with status, score and reason, which decides instead of the exit code."
    )
    timeout_seconds: float = setting(
        fields.Float(validate=validate.Range(0, 86_400, min_inclusive=False)),
        "How long the command may take. The set-up may take as long again.",
        default=600.0,
    )
    protected_paths: list[str] | None = setting(
        _protected_paths(), "Paths that a commit must leave as they are in its base, written as in .gitignore."
    )

    def __post_init__(self) -> None:
        files = self.files or {}
        for name, text in files.items():
            if not _is_unicode(text):
                raise ValidationError(f"{name} holds a lone surrogate, which no file can.", "files")
            if clash := next((str(folder) for folder in PurePosixPath(name).parents if str(folder) in files), None):
                raise ValidationError(f"{clash} cannot be both a file and the folder of {name}.", "files")
        if CASE_FILE in files:
            raise ValidationError(f"{CASE_FILE} is where the command finds its case. Choose another name.", "files")
        for field, report in (("junit", self.junit), ("result_file", self.result_file)):
            if report and (given := next((name for name in (*files, CASE_FILE) if _matches(report, name)), None)):
                raise ValidationError(f"The command must write this itself, but it is given {given}.", field)
        if self.result_file and "*" in self.result_file:
            raise ValidationError("Name one file.", "result_file")
