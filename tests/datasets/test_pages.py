"""Uploading, reading and editing datasets in the browser."""

import re

from playwright.sync_api import expect

QUIZ = b"Question,Answer,Reply,Topic\n2+2,4,four,sums\n3+3,6,six,sums\n"


def choose(page, content, name="quiz.csv"):
    page.set_input_files("[name=file]", {"name": name, "mimeType": "text/plain", "buffer": content})


def test_columns_are_mapped_in_a_preview_before_anything_is_saved(page, site, api):
    page.goto(site.url("datasets/new"))
    choose(page, QUIZ + b"too,few\n", "broken.csv")
    expect(page.get_by_role("alert")).to_contain_text("line 4")
    choose(page, QUIZ)
    expect(page.locator(".examples summary").first).to_contain_text("2+2")
    page.get_by_label("Output", exact=True).select_option(label="Reply")
    expect(page.locator(".examples summary").first).to_contain_text("four")
    assert api.list("datasets") == []

    page.get_by_role("button", name="Save the dataset").click()

    expect(page.locator(".answer")).to_contain_text("Version 1 has 2 examples and 2 outputs")
    expect(page.get_by_role("link", name="Create a suite")).to_be_visible()
    (dataset,) = api.list("datasets", name="quiz")
    first = api.list(f"datasets/{dataset['id']}/examples")[0]
    assert (first["input"], first["expected"], first["metadata"]) == ("2+2", "4", {"Topic": "sums"})
    page.get_by_label("Search the examples").fill("3+3")
    expect(page.locator(".examples summary")).to_have_count(1)


def test_without_javascript_a_guess_is_shown_before_it_is_saved(site, api):
    files = {"file": ("quiz.csv", QUIZ)}
    shown = site.post("datasets/new", files=files).text
    assert api.list("datasets") == []
    digest = re.search(r'name="columns_digest" value="(\w+)"', shown)[1]
    site.post("datasets/new", {"columns_digest": digest, "input_parts": ["0", "3"], "name": "Sums"}, files=files)
    (dataset,) = api.list("datasets", name="Sums")
    assert api.list(f"datasets/{dataset['id']}/examples")[0]["input"] == {"Question": "2+2", "Topic": "sums"}


def test_aligned_files_become_a_new_version(site, api):
    dataset = api.create_dataset({"a": "1"})
    files = {"input": ("a.de", b"eins\n\ndrei\n\n"), "expected": ("a.en", b"one\n\nthree")}
    saved = site.post(f"datasets/new?files=aligned&dataset_id={dataset['id']}", files=files)
    assert "Version 2 has 3 examples" in saved.text
    assert "From a.de and a.en" in site.text(f"datasets/{dataset['id']}/versions")


def test_values_survive_a_textarea(page, site, api):
    values = [
        "\n two\nlines ",
        "a\r\nb\0\udc00",
        "",
        "007",
        18446744073709551617,
        [{"role": "user", "content": "</textarea>"}],
    ]
    dataset = api.create_dataset([{"input": value, "expected": "old"} for value in values])
    for number, value in enumerate(values, 1):
        page.goto(site.url(f"datasets/{dataset['id']}/example?id={number}"))
        if page.locator("[name=input_kind][value=json]").is_checked():
            # A box that was touched is read again.
            page.fill("[name=input]", page.input_value("[name=input]") + " ")
        page.fill("[name=expected]", "new\nline")
        page.get_by_role("button", name="Save as version").click()
        expect(page.locator(".answer")).to_contain_text(f"Version {number + 1} has")
        stored = api.list(f"datasets/{dataset['id']}/examples")[number - 1]
        assert (stored["input"], stored["expected"]) == (value, "new\nline")


def test_example_is_added_and_removed_and_a_refused_one_keeps_what_was_typed(site, api):
    path = f"datasets/{api.create_dataset({'a/b?': '1'})['id']}"
    refused = site.post(f"{path}/example", {"input": "{oops", "input_kind": "json"})
    assert (refused.status_code, "{oops</textarea>" in refused.text, "aria-invalid" in refused.text) == (
        422,
        True,
        True,
    )
    site.post(f"{path}/example", {"id": "c", "input": "<b>x</b>"})
    shown = site.post(f"{path}/example/remove?id=a%2Fb%3F").text
    assert "<b>x</b>" not in shown
    assert [(example["id"], example["input"]) for example in api.list(f"{path}/examples")] == [("c", "<b>x</b>")]


def test_viewer_has_no_buttons_and_other_projects_are_hidden(site, api, stranger):
    path, viewer = f"datasets/{api.create_dataset({'a': '1', 'b': '2'})['id']}", site.as_role("viewer")
    assert not re.search("Upload|Remove|Add an example", viewer.text(path) + viewer.text("datasets"))
    assert viewer.get(f"{path}/export?format=csv").text.startswith("id,input,expected")
    assert viewer.post(f"{path}/example/remove?id=a").status_code == viewer.get("datasets/new").status_code == 403
    other = stranger.create_dataset({"a": "1"})["id"]
    for part in (
        f"{other}",
        f"{other}/versions",
        f"{other}/export",
        f"{other}/example?id=a",
        f"new?dataset_id={other}",
    ):
        assert site.get(f"datasets/{part}").status_code == 404
