import json
import secrets

import pytest

from evalbook.traces.redaction import capture
from tests.support.bundles import verify
from tests.support.installation import is_anywhere, is_kept
from tests.support.server import wait_for
from tests.support.spans import key_values, new_trace_id, root, send, send_trace, set_policy, span

CHANGED = {
    "write to josé.b+x@mail.example.co.uk.": "write to [redacted:email].",
    "a\nsk-proj-abcdefghijklmnop1234 b": "a\n[redacted:key] b",
    "Authorization: Bearer abc123def456": "Authorization: Bearer [redacted:token]",
    "Authorization: Basic YWRhOmh1bnRlcjI=": "Authorization: Basic [redacted:secret]",
    '[["Authorization", "Basic YWRhOmh1bnRlcjI="]]': '[["Authorization","Basic [redacted:secret]"]]',
    "-H 'Authorization: Bot 8f3kd93kfmx0' x": "-H 'Authorization: Bot [redacted:token]' x",
    "Authorization: Api-Key 8f3kd93kfmx0": "Authorization: [redacted:secret] [redacted:token]",
    "Cookie: theme=light; id=8f3kd93kfmx0\nHost: a": "Cookie: [redacted:secret]\nHost: a",
    "{b'password': b'hunter22'}": "{b'password': b'[redacted:secret]'}",
    "postgres://app:hunter2@db/x": "postgres://app:[redacted:secret]@db/x",
    "DB_PASSWORD=hunter22&x=1": "DB_PASSWORD=[redacted:secret]&x=1",
    "4111 1111 1111 1111 123 or 378282246310005": "[redacted:card] 123 or [redacted:card]",
    '{"api_key": "a b", "n": 4111111111111111}': '{"api_key":"[redacted:secret]","n":"[redacted:card]"}',
    '["ada\\u0040example.com"]': '["[redacted:email]"]',
    json.dumps([json.dumps({"Token": 5})]): json.dumps(['{"Token":"[redacted:secret]"}']),
    '{"password": "cut sh': '{"password": "[redacted:secret]',
    "-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----!": "[redacted:key]!",
}
# As agents' tool calls and logs spell them, with § for the secret.
SPELLINGS = r"""
curl -sS -d 'a=1; b=2' https://x -u ada:§ | jq
curl --user "ada:§" -b 'id=§' x
curl -u §: x
mysql -u root -p§ db && redis-cli -a § ping && sshpass -p § ssh x
docker login -u ada -p § && tool --api-key "§"
echo § | docker login --password-stdin
DB_PASS=§ STRIPE_KEY=§ API_KEY_PROD=§ SECRET_KEY_BASE=§
Server=x;Pwd=§;AccountKey=§
machine x login ada password §
ALTER USER ada IDENTIFIED BY '§'
<password>§</password>
password: str = "§"; os.environ["API_KEY"] = "§"; get(url, auth=("ada", "§"))
https://§@localhost/a?sig=§ and root:§@tcp(db)/x
{"command":["curl","-u","ada","--password","§"],"headers":[["X-Api-Key","§"]]}
{"env":[{"value":"§","name":"DB_PASSWORD"}],"cookies":"§"}
""".strip().splitlines()
CHANGED |= {
    line.replace("§", "Zq7hunter2Zq7hunter2"): line.replace("id=§", "§").replace("§", "[redacted:secret]")
    for line in SPELLINGS
} | {
    "curl x \\\n  -u ada:pw": "curl x \\\n  -u ada:[redacted:secret]",
    "PASSWORD=root DB_PASS=ab&cd x": "PASSWORD=[redacted:secret] DB_PASS=[redacted:secret] x",
    "- name: DB_PASSWORD\n  value: letmein": "- name: DB_PASSWORD\n  value: [redacted:secret]",
    "mysql://app:a/b@db/x": "mysql://app:[redacted:secret]@db/x",
    "smtp://ada@example.com:pw@mail": "smtp://[redacted:email]:[redacted:secret]@mail",
    'Cookie: a="b"; id="c1"': "Cookie: [redacted:secret]",
}
UNCHANGED = ["4111 1111 1111 1112", "0.4111111111111111", "task-management-system-design", '{"max_tokens": 5}', "a@1.2"]
UNCHANGED += ["Basic Only, basic training and basic understanding"]
UNCHANGED += [
    'curl -u "$USER:$PASS" -b cookies.txt x && docker run -u app:app --name mysql -p3306:3306 mysql',
    "mysql -u root -p shop; psql --no-password shop2024db; find /var/lib/mysql -print",
    "Use the --password option or --token <token>. The password is incorrect.",
    "PWD=/home/ada2024 SORT_KEY=created_at TOKEN_URL=https://x/v2 http://localhost:3000/@vite/client",
    "first_pass: gpt-4o-mini SORT_KEY=created_2024 --eos-token END; give --password on the command line",
    '{"first_pass":"gpt-4o-mini"}',
    "--- PASS: TestSha256Sum; Token::Identifier(name); connect(password=pw)",
    '{"required":["password","username"],"name":"token","pass":"yes","cookies":12}',
]


