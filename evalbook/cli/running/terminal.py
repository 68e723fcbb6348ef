"""The summary for a terminal or a CI log."""

from collections.abc import Iterator

import click

from evalbook.library.outcome import Outcome, describe_rate, describe_threshold
from evalbook.library.text import one_line
from evalbook.rules.verdicts import describe_counts

_FAILURES_SHOWN = 5


def _coloured(text: str, status: str) -> str:
    return click.style(text, fg={"pass": "green", "fail": "red"}.get(status, "yellow"), bold=True)


def summary_lines(outcome: Outcome) -> Iterator[str]:
    """No line starts with users' text, which a CI log might read as a command."""
    yield _coloured(one_line(outcome.sentence, 1_000), outcome.verdict)
    yield ""
    rows = [
        (check["status"], one_line(check["id"]), describe_counts(check["counts"]), describe_rate(check))
        for check in outcome.checks
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for check, row in zip(outcome.checks, rows, strict=True):
        status, *cells = map(str.ljust, row, widths)
        yield "  ".join(["", _coloured(status, check["status"]), *cells, f"needs {describe_threshold(check)}"])
    if failures := outcome.first_failures(_FAILURES_SHOWN):
        yield "\nFirst results that did not pass:"
        for failure in failures:
            yield f"  {failure.status}  {failure.check}, example {failure.case}: {failure.reason}"
    yield ""
    yield from (f"Note: {one_line(note)}" for note in outcome.notes)
    evaluation, suite = outcome.evaluation, outcome.evaluation["suite"]
    where = outcome.link or "`evalbook serve` shows it in the browser."
    yield f"Evaluation {evaluation['id']} of “{one_line(suite['name'])}”, version {suite['version']}: {where}"
