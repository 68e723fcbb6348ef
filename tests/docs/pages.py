"""What each page takes for granted, in a function of its name, and the steps that a test cannot follow."""

import shutil

from tests.support.fake_endpoints import completion, verdict
from tests.support.runner import Repository, Runner, command
from tests.support.spans import send_trace

_SERVES = "It serves on a fixed port until it is stopped."
_SENT = "It shows a message between EvalBook and a peer, not something to type."
_PIPELINE = "Only its CI service runs a pipeline."
_PEER_GATE = "It listens on a fixed port. The peer protocol's tests drive the same stand-in."
# By page, and by how the step starts. Their commands and options are still checked.
NOT_FOLLOWED = {
    "README": {
        "scripts/start": _SERVES,
        "scripts/test": "It would run these tests again.",
        "pip install": "It needs a package index. tests/test_wheel.py installs the package.",
    },
    "architecture": {"admit ->": "It is a diagram."},
    "ci": {"# Save as .github": _PIPELINE, "# Add to .gitlab-ci.yml": _PIPELINE},
    "codebook": {
        '{"type": "evaluation.completed"': _SENT,
        ".venv/bin/python -m examples.codebook --project 1 gate": _PEER_GATE,
        "codebook cards": "It waits on a fixed port for a person to send a proposal.",
        "codebook progress": "It needs the card that `codebook cards` took.",
        "codebook gate": _PEER_GATE,
    },
    "experiments": {"python examples/demo/endpoint.py": _SERVES, "evalbook serve": _SERVES},
    "gates": {"name: Release gate": _PIPELINE},
    "judges": {'{"response_format"': "Only a real provider gives it a meaning."},
    "online": {'{"type": "online.rate_dropped"': _SENT},
    "operating": {
        "location /": "It is nginx's configuration.",
        "evalbook web": _SERVES,
        "evalbook worker": "It works until it is stopped.",
    },
    "performance": {".venv/bin/python -m benchmarks": "The benchmarks take minutes."},
    "proposals": {'{"type": "improvement.updated"': _SENT},
    "reliability": {".venv/bin/python -m drill": "The drill takes minutes."},
    "runners": {"sudo apt-get": "It changes the machine.", "evalbook runner": "It works until it is stopped."},
    "running": {"evalbook serve": _SERVES},
}


def answer(request):
    """The model, judge or endpoint at every example.com address."""
    if "messages" not in request.json:
        return {"reply": "4", "answer": "4", "sources": ["Sums"]}
    return verdict(True) if request.json["model"] == "large-1" else completion("4")


def _arithmetic(reader, examples=3):
    reader.write("test.jsonl", [{"question": "9 × 2?", "answer": "Twice nine.\n#### 18"}] * examples)
    reader.write("run.jsonl", [{"output": "A: 18"}] * examples)


def _suite(reader, check="answer", **more):
    return reader.api.create_suite({"q1": "4"}, [{"id": check, "scorer": "number"}], **more)


def _gate(reader, request):
    """A registered repository in the reader's folder, a runner, and a suite of one command."""
    repository = Repository(reader.folder, reader.api)
    base = repository.commit({"state": "broken"})
    repository.git("update-ref", "refs/remotes/origin/main", base)
    reader.environment |= {"BASE": base, "COMMIT": repository.commit({"state": "mended"})}
    request.addfinalizer(Runner(reader.api, request.getfixturevalue("tmp_path_factory").mktemp("runner")).stop)
    suite = reader.api.create_suite(checks=[command("grep mended state")], name="release", modes=["release_gate"])
    return suite, repository.subject(base)


def readme(reader, _):
    reader.without_server()
    _arithmetic(reader)
    reader.write("answers.csv", "Question,Expected answer,Response\n2+2,4,4\n")
    provider = f"{{id: 'openai:chat:small-1', config: {{apiBaseUrl: '{reader.far_end.url}/v1'}}}}"
    tests = "[{vars: {sum: 2+2}, assert: [{type: equals, value: '4'}]}]"
    reader.write("promptfooconfig.yaml", f"prompts: ['{{{{sum}}}}']\nproviders: [{provider}]\ntests: {tests}")
    reader.environment |= {"OPENAI_API_KEY": "a key", "LLM_KEY": "a key"}
    reader.python = "import pandas\nframe = pandas.DataFrame([{'question': '2+2', 'truth': '4', 'reply': '4'}])\n"


