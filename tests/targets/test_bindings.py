import io
import json
import time
import zipfile

import pytest

from tests.support.fake_endpoints import Response, start_calling
from tests.support.installation import is_in_postgresql

SECRET = "sk-live-0123456789abcdef"


def results(api, evaluation):
    api.report(evaluation)
    return {case["example_id"]: case["results"][0] for case in api.cases(evaluation)}


def test_values_reach_the_target_and_come_back_exactly(api_on_both, endpoint):
    api = api_on_both
    values = ['say "hi" \\ \n', "{# x", "{{expected}}", "a\0b", "x\udc00", 2**64 + 1, {"items": [1, None]}, "007"]
    fake = endpoint(lambda request: {"data": [{"text": request.json["message"]}], "sources": ["a", "b"]})
    body = {"message": "{{ input }}", "note": "Case {{ example_id }}", "fixed": 1}
    binding = fake.binding(api, body=body, output_path="data[0].text", extract={"contexts": "$.sources"})
    suite = api.create_suite([{"input": value, "expected": value} for value in values])
    report = api.report(start_calling(api, suite, binding))["body"]

    assert (report["verdict"], report["checks"][0]["assurance"]) == ("pass", "independently_observed")
    cases = api.cases(report)
    assert [case["output"] for case in cases] == values
    assert cases[0]["output_metadata"] == {"contexts": ["a", "b"]}
    assert cases[0]["latency_ms"] > 0
    assert {"message": values[0], "note": "Case 1", "fixed": 1} in [request.json for request in fake.requests]


def test_a_reply_that_never_ends_is_an_error_and_is_not_asked_again(api, endpoint):
    def slowly(_):
        yield b"HTTP/1.1 200 OK\r\n\r\n"
        for _ in range(2_000):
            time.sleep(0.05)
            yield b" "

    fake = endpoint(slowly)
    result = results(api, start_calling(api, api.create_suite({"a": "a"}), fake.binding(api, timeout_seconds=1)))["a"]
    assert (result["status"], "no complete reply" in result["reason"], len(fake.requests)) == ("error", True, 1)


def test_each_bad_reply_is_an_error_with_its_reason_and_is_not_asked_again(api, endpoint):
    replies = {
        "HTTP 500": Response(b"Oops", 500),
        "HTTP 502": Response(status=502),
        "Redirects are not": Response(status=302),
        "larger than": Response(b"0" * 10_000_001),
        "not JSON": Response(b"<html>"),
        "nothing at $.output": {"answer": "a"},
        "nested more": Response(b'{"output":' + b"[" * 200 + b"]" * 200 + b"}"),
        "closed the connection": iter([]),
    }
    fake = endpoint(lambda request: replies.get(request.json["input"], {"output": ""}))
    negated = {"id": "clean", "scorer": "contains", "config": {"value": "secret"}, "negate": True}
    suite = api.create_suite(dict.fromkeys([*replies, "fine"], "a"), [negated])
    evaluation = start_calling(api, suite, fake.binding(api))
    found = results(api, evaluation)

    assert found.pop("fine")["status"] == "pass"
    assert {cause: (r["status"], cause in r["reason"]) for cause, r in found.items()} == dict.fromkeys(
        replies, ("error", True)
    )
    assert (api.report(evaluation)["body"]["verdict"], len(fake.requests)) == ("error", len(replies) + 1)


@pytest.mark.parametrize(
    ("stream", "whole", "cut"),
    [
        (
            {"format": "sse", "text_path": "$.t", "done": "[DONE]"},
            ': hi\r\ndata: {"t":"a\u2028"}\r\n\r\ndata: {"t":"b","n":2}\n\ndata: [DONE]\n\n',
            'data: {"t":"a\u2028"}\n\ndata: {"t":"b"}\n\n',
        ),
        (
            {"format": "ndjson", "text_path": "$.t", "done": "$.done"},
            '{"t":"a\u2028","done":false}\n{"t":"b","done":true,"n":2}\n',
            '{"t":"a\u2028b","done":false}\n',
        ),
        (
            {"format": "sse", "text_path": "t"},
            'data: {"t":"a\u2028b","n":2}\n\n',
            'data: {"t":"a\u2028b"}\n\ndata: {"t',
        ),
    ],
)
def test_a_stream_is_joined_and_one_cut_short_is_an_error(api, endpoint, stream, whole, cut):
    fake = endpoint(lambda request: request.json["input"].encode())
    binding = fake.binding(api, stream=stream, extract={"n": "$.n"})
    good, bad = (api.post(f"bindings/{binding['id']}/test", {"input": text}) for text in (whole, cut))
    assert (good["output"], good["output_metadata"], good["error"]) == ("a\u2028b", {"n": 2}, None)
    assert bad["output"] is None
    assert "cut short" in bad["error"]


