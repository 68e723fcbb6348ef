"""Suite files that get their own outputs: from an endpoint, a model or a Python function."""

import json
import signal
import sqlite3
import subprocess
import threading
import zipfile
from collections import Counter
from contextlib import closing
from xml.etree import ElementTree

import pytest

from tests.support.fake_endpoints import FakeEndpoint, Response, completion, echo, verdict
from tests.support.runs import body_of
from tests.support.server import EVALBOOK, clean_environment, wait_for

SECRET = "sk-not-for-anyone-0123456789"
ECHOES = [{"id": f"e{number}", "input": f"q{number}", "expected": f"q{number}"} for number in range(12)]
ASK = [{"role": "user", "content": "{{ input }}"}]


@pytest.fixture
def endpoint():
    fake = FakeEndpoint()
    yield fake
    fake.stop()


def saved_targets(tmp_path):
    with closing(sqlite3.connect(tmp_path / "data/evalbook.db")) as database:
        return database.execute("SELECT name FROM bindings UNION SELECT name FROM model_connections").fetchall()


def test_a_target_that_always_fails_is_no_false_green_and_leaks_no_secret(run_on_both, suite, endpoint, tmp_path):
    endpoint.answer = lambda request: Response({"you sent": request.headers["Authorization"]}, 500)
    check = {"id": "polite", "scorer": "contains", "config": {"value": "idiot"}, "negate": True}
    target = {"url": "${env:APP}/chat", "headers": {"Authorization": "Bearer ${env:TOKEN}"}}
    files = ("--junit", "j.xml", "--markdown", "s.md", "--html", "r.html", "--bundle", "b.zip")

    result = run_on_both(suite(checks=[check], target=target), *files, APP=endpoint.url, TOKEN=SECRET)

    assert result.returncode == 3
    assert "HTTP 500" in ElementTree.parse(tmp_path / "j.xml").find(".//error").text
    assert [(sent.path, sent.headers["Authorization"]) for sent in endpoint.requests] == [
        ("/chat", f"Bearer {SECRET}")
    ] * 2
    with zipfile.ZipFile(tmp_path / "b.zip") as bundle:
        written = [bundle.read(name) for name in bundle.namelist()]
    written += [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in content for content in [*written, (result.stdout + result.stderr).encode()])


def test_with_a_server_a_refused_key_stops_the_calls(run_on_server, api, suite, endpoint):
    endpoint.answer = lambda _: Response(status=401)

    body = body_of(run_on_server(suite(ECHOES, target={"url": endpoint.url, "concurrency": 1}), "--json"), 3)

    assert (len(endpoint.requests), body["checks"][0]["counts"]["error"], api.list("bindings")) == (1, 12, [])


def test_a_prompt_and_a_judge_run_from_the_file_and_their_bundle_verifies(
    run_here, evalbook, suite, endpoint, tmp_path
):
    endpoint.answer = lambda sent: completion("4") if sent.json["model"] == "small" else verdict("2+2" in sent.message)
    priced = {"prices": {"input": 1, "output": 1}, "parameters": {"max_tokens": 50}, "api_key_env": "KEY"}
    models = {name: {"base_url": endpoint.url, "model": name} | priced for name in ("small", "large")}
    models["unused"] = {"base_url": endpoint.url, "model": "x", "api_key_env": "NOT_SET"}
    judge = {"id": "right", "scorer": "judge", "config": {"model": "large", "rubric": "It is right."}}
    file = suite(checks=[judge], models=models, target={"model": "small", "messages": ASK}, repeats=2, budget_usd=1)

    body = body_of(run_here(file, "--json", "--bundle", "b.zip", "--public-key", "key.pem", KEY=SECRET), 1)

    assert (body["execution_mode"], body["checks"][0]["counts"]["pass"]) == ("managed_prompt", 2)
    assert Counter(sent.headers["Authorization"] for sent in endpoint.requests) == {f"Bearer {SECRET}": 8}
    assert evalbook("verify", "b.zip", "--key", "key.pem").returncode == 0
    assert saved_targets(tmp_path) == []


def test_a_suite_file_never_changes_a_servers_model(run_on_server, api, suite, endpoint):
    saved = endpoint.model(api, "judge")
    models = {"judge": {"base_url": f"{endpoint.url}/v1", "model": "lenient"}}

    result = run_on_server(suite(models=models, target={"model": "judge", "messages": ASK}))

    assert (result.returncode, api.list("models"), endpoint.requests) == (2, [saved], [])
    assert "has another model" in result.stderr


def test_a_budget_stops_a_judge_of_submitted_outputs(run_on_server, suite, endpoint):
    model = {
        "base_url": endpoint.url,
        "model": "m",
        "prices": {"input": 1, "output": 1},
        "parameters": {"max_tokens": 50},
    }
    judge = {"id": "right", "scorer": "judge", "config": {"model": "m", "rubric": "It is right."}}

    result = run_on_server(suite(checks=[judge], models={"m": model}, budget_usd=1e-6), "--outputs", "right.jsonl")

    assert (result.returncode, endpoint.requests) == (3, [])
    assert "Not called: the budget" in result.stdout


FUNCTIONS = """
import asyncio, os, sys, threading

at_once = threading.Barrier(3)

def plain(question, example_id, repeat):
    print("noise")
    os.write(1, b"noise, as from a child process")
    at_once.wait(30)
    trouble = {"e0": lambda: 1 / 0, "e1": sys.exit, "e2": object, "e3": lambda: float("nan")}
    return trouble[example_id]() if example_id in trouble else question

under_way = 0

async def later(question):
    global under_way
    under_way += 1
    await asyncio.sleep(0.01)
    most, under_way = under_way, under_way - 1
    if question == "q0":
        sys.exit(0)
    return question if most <= 2 else "too many"
"""


