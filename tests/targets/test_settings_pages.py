import pytest

from tests.support.fake_endpoints import Response, completion

SECRET = "Bearer s3cret-value-0001"


def test_an_endpoint_is_added_tried_changed_and_deleted_without_showing_its_secret(api, site, endpoint):
    target = endpoint(
        lambda request: {"text": "<b>four</b>", "docs": ["one"], "sent": request.headers["Authorization"]}
    )
    form = {
        "name": "Assistant",
        "url": target.url,
        "body": '{"message":\r\n "{{ input.question }}"}',
        "output_path": "$.text",
        "extract.name": ["contexts", "absent", ""],
        "extract.value": ["$.docs", "$.nothing", ""],
        "headers.name": ["Authorization", "X-Stage"],
        "headers.value": [SECRET, "test"],
    }
    created = site.post("settings/endpoints/new", form)
    path = f"settings/endpoints/{api.list('bindings')[0]['id']}"
    changed = site.post(path, form | {"headers.name": ["Authorization", ""], "headers.value": ["", ""]})
    refused = site.post(path, form | {"concurrency": "0"})
    tried = site.post(f"{path}/test", {"input": '{"question": "2+2"}', "input_is_json": "true"})

    assert [page.status_code for page in (created, changed, refused, tried)] == [200, 200, 422, 200]
    assert not any("s3cret" in page.text for page in (created, changed, refused, tried))
    (request,) = target.requests
    assert request.json == {"message": "2+2"}
    assert (request.headers["Authorization"], request.headers["X-Stage"]) == (SECRET, None)
    assert all(text in tried.text for text in ("&lt;b&gt;four", "[&#34;one&#34;]", "Not found"))

    target.answer = lambda _: Response(b"down", 500)
    assert "HTTP 500" in site.post(f"{path}/test", {"input": '{"question": 1}', "input_is_json": "true"}).text
    assert "Assistant" in site.text("settings/endpoints")
    assert "No endpoints yet" in site.post(f"{path}/delete").text


def test_a_model_keeps_its_key_until_it_is_removed(api, site, endpoint):
    server = endpoint(lambda _: completion("Hello."))
    form = {"name": "small", "base_url": server.url, "model": "small-1", "parameters": '{"temperature": 0}'}
    form |= {"prices.input": "1", "prices.output": "2", "token_cap": "64", "token_cap_name": "max_completion_tokens"}
    site.post("settings/models/new", form | {"api_key": "s3cret-key-0001"})
    path = f"settings/models/{api.list('models')[0]['id']}"

    assert 'value="64"' in site.post(path, form).text
    assert "100 in, 10 out · $0.00012" in site.post(f"{path}/test", {"input": "Hi"}).text
    assert "1 / 2" in site.text("settings/models")
    site.post(path, form | {"remove_api_key": "true", "prices.input": "", "prices.output": ""})
    assert "cost unknown" in site.post(f"{path}/test", {"input": "Hi"}).text

    assert [request.headers["Authorization"] for request in server.requests] == ["Bearer s3cret-key-0001", None]
    assert server.requests[0].json.items() >= {"temperature": 0, "max_completion_tokens": 64}.items()


@pytest.mark.parametrize(
    ("tab", "typed", "problem"),
    [
        ("endpoints", {"body": '{"message": {{ input }}}'}, "Put a template in quotes"),
        ("endpoints", {"body": '{"message": "{{ expected }}"}'}, "give the answer away"),
        ("endpoints", {"stream.format": "sse"}, "stream.text_path"),
        ("endpoints", {"headers.name": "X-Key", "headers.value": ""}, "X-Key: Enter the value"),
        ("endpoints", {"extract.name": ["a", "a"], "extract.value": ["$.a", "$.b"]}, "Row 2 needs a name"),
        ("models", {"prices.input": "1"}, "prices.output"),
        ("models", {"token_cap": "many"}, "whole number"),
        ("models", {"parameters": "[1]"}, "Must be a JSON object"),
    ],
)
def test_a_refused_form_keeps_what_was_typed_and_marks_the_field(site, tab, typed, problem):
    url = site.server.url
    page = site.post(f"settings/{tab}/new", {"name": "Kept", "url": url, "base_url": url, "model": "m"} | typed)
    assert page.status_code == 422
    assert all(text in page.text for text in (problem, 'value="Kept"', 'aria-invalid="true"'))


def test_only_an_admin_manages_targets(api, site, endpoint):
    target, member = endpoint(), site.as_role("member")
    path = f"settings/endpoints/{target.binding(api)['id']}"
    answers = [
        member.get("settings/models"),
        member.get(path),
        member.post(f"{path}/test"),
        member.post(f"{path}/delete"),
    ]
    assert ({answer.status_code for answer in answers}, target.requests) == ({403}, [])
