"""`evalbook run`, from its options to its exit code."""

import gc
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import click

from evalbook.cli.running.artifacts import clear_artifacts, write_artifact
from evalbook.cli.running.junit import junit_xml
from evalbook.cli.running.markdown import markdown_summary
from evalbook.cli.running.terminal import summary_lines
from evalbook.client import Client, Upload
from evalbook.library.interrupts import stopping_as_a_command
from evalbook.library.outcome import EXIT_CODES
from evalbook.library.place import open_place
from evalbook.library.plan import (
    Plan,
    choose_outputs,
    commit_subject,
    import_functions,
    plan_from_file,
    read_baseline,
    read_subject,
)
from evalbook.library.progress_line import progress_line
from evalbook.library.run import Paused, Run
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.values import JsonObject
lazy from evalbook.cli.running.html import html_report


@dataclass(frozen=True)
class RunOptions:
    suite_file: Path | None
    suite_name: str | None
    outputs: Path | None
    output_field: str | None
    mode: str | None
    repository: str | None
    commit: str | None
    base_commit: str | None
    unisolated: bool
    subject: tuple[str, ...]
    label: str | None
    baseline: str | None
    resume: bool
    project: str | None
    as_json: bool
    junit: Path | None
    markdown: Path | None
    html: Path | None
    bundle: Path | None
    public_key: Path | None

    def artifacts(self) -> dict[str, Path]:
        paths = {"--junit": self.junit, "--markdown": self.markdown, "--html": self.html}
        paths |= {"--bundle": self.bundle, "--public-key": self.public_key}
        return {option: path for option, path in paths.items() if path}


@stopping_as_a_command()
def run(options: RunOptions) -> int:
    plan = _plan(options)
    admission = _admission(options)
    place = open_place(options.project, unisolated=options.unisolated)
    with _printing_to_stderr():
        import_functions(plan, options.suite_file.parent if options.suite_file else Path())
        started = Run(place, plan, admission, resume=options.resume)
        try:
            with progress_line() as show:
                started.finish(show)
        except Paused as paused:
            advice = "Run the same command with --resume to go on without repeating a call."
            raise Refusal("PAUSED", f"Interrupted. {paused} {advice}", status=503) from None
    outcomes = started.outcomes()
    if options.bundle or options.public_key:
        _download(place.client, outcomes.deciding.evaluation["id"], options)
        # Read again, so that the report's status is as fresh as it can be.
        outcomes = started.outcomes()
    for path, render in ((options.markdown, markdown_summary), (options.junit, junit_xml)):
        if path:
            write_artifact(path, [render(outcomes)])
    if options.html:
        write_artifact(options.html, [html_report(outcomes)])
    outcome = outcomes.deciding
    click.echo(json.dumps(outcome.report, indent=2) if options.as_json else "\n".join(summary_lines(outcomes)))
    if options.as_json and outcome.is_withdrawn_pass:
        click.echo(outcome.sentence, err=True)
    # Spares the collector several walks over every object at exit. A user's module needs them to flush its files.
    if not any(variant.function for variant in plan.variants):
        gc.freeze()
    return EXIT_CODES[outcome.verdict]


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """What a user's function prints must not get into --json, even from a child process or a C library."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def _download(client: Client, evaluation_id: int, options: RunOptions) -> None:
    if options.bundle:
        write_artifact(options.bundle, client.bundle(evaluation_id))
    if options.public_key:
        write_artifact(options.public_key, [client.public_key()])


def _admission(options: RunOptions) -> JsonObject:
    commit = commit_subject(options.repository, options.commit, options.base_commit)
    subject = read_subject((*commit, *options.subject))
    default_mode = "release_gate" if commit else "offline"
    return {"mode": default_mode if options.mode is None else options.mode, "subject": subject, "label": options.label}


def _plan(options: RunOptions) -> Plan:
    inputs = [path for path in (options.suite_file, options.outputs) if path]
    inputs += [Path(options.baseline)] if options.baseline else []
    try:
        if (options.suite_file is None) == (options.suite_name is None):
            raise click.UsageError("Give a suite file or --suite NAME, and not both.")
        plan = plan_from_file(options.suite_file) if options.suite_file else Plan(options.suite_name or "")
        inputs += plan.paths()
    finally:
        # Even if the suite is refused: CI would show the last run's files as this one's.
        clear_artifacts(options.artifacts(), inputs)
    choose_outputs(plan, options.outputs, options.output_field)
    if options.baseline is not None:
        if len(plan.variants) > 1:
            raise invalid_field("--baseline", "With several variants, the first is the baseline.")
        plan.baseline = read_baseline(options.baseline)
        if isinstance(plan.baseline, Path):
            Upload.of(plan.baseline)
    return plan
