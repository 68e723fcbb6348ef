"""Every page and GET route over a stored experiment: two evaluations of this many cases, with three checks."""

import re
from typing import NamedTuple

from benchmarks.support.trial import Trial, patiently
from tests.support.api import Api
from tests.support.experiments import experiment_body

ROWS = 50_000
_TOPICS, _FEW = 12, 5
_CHECKS = [
    {"id": "exact", "scorer": "exact", "min_pass_rate": 0.5},
    {"id": "contains", "scorer": "contains", "config": {"value": "resolved"}, "min_pass_rate": 0.5},
    {"id": "regex", "scorer": "regex", "config": {"pattern": r"\d+"}, "min_pass_rate": 0.5},
]


class Stored(NamedTuple):
    experiment: dict
    # The second variant's failures, and the few of them that the first passed.
    failures: int
    broken: list[str]


def run(trial: Trial) -> None:
    with trial.serving() as api:
        stored = _store(trial, api)
        _time_report(trial, stored)
        _time_comparisons(trial, stored)
        _time_the_rest(trial, stored)


def _store(trial: Trial, api: Api) -> Stored:
    """A handful of changes among many cases is the hardest thing to find."""
    numbers = range(trial.rows)
    drawn = trial.random.sample(numbers, trial.rows // 5 + _FEW)
    rows = (
        f"q{n},What is twice {n} for my order?,It is {2 * n}. Status: resolved,topic {n % _TOPICS}" for n in numbers
    )
    with trial.timing("import the dataset", streams=True):
        dataset = api.import_dataset(("examples.csv", "id,input,expected,topic\n" + "\n".join(rows)))
    body = experiment_body(api.create_suite(dataset=dataset, checks=_CHECKS), {name: {"more": True} for name in "AB"})
    with trial.timing("two variants, upload to conclusion"):
        experiment = api.post("experiments", body)
        for variant, wrong in zip(experiment["variants"], (set(drawn[:-_FEW]), set(drawn[_FEW:])), strict=True):
            outputs = "id,output\n" + "\n".join(f"q{n},It is {2 * n + (n in wrong)}. Status: resolved" for n in numbers)
            api.upload(f"evaluations/{variant['evaluation_id']}/outputs", ("run.csv", outputs)).raise_for_status()
        patiently(lambda: api.get(f"experiments/{experiment['id']}")["comparisons"], every=0.1)
    return Stored(experiment, len(drawn) - _FEW, [f"q{n}" for n in sorted(drawn[-_FEW:])])


def _once_counted(trial: Trial, work: str, path: str, waiting: str, shows: str, **query: object) -> None:
    """A page that leaves its long pass to a job."""
    site = trial.site
    with trial.timing(f"{work}, first load", "page", target=0.2):
        site.text(path, **query)
    with trial.timing(f"{work}, until it is counted", "page"):
        patiently(lambda: waiting not in site.text(path, **query), every=max(0.02, trial.rows / 2_000_000))
    trial.page(work, path, shows, **query)


def _time_report(trial: Trial, stored: Stored) -> None:
    number, rows = stored.experiment["variants"][1]["evaluation_id"], trial.rows
    report, route = f"reports/{number}", f"evaluations/{number}"
    html = trial.page("report", report, f"{rows - stored.failures:,}")
    assert trial.get("report", f"{route}/report")["body"]["checks"][0]["counts"]["fail"] == stored.failures
    case_id = int(re.search(r"/cases/(\d+)", html)[1])
    trial.page("one case", f"{report}/cases/{case_id}", "What is twice")
    late = case_id + rows * 9 // 10
    trial.page("a late page of cases", report, "case-id", after=late)
    assert trial.get("a late page of cases", f"{route}/cases", after=late)["items"]
    trial.page("filter by metadata", report, "case-id", field="topic", value="topic 3")
    trial.page("filter by result", report, "case-id", check="regex", status="pass")
    assert trial.get("filter by result", f"{route}/cases", check="exact", status="fail")["items"]
    for work, query in {"a filter": {"check": "regex", "status": "fail"}, "a search": {"q": "zebra"}}.items():
        assert "case-id" not in trial.page(f"{work} that finds nothing", report, "", **query)
    assert not trial.get("a filter that finds nothing", f"{route}/cases", check="regex", status="fail")["items"]
    trial.page("the next case to review", "review/queue", "What is twice", evaluation_id=number, check="exact")
    trial.page("provenance", f"{report}/provenance", "sha256")
    _once_counted(trial, "breakdown", f"{report}/breakdown", "only the first", f" of {rows // _TOPICS:,}")
    _once_counted(trial, "clusters", f"{report}/clusters", "This is done once", "/clusters/report/")
    assert trial.get("clusters", "clusters", scope="report", scope_id=number)["failures"] > 0.9 * stored.failures


def _time_comparisons(trial: Trial, stored: Stored) -> None:
    first, second = (variant["evaluation_id"] for variant in stored.experiment["variants"])
    experiment, last = f"experiments/{stored.experiment['id']}", f'data-example="{stored.broken[-1]}"'
    trial.page("experiment, with its few broken examples", experiment, last, check="exact")
    trial.page("experiment, all examples", experiment, 'data-example="q0"', change="all")
    assert trial.get("experiment", experiment)["comparisons"][0]["broken"] == len(stored.broken)
    changes = trial.get("the few broken examples", f"evaluations/{second}/changes", check="exact")
    assert [one["example_id"] for one in changes["items"]] == stored.broken
    swapped = {"baseline": second, "check": "exact", "change": "fixed"}
    _once_counted(trial, "compare any two", f"reports/{first}/compare", "This is done once", last, **swapped)
    compared = trial.get("compare any two, once counted", f"evaluations/{first}/comparison", baseline=second)
    assert compared["comparisons"][0]["fixed"] == len(stored.broken)


def _time_the_rest(trial: Trial, stored: Stored) -> None:
    suite = trial.get("suite", f"suites/{stored.experiment['suite']['id']}")
    dataset, last = f"datasets/{suite['dataset']['id']}", f"q{trial.rows - 1}"
    trial.page("dataset", dataset, "What is twice 0 ")
    trial.page("a late page of examples", dataset, last, after=trial.rows - 10)
    assert trial.get("a late page of examples", f"{dataset}/examples", after=trial.rows - 10)["items"][-1]["id"] == last
    assert "What is twice" not in trial.page("a dataset search that finds nothing", dataset, "", search="zebra")
    assert not trial.get("a dataset search that finds nothing", f"{dataset}/examples", search="zebra")["items"]
    trial.page("one example", f"{dataset}/example", f"twice {trial.rows - 1} ", id=last)
    trial.page("a suite's history", f"suites/{suite['id']}", suite["name"])
    _once_counted(trial, "a suite's clusters", f"clusters/suite/{suite['id']}", "This is done once", suite["name"])
    trial.page("a new evaluation's form", "evaluations/new", suite["name"])
    trial.page("review", "review", "Review")
    trial.page("home", "", suite["name"])
    trial.page("health", "settings/health", "Health")
    for things in ("datasets", "suites", "evaluations", "experiments"):
        assert trial.get(things, things)["items"]
        trial.page(things, things, "<td")
    trial.page("reports", "reports", suite["name"])
