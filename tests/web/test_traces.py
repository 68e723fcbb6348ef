"""The traces pages, as a browser without JavaScript uses them."""

import html
import json
import re
import time

import pytest

from evalbook.demo import step_40_traces
from evalbook.traces.ingest import ingest_spans
from evalbook.traces.spans import Span
from tests.support.server import wait_for
from tests.support.site import Site
from tests.support.spans import (
    ROOT,
    START_NS,
    export_request,
    key_values,
    new_trace_id,
    root,
    send,
    send_trace,
    set_policy,
    span,
)

NO_PROMISE = {"id": "no-promise", "scorer": "contains", "config": {"value": "guarantee"}, "negate": True}
CALL = {"gen_ai.request.model": "small-1", "gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 100}


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.partition("<main")[2] or page)).split())


def listed(page):
    return [html.unescape(found) for found in re.findall(r'name="trace_id" value="([^"]*)"', page)]


def shown(site, trace_id, **query):
    return site.text("traces/trace", trace_id=trace_id, **query)


def upload(site, *files):
    return site.post("traces/connect", files=[("file", file) for file in files])


def store(api, spans):
    with api.server.app.app_context():
        assert not ingest_spans(api.actor, spans).rejected


def test_an_empty_list_says_where_to_point_an_exporter(site):
    page = words(site.text("traces"))
    assert f"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT='{site.server.url}/v1/traces'" in page
    assert "Authorization=Bearer%20$EVALBOOK_API_KEY" in page
    assert "Or upload exported traces" in page


def test_filters_are_in_the_address_and_pages_lose_no_trace(site, api):
    plain = [new_trace_id() for _ in range(55)]
    broken, recent = new_trace_id(), new_trace_id()
    send(api, *(root(trace_id, "Soon.", at_ms=at) for at, trace_id in enumerate(plain)))
    send(api, root(broken, input="A 100% refund", name="refund", at_ms=99), span(broken, CALL, status={"code": 2}))
    send(api, root(recent, "Hello", at_ms=(time.time_ns() - START_NS) // 10**6))
    for query in ({"errors": "true"}, {"name": "refund"}, {"model": "small"}, {"search": "0% REF"}, {"search": broken}):
        assert listed(site.text("traces", **query)) == [broken], query
    assert listed(site.text("traces", within="hour")) == [recent]
    assert "No trace matches" in site.text("traces", search="absent")
    assert site.get("traces", params={"within": "ever"}).status_code == 422

    first = site.text("traces", search="soon")
    second = site.text(html.unescape(re.search(r'rel="next" href="([^"]+)"', first)[1]))
    assert listed(first) + listed(second) == plain[::-1]
    every_match = site.post("traces/add?search=soon", {"every_match": "on"})
    assert listed(every_match.text) == plain[::-1]


@pytest.mark.parametrize(
    ("name", "spans", "tokens", "orphans"),
    [
        ("kagent_tempo", 86, "4,648 in 129 out", 9),
        ("rag_earnings_agent", 18, "629 in 19 out", 0),
        ("smol_deep_research_agent", 8, "17,952 in 7,122 out", 0),
    ],
)
def test_exported_files_open_with_their_published_counts(site, shared_data, name, spans, tokens, orphans):
    path = shared_data / "otlp" / "as-exported" / f"{name}.json"
    taken = upload(site, (path.name, path.read_bytes()))
    assert f"took {spans} spans of 1 trace." in words(taken.text)
    page = site.text(re.search(r'href="([^"]+)">Open the trace', taken.text)[1])
    assert f"{tokens} " in words(page)
    assert "Cost Unknown" in words(page)
    links = [html.unescape(link) for link in re.findall(r'hx-get="([^"]+)"', page.partition('id="spans"')[2])]
    assert (len(links), page.count(">no parent<")) == (spans, orphans)
    assert {site.get(link, headers={"HX-Request": "true"}).status_code for link in links} == {200}


def test_under_a_silent_root_the_answer_is_the_last_model_call(site, api):
    trace_id = new_trace_id()
    calls = [
        span(trace_id, CALL | {"gen_ai.prompt": "Where is it?", "gen_ai.completion": said}, at_ms=at)
        for at, said in enumerate(("Let me look.", "In Portland."))
    ]
    send(api, span(trace_id, id=ROOT, parent=None), *calls)
    assert "Input Where is it? Output In Portland. These are from the span" in words(shown(site, trace_id))


def test_an_upload_counts_refused_spans_and_names_a_bad_file(site):
    trace_id = new_trace_id()
    mixed = json.dumps(export_request([root(trace_id), span("not hex")]))
    response = upload(site, ("mixed.json", mixed), ("cut.json", mixed[:80]))
    assert response.status_code == 422
    assert "mixed.json: took 1 span of 1 trace, and refused 1 span. Span 2 was refused" in words(response.text)
    assert re.search(r'role="alert">cut\.json', response.text)
    page = site.text("traces")
    assert (listed(page), "1 malformed span refused" in page) == ([trace_id], True)
    assert "Choose a file of traces" in upload(site).text


def test_cost_is_unknown_until_the_model_has_a_price(site, api):
    trace_id = new_trace_id()
    send(api, root(trace_id, "Soon.", CALL), span(trace_id, CALL))
    assert "1,000 in 100 out Cost Unknown" in words(shown(site, trace_id))
    assert "1,100 unknown" in words(site.text("traces"))
    model = {"name": "Small", "model": "small-1", "base_url": f"{api.server.url}/unused"}
    api.post("models", model | {"prices": {"input": 2, "output": 10}})
    assert "Cost $0.0030" in words(shown(site, trace_id))
    assert "1,100 $0.0030" in words(site.text("traces"))


def test_a_span_shows_its_messages_events_links_and_reported_scores(site, api):
    trace_id, other, span_id = new_trace_id(), new_trace_id(), "00000000000000b2"
    told = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "x" * 20_001 + "the end"}]
    asked = [{"role": "assistant", "parts": [{"type": "tool_call", "name": "find_order", "arguments": {"n": 7}}]}]
    attributes = CALL | {"gen_ai.input.messages": json.dumps(told), "gen_ai.output.messages": json.dumps(asked)}
    scored = {"gen_ai.evaluation.name": "tone", "gen_ai.evaluation.score.label": "curt"}
    events = [{"name": "gen_ai.evaluation.result", "attributes": key_values(scored)}]
    call = span(trace_id, attributes, id=span_id, events=events, links=[{"traceId": other, "spanId": ROOT}])
    evaluator = span(trace_id, {"openinference.span.kind": "EVALUATOR", "output.value": '{"score": 0}'}, name="facts")
    send(api, root(trace_id, "Soon."), call, evaluator)

    page = words(shown(site, trace_id, span_id=span_id))
    for part in (
        "system Be brief.",
        'find_order {"n":7}',
        "tone curt",
        "facts 0",
        f"Link to trace {other}",
        "Cut after",
    ):
        assert part in page
    assert "the end" not in page
    assert "the end" in site.text("traces/span", trace_id=trace_id, span_id=span_id, whole=1)
    assert 'title="facts, as its sender reports it">0<' in site.text("traces")


