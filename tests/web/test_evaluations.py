import re

import pytest
from playwright.sync_api import expect

from tests.support.site import Site

SUMS = {"2+2": "4", "3+3": "6"}
HTMX = {"HX-Request": "true"}


def start(site, suite, form, content=None):
    files = content and {"file": ("run.csv", content)}
    return site.post(f"evaluations/new?suite_id={suite['id']}", form, files=files)


def evaluation_at(response):
    assert response.ok, response.text
    return {"id": int(response.url.rpartition("/")[2])}


def test_a_gate_starts_from_a_plain_form_with_its_file_and_subject(api, site):
    suite = api.create_suite(SUMS, modes=["release_gate"])
    form = {"source": "file", "mode": "release_gate", "fields.output": "reply", "label": "v2", "deadline_hours": "1.5"}
    subject = {"subject_key": ["commit", ""], "subject_value": ["007", ""]}

    evaluation = evaluation_at(start(site, suite, form | subject, "id,reply\n3+3,7\n2+2,4\n"))

    body = api.report(evaluation)["body"]
    assert (body["mode"], body["subject"]) == ("release_gate", {"commit": "007"})
    assert api.statuses(body) == {"2+2": "pass", "3+3": "fail"}
    assert site.get(f"evaluations/{evaluation['id']}").url == site.url(f"reports/{evaluation['id']}")


def test_the_datasets_own_outputs_are_offered_but_never_gate(api, site):
    dataset = api.import_dataset(("own.csv", b"input,expected,output\na,1,1\n"))
    suite = api.create_suite(dataset=dataset, modes=["offline", "release_gate"])
    gate = {"source": "dataset", "mode": "release_gate", "subject_key": "commit", "subject_value": "abc"}

    assert 'value="dataset" checked' in site.text("evaluations/new")
    assert api.report(evaluation_at(start(site, suite, {"source": "dataset"})))["body"]["verdict"] == "pass"
    assert "never scores the dataset" in start(site, suite, gate).text


@pytest.mark.parametrize(
    ("form", "content", "message"),
    [
        ({"source": "file"}, None, "Choose a file"),
        ({"source": "file"}, "id,reply\n2+2,4\n", "It has: id, reply"),
        ({"source": "file"}, "id,output\n\x00,4\n", "NUL"),
        ({"source": "later", "repeats": "0"}, None, "repeats:"),
        ({"source": "later", "deadline_hours": "1e99"}, None, "deadline_hours:"),
        ({"source": "later", "subject_key": ["a", "a"], "subject_value": ["1", "2"]}, None, "named twice"),
    ],
)
def test_a_refused_form_says_why_keeps_what_was_typed_and_saves_nothing(api, site, form, content, message):
    refused = start(site, api.create_suite(SUMS), form | {"label": "<mine>"}, content)

    assert refused.status_code == 422
    assert message in refused.text
    assert 'value="&lt;mine&gt;"' in refused.text
    assert api.list("evaluations") == []


def test_a_waiting_evaluation_takes_batches_and_its_polling_ends_at_the_report(api, site):
    evaluation = evaluation_at(start(site, api.create_suite(SUMS), {"source": "later"}))
    path = f"evaluations/{evaluation['id']}"
    assert "Waiting for outputs" in site.text(path)
    assert f"/api/v1/{path}/outputs" in site.text(path)

    first = site.post(f"{path}/outputs", {"more": "true"}, files={"file": ("a.csv", "id,output\n2+2,4\n")})
    conflict = site.post(f"{path}/outputs", files={"file": ("b.csv", "id,output\n2+2,5\n")})
    assert ("Took 1 output." in first.text, conflict.status_code) == (True, 409)
    assert 'hx-trigger="every' in site.get(path, headers=HTMX).text
    site.post(f"{path}/close")

    assert api.statuses(api.report(evaluation)["body"]) == {"2+2": "pass", "3+3": "missing"}
    last = site.get(path, headers=HTMX)
    assert (last.text, last.headers["HX-Redirect"]) == ("", f"/p/{api.project_id}/reports/{evaluation['id']}")


def test_only_members_of_the_project_start_feed_or_cancel(api, site, stranger):
    suite = api.create_suite(SUMS)
    evaluation = api.start(suite, more=True)
    path, viewer = f"evaluations/{evaluation['id']}", site.as_role("viewer")
    outsider = Site(stranger.server, stranger.actor)

    for action in (f"{path}/cancel", f"{path}/close", f"{path}/outputs", f"evaluations/new?suite_id={suite['id']}"):
        assert (viewer.post(action).status_code, outsider.post(action).status_code) == (403, 404)
    assert outsider.get(path).status_code == 404
    assert "Cancel evaluation" not in viewer.text(path)
    assert "Add outputs" not in viewer.text(path)
    site.post(f"{path}/cancel")

    assert api.report(evaluation)["body"]["ending"] == "cancelled"
    assert "Cannot tell: the evaluation was cancelled." in site.text(path)


