"""`evalbook reproduce`, from its options to its exit code."""

from pathlib import Path

import click

from evalbook.client import Upload
from evalbook.client.shapes import Evaluation
from evalbook.library.interrupts import stopping_as_a_command
from evalbook.library.outcome import EXIT_CODES
from evalbook.library.place import Place, open_place
from evalbook.library.progress_line import progress_line
from evalbook.library.text import one_line
from evalbook.library.wait import wait_for
from evalbook.rules.labels import REPRODUCTION
from evalbook.rules.refusal import Refusal, suggest


@stopping_as_a_command()
def reproduce(
    *,
    evaluation_id: int | None,
    rule_id: int | None,
    check: str,
    examples: tuple[str, ...],
    outputs: Path | None,
    commit: str | None,
    project: str | None,
) -> int:
    if (evaluation_id is None) == (rule_id is None):
        raise click.UsageError("Give an evaluation's id or --rule ID, and not both.")
    if sum(map(bool, (rule_id, outputs, commit))) > 1:
        raise click.UsageError("--rule, --outputs and --commit do not go together.")
    place = open_place(project)
    original = place.client.request("GET", f"online-rules/{rule_id}" if rule_id else f"evaluations/{evaluation_id}")
    suite = place.client.request("GET", f"suites/{original['suite']['id']}", version=original["suite"]["version"])
    # Before anything starts, since the whole evaluation may cost time and money.
    if check not in (known := [one["id"] for one in suite["checks"]]):
        raise Refusal("INVALID", f"Its suite has no check `{check}`. {suggest(check, known)}")
    if evaluation_id is None:
        evaluation = place.client.request(
            "POST", f"online-rules/{rule_id}/reproductions", {"trace_ids": list(examples)}
        )
    elif outputs:
        evaluation = _try_outputs(place, original, suite["modes"], outputs)
    else:
        evaluation = place.client.request("POST", f"evaluations/{evaluation_id}/reproductions", {"commit_sha": commit})
    if any(one.get("scorer") == "command" for one in suite["checks"]):
        place.expect_commands()
    try:
        with place.executing_commands(evaluation["id"]), progress_line() as show:
            wait_for(place, evaluation["id"], show)
    except KeyboardInterrupt:
        place.client.cancel(evaluation["id"])
        raise
    return _conclude(place, evaluation, check, examples)


def _conclude(place: Place, evaluation: Evaluation, check: str, examples: tuple[str, ...]) -> int:
    statuses: dict[str, set[str]] = {key: set() for key in examples}
    for case in place.client.cases(evaluation["id"], page_size=1_000, check=check):
        for result in case["results"] if case["example_id"] in statuses else ():
            if result["check"] == check:
                statuses[case["example_id"]].add(result["status"])
                click.echo(one_line(f"{result['status']}: {case['example_id']}: {result['reason'] or 'It passes.'}"))
    failing = sum(bool(own & {"fail", "error"}) for own in statuses.values())
    unknown = [key for key, own in statuses.items() if own != {"pass"}]
    if failing:
        verdict, sentence = "fail", f"Reproduced: {failing} of {len(statuses)} do not pass `{check}`."
    elif unknown:
        verdict, sentence = "inconclusive", f"Cannot tell: `{check}` decided nothing for {', '.join(unknown)}."
    else:
        verdict, sentence = "pass", f"Not reproduced: all {len(statuses)} pass `{check}`."
    click.echo(one_line(f"{sentence} {place.link(evaluation) or ''}".strip(), 2_000))
    return EXIT_CODES[verdict]


def _try_outputs(place: Place, original: Evaluation, modes: list[str], file: Path) -> Evaluation:
    is_gate = original["mode"] == "release_gate"
    # A subject of its own, so that trying a fix can neither supersede nor pass the real gate.
    subject = {"reproduces": original["id"]} if is_gate else None
    mode = "offline" if is_gate and "offline" in modes else original["mode"]
    # With fewer repeats, a failure that comes and goes would look fixed.
    return place.client.start_evaluation(
        original["suite"], Upload.of(file), mode=mode, subject=subject, repeats=original["repeats"], label=REPRODUCTION
    )