def accounts(reader, request):
    reader.own |= {"ebk_...": reader.api.key, "ada@example.com": request.getfixturevalue("site").email}
    reader.before["evalbook admin reset-password"] = lambda: reader.environment.update(
        EVALBOOK_DATA_DIR=str(reader.api.server.data_dir), EVALBOOK_DATABASE_URL=reader.api.server.database_url
    )


def api(reader, _):
    reader.write("run.csv", "id,reply\na,4\n")


def ci(reader, _):
    reader.without_server()
    reader.write("sums.csv", "input,expected,output\n2+2,4,4\n")
    reader.write("suite.yaml", "name: sums\ndataset: {path: sums.csv}\nchecks: [{id: answer, scorer: number}]")


def cli(reader, _):
    def save_first_bundle():
        first = min(reader.api.list("evaluations"), key=lambda evaluation: evaluation["id"])
        (reader.folder / "bundle.zip").write_bytes(reader.api.bundle(first))
        reader.write("key.pem", reader.api.request("GET", "signing-key").text)

    _arithmetic(reader, 1_319)
    reader.write("solutions.jsonl", [{"solution": "A: 4"}] * 861 + [{"solution": "A: 18"}] * 458)
    reader.environment |= {"APP_URL": reader.far_end.url, "APP_TOKEN": "a token", "LLM_KEY": "a key", "BRANCH": "main"}
    reader.exits["evalbook run suite.yaml --outputs solutions.jsonl"] = 1
    reader.before["evalbook verify"] = save_first_bundle


def codebook(reader, _):
    reader.own["http://127.0.0.1:8044"] = reader.far_end.url

    def keep_secret():
        reader.own["whsec_..."] = reader.last_answer()["secret"]

    reader.before["export CODEBOOK_LINK_SECRET"] = keep_secret


def datasets(reader, _):
    _arithmetic(reader)
    reader.write("source.de", "Ja\n" * 9)
    reader.write("reference.en", "Yes\n" * 9)


def experiments(reader, _):
    _suite(reader)
    reader.far_end.model(reader.api, prices={"input": 1, "output": 1}, parameters={"max_tokens": 10})


def gates(reader, request):
    _gate(reader, request)


def impact(reader, _):
    reader.routes["scorer,min"] = "legacy/imports"


def importing(reader, request):
    readme(reader, request)
    shutil.copy(reader.folder / "answers.csv", reader.folder / "questions.csv")
    reader.write("outputs.jsonl", [{"output": "4"}])


def online(reader, _):
    checks = [{"id": "polite", "scorer": "contains", "config": {"value": "please"}}]
    reader.api.create_suite(checks=checks, modes=["online"])


def operating(reader, request):
    ci(reader, request)
    reader.run("evalbook", "run", "suite.yaml")
    database = request.getfixturevalue("postgresql").new_database()
    reader.own["postgresql://evalbook@db.example.com/evalbook"] = f"'{database}'"
    reader.before["evalbook admin restore"] = lambda: reader.environment.update(EVALBOOK_DATA_DIR="restored")


def proposals(reader, request):
    def fail_a_gate():
        suite, broken = _gate(reader, request)
        reader.api.evaluate(suite, mode="release_gate", subject=broken)

    suite = reader.api.create_suite({"o21": "4", "o22": "4"}, [{"id": "total", "scorer": "number"}])
    reader.api.evaluate(suite, {"o21": "5", "o22": "5"})
    reader.write("new.jsonl", [{"id": key, "output": "4"} for key in ("o21", "o22")])
    reader.exits["evalbook reproduce 12 --check=total --example=o21 --example=o22  "] = 1
    reader.before["evalbook reproduce 14"] = fail_a_gate


def python(reader, _):
    reader.without_server()
    reader.environment["LLM_KEY"] = "a key"
    reader.python = "def overlap(output, expected):\n    return 1.0\n"


def reports(reader, _):
    body = reader.api.evaluate(_suite(reader), {"q1": "4"})
    (reader.folder / "evaluation-7.zip").write_bytes(reader.api.bundle(body))
    reader.write("public-key.pem", reader.api.request("GET", "signing-key").text)


def review(reader, _):
    reader.api.evaluate(_suite(reader, "helpful"), {"q1": "4"})


def targets(reader, _):
    _suite(reader)


def traces(reader, _):
    reader.api.create_dataset({"q1": "4"})
    reader.api.create_suite(checks=[{"id": "days", "scorer": "contains", "config": {"value": "days"}}])
    reader.own["dd547580319ab0312cee07f1def50dad"] = send_trace(reader.api, "30 days")
    reader.routes = {'{"dataset_id"': "trace-examples", '{"suite"': "evaluations"}
