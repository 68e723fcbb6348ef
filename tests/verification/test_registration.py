"""What admins register, and what admission and suites refuse."""

import base64
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.runner import Repository, command

COMMIT = {"kind": "repository_change", "repository_full_name": "acme/api", "commit_sha": "a" * 40}


def test_a_clone_url_is_never_an_option_or_a_command(api):
    refused = ["--upload-pack=x", "-u", "ext::sh -c x", "ext::x", "fd::3", "ssh://-oProxyCommand=x/a", "-o@host:a"]
    refused += ["ssh://-o@host/a", "host:-a", "../a", "ftp://host/a", "https://host/a?token=s3cret", "a\nb"]
    refused += [
        "ssh://git:s3cret@host/a",
        "https://me:s3cret%0a@host/a",
        "https://me:s3cret/x@host/a",
        "me:s3cret@host:a",
    ]
    for url in refused:
        error = api.refusal("repositories", {"full_name": "acme/api", "clone_url": url})
        assert (list(error["fields"]), "s3cret" in error["message"]) == (["clone_url"], False), url
    for url in ("git@example.com:acme/api.git", "ssh://git@example.com:2222/a", "/srv/git/a b", "file:///srv/git/a"):
        assert api.post("repositories", {"full_name": url, "clone_url": url})["clone_url"] == url


@pytest.fixture
def private_host(tmp_path):
    """Serves tmp_path to git, for one password."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == f"Basic {base64.b64encode(b'ci:s3cret/$x').decode()}":
                return super().do_GET()
            if self.headers["Authorization"] and "tattler" in self.path:
                self.send_response(403)
                self.send_header("Content-Type", "text/plain")
                self.end_headers()
                return self.wfile.write(b"Refused " + base64.b64decode(self.headers["Authorization"].split()[1]))
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            return self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_credentials_in_a_clone_url_are_used_and_kept_secret(bench, tmp_path, private_host):
    api, repository = bench.api, Repository(tmp_path / "private", full_name="acme/private")
    subject = repository.subject(repository.commit({"a": ""}))
    repository.git("update-server-info")
    url = f"http://ci:{{}}@{private_host}/private/.git"
    registered = api.post("repositories", {"full_name": "acme/private", "clone_url": url.format("s3cret-old")})
    suite = api.create_suite(checks=[command("ls a && env")])

    refused = api.evaluate(suite, subject=subject)
    api.request("PUT", f"repositories/{registered['id']}", json={"clone_url": url.format("s3cret%2F$x")})
    allowed = api.evaluate(suite, subject=subject)

    assert (refused["verdict"], allowed["verdict"]) == ("error", "pass"), api.cases(allowed)
    shown = [registered, api.list("repositories"), api.cases(refused), api.cases(allowed), bench.runner.log()]
    assert "s3cret" not in str(shown)
    stored = [*bench.runner.cache.rglob("*"), api.server.log_path]
    assert not any(b"s3cret" in path.read_bytes() for path in stored if path.is_file())


def test_a_token_given_as_the_user_is_kept_out_of_what_the_host_says(bench, private_host):
    clone_url = f"http://ghp_0123456789abcdef:x-oauth-basic@{private_host}/tattler"
    bench.api.post("repositories", {"full_name": "acme/tattler", "clone_url": clone_url})
    subject = bench.repository.subject(bench.root) | {"repository_full_name": "acme/tattler"}

    (case,) = bench.api.cases(bench.api.evaluate(bench.api.create_suite(checks=[command("true")]), subject=subject))

    assert "Refused …:…" in case["results"][0]["reason"]


def test_an_unregistered_repository_or_a_malformed_hash_is_refused_at_admission(api, stranger):
    stranger.post("repositories", {"full_name": "acme/theirs", "clone_url": "/srv/git/theirs"})
    api.post("repositories", {"full_name": "acme/api", "clone_url": "/srv/git/api"})
    suite = api.create_suite(checks=[command("true")])
    wrong = [("repository_full_name", name) for name in ("acme/theirs", "acme/apj", "a\0\udc00", None, ["acme/api"])]
    wrong += [("commit_sha", sha) for sha in ("main", "a" * 7, "A" * 40, "a" * 40 + "\n", "--all", 7, None)]
    for name, value in [*wrong, ("base_commit_sha", "HEAD~1")]:
        error = api.refusal("evaluations", {"suite": {"id": suite["id"]}, "subject": COMMIT | {name: value}})
        assert list(error["fields"]) == [f"subject.{name}"], value
    assert api.list("evaluations") == []


def test_a_command_that_could_not_mean_what_it_says_is_refused_when_the_suite_is_saved(api):
    wrong = [{"run": " "}, {"run": "a\0"}, {"timeout_seconds": 0}, {"junit": "/tmp/a"}, {"result_file": "*.json"}]
    wrong += [{"files": files} for files in ({"../a": ""}, {"a": "", "a/b": ""}, {"case.json": ""}, {"a": "\udc00"})]
    wrong += [
        {"protected_paths": [path]}
        for path in ("!tests", "..", "/", "tests\\unit", "a.ini, b.ini", "ci/ tests/", "*.{js,ts}")
    ]
    for config in [*wrong, *({"junit": junit, "files": {"a.xml": ""}} for junit in ("a.xml", "*.xml", "**"))]:
        error = api.refusal("suites", api.suite_body(checks=[command(**{"run": "true"} | config)]))
        assert next(iter(error["fields"])).startswith(f"checks.0.config.{next(iter(config))}"), config


def test_only_an_admin_holds_runners_and_repositories(api, site):
    member = api.as_role("member")
    assert member.refusal("runners", {"name": "Mine"})["status"] == 403
    assert member.refusal("repositories", {"full_name": "a", "clone_url": "/a"})["status"] == 403
    assert member.refusal("suites", api.suite_body(checks=[command("true")]))["status"] == 403
    assert site.as_role("member").post("settings/runners", {"name": "Mine"}).status_code == 403
    assert api.list("runners") == []


def test_settings_shows_a_token_once_and_a_clone_url_without_its_password(api, site):
    token = re.search(r"EVALBOOK_RUNNER_TOKEN=(\S+)", site.post("settings/runners", {"name": "Build box"}).text)[1]
    form = {"full_name": "acme/api", "clone_url": "https://ci:s3cret@example.com/api.git"}
    page = site.post("settings/runners/repositories", form).text
    again = site.post("settings/runners/repositories", form)

    assert ("Build box" in page, "https://example.com/api.git" in page) == (True, True)
    assert (token in page, "s3cret" in page) == (False, False)
    assert (again.status_code, "already registered" in again.text, 'value="acme/api"' in again.text) == (
        409,
        True,
        True,
    )
    site.post(f"settings/runners/{api.list('runners')[0]['id']}/revoke")
    site.post(f"settings/runners/repositories/{api.list('repositories')[0]['id']}/remove")
    assert api.list("runners") == api.list("repositories") == []