def test_a_long_deep_trace_without_a_root_is_paged(site, api):
    content = {"name": "step", "attributes": {}}
    store(api, [Span("deep", f"s{n + 1}", f"s{n}", "ok", START_NS, START_NS, content) for n in range(1_200)])
    page = shown(site, "deep")
    assert "The root of this run has not arrived" in page
    assert "Spans 1 to 500 of 1,200" in page
    later = re.search(r'rel="next" href="([^"]+)"', page)[1]
    assert "Spans 501 to 1,000 of 1,200" in site.text(html.unescape(later))
    opened = shown(site, "deep", span_id="s1200")
    assert ("Spans 1,001 to 1,200" in opened, "Span s1200" in words(opened)) == (True, True)


def test_any_id_opens_and_hostile_text_stays_text(site, api):
    text, ids = '"><img src=x>{{ 7*7 }}\0\udc00', ["..", "a//b?c=d&e#f %2F+", '"><img src=x>', "connect"]
    content = {
        "name": text,
        "input": [{"role": text, "content": text}],
        "output": text,
        "status_message": text,
        "attributes": {text: text, "model": text, "gen_ai.evaluation.name": text, "evalbook.kind": "tool"},
        "events": [{"name": text, "attributes": {text: text}}],
        "links": [{"trace_id": text, text: text}, {"trace_id": 7}],
    }
    store(api, [Span(key, key, None, "error", START_NS, START_NS + 1, content) for key in ids])
    pages = [site.text("traces"), site.post("traces/add", {"trace_id": ids}).text]
    assert sorted(listed(pages[0])) == sorted(ids)
    for link in re.findall(r'href="([^"]+/traces/trace\?[^"]+)"', pages[0]):
        pages.append(site.text(html.unescape(link)))
        pages.append(site.text(html.unescape(re.search(r'hx-get="([^"]+/traces/span[^"]+)"', pages[-1])[1])))
    assert len(pages) == 10
    for page in pages:
        assert "&lt;img src=x&gt;{{ 7*7 }}" in page
        assert "<img src=x" not in page
        assert "\0" not in page
    assert site.get("traces/span", params={"trace_id": "..", "span_id": "\0"}).status_code == 404


