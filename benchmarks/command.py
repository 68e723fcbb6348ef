"""`evalbook run` as a whole process, alone and against a server; backing up and restoring what it stored."""

import json

from benchmarks.support.trial import Trial

ROWS = 100_000


def run(trial: Trial) -> None:
    workload = trial.workload
    running = ("run", workload.write_suite(trial.folder), "--json")
    goals = {"target": trial.at(10_000, 3), "most_megabytes": trial.at(10_000, 200)}
    report = json.loads(trial.command("run, in a new data folder", *running, **goals))
    workload.require_right(report)

    trial.command("back up", "admin", "backup", "backup.zip", streams=True)
    restored = {"EVALBOOK_DATA_DIR": trial.folder / "restored"}
    trial.command("restore", "admin", "restore", "backup.zip", settings=restored, streams=True)

    files = ("--junit", "junit.xml", "--markdown", "summary.md", "--html", "report.html")
    compared = (*running, *files, "--baseline", report["body"]["evaluation_id"])
    again = json.loads(trial.command("run with a baseline, JUnit, Markdown and HTML", *compared, settings=restored))
    workload.require_right(again)
    assert again["body"]["baseline"]["report_digest"] == report["digest"]

    with trial.serving() as api:
        remote = {"EVALBOOK_URL": trial.server.url, "EVALBOOK_API_KEY": api.key}
        workload.require_right(json.loads(trial.command("run on a server (the client)", *running, settings=remote)))
