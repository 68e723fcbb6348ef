"""A gate with a trivial command, from CodeBook's request to its callback: idle, and during a large experiment."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from statistics import median

from benchmarks.support.measure import Figure, serving, timed
from benchmarks.support.workload import CHECKS, Workload
from tests.support.api import Api
from tests.support.experiments import experiment_body, with_outputs
from tests.support.peer import CodeBook
from tests.support.runner import Repository, Runner, command

SIZES = (100_000,)
_GATES = 9


def run(folder: Path, rows: int) -> Iterator[Figure]:
    workload, jobs = Workload(rows), count()
    with serving(folder, "--allow-host", "127.0.0.1") as server:
        api = Api(server, server.new_project())
        codebook, repository = CodeBook(api), Repository(folder / "repository", api)
        subject = repository.subject(repository.commit({"README": "A repository"}))
        suite = api.create_suite(checks=[command("test -f README")], modes=["release_gate"])

        def gate() -> float:
            question, asking = timed(lambda: codebook.ask(suite["id"], subject | {"revision": f"job:{next(jobs)}"}))
            _, waiting = timed(lambda: codebook.wait(question))
            decision = codebook.decide(question)
            assert decision.passed, decision
            assert decision.report["body"]["checks"][0]["assurance"] == "platform_verified"
            return asking + waiting

        examples = [{name: row[name] for name in ("id", "input", "expected")} for row in workload.rows]
        large_suite = api.create_suite(examples, CHECKS)
        with Runner(api, folder):
            yield Figure("first gate, cold cache", gate(), "s")
            yield Figure("gate on a warm cache", median(gate() for _ in range(_GATES)), "s", 1)

            outputs = {row["id"]: row["output"] for row in workload.rows}
            large = api.post("experiments", experiment_body(large_suite, with_outputs(A=outputs, B=outputs)))
            during = []
            while api.get(f"experiments/{large['id']}")["status"] in ("queued", "running"):
                during.append(gate())
            assert during, "The large experiment ended before a gate could start. Use more rows."
            for variant in large["variants"]:
                workload.require_right(api.report({"id": variant["evaluation_id"]}))
            yield Figure("gate during the experiment", median(during), "s", 3)
            yield Figure("slowest gate during it", max(during), "s", 3)
        codebook.unlink()
