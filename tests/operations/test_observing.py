import json
import re
from datetime import timedelta

import requests
from prometheus_client.parser import text_string_to_metric_families

from evalbook.application import create_app
from evalbook.platform.database import add, transaction
from evalbook.platform.outbox import Message
from evalbook.platform.settings import Settings
from evalbook.rules.times import now
from tests.support.site import PASSWORD


def metrics(text):
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {
        " ".join([sample.name.removeprefix("evalbook_"), *sample.labels.values()]): sample.value for sample in samples
    }


def test_the_page_and_the_metrics_show_workers_and_only_this_projects_work(api, site, stranger):
    suite = api.create_suite({"a": "1", "b": "2"})
    api.evaluate(suite, {"a": "1", "b": "2"})
    api.start(suite)
    stranger.start(stranger.create_suite({"a": "1"}))

    figures = metrics(api.as_role("viewer").request("GET", "metrics").text)

    wanted = {"problems": 0, "processes sweeper": 1, "cases_left": 2, "reports_total completed pass": 1}
    assert wanted.items() <= figures.items()
    assert figures["processes worker"] >= 3
    assert "Everything is running" in site.text("settings/health")
    assert site.as_role("member").get("settings/health").status_code == 403

    texts = dict.fromkeys(("kind", "title", "channel", "webhook_id", "url", "body_json"), "")
    times = {"created_at": now() - timedelta(hours=1), "due_at": now() + timedelta(days=1)}
    with api.server.app.app_context(), transaction():
        add(Message(project_id=api.project_id, about_id=0, channel_id=0, **texts, **times))
    assert "A delivery has not got through for 6" in site.text("settings/health")


def test_without_redis_work_is_still_accepted_and_health_says_what_is_wrong(api, tmp_path):
    settings = Settings(api.server.data_dir, api.server.database_url, f"unix://{tmp_path}/absent.sock")
    client, key = create_app(settings).test_client(), {"Authorization": f"Bearer {api.key}"}
    body = {"suite": {"id": api.create_suite({"a": "1"})["id"]}, "outputs": [{"example_id": "a", "output": "1"}]}

    started = client.post("/api/v1/evaluations", json=body, headers=key).json

    assert {"queue_up": 0, "problems": 1}.items() <= metrics(client.get("/api/v1/metrics", headers=key).text).items()
    assert api.report(started)["body"]["verdict"] == "pass"


def test_behind_a_tls_proxy_with_json_logs(start_server):
    public = "https://evalbook.example.com"
    server = start_server(EVALBOOK_PUBLIC_URL=public, EVALBOOK_PROXIES=1, EVALBOOK_LOG_FORMAT="json")
    link = re.search(f"{public}(/join/\\S+)", server.log())[1]

    form = requests.get(server.url + link, headers={"X-Request-Id": "from-the-proxy"})
    assert "Secure" in form.headers["Set-Cookie"]
    assert "max-age" in form.headers["Strict-Transport-Security"]
    assert form.headers["X-Request-Id"] == "from-the-proxy"

    def post(path, address="198.51.100.1", **fields):
        # The proxy adds the last address. Whatever stands before it, the visitor wrote.
        headers = {"Cookie": form.headers["Set-Cookie"].partition(";")[0], "Referer": f"{public}{path}"}
        fields["csrf_token"] = re.search(r'name="csrf_token" value="([^"]+)"', form.text)[1]
        headers["X-Forwarded-For"] = f"{fields['password']}, {address}"
        return requests.post(server.url + path, fields, headers=headers, allow_redirects=False).status_code

    assert post(link, name="Admin", email="admin@example.com", password=PASSWORD) == 303
    assert [post("/sign-in", email="admin@example.com", password=str(n)) for n in range(6)] == [401] * 5 + [429]
    assert post("/sign-in", "198.51.100.2", email="admin@example.com", password=PASSWORD) == 303

    lines = [json.loads(line) for line in server.log().splitlines() if line.startswith("{")]
    assert {"request_id": "from-the-proxy", "route": "/join/<token>", "status": 200}.items() <= lines[0].items()
    assert link not in json.dumps(lines)


def test_a_forwarded_address_is_ignored_unless_a_proxy_was_declared(server, site):
    def guess(number):
        form = {"email": site.email, "password": "wrong"}
        return site.post("/sign-in", form, headers={"X-Forwarded-For": f"198.51.100.{number}"}).status_code

    assert [guess(number) for number in range(6)][-1] == 429
