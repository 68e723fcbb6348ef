"""The typed client, and the routes that a run with a baseline or a target of its own relies on."""

from html.parser import HTMLParser

import pytest
import yaml

from evalbook.client import Client, Refusal, Upload
from tests.support.bundles import unzip, verify, zip_up

NO_WORSE = {"id": "answer", "scorer": "exact", "no_worse_than": {"margin": 0.5}}


@pytest.fixture
def client(api):
    return Client(api.server.url, api.key)


@pytest.fixture
def upload(write, tmp_path):
    return lambda name, content: Upload.of(tmp_path / write(name, content))


def make_suite(client, keys, name="Letters", **more):
    dataset = client.create_dataset(name, [{"id": key, "input": key, "expected": key} for key in keys])
    assert [example["id"] for example in client.examples(dataset)] == list(keys)
    definition = {"name": name, "dataset": {"id": dataset["id"]}, "checks": [NO_WORSE]} | more
    return client.create_suite(definition)


def answers(keys, wrong=""):
    return [{"example_id": key, "output": "?" if key in wrong else key} for key in keys]


def refused(call, *arguments, **options):
    with pytest.raises(Refusal) as caught:
        call(*arguments, **options)
    return caught.value


def test_a_bundle_is_paired_by_id_with_another_dataset_and_never_eases_a_gate(api_on_both, tmp_path):
    api, bundle = api_on_both, tmp_path / "main.zip"
    client = Client(api.server.url, api.key)
    first = make_suite(client, "abcd", modes=["offline", "release_gate"])
    main = client.start_evaluation(first, answers("abcd", wrong="b"))
    client.wait(main["id"])
    bundle.write_bytes(b"".join(client.bundle(main["id"])))
    examples = [{"id": key, "input": key * (2 if key == "c" else 1), "expected": key} for key in "ecba"]
    dataset = {"id": client.create_dataset("Edited", examples)["id"]}
    second = client.add_suite_version(
        first["id"], {"name": "Letters", "dataset": dataset, "checks": [NO_WORSE]}, activate=False
    )

    (reference,) = {client.upload_baseline(Upload.of(bundle))["reference"] for _ in range(2)}
    bundled, stored = (
        client.wait(client.start_evaluation(second, answers("ecba", wrong="a"), baseline=baseline)["id"])["body"]
        for baseline in (reference, main["id"])
    )

    assert (bundled["checks"], bundled["baseline"]["digest"]) == (stored["checks"], stored["baseline"]["digest"])
    assert bundled["checks"][0]["comparison"]["unpaired"] == {"added": 1, "removed": 1, "edited": 1}
    assert verify(api, api.bundle(bundled)).cases == 4
    for body in (bundled, stored):
        assert [change["case"]["output"] for change in client.changes(body["evaluation_id"], "answer")] == ["?"]
    gate = {"mode": "release_gate", "subject": {"commit": "abc"}, "baseline": reference}
    assert refused(client.start_evaluation, first, answers("abcd"), **gate).code == "BASELINE_NOT_TRUSTED"
    other = make_suite(client, "abcd", "Other")
    assert refused(client.start_evaluation, other, [], baseline=reference).code == "BASELINE_NOT_COMPARABLE"
    files = unzip(bundle.read_bytes())
    for content in (zip_up(files | {"results.jsonl": files["results.jsonl"].replace(b'"pass"', b'"fail"')}), b"text"):
        bundle.write_bytes(content)
        assert refused(client.upload_baseline, Upload.of(bundle)).code == "BUNDLE_NOT_INTACT"


def test_an_output_can_be_an_error_and_is_written_once_like_any(client, api):
    suite = make_suite(client, "ab", checks=[{"id": "answer", "scorer": "exact", "negate": True}])
    number, error = client.start_evaluation(suite, more=True)["id"], {"example_id": "a", "error": "Timed out\0."}
    client.submit_outputs(number, [error, error], more=True)

    for other in ({"example_id": "a", "output": "x"}, {"example_id": "a", "output": None}, error | {"error": "Other."}):
        assert refused(client.submit_outputs, number, [other]).code == "OUTPUT_CONFLICT"
    for bad in ({"error": ""}, {"error": 500}, {"error": "Both.", "output": "x"}):
        assert refused(client.submit_outputs, number, [{"example_id": "b"} | bad]).code == "INVALID"
    assert [case["example_id"] for case in client.cases(number, state="waiting")] == ["b"]
    client.submit_outputs(number, [error, {"example_id": "b", "output": "x"}])

    body = client.wait(number)["body"]
    assert (body["verdict"], next(client.cases(number))["results"][0]["reason"]) == ("error", "Timed out\0.")
    assert verify(api, api.bundle(body)).cases_not_scored_again == 0


