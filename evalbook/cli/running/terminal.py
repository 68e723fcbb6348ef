"""The summary for a terminal or a CI log."""

from collections.abc import Iterator

import click

from evalbook.library.outcome import Outcomes, describe_check
from evalbook.library.text import one_line

_FAILURES_SHOWN = 5


def _coloured(text: str, status: str) -> str:
    return click.style(text, fg={"pass": "green", "fail": "red"}.get(status, "yellow"), bold=True)


def summary_lines(outcomes: Outcomes) -> Iterator[str]:
    """No line starts with users' text, which a CI log might read as a command."""
    outcome = outcomes.deciding
    yield _coloured(one_line(outcome.sentence, 1_000), outcome.verdict)
    if outcome.variant:
        first = outcomes.each[0]
        yield f"That is the variant “{one_line(outcome.variant)}”, whose verdict is the run's.\n"
        yield f"  baseline  {one_line(f'{first.variant}: {first.figures}', 1_000)}"
        for one in outcomes.judged:
            said = one_line(f"{one.variant}: {one.sentence}", 1_000)
            yield f"  {_coloured(one.verdict.ljust(8), one.verdict)}  {said}"
    yield ""
    rows = list(map(describe_check, outcome.checks))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *row, needs in rows:
        status, *cells = map(str.ljust, row, widths[:-1], strict=True)
        yield "  ".join(["", _coloured(status, row[0]), *cells, f"needs {needs}"])
    if findings := outcomes.findings:
        yield ""
        yield from (f"  Check {check}: {finding}" for check, finding in findings)
    for heading, failures in outcome.listed(_FAILURES_SHOWN):
        yield f"\n{heading}:"
        for failure in failures:
            yield f"  {failure.status}  {failure.check}, example {failure.case}: {failure.reason}"
    yield ""
    yield from outcome.closing
