import html
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.fake_endpoints import Response, completion, verdict
from tests.support.server import wait_for

EXAMPLES = {"a": "A", "b": "B", "c": "C", "d": "D"}
CHECKS = [
    {"id": "answer", "scorer": "exact"},
    {"id": "tone", "scorer": "judge", "config": {"model": "judge", "rubric": "Is it polite?"}},
]


def form(suite, *templates, action="run", models=("small",) * 4, **more):
    fields = {"suite_id": suite["id"], "action": action} | more
    for slot, (template, model) in enumerate(zip(templates, models, strict=False)):
        fields |= {f"variants.{slot}.model": model, f"variants.{slot}.messages.0.content": template}
    return fields


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", page.text)).split())


def parrot(request):
    return completion(request.message)


def test_prompts_are_compared_with_the_suites_checks_and_nothing_is_stored(api, site, endpoint):
    model, judge = endpoint(parrot), endpoint(lambda request: verdict(request.case["output"] != "D"))
    model.model(api, prices={"input": 1, "output": 1})
    judge.model(api, "judge", prices={"input": 1, "output": 1})
    suite = api.create_suite(EXAMPLES, CHECKS)

    page = site.post("playground", form(suite, "<i>{{ input }}", "{{ input | upper }}", examples="d\r\nb\r\n"))

    assert sorted(request.message for request in model.requests) == ["<i>b", "<i>d", "B", "D"]
    assert "Prompt 1 passed every check on 0 of 2; Prompt 2 passed every check on 1 of 2." in words(page)
    assert "200 tokens in, 20 out · $0.00044 with judges" in words(page)
    assert "This run made 8 calls, outside any budget. It spent $0.00088." in words(page)
    assert "<i>" not in page.text
    assert api.list("evaluations") == []


def test_a_model_with_a_bad_key_spoils_only_its_own_column(api, site, endpoint):
    endpoint(parrot).model(api)
    endpoint(lambda _: Response(status=401)).model(api, "locked", concurrency=1)
    suite = api.create_suite(
        EXAMPLES, [{"id": "answer", "scorer": "contains", "config": {"value": "z"}, "negate": True}]
    )

    page = words(site.post("playground", form(suite, "{{ input }}", "{{ input }}", models=["locked", "small"])))

    assert "Prompt 1 passed every check on 0 of 3; Prompt 2 passed every check on 3 of 3." in page
    assert all(text in page for text in ("0 of 3 passed, 3 undecided", "HTTP 401"))


def test_a_pairwise_judge_compares_each_prompt_with_the_first(api, site, endpoint):
    judge = endpoint(
        lambda request: completion(json.dumps({"winner": "A" if request.case["output_a"] == "A" else "B"}))
    )
    judge.model(api, "judge")
    endpoint(parrot).model(api)
    suite = api.create_suite(EXAMPLES, [CHECKS[1] | {"scorer": "pairwise"}])

    page = words(site.post("playground", form(suite, "{{ input }}", "{{ input | upper }}", examples="a")))

    assert "tone 1 of 1 passed" in page
    assert "No check applied to Prompt 1;" in page
    assert "What it spent is unknown" in page
    assert len(judge.requests) == 2


def test_a_mistake_is_refused_before_any_call(api, site, endpoint):
    model, suite = endpoint(parrot), api.create_suite(EXAMPLES)
    model.model(api)
    for typed, problem in [
        (form(suite, "{{ input }}", "{{ expected }}"), "give the answer away"),
        (form(suite, "{{ input }}", "{{ input.question }}"), "there is no field “question”"),
        (form(suite, "{{ 1e999 }}"), "too large"),
        (form(suite, "{{ input }}", examples="a\nnone"), "no example “none”"),
        (form(suite, "{{ input }}", examples="a\0"), "cannot hold"),
        (form(suite, "{{ input }}", examples="a\n" * 11), "at most 10"),
        (form(suite, "{{ input }}", models=["gone"]), "no model connection “gone”"),
    ]:
        page = site.post("playground", typed)
        assert (page.status_code, problem in words(page)) == (422, True), problem
    assert site.as_role("member").post("playground", form(suite, "{{ input }}")).status_code == 403
    assert model.requests == []


def test_runs_cannot_take_all_of_the_web_servers_threads(api, site, endpoint):
    release = threading.Event()
    endpoint(lambda request: release.wait(60) and parrot(request)).model(api)
    typed = form(api.create_suite(EXAMPLES), "{{ input }}", examples="a")
    with ThreadPoolExecutor(5) as pool:
        runs = [pool.submit(site.post, "playground", typed) for _ in range(5)]
        try:
            wait_for(lambda: any(run.done() for run in runs), "a run to be turned away")
        finally:
            release.set()
    assert {run.result().status_code for run in runs} == {200, 429}


def test_a_variant_is_saved_opened_again_and_taken_to_an_experiment(api, site, page, endpoint):
    model, suite = endpoint(parrot), api.create_suite(EXAMPLES)
    model.model(api)
    page.goto(site.url("playground"))
    page.get_by_label("Name", exact=True).fill("Loud")
    page.get_by_label("Message 2", exact=True).fill("{{ input | upper }}")
    page.get_by_label("Temperature").fill("0.5")
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_text("Loud passed every check on 3 of 3").wait_for()
    page.get_by_role("button", name="Save as a variant").click()
    page.get_by_text("Saved “Loud”.").wait_for()
    assert page.get_by_text("Loud passed every check on 3 of 3").is_visible()
    other = form(suite, "Another", action="variants.0.save") | {"variants.0.name": "Loud"}
    assert "Another prompt is saved under this name" in site.post("playground", other).text

    page.goto(site.url("playground"))
    page.get_by_text("Saved variants").click()
    with page.expect_response(site.url("playground")):
        page.get_by_role("button", name="Loud", exact=True).click()
    page.locator("input[value=Loud]").wait_for()
    page.get_by_role("button", name="Start an experiment").click()
    page.locator('[name="variants.1.temperature"]').fill("1")
    page.get_by_text("Use a saved variant").last.click()
    page.get_by_role("button", name="Loud", exact=True).click()
    page.locator('[name="variants.1.name"][value=Loud]').fill("Loud too")
    page.get_by_role("button", name="Start the experiment").click()
    page.wait_for_url(re.compile(r"experiments/\d+"))
    for evaluation in api.list("evaluations"):
        assert api.report(evaluation)["body"]["verdict"] == "pass"
    assert [request.json["temperature"] for request in model.requests] == [0.5] * 11
    assert "on the model <strong>small" in site.text(f"evaluations/{evaluation['id']}")
    assert api.as_role("member").refusal(f"evaluations/{evaluation['id']}/run-again")["status"] == 403
    assert api.report(api.post(f"evaluations/{evaluation['id']}/run-again"))["body"]["verdict"] == "pass"
    assert "Saved variants" not in site.post("playground", {"action": f"delete.{_saved_id(site)}"}).text


def test_a_prompt_whose_model_is_gone_is_not_moved_to_another(api, site, endpoint):
    endpoint().model(api)
    page = site.post("playground", form(api.create_suite(EXAMPLES), "Hi", action="show", models=["gone"]))
    assert '<option value="">Choose…' in page.text


def _saved_id(site):
    return re.search(r'value="open\.(\d+)"', site.text("playground"))[1]
