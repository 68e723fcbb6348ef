"""A gate with a trivial command, from CodeBook's request to its callback: idle, and beside an experiment this large."""

from functools import partial
from itertools import count

from benchmarks.support.trial import Trial
from benchmarks.support.workload import CHECKS
from tests.support.experiments import experiment_body, with_outputs
from tests.support.runner import Repository, Runner, command

ROWS = 100_000


def run(trial: Trial) -> None:
    workload, jobs = trial.workload, count()
    with trial.serving() as api, trial.peer() as codebook, Runner(api, trial.folder):
        repository = Repository(trial.folder / "repository", api)
        subject = repository.subject(repository.commit({"README": "A repository"}))
        suite = api.create_suite(checks=[command("test -f README")], modes=["release_gate"])

        def gate() -> int:
            decision = codebook.decide(codebook.ask(suite["id"], subject | {"revision": f"job:{next(jobs)}"}))
            assert decision.passed, decision
            assert decision.report["body"]["checks"][0]["assurance"] == "platform_verified"
            return decision.report["body"]["evaluation_id"]

        with trial.timing("the first gate", "peer"):
            gate()
        number = trial.repeated("a later gate", "peer", gate, target=1)
        call = codebook.link.call
        assert trial.repeated("report", "peer", partial(call, "report", evaluation_id=number))["status"] == "current"
        assert suite["name"] in str(trial.repeated("suites", "peer", partial(call, "suites")))
        assert (
            trial.repeated("cancel, too late", "peer", partial(call, "cancel", evaluation_id=number))["status"]
            == "completed"
        )
        trial.page("gates", "gates", suite["name"])

        variants = with_outputs(A=workload.outputs(), B=workload.outputs())
        large = api.post("experiments", experiment_body(api.create_suite(workload.examples(), CHECKS), variants))
        idle = len(trial.figures)
        while len(trial.figures) == idle or not api.get(f"experiments/{large['id']}")["comparisons"]:
            with trial.timing("the slowest gate beside the experiment", "peer", target=3):
                gate()
        trial.figures[idle:] = [max(trial.figures[idle:], key=lambda figure: figure.value)]
        for variant in large["variants"]:
            workload.require_right(trial.report({"id": variant["evaluation_id"]}))