def test_redacted_dropped_and_erased_values_are_said_to_be_so(site, api):
    trace_id = send_trace(api, "Mailed to ada@example.com today")
    suite = api.create_suite(checks=[{"id": "quick", "scorer": "latency", "config": {"max_ms": 500}}])
    api.evaluate(suite, execution_mode="trace_replay", trace_ids=[trace_id])
    page = shown(site, trace_id, span_id=ROOT)
    assert ("ada@" in page, '<mark class="placeholder">' in page) == (False, True)
    assert "Redaction changed: attributes › output.value" in words(page)
    for change, said in (({"bodies": "none"}, "Dropped"), ({"bodies": "full", "retention_days": 0}, "Erased")):
        set_policy(api, **change)
        span_page = site.text("traces/span", trace_id=trace_id, span_id=ROOT)
        for page in (shown(site, trace_id), site.text("traces"), span_page):
            assert (said in page, "Mailed" in page) == (True, False)
        assert "It is left out" in site.text("traces/add", trace_id=trace_id)
        wait_for(lambda: "Mailed" not in json.dumps(api.cases(api.list("evaluations")[0])), "the erasure")
        assert "✓ quick" in words(shown(site, trace_id))
    api.evaluate(suite, execution_mode="trace_replay", trace_ids=[trace_id])
    assert words(shown(site, trace_id)).count(suite["name"]) == 1


def test_a_replay_shows_on_the_list_the_trace_and_the_report(site, api):
    good, bad = send_trace(api, "Soon."), send_trace(api, "I guarantee it.")
    suite = api.create_suite(checks=[NO_PROMISE], modes=["release_gate", "online"])
    gate = api.create_suite(checks=[NO_PROMISE], modes=["release_gate"], name="Only a gate")
    form = {"trace_id": [good, bad], "confirmed": "true"}
    refused = site.post("traces/replay", form | {"suite_id": gate["id"], "label": "Monday"})
    assert (refused.status_code, 'value="Monday"' in refused.text, "Only a gate" in refused.text) == (422, True, False)
    assert site.post("traces/replay", {"trace_id": list(map(str, range(501)))}).status_code == 422
    assert site.post("traces/replay").status_code == 422

    assert site.post("traces/replay", form | {"suite_id": suite["id"]}).ok
    (evaluation,) = api.list("evaluations")
    body = api.report(evaluation)["body"]
    assert (body["verdict"], body["mode"], body["execution_mode"]) == ("fail", "online", "trace_replay")
    assert "It fails no-promise" in words(shown(site, bad))
    assert "It fails" not in shown(site, good)
    assert "I guarantee it. ✕ 0 of 1" in words(site.text("traces"))
    assert "Soon. ✓ 1 of 1" in words(site.text("traces"))


def test_traces_become_examples_and_a_suite_moves_on_to_them(site, api):
    first, second, left_out = (send_trace(api, "No.", input=question) for question in ("A?", "B?", "C?"))
    dataset = api.create_dataset({"q1": "yes"})
    suite = api.create_suite(dataset=dataset)
    gate = api.create_suite(dataset=dataset, modes=["release_gate"])
    member = site.as_role("member")
    form = {"trace_id": [first, second, left_out], "confirmed": "true", "dataset_id": dataset["id"], "keep": [0, 1]}
    form |= {"expected.0": "007\r\nyes", "expected.1": '{"a": 1', "is_json.1": "true"}
    refused = member.post("traces/add", form)
    assert (refused.status_code, "This is not JSON" in refused.text, "007" in refused.text) == (422, True, True)

    added = member.post("traces/add", form | {"expected.1": '{"a": 1}'})
    examples = {
        each["id"]: (each["input"], each["expected"]) for each in api.list(f"datasets/{dataset['id']}/examples")
    }
    assert examples == {"q1": ("q1", "yes"), first: ("A?", "007\nyes"), second: ("B?", {"a": 1})}
    assert "already has this trace" in member.post("traces/add", form | {"keep": [0, 2]}).text

    (move,) = re.findall(r'action="([^"]+/traces/added/[^"]+)"', added.text)
    assert member.post(f"{move.rpartition('/')[0]}/{gate['id']}").status_code == 403
    assert member.post(move).ok
    assert f"{suite['name']} is now at version 2" in member.post(move).text
    body = api.evaluate(suite, {"q1": "yes", first: "No.", second: {"a": 1}})
    assert api.statuses(body) == {"q1": "pass", first: "fail", second: "pass"}


