"""One large evaluation on PostgreSQL with separate workers, then a costly scorer with one worker and with two."""

from benchmarks.support.trial import Trial
from tests.support.api import EXACT
from tests.support.machines import SeveralMachines
from tests.support.postgresql import shared_postgresql

ROWS, ONLY_BY_NAME = 1_000_000, True
_CASES_PER_HEAVY_CASE, _HEAVY_WORDS = 200, 250


def run(trial: Trial) -> None:
    random, numbers = trial.random, range(trial.rows)
    machines = SeveralMachines(trial.folder / "machines", shared_postgresql().new_database())
    with trial.serving(server=machines) as api:
        words = [f"{random.getrandbits(20):x}" for _ in range(1_000)]
        texts = {f"q{n}": " ".join(random.choices(words, k=_HEAVY_WORDS)) for n in numbers[::_CASES_PER_HEAVY_CASE]}
        suite = api.create_suite(
            [{"id": key, "expected": texts[key]} for key in texts], [{"id": "it", "scorer": "chrf"}]
        )
        for workers in ("one worker", "two workers"):
            machines.add_worker()
            with trial.timing(f"chrF on a long text for every {_CASES_PER_HEAVY_CASE} rows, {workers}"):
                report = trial.report(api.start(suite, texts))
            assert report["body"]["checks"][0]["counts"]["pass"] == len(texts)

        wrong = set(random.sample(numbers, trial.rows // 5))
        examples = "id,input,expected\n" + "\n".join(f"q{n},What is twice {n}?,It is {2 * n}." for n in numbers)
        outputs = "id,output\n" + "\n".join(f"q{n},It is {2 * n + (n in wrong)}." for n in numbers)
        with trial.timing("import the dataset", streams=True):
            dataset = api.import_dataset(("examples.csv", examples))
        suite = {"id": api.create_suite(dataset=dataset, checks=[EXACT])["id"]}
        with trial.timing("upload to signed report", most_megabytes=300):
            report = trial.report(api.upload("evaluations", ("outputs.csv", outputs), suite=suite).json())
        counts = report["body"]["checks"][0]["counts"]
        assert (counts["pass"], counts["fail"]) == (trial.rows - len(wrong), len(wrong)), counts
