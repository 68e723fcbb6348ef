"""What `evaluate` returns."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from html import escape
from importlib import import_module
from pathlib import Path
from typing import Any

from evalbook.client.shapes import Case
from evalbook.library.outcome import Outcomes, describe_check
from evalbook.library.saving import save_whole
from evalbook.library.text import one_line

_FAILURES_SHOWN = 5
_CHECK_HEADINGS = ("Status", "Check", "Results", "Pass rate", "Needs")
_CASE_HEADINGS = ("Status", "Check", "Example", "Why")
_CASE_COLUMNS = ("repeat", "input", "expected", "output", "latency_ms")
Table = tuple[str, tuple[str, ...], list[tuple[str, ...]]]


class Result:
    """A finished evaluation. It is true only if its verdict is "pass", so `assert result` is a gate."""

    def __init__(self, outcomes: Outcomes) -> None:
        self._outcomes, self._outcome = outcomes, outcomes.deciding
        #: "pass", "fail", "error" or "inconclusive".
        self.verdict = self._outcome.verdict
        #: The signed report, as the JSON API gives it.
        self.report = self._outcome.report
        #: The report's checks, by id.
        self.checks = {check["id"]: check for check in self.report["body"]["checks"]}
        self.evaluation, self.client, self.url = self._outcome.evaluation, self._outcome.client, self._outcome.link

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def cases(self) -> Iterator[Case]:
        """Each with its input, output and results, in the data's order."""
        return self.client.cases(self.evaluation["id"], page_size=1_000)

    def to_pandas(self) -> Any:
        """A data frame with a row for each case, and a status, score and reason column for each check."""
        pandas = import_module("pandas")
        results = [(check_id, part) for check_id in self.checks for part in ("status", "score", "reason")]
        rows = []
        for case in self.client.items(f"evaluations/{self.evaluation['id']}/cases", page_size=1_000):
            found = {result["check"]: result for result in case["results"]}
            row = {"id": case["example_id"]} | {name: case[name] for name in _CASE_COLUMNS}
            row |= {f"{check_id}.{part}": found.get(check_id, {}).get(part) for check_id, part in results}
            rows.append(row | {f"metadata.{name}": value for name, value in case["metadata"].items()})
        # As objects, or pandas would turn a column of long integers with one gap into floats.
        frame = pandas.DataFrame(rows, dtype=object)
        numbers = {"repeat": int, "latency_ms": float} | {f"{check_id}.score": float for check_id in self.checks}
        return frame.astype(numbers) if rows else frame

    def save_bundle(self, path: os.PathLike[str] | str) -> Path:
        """The zip that `evalbook verify` checks, and that a later run can take as its baseline."""
        return save_whole(Path(path).expanduser(), self.client.bundle(self.evaluation["id"]))

    def save_public_key(self, path: os.PathLike[str] | str) -> Path:
        """The key that verifies the bundle."""
        return save_whole(Path(path).expanduser(), [self.client.public_key()])

    @cached_property
    def _tables(self) -> list[Table]:
        tables: list[Table] = [("", _CHECK_HEADINGS, list(map(describe_check, self._outcome.checks)))]
        if findings := self._outcomes.findings:
            tables.append(("", ("Check", "Finding"), list(findings)))
        for title, failures in self._outcome.listed(_FAILURES_SHOWN):
            tables.append((title, _CASE_HEADINGS, [(one.status, one.check, one.case, one.reason) for one in failures]))
        return tables

    def __repr__(self) -> str:
        lines = [one_line(self._outcome.sentence, 1_000), ""]
        for title, headings, rows in self._tables:
            widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
            lines += [f"{title}:"] if title else []
            lines += [f"  {'  '.join(map(str.ljust, row, widths, strict=True))}".rstrip() for row in (headings, *rows)]
            lines.append("")
        return "\n".join(lines + self._outcome.closing)

    def _repr_html_(self) -> str:
        parts = [f"<p><strong>{escape(one_line(self._outcome.sentence, 1_000))}</strong></p>"]
        for title, headings, rows in self._tables:
            parts += [f"<p>{escape(title)}:</p>"] if title else []
            body = "".join(_html_row("td", row) for row in rows)
            parts.append(f"<table><thead>{_html_row('th', headings)}</thead><tbody>{body}</tbody></table>")
        parts.append(f"<p><small>{'<br>'.join(map(escape, self._outcome.closing))}</small></p>")
        # Or Jupyter would typeset whatever stands between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html_row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"
