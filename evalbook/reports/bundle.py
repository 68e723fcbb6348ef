"""Writing the reproducibility bundle as a stream."""

import json
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice

from evalbook.datasets.models import Example
from evalbook.datasets.read import select_examples
from evalbook.evaluations.models import Case
from evalbook.evaluations.read import (
    NO_STORED_OUTPUT,
    OUTPUT_VALUES,
    stored_output,
    stream_cases,
    stream_evidence,
)
from evalbook.platform.bulk import stream_rows
from evalbook.reports.models import Report
from evalbook.reports.read import describe_report
from evalbook.reports.sides import own_sides
from evalbook.rules import bundle
from evalbook.rules.evidence import bodies_line, evidence_line, example_line
from evalbook.scorers.pairing import baseline_line


class _Pipe:
    """A file that zipfile cannot seek in, so what it wrote can be sent at once."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, content: bytes) -> int:
        self._parts.append(content)
        return len(content)

    def take(self) -> bytes:
        content, self._parts = b"".join(self._parts), []
        return content

    def flush(self) -> None:
        """Nothing is buffered below."""

    close = flush


def stream_bundle(report: Report) -> Iterator[bytes]:
    version, evaluation_id = report.evaluation.suite_version, report.evaluation_id
    members: dict[str, Iterable[str]] = {
        bundle.MANIFEST: [json.dumps(bundle.manifest_of(report.body), indent=2)],
        bundle.REPORT: [json.dumps(describe_report(report), indent=2)],
        bundle.SUITE: [version.definition_json],
        bundle.DATASET: _in_blocks(_dataset_lines(version.dataset_version_id)),
        bundle.RESULTS: _in_blocks(map(evidence_line, stream_evidence(evaluation_id))),
        bundle.OUTPUTS: _in_blocks(_bodies_lines(evaluation_id)),
    }
    if report.body.get("baseline") and (sides := own_sides(report.evaluation)):
        members[bundle.BASELINE] = _in_blocks(map(baseline_line, sides.baseline_examples()))
    return _zipped(members)


def _zipped(members: dict[str, Iterable[str]]) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, blocks in members.items():
            with archive.open(name, "w", force_zip64=True) as member:
                for block in blocks:
                    member.write(block.encode())
                    if content := pipe.take():
                        yield content
    yield pipe.take()


def _in_blocks(lines: Iterator[str]) -> Iterator[str]:
    while block := list(islice(lines, 200)):
        yield "\n".join(block) + "\n"


def _dataset_lines(version_id: int | None) -> Iterator[str]:
    for rows in stream_rows(select_examples(version_id), Example.position) if version_id else ():
        for row in rows:
            yield example_line(*row[1:])


def _bodies_lines(evaluation_id: int) -> Iterator[str]:
    for (_, salt, key, repeat, *output), results in stream_cases(
        evaluation_id, Case.salt, Case.key, Case.repeat, *OUTPUT_VALUES
    ):
        erased = salt is None
        yield (
            bundle.ERASED
            if erased
            else bodies_line(salt, key, repeat, stored_output(output) or NO_STORED_OUTPUT, results)
        )