def test_a_suite_whose_checks_would_pass_over_the_example_says_so(site, api):
    dataset = api.create_dataset([{"id": "q1", "input": "Cost?", "metadata": {"topic": "prices"}}])
    api.create_suite(dataset=dataset, checks=[NO_PROMISE | {"where": {"topic": "prices"}}])
    for topic, is_warned in (("returns", True), ("prices", False)):
        form = {"trace_id": send_trace(api, "No.", {"topic": topic}), "dataset_id": dataset["id"], "keep": 0}
        added = site.post("traces/add", form | {"confirmed": "true"})
        assert ("Use version" in added.text, "no more examples than now" in added.text) == (True, is_warned)


def test_the_api_adds_traces_and_a_new_name_never_replaces_a_dataset(api_on_both):
    api = api_on_both
    first, second = send_trace(api, "No."), send_trace(api, "No.")
    made = api.post("trace-examples", {"name": "Bad runs", "traces": [{"trace_id": first.upper(), "expected": 0}]})
    more = {"traces": [{"trace_id": second}]}
    assert api.refusal("trace-examples", more | {"name": "Bad runs"})["code"] == "NAME_TAKEN"
    assert api.refusal("trace-examples", more)["code"] == "INVALID"
    assert api.refusal("trace-examples", {"name": "X", "traces": [{"trace_id": "\0"}]})["code"] == "TRACE_NOT_RELEASED"
    assert api.post("trace-examples", more | {"dataset_id": made["id"]})["version"] == 2
    examples = api.list(f"datasets/{made['id']}/examples")
    assert [(example["id"], example["expected"]) for example in examples] == [(first, 0), (second, None)]

    api.evaluate(api.create_suite(checks=[NO_PROMISE]), execution_mode="trace_replay", trace_ids=[first])
    assert "✓ 1 of 1" in words(Site(api.server, api.actor).text("traces"))


def test_a_viewer_only_reads_and_another_project_sees_nothing(site, api, stranger):
    trace_id = send_trace(api, "I guarantee it.")
    viewer, outsider = site.as_role("viewer"), Site(site.server, stranger.actor)
    for page in (viewer.text("traces"), shown(viewer, trace_id)):
        assert ("I guarantee it." in page, "Add to dataset" in page) == (True, False)
    assert viewer.get("traces/add", params={"trace_id": trace_id}).status_code == 403
    for path in ("traces/trace", "traces/span"):
        assert outsider.get(path, params={"trace_id": trace_id, "span_id": ROOT}).status_code == 404
    assert "I guarantee" not in outsider.text("traces/add", trace_id=trace_id)
    theirs = {"dataset_id": stranger.create_dataset({"q": "a"})["id"], "traces": [{"trace_id": trace_id}]}
    assert api.refusal("trace-examples", theirs)["status"] == 404

    send(stranger, root(trace_id, "I guarantee it."))
    stranger.evaluate(stranger.create_suite(checks=[NO_PROMISE]), execution_mode="trace_replay", trace_ids=[trace_id])
    assert "no-promise" in shown(outsider, trace_id)
    assert "no-promise" not in shown(site, trace_id)


def test_an_admin_tries_and_saves_the_capture_policy(site, api):
    form = {"bodies": "redacted", "patterns": "ACC-[0-9]+ \r\n\r\n", "retention_days": "7", "release_to_judges": "true"}
    tried = site.post("settings/capture", form | {"try": "true", "sample": "<b>ACC-12 is open"})
    assert '&lt;b&gt;<mark class="placeholder">[redacted:pattern]</mark> is open' in tried.text
    assert 'value="7"' in tried.text
    bad = site.post("settings/capture", form | {"patterns": "fine\r\n\r\n(open"})
    assert (bad.status_code, "Line 3" in bad.text, "(open" in bad.text) == (422, True, True)
    assert site.post("settings/capture", form | {"retention_days": ""}).status_code == 422
    member = site.as_role("member")
    assert (member.post("settings/capture", form).status_code, ">Save<" in member.text("settings/capture")) == (
        403,
        False,
    )
    assert api.get("capture-policy")["patterns"] == []

    assert "erased after 7 days" in site.post("settings/capture", form).text
    saved = {"patterns": ["ACC-[0-9]+"], "release_to_evaluations": False, "release_to_judges": True}
    assert api.get("capture-policy").items() >= saved.items()
    assert "kept for good" in site.post("settings/capture", form | {"keep_for_good": "true"}).text


def test_the_demo_adds_its_traces_once(api):
    with api.server.app.app_context():
        step_40_traces.add(api.actor)
        first = api.list("traces")
        step_40_traces.add(api.actor)
    counts = [[(trace["trace_id"], trace["span_count"]) for trace in found] for found in (first, api.list("traces"))]
    assert (len(first), counts[0]) == (32, counts[1])
    (suite,) = api.list("suites")
    body = api.evaluate(suite, execution_mode="trace_replay", trace_ids=[trace["trace_id"] for trace in first])
    assert list(api.statuses(body, "no-false-promise").values()).count("fail") == 3