def test_the_list_is_filtered_by_suite_status_and_label(api, site):
    suite = api.create_suite(SUMS)
    done = api.evaluate(suite, SUMS, label="main")["evaluation_id"]
    waiting = api.start(api.create_suite(SUMS), more=True)["id"]

    def listed(**query):
        return [int(number) for number in re.findall(r">#(\d+)<", site.text("evaluations", **query))]

    assert listed() == [waiting, done]
    assert listed(suite_id=suite["id"]) == listed(status="completed") == listed(label="main") == [done]
    assert listed(label="other") == []


def test_the_browser_keeps_the_file_and_its_columns_when_the_form_is_refused(api, site, page):
    api.create_suite(SUMS, modes=["release_gate"])
    content = b'{"id": "2+2", "reply": {"text": "4"}}\n{"id": "3+3", "reply": {"text": "6"}}\n'
    page.goto(site.url("evaluations/new"))
    page.get_by_label("File of outputs").set_input_files(
        {"name": "a.jsonl", "mimeType": "text/plain", "buffer": content}
    )
    page.locator("select[name='fields.output']").select_option("reply.text")

    page.get_by_role("button", name="Run the evaluation").click()
    expect(page.get_by_role("alert")).to_contain_text("needs a subject", timeout=30_000)
    page.get_by_label("Subject name 1").fill("commit")
    page.get_by_label("Subject value 1").fill("abc")
    page.get_by_role("button", name="Run the evaluation").click()

    page.wait_for_url("**/reports/*")
    expect(page.locator(".answer")).to_contain_text("Pass: answer passed 2 of 2")


def test_the_browser_outlines_a_refused_file_or_column(api, site, page):
    def choose(content, name="a.csv"):
        page.get_by_label("File of outputs").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})

    def run_and_expect_outlined(name):
        page.get_by_role("button", name="Run the evaluation").click()
        expect(outlined).to_have_attribute("name", name, timeout=30_000)

    suite, outlined = api.create_suite(SUMS), page.locator("[aria-invalid=true]")
    page.goto(site.url("evaluations/new"))
    run_and_expect_outlined("file")
    choose(b"id,colour\n2+2,4\n")
    expect(outlined).to_have_count(0, timeout=30_000)
    run_and_expect_outlined("fields.output")
    choose(b"{", "a.json")
    expect(outlined).to_have_attribute("name", "file", timeout=30_000)
    without_scripts = start(site, suite, {"source": "file"}, b"id,output\nunknown,4\n").text
    assert re.search(r'<input type="file"[^>]*aria-invalid="true"', without_scripts)


def test_the_browser_previews_another_file_after_a_refusal_and_follows_the_run(api, site, page):
    def choose(content):
        file = {"name": "a.csv", "mimeType": "text/csv", "buffer": content}
        page.get_by_label("File of outputs").set_input_files(file)
        expect(page.locator(".preview")).to_contain_text(content.decode().split(",")[0], timeout=30_000)

    def run_and_expect(text):
        page.get_by_role("button", name="Run the evaluation").click()
        expect(page.locator("main")).to_contain_text(text, timeout=30_000)

    api.create_suite(SUMS)
    page.goto(site.url("evaluations/new"))
    choose(b"first,output\nx,4\n")
    run_and_expect("cannot be joined by order")
    choose(b"second,output\nx,4\n")
    page.get_by_label("Sent later through the API").check()
    run_and_expect("Waiting for outputs")

    choose(b"example_id,response\n2+2,4\n")
    page.get_by_label("Another batch follows").check()
    page.get_by_role("button", name="Add these outputs").click()
    expect(page.locator("#progress")).to_contain_text("1 of 2 cases", timeout=30_000)
    api.post(f"evaluations/{page.url.rpartition('/')[2]}/outputs", {"outputs": [{"example_id": "3+3", "output": "6"}]})

    page.wait_for_url("**/reports/*")
    expect(page.locator(".answer")).to_contain_text("Pass")


def test_the_outputs_preview_guesses_the_id_as_the_datasets_does_and_never_scores_the_answer(site):
    def guessed(content):
        page = site.post("evaluations/preview", {}, files={"file": ("run.csv", content)}).text
        return set(re.findall(r'<option value="([^"]+)"\s+selected', page))

    assert guessed("task_id,answer,Model Answer\nb,1,2\n") == {"task_id", "Model Answer"}
    assert guessed("question,answer\nb,1\n") == set()