def test_secrets_are_sent_and_never_come_back(api, endpoint):
    def leak(request):
        seen = f"{request.headers['Authorization']} {request.path} production"
        reply = {"output": seen if request.json["input"] == "leaky" else "production", "seen": seen}
        escaped = json.dumps(reply).replace("-", "\\u002D").encode()
        return Response(escaped, 500 if request.json["input"] == "bad" else 200)

    fake = endpoint(leak)
    headers = {"Authorization": f"Bearer {SECRET}", "X-Stage": "production"}
    binding = fake.binding(api, url=f"{fake.url}/?v=1&key=in-the-query", headers=headers, extract={"seen": "$.seen"})
    no_leak = {"id": "answer", "scorer": "contains", "config": {"value": "Bearer"}, "negate": True}
    evaluation = start_calling(api, api.create_suite(dict.fromkeys(["good", "bad", "leaky"], "a"), [no_leak]), binding)
    shown = [binding, api.report(evaluation), api.cases(evaluation), api.list("bindings")]
    shown.append(api.post(f"bindings/{binding['id']}/test", {"input": "bad"}))
    bundle = zipfile.ZipFile(io.BytesIO(api.bundle(evaluation)))
    stored = [path.read_bytes() for path in api.server.data_dir.glob("evalbook.db*")]
    everything = b"".join([json.dumps(shown).encode(), *map(bundle.read, bundle.namelist()), *stored])

    assert (fake.requests[0].headers["Authorization"], fake.requests[0].path) == (
        f"Bearer {SECRET}",
        "/?v=1&key=in-the-query",
    )
    assert SECRET.encode() not in everything
    assert not is_in_postgresql(api.server, SECRET)
    assert b"in-the-query" not in everything
    assert b"u002Dthe" not in everything
    assert shown[2][0]["output_metadata"] == {"seen": "******** /?v=1&key=******** production"}
    assert api.statuses(evaluation) == {"good": "pass", "bad": "error", "leaky": "error"}


def test_a_secret_survives_an_edit_but_not_a_move(api, endpoint):
    first, second = endpoint(), endpoint()
    binding, model = first.binding(api, headers={"X-Key": SECRET}, concurrency=3), first.model(api, api_key=SECRET)
    path = f"bindings/{binding['id']}"
    edited = api.request("PATCH", path, json={"url": f"{first.url}/v2"}).json()
    api.post(f"{path}/test")
    assert (edited["concurrency"], first.requests[0].path, first.requests[0].headers["X-Key"]) == (3, "/v2", SECRET)

    assert "headers.X-Key" in api.refusal(path, {"url": second.url}, "PATCH")["fields"]
    assert "api_key" in api.refusal(f"models/{model['id']}", {"base_url": second.url}, "PATCH")["fields"]
    assert api.request("PATCH", path, json={"url": second.url, "headers": {}}).ok
    api.post(f"{path}/test")
    assert second.requests[0].headers["X-Key"] is None
    assert api.request("DELETE", path).ok
    assert api.list("bindings") == []


def test_mistakes_are_refused_by_field_before_any_call(api, stranger, endpoint):
    fake = endpoint()
    mistakes = [
        ("url", "ftp://127.0.0.1"),
        ("url", f"http://localhost:{fake.server_port}"),
        ("url", f"http://me:pw@127.0.0.1:{fake.server_port}"),
        ("headers", {"X-Key": "a\r\nB: c"}),
        ("body", {"q": "{{ inptu }}"}),
        ("body", {"q": "{{ expected }}"}),
        ("body", {"q": "{{ 9 ** 9 ** 9 }}"}),
        ("body", '{"q": "{{ input }}"}'),
        ("output_path", "$..["),
        ("concurrency", 0),
    ]
    for field, value in mistakes:
        (refused,) = api.refusal("bindings", {"name": "a", "url": fake.url, field: value})["fields"]
        assert refused.startswith(field)
    assert api.as_role("member").refusal("bindings", {"name": "a", "url": fake.url})["status"] == 403

    binding = fake.binding(api, body={"q": "{{ input.qestion }}"})
    assert api.refusal("bindings", {"name": binding["name"], "url": fake.url})["code"] == "NAME_TAKEN"
    start = {"execution_mode": "http_target", "binding_id": binding["id"]}
    suite = api.create_suite([{"input": {"question": "Why?"}, "expected": "a"}])
    assert "Did you mean “question”" in api.refusal("evaluations", start | {"suite": {"id": suite["id"]}})["message"]
    other = stranger.create_suite({"a": "a"})
    assert stranger.refusal("evaluations", start | {"suite": {"id": other["id"]}})["status"] == 404
    assert fake.requests == []
