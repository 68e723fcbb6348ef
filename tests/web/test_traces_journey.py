from playwright.sync_api import expect

from tests.support.spans import new_trace_id, root, send, send_trace, span

NO_PROMISE = {"id": "no-promise", "scorer": "contains", "config": {"value": "guarantee"}, "negate": True}


def test_a_bad_run_is_found_kept_as_an_example_and_replayed(page, site, api):
    dataset = api.create_dataset({"q1": "yes"})
    api.create_suite(dataset=dataset, checks=[NO_PROMISE], name="Support")
    send_trace(api, "In three days.")
    bad = new_trace_id()
    lookup = span(bad, {"gen_ai.operation.name": "execute_tool", "output.value": "Cutoff is 2 pm"}, name="search_help")
    send(api, root(bad, "I guarantee it.", input="Here by Friday?"), lookup)

    page.goto(site.url("traces"))
    page.get_by_label("Search").fill("guarantee")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.get_by_role("button", name="Replay these")).to_be_disabled()
    page.get_by_role("link", name="Here by Friday?").click()
    page.locator("summary.span-line", has_text="search_help").click()
    expect(page.locator("#spans .trace-value", has_text="Cutoff is 2 pm")).to_be_visible()

    page.get_by_role("link", name="Add to dataset").click()
    page.get_by_label("Expected").fill("Order by 2 pm.")
    page.get_by_role("button", name="Add the examples").click()
    page.get_by_role("button", name="Use version 2").click()
    expect(page.get_by_text("Support is now at version 2")).to_be_visible()
    kept = api.list(f"datasets/{dataset['id']}/examples")[-1]
    assert (kept["input"], kept["expected"]) == ("Here by Friday?", "Order by 2 pm.")

    page.goto(site.url("traces"))
    page.get_by_label("Select this page").check()
    expect(page.get_by_text("2 selected")).to_be_visible()
    page.get_by_role("button", name="Replay these").click()
    page.get_by_role("button", name="Start the replay").click()
    page.locator("summary.case-line", has_text="Here by Friday?").click(timeout=60_000)
    page.locator(".case-body").get_by_role("link", name=bad).click()
    expect(page.locator(".answer")).to_contain_text("It fails no-promise")
