"""`evalbook run`, from its options to its exit code."""

import json
import signal
from dataclasses import dataclass
from pathlib import Path

import click

from evalbook.cli.running.artifacts import clear_artifacts, write_artifact
from evalbook.cli.running.junit import junit_xml
from evalbook.cli.running.markdown import markdown_summary
from evalbook.cli.running.terminal import summary_lines
from evalbook.cli.running.wait import wait_or_cancel
from evalbook.library.outcome import EXIT_CODES, Outcome
from evalbook.library.place import open_place
from evalbook.library.plan import Plan, choose_outputs, commit_subject, plan_from_file, read_subject
from evalbook.library.start import start_evaluation
from evalbook.rules.values import JsonObject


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
    project: str | None
    as_json: bool
    junit: Path | None
    markdown: Path | None
    bundle: Path | None
    public_key: Path | None

    def artifacts(self) -> dict[str, Path]:
        paths = {"--junit": self.junit, "--markdown": self.markdown}
        paths |= {"--bundle": self.bundle, "--public-key": self.public_key}
        return {option: path for option, path in paths.items() if path}


def run(options: RunOptions) -> int:
    # CI cancels a job with this signal.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    plan = _plan(options)
    admission = _admission(options)
    place = open_place(options.project, unisolated=options.unisolated)
    client = place.client
    evaluation, notes = start_evaluation(place, plan, admission)
    with place.executing_commands(evaluation["id"]):
        evaluation = wait_or_cancel(place, evaluation)
    if options.bundle:
        write_artifact(options.bundle, client.bundle(evaluation["id"]))
    if options.public_key:
        write_artifact(options.public_key, [client.public_key()])
    # Read after the downloads, so that its status is as fresh as it can be.
    report = client.report(evaluation["id"])
    notes = list(dict.fromkeys(notes + evaluation["notes"]))
    outcome = Outcome(client, evaluation, report, notes, place.link(evaluation))
    for path, render in ((options.markdown, markdown_summary), (options.junit, junit_xml)):
        if path:
            write_artifact(path, [render(outcome)])
    click.echo(json.dumps(report, indent=2) if options.as_json else "\n".join(summary_lines(outcome)))
    if options.as_json and outcome.is_withdrawn_pass:
        click.echo(outcome.sentence, err=True)
    return EXIT_CODES[outcome.verdict]


def _admission(options: RunOptions) -> JsonObject:
    commit = commit_subject(options.repository, options.commit, options.base_commit)
    subject = read_subject((*commit, *options.subject))
    default_mode = "release_gate" if commit else "offline"
    return {"mode": default_mode if options.mode is None else options.mode, "subject": subject, "label": options.label}


def _plan(options: RunOptions) -> Plan:
    inputs = [path for path in (options.suite_file, options.outputs) if path]
    try:
        if (options.suite_file is None) == (options.suite_name is None):
            raise click.UsageError("Give a suite file or --suite NAME, and not both.")
        plan = plan_from_file(options.suite_file) if options.suite_file else Plan(options.suite_name or "")
        inputs += plan.paths()
    finally:
        # Even if the suite is refused: CI would show the last run's files as this one's.
        clear_artifacts(options.artifacts(), inputs)
    choose_outputs(plan, options.outputs, options.output_field)
    return plan
