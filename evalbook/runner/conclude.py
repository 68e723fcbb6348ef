"""From how a command ended, and the files it left, to a score."""

import math
import tarfile
from collections import Counter
from typing import IO

from evalbook.files.junit import TEST_STATUSES, TestCase, read_junit
from evalbook.rules.values import JsonObject, as_text, excerpt, parse
from evalbook.runner.limits import Trouble, count_fitting
from evalbook.runner.step import Ending
from evalbook.runner.watch import Log
from evalbook.scorers.base import Score
from evalbook.scorers.builtin.command import Command

MOST_TESTS_KEPT, _MOST_MESSAGES_KEPT, _MOST_TEST_BYTES = 1_000, 100, 400_000


def conclude(command: Command, ending: Ending, returned: IO[bytes], log: Log, detail: JsonObject) -> Score:
    """Adds the tests to `detail`. Raises Trouble where a declared file cannot support a pass."""
    if ending.broken_limit:
        return Score.failed(f"The command {ending.broken_limit}.")
    if command.result_file or not ending.exit_code:
        score = Score.passed()
    else:
        score = Score.failed(f"The command exited with {ending.exit_code}. {log.last_line()}".strip())
    try:
        reports = _reports(returned)
        if command.result_file:
            score = _from_result_file(command.result_file, reports.pop(command.result_file, None))
        if command.junit:
            tests = _tests(command.junit, reports)
            detail |= _summary(tests)
            return _with_tests(score, command.junit, tests)
    except Trouble:
        # A missing report leaves a pass in doubt, but not a failure.
        if score.status == "pass":
            raise
    return score


def _reports(returned: IO[bytes]) -> dict[str, bytes]:
    reports: dict[str, bytes] = {}
    if not returned.tell():
        return reports
    returned.seek(0)
    try:
        with tarfile.open(fileobj=returned, mode="r:") as archive:
            for member in archive:
                name = member.name.removeprefix("./")
                if member.islnk():
                    continue
                file = archive.extractfile(member) if member.isfile() and not member.issparse() else None
                if file is None:
                    raise Trouble(f"{excerpt(name)} is not an ordinary file.")
                reports[name] = file.read()
    except tarfile.TarError as error:
        raise Trouble(f"The command's files could not be collected: {error}.") from None
    return reports


def _from_result_file(name: str, content: bytes | None) -> Score:
    if content is None:
        raise Trouble(f"The command did not write its result file, {name}.")
    try:
        result = parse(content.decode("utf-8-sig"))
    except ValueError as error:
        raise Trouble(f"{name} is not JSON: {error}.") from None
    if not isinstance(result, dict) or result.get("status") not in ("pass", "fail", "error", "unsupported"):
        raise Trouble(f"{name} must hold an object whose status is pass, fail, error or unsupported.")
    status, value, reason = result["status"], result.get("score"), result.get("reason")
    if value is not None and not (type(value) in (int, float) and abs(value) < 1e300 and math.isfinite(value)):
        raise Trouble(f"The score in {name} must be a number, not {excerpt(value)}.")
    if reason is None and status != "pass":
        reason = f"{name} says {status}, and gives no reason."
    value = float(status == "pass" if value is None else value)
    return Score(status, value, None if reason is None else as_text(reason)[:5_000])


def _tests(pattern: str, reports: dict[str, bytes]) -> list[TestCase]:
    if not reports:
        raise Trouble(f"The command did not write its JUnit report, {pattern}, in the working folder.")
    tests = []
    for name, content in reports.items():
        try:
            tests += read_junit(content)
        except ValueError as error:
            raise Trouble(f"{excerpt(name)} cannot be read as JUnit XML: {error}.") from None
    return tests


def _summary(tests: list[TestCase]) -> JsonObject:
    worst_first = sorted(tests, key=lambda test: TEST_STATUSES.index(test.status))[:MOST_TESTS_KEPT]
    kept = [
        test._asdict() | ({} if place < _MOST_MESSAGES_KEPT else {"message": ""})
        for place, test in enumerate(worst_first)
    ]
    return {
        "tests": kept[: count_fitting(kept, _MOST_TEST_BYTES)],
        "test_counts": dict(Counter(test.status for test in tests)),
    }


def _with_tests(score: Score, name: str, tests: list[TestCase]) -> Score:
    """A failing test fails the check whatever the exit code, which a pipe or `|| true` easily loses."""
    if failing := [test.name for test in tests if test.status in ("fail", "error")]:
        more = f" and {len(failing) - 3:,} more" if len(failing) > 3 else ""
        reason = f"{len(failing):,} of {len(tests):,} tests failed: {', '.join(failing[:3])}{more}."
        return Score.failed(reason, (score.value or 0.0) if score.status == "fail" else 0.0)
    if all(test.status == "skipped" for test in tests):
        raise Trouble(f"{name} shows that no test ran.")
    return score
