"""A newcomer's way from the printed link to a report, with nothing but a browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.server import wait_for

PATIENCE = 60_000
# As Excel saves it where the comma is the decimal sign.
SHEET = (
    "\ufeffQuestion;Expected Answer;Model Answer;Topic\r\n"
    "Capital of France?;Paris;Paris;Places\r\n"
    '"Price of a ""café""?";€3,50;€3,50;Menu\r\n'
    'Refund window?;30 days;"<b>14</b>\ndays";Policy\r\n'
    "Agent?;007;7;People\r\n"
    ";;;\r\n"
)


@pytest.fixture
def newcomer(start_server, anonymous_page):
    """A tab on the first page of a new server's first account."""
    server, page = start_server(), anonymous_page
    page.set_default_timeout(PATIENCE)
    page.goto(wait_for(lambda: re.search(r"http://\S+/join/\S+", server.log()), "the first link")[0])
    page.get_by_label("Name").fill("Newcomer")
    page.get_by_label("E-mail address").fill("newcomer@example.com")
    page.get_by_label("Password").fill("a long password")
    press(page, "Create account")
    return page


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def follow(page, link):
    page.get_by_role("main").get_by_role("link", name=link, exact=True).click()
    page.wait_for_load_state()


def choose(page, field, option):
    """Pick an option that redraws its form, and wait for the new form."""
    old = page.get_by_label(field, exact=True).element_handle()
    old.select_option(label=option)
    old.wait_for_element_state("hidden")
    expect(page.locator(".htmx-request, .htmx-settling")).to_have_count(0)


def shows(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text, timeout=PATIENCE, use_inner_text=True)


def upload_dataset(page, path):
    page.wait_for_load_state()
    follow(page, "Upload a dataset")
    page.get_by_label("File", exact=True).set_input_files(path)
    shows(page, "#preview", "Nothing is saved yet.")


def start_suite(page, must_pass):
    press(page, "Save the dataset")
    follow(page, "Create a suite")
    page.locator("[name=name]").fill("First suite")
    page.get_by_label("Must pass").fill(must_pass)


def choose_outputs(page, path):
    page.locator("[type=file]").set_input_files(path)
    page.get_by_label("Output column").wait_for()


def test_a_spreadsheet_with_outputs_becomes_a_report_and_so_does_a_later_run(newcomer, tmp_path):
    page, sheet, later = newcomer, tmp_path / "answers.csv", tmp_path / "later.csv"
    sheet.write_bytes(SHEET.encode())
    later.write_bytes('output\nParis\n"€3,50"\n30 days\n7\n'.encode())

    upload_dataset(page, sheet)
    shows(page, "#preview", "Kept as metadata: Topic.")
    start_suite(page, must_pass="75")
    press(page, "Try this check")
    shows(page, ".trial", "2 of 4 passed.")
    press(page, "Create suite")
    follow(page, "Run")
    press(page, "Run the evaluation")

    shows(page, "main .answer", "Fail: answer passed 2 of 4; it needs 75%.")
    shows(page, ".check-rows", "15% to 85%")
    shows(page, "main", "Expected “007”, got “7”.")
    shows(page, "main", "<b>14</b>")

    follow(page, "Run again")
    page.get_by_label("Sent later through the API").check()
    press(page, "Run the evaluation")
    shows(page, "#progress", "Waiting for outputs: 0 of 4 cases scored so far.")
    page.wait_for_load_state()
    choose_outputs(page, later)
    page.get_by_label("Another batch follows").check()
    press(page, "Add these outputs")
    shows(page, "#progress", "3 passed")
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Finish with the outputs so far")

    shows(page, "main .answer", "Pass: answer passed 3 of 4; it needs 75%.")
    expect(page.locator("#progress")).to_have_count(0)


@pytest.mark.slow
def test_gsm8k_gives_the_published_counts_with_their_intervals(shared_data, newcomer):
    page, gsm8k = newcomer, shared_data / "gsm8k"

    upload_dataset(page, gsm8k / "test.jsonl")
    sent = []
    page.route("**/datasets/new", lambda route: (sent.append(route.request.post_data_buffer), route.continue_()))
    choose(page, "Expected", "None")
    shows(page, "#preview", "Kept as metadata: answer.")
    choose(page, "Expected", "answer")
    assert [b"filename=" in body for body in sent] == [False, False]
    page.unroute("**/datasets/new")
    start_suite(page, must_pass="35")
    expect(page.get_by_label("Scorer", exact=True)).to_have_value("number")
    page.get_by_text("More options").click()
    page.locator("[name='checks.0.output.regex']").fill("A: *(.+)")
    expect(page.locator("[name='checks.0.expected.regex']")).to_have_value("#### *(.+)")
    press(page, "Try this check")
    page.get_by_label("An output of your own").fill("She sells 9 eggs.\nA: 18")
    press(page, "Try this check")
    shows(page, ".trial", "1 of 1 passed.")
    press(page, "Create suite")

    for link, system, sentence, interval in (
        ("Run", "6b_verification", "Pass: answer passed 515 of 1,319; it needs 35%.", "36.4% to 41.7%"),
        ("Run again", "175b_finetuning", "Fail: answer passed 458 of 1,319; it needs 35%.", "32.2% to 37.3%"),
    ):
        follow(page, link)
        choose_outputs(page, gsm8k / "model_solutions.jsonl")
        page.get_by_label("Output column").select_option(f"{system}.solution")
        press(page, "Run the evaluation")

        shows(page, "main .answer", sentence)
        shows(page, ".check-rows", interval)
