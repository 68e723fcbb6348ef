"""One very large evaluation against one a tenth of its size, on both databases; then two workers against one."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random

import psutil

from benchmarks.support.measure import Figure, serving, timed
from tests.support.api import EXACT, Api
from tests.support.machines import SeveralMachines
from tests.support.postgresql import PostgreSQL
from tests.support.server import Server, wait_for

SIZES = (1_000_000,)
MOST_RUNS = 1
_WRONG_EVERY, _PATIENCE_SECONDS = 5, 1_800
_CASES_PER_HEAVY_CASE, _HEAVY_WORDS = 200, 250


def run(folder: Path, rows: int) -> Iterator[Figure]:
    with ExitStack() as cleanup:
        postgresql = PostgreSQL()
        cleanup.callback(postgresql.remove)
        for database in ("SQLite", "PostgreSQL"):
            seconds = {}
            for size in (rows // 10, rows):
                (own := folder / f"{database}-{size}").mkdir()
                with serving(own) if database == "SQLite" else _machines(own, postgresql, workers=2) as server:
                    imported, seconds[size] = _evaluate_files(server, own, size)
                    peak = max(map(_peak_megabytes, _processes(server)))
                yield Figure(f"{database}, {size:,} cases: import", imported, "s")
                yield Figure(f"{database}, {size:,} cases: upload to report", seconds[size], "s")
                yield Figure(f"{database}, {size:,} cases: largest process", peak, "MB", 300)
            yield Figure(f"{database}: time against a tenth's", 100 * seconds[rows] / seconds[rows // 10], "%", 1_200)
        with _machines(folder / "heavy", postgresql, workers=1) as machines:
            yield from _one_worker_then_two(machines, max(200, rows // _CASES_PER_HEAVY_CASE))


@contextmanager
def _machines(folder: Path, postgresql: PostgreSQL, workers: int) -> Iterator[SeveralMachines]:
    machines = SeveralMachines(folder, postgresql.new_database())
    try:
        for _ in range(workers):
            machines.add_worker()
        yield machines
    finally:
        machines.stop()


def _evaluate_files(server: Server, folder: Path, size: int) -> tuple[float, float]:
    """The seconds to import the dataset, and from sending the outputs to the signed report."""
    examples, outputs = folder / "examples.csv", folder / "outputs.csv"
    with examples.open("w") as file:
        file.write("id,input,expected\n")
        file.writelines(f"q{n},What is twice {n}?,It is {2 * n}.\n" for n in range(size))
    with outputs.open("w") as file:
        file.write("id,output\n")
        file.writelines(f"q{n},It is {2 * n + (n % _WRONG_EVERY == 0)}.\n" for n in range(size))
    api = Api(server, server.new_project())
    dataset, imported = timed(lambda: api.import_dataset(examples))
    suite = api.create_suite(dataset=dataset, checks=[EXACT | {"min_pass_rate": 0.5}])
    counts, seconds = timed(lambda: _counts(api, api.upload("evaluations", outputs, suite={"id": suite["id"]}).json()))
    wrong = len(range(0, size, _WRONG_EVERY))
    assert (counts["pass"], counts["fail"]) == (size - wrong, wrong), counts
    return imported, seconds


def _one_worker_then_two(machines: SeveralMachines, size: int) -> Iterator[Figure]:
    random, api = Random(2027), Api(machines, machines.new_project())
    words = [f"{random.getrandbits(20):x}" for _ in range(1_000)]
    texts = {f"q{number}": " ".join(random.choices(words, k=_HEAVY_WORDS)) for number in range(size)}
    checks = [{"id": "chrf", "scorer": "chrf", "config": {"min_score": 0.9}}]
    examples = [{"id": key, "expected": text} for key, text in texts.items()]
    suite = api.create_suite(examples, checks)

    def seconds_to_score() -> float:
        evaluation = api.start(suite, texts)
        counts, seconds = timed(lambda: _counts(api, evaluation))
        assert counts["pass"] == size, counts
        return seconds

    one = seconds_to_score()
    machines.add_worker()
    two = seconds_to_score()
    yield Figure(f"chrF on {size:,} long texts, one worker", one, "s")
    yield Figure(f"chrF on {size:,} long texts, two workers", two, "s")
    yield Figure("two workers' time against one's", 100 * two / one, "%", 100 / 1.6)


def _counts(api: Api, evaluation: dict) -> dict[str, int]:
    path = f"evaluations/{evaluation['id']}"
    # Seldom, so that asking takes no core from the workers.
    wait_for(lambda: api.get(path)["verdict"], "the evaluation to end", _PATIENCE_SECONDS, every=0.1)
    return api.get(f"{path}/report")["body"]["checks"][0]["counts"]


def _processes(server: Server) -> list[psutil.Process]:
    supervisors = [psutil.Process(process.pid) for process in (server.process, *getattr(server, "workers", ()))]
    return supervisors + [child for supervisor in supervisors for child in supervisor.children(recursive=True)]


def _peak_megabytes(process: psutil.Process) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e6