def test_outputs_whose_own_inputs_are_in_another_order_are_refused(client, upload):
    dataset = client.upload_dataset("Yes or no", {"file": upload("data.csv", "input,expected\nq1,yes\nq2,no\n")})
    suite = client.create_suite(
        {"name": "Order", "dataset": {"id": dataset["id"]}, "checks": [{"id": "a", "scorer": "exact"}]}
    )

    for name, content, line in (
        ("out.csv", "input,output\nq2,yes\nq1,no\n", 2),
        ("out.csv", "id,Question,output\n1,q1,yes\n2, q1 ,no\n", 3),
        ("out.jsonl", [{"prompt": "q2", "output": "yes"}, {"prompt": "q1", "output": "no"}], 1),
    ):
        refusal = refused(client.start_evaluation, suite, upload(name, content))
        assert (refusal.code, refusal.message.partition(":")[0]) == ("OUTPUTS_DO_NOT_LINE_UP", f"{name}, line {line}")
    for content in ("input,output\nq1,yes\nq2,no\n", "prompt,output\nAnswer q1,yes\nAnswer q2,no\n"):
        assert (
            client.wait(client.start_evaluation(suite, upload("out.csv", content))["id"])["body"]["verdict"] == "pass"
        )


def test_an_experiment_is_started_and_awaited(client):
    variants = [{"name": "old", "outputs": answers("ab", wrong="a")}, {"name": "new", "outputs": answers("ab")}]

    experiment = client.wait_for_experiment(client.start_experiment("Two", make_suite(client, "ab"), variants)["id"])

    assert [(one["variant"], one["fixed"]) for one in experiment["comparisons"]] == [("new", 1)]
    assert [one["id"] for one in client.evaluations()] == [one["evaluation_id"] for one in experiment["variants"]][::-1]


@pytest.mark.parametrize(
    ("more", "problem"),
    [
        ({"target": {"python": "app:answer"}, "repeats": 3, "budget_usd": 1}, None),
        ({"target": {"url": "http://127.0.0.1", "python": "a:b"}}, "exactly one of"),
        ({"target": {"url": "http://127.0.0.1", "body": {"key": "${env:KEY}"}}}, "only in headers and addresses"),
        ({"target": {"url": "http://127.0.0.1", "headers": {"Key": "${{ env.KEY }}"}}}, "Write ${env:NAME}"),
        ({"target": {"python": "a:b"}, "outputs": {"path": "a.csv"}}, "only one of"),
        ({"variants": [{"name": "a"}]}, "exactly one of"),
        ({"models": {"m": {"base_url": "http://127.0.0.1", "model": "m", "api_key": "sk-1"}}}, "api_key_env"),
    ],
)
def test_an_uploaded_suite_file_has_its_run_checked_and_left_out(api, client, more, problem):
    client.create_dataset("Stored", [{"input": "a", "expected": "a"}])
    content = yaml.dump({"name": "Uploaded", "dataset": {"name": "Stored"}, "checks": [NO_WORSE]} | more)

    answer = api.request("POST", "suite-files", files={"file": ("suite.yaml", content)})

    if problem:
        assert problem in answer.json()["error"]["message"]
    else:
        assert "app:answer" not in api.request("GET", f"suites/{answer.json()['id']}/file").text


def test_the_html_report_loads_nothing_and_keeps_text_as_text(run_on_server, api, suite, write, tmp_path):
    hostile = '"></pre></style><script src=x></script><img src=x>\0\udc00'
    rows = [{"id": f"<img src=x>{number}", "input": hostile, "expected": "right"} for number in range(60)]
    file = suite(rows, [NO_WORSE | {"id": "<img>"}], name="</title><script>")
    write("good.jsonl", [{"id": row["id"], "output": "right"} for row in rows])
    write("bad.jsonl", [{"id": row["id"], "output": hostile * 500} for row in rows])
    run_on_server(file, "--outputs", "good.jsonl", "--label", "main")

    result = run_on_server(
        file, "--outputs", "bad.jsonl", "--baseline", "label:main", "--html", "r.html", "--subject", "<img>=<img>"
    )

    page, tags, parser = (tmp_path / "r.html").read_text(), [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    assert (result.returncode, "40 of 60" in page, len(page) < 400_000) == (1, True, True)
    assert not [tag for tag, attributes in tags if tag in ("script", "img", "link") or "src" in attributes]
    assert "url(" not in page
    assert "&lt;script src=x&gt;" in page