@pytest.mark.parametrize(("text", "cleaned"), [*CHANGED.items(), *zip(UNCHANGED, UNCHANGED, strict=True)])
def test_redaction_changes_secrets_and_nothing_else(text, cleaned):
    once = capture({"name": "n", "attributes": {"a": text}}, "redacted", [])
    assert (once.content["attributes"]["a"], bool(once.redacted)) == (cleaned, text != cleaned)
    assert capture(once.content, "redacted", []).redacted == []


def test_a_redacted_or_dropped_value_is_nowhere(api):
    kept, private, dropped = (f"q{secrets.token_hex(6)}" for _ in range(3))
    set_policy(api, patterns=[r"^CUST-\w+"])
    address = f"{private}@example.com"
    attributes = {"x.api_key": private, address: [{"to": address}], "id": f"CUST-{private}", "plain": kept}
    attributes["process.command_args"] = ["curl", "-u", f"ada:{private}"]
    events = [{"name": address, "attributes": key_values({"body": json.dumps({"password": [private]})})}]
    first = send_trace(api, address, attributes, name=address, events=events, status={"code": 2, "message": address})
    assert [is_anywhere(api.server, text) for text in (kept, private)] == [True, False]
    set_policy(api, bodies="none")
    attributes = {"custom": dropped, "llm.token_count.prompt": 3}
    second = send_trace(api, dropped, attributes, events=[{"name": dropped}], status={"message": dropped})
    assert api.get(f"traces/{second}")["usage"]["input_tokens"] == 3
    assert kept not in json.dumps(api.get(f"traces/{first}"))
    assert not is_anywhere(api.server, dropped)


def test_only_an_admin_sets_a_valid_policy(api):
    defaults = {"bodies": "redacted", "release_to_evaluations": True, "release_to_judges": False}
    assert api.get("capture-policy").items() >= defaults.items()
    assert api.as_role("member").refusal("capture-policy", {"bodies": "full"}, "PUT")["status"] == 403
    for body in ({"bodies": "some"}, {"patterns": ["("]}, {"retention_days": -1}, {"body": "none"}):
        assert api.refusal("capture-policy", body, "PUT")["status"] == 422


def test_retention_erases_every_copy_and_bundles_still_verify(api_on_both):
    api, body = api_on_both, f"q{secrets.token_hex(6)}"
    trace_id = send_trace(api, f"{body} " * 2_000, input=body)
    others = [root(new_trace_id(), body) for _ in range(150)]
    send(api, *others)
    suite = api.create_suite({"a": "other", "b": "other"})
    quoting = api.create_suite(checks=[{"id": "answer", "scorer": "regex", "config": {"pattern": "^x"}}])
    api.evaluate(quoting, execution_mode="trace_replay", trace_ids=[other["traceId"] for other in others])
    replay = api.evaluate(suite, execution_mode="trace_replay", trace_ids=[trace_id])
    running = api.start(suite, [{"example_id": "a", "trace_id": trace_id}], more=True)
    wait_for(lambda: api.statuses(running) == {"a": "fail"})
    assert body in api.cases(running)[0]["results"][0]["reason"]

    set_policy(api, retention_days=0)
    wait_for(lambda: body not in json.dumps([api.cases(replay), api.cases(running)]), "the copies to be erased")
    send(api, span(trace_id, {"input.value": body}))
    set_policy(api, retention_days=None)
    trace = api.get(f"traces/{trace_id}")
    assert (trace["bodies"], trace["span_count"], body in json.dumps(trace)) == ("erased", 2, False)
    wait_for(lambda: not is_kept(api.server, body), "the rows")

    api.post(f"evaluations/{running['id']}/outputs", {"outputs": [{"example_id": "b", "trace_id": trace_id}]})
    api.report(running)
    assert api.statuses(running) == {"a": "fail", "b": "unsupported"}
    assert verify(api, api.bundle(replay)).cases_not_scored_again == 1
    assert verify(api, api.bundle(running)).cases == 2