def test_functions_are_called_here_and_an_exception_is_that_cases_error(run_here, api, suite, write):
    write("app.py", FUNCTIONS)
    variants = [
        {"name": "plain", "python": "app:plain", "concurrency": 3},
        {"name": "later", "target": {"python": "app:later", "concurrency": 2}},
    ]
    place = {"EVALBOOK_URL": api.server.url, "EVALBOOK_API_KEY": api.key}

    later = body_of(run_here(suite(ECHOES, variants=variants, repeats=2), "--json", **place), 3)

    (check,) = later["checks"]
    assert (check["counts"]["pass"], check["counts"]["error"], check["assurance"]) == (22, 2, "reported")
    results = [case["results"][0] for case in api.cases(later["baseline"])][::2]
    assert [result["status"] for result in results] == ["error"] * 4 + ["pass"] * 8
    assert results[0]["reason"] == "The function raised ZeroDivisionError: division by zero"


def test_variants_are_compared_and_the_worst_but_the_baseline_decides(run_here, run_on_server, suite, write, tmp_path):
    def variant(name, right):
        rows = [
            {"id": row["id"], "output": row["input"] if index < right else "no"} for index, row in enumerate(ECHOES)
        ]
        return {"name": name, "outputs": {"path": write(f"{right}.jsonl", rows)}}

    old, good, poor = variant("old", 2), variant("good", 12), variant("<b>poor", 3)

    mixed = run_here(
        suite(ECHOES, variants=[old, good, poor]), "--junit", "j.xml", "--html", "r.html", "--markdown", "s.md"
    )
    better = run_on_server(suite(ECHOES, variants=[old, good]))

    assert (mixed.returncode, better.returncode) == (1, 0)
    assert "good fixes 10 and breaks 0: better by 83.3 points" in mixed.stdout
    suites = ElementTree.parse(tmp_path / "j.xml").getroot()
    assert [(one.get("name"), one.get("failures")) for one in suites] == [("sums / good", "0"), ("sums / <b>poor", "1")]
    assert "&lt;b&gt;poor fixes 1 and breaks 0" in (tmp_path / "r.html").read_text()
    assert "`<b>poor fixes 1 and breaks 0" in (tmp_path / "s.md").read_text()


@pytest.mark.parametrize(("on_server", "assurance"), [(False, "independently_observed"), (True, "reported")])
@pytest.mark.usefixtures("interruptible")
def test_after_an_interrupt_resume_calls_nothing_twice(api, evalbook, suite, endpoint, tmp_path, on_server, assurance):
    go_on, left = threading.Event(), threading.Event()
    rows = [{"input": number, "expected": number} for number in range(60)]

    def slowly_after_four(request):
        if request.json["input"] >= 4:
            go_on.wait(90)
            left.wait(0.2)
        return echo(request)

    endpoint.answer = slowly_after_four
    place = {"EVALBOOK_URL": api.server.url, "EVALBOOK_API_KEY": api.key} if on_server else {}
    file = suite(rows, target={"url": endpoint.url, "concurrency": 2})
    environment = clean_environment(EVALBOOK_DATA_DIR=tmp_path / "data", **place)
    with subprocess.Popen(
        [*EVALBOOK, "run", file], cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True
    ) as first:
        try:
            wait_for(lambda: len(endpoint.requests) == 6, "two calls to be under way")
            first.send_signal(signal.SIGINT)
            assert first.stderr.readline().startswith("Waiting for the calls under way")
        finally:
            go_on.set()
        assert "--resume" in first.stderr.read()
    assert first.returncode == 3
    assert len(endpoint.requests) < 60
    left.set()

    body = body_of(evalbook("run", file, "--resume", "--json", **place))

    assert sorted(sent.json["input"] for sent in endpoint.requests) == list(range(60))
    assert body["checks"][0]["assurance"] == assurance
    assert not list((tmp_path / "data/unfinished").iterdir())


INTERRUPTED_IN_A_FINALIZER = """
import time

class Unlucky:
    def __del__(self):
        raise KeyboardInterrupt

def echo(number):
    if number == 0:
        Unlucky()
    time.sleep(0.2)
    return number
"""


def test_an_interrupt_that_lands_in_a_finalizer_still_stops_the_run(run_here, suite, write):
    write("app.py", INTERRUPTED_IN_A_FINALIZER)
    rows = [{"input": number, "expected": number} for number in range(100)]

    result = run_here(suite(rows, target={"python": "app:echo", "concurrency": 1}))

    assert (result.returncode, "--resume" in result.stderr) == (3, True), result.stderr


@pytest.mark.parametrize(
    ("more", "options", "problem"),
    [
        ({"target": {"url": "URL", "headers": {"X-Key": "${env:NOT_SET}"}}}, (), "variable NOT_SET is not set"),
        ({"target": {"url": "URL/${env:PATH}"}}, (), "${env:PATH} would be stored and shown"),
        ({"target": {"python": "leaves:main"}}, (), "Importing leaves:main raised SystemExit: 0"),
        ({"target": {"url": "URL"}, "budget_usd": 1}, (), "the run has neither"),
        ({"target": {"url": "URL"}}, ("--resume",), "There is no unfinished run"),
    ],
)
def test_a_mistake_is_refused_before_any_call(run_on_server, api, suite, write, endpoint, more, options, problem):
    write("leaves.py", "raise SystemExit(0)")

    result = run_on_server(suite(**json.loads(json.dumps(more).replace("URL", endpoint.url))), *options)

    assert (result.returncode, endpoint.requests, api.list("evaluations")) == (2, [], [])
    assert problem in result.stderr
