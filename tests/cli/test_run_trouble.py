"""The network, the data folder or the user gets in the way of a run."""

import signal
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import pytest
import requests

from tests.support.server import EVALBOOK, clean_environment, wait_for

RIGHT = ("--outputs", "right.jsonl")


@pytest.fixture
def proxy(server):
    """Starts a proxy before the server and returns its URL.

    `meddle(request, forward)` returns the status, headers and body to answer with, or None to hang up.
    """
    proxies = []

    def start(meddle):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                if answer := meddle(self, self.forward):
                    status, headers, body = answer
                    self.send_response(status)
                    for name, value in ({"Content-Length": len(body)} | headers).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(body)

            do_POST = do_GET  # noqa: N815

            def forward(self):
                headers = {name: value for name, value in self.headers.items() if name != "Content-Length"}
                answer = requests.request(self.command, server.url + self.path, data=self.body, headers=headers)
                return answer.status_code, {"Content-Type": answer.headers["Content-Type"]}, answer.content

        proxies.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=proxies[-1].serve_forever, args=[0.01], daemon=True).start()
        return f"http://127.0.0.1:{proxies[-1].server_port}"

    yield start
    for started in proxies:
        started.shutdown()
        started.server_close()


def test_a_server_out_of_reach_exits_3(run_on_server, suite):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        result = run_on_server(suite(), *RIGHT, EVALBOOK_URL=url)

    assert (result.returncode, result.stderr) == (3, f"Error: Cannot reach EvalBook at {url}: Connection refused.\n")


@pytest.mark.parametrize("answer", [(200, {}, b"<html>Sign in"), (404, {}, b"Not here"), (200, {}, b"{}")])
def test_an_answer_that_is_not_evalbooks_exits_3(run_on_server, suite, proxy, answer):
    assert run_on_server(suite(), *RIGHT, EVALBOOK_URL=proxy(lambda *_: answer)).returncode == 3


def test_a_redirect_is_not_followed(run_on_server, suite, proxy):
    seen = []
    elsewhere = proxy(lambda request, _: seen.append(request.path))

    result = run_on_server(suite(), *RIGHT, EVALBOOK_URL=proxy(lambda *_: (307, {"Location": elsewhere}, b"")))

    assert (result.returncode, seen) == (3, [])
    assert f"redirects to {elsewhere}" in result.stderr


def test_lost_answers_make_nothing_twice(run_on_server, api, suite, proxy):
    posted = set()

    def lose_first_answers(request, forward):
        answer = forward()
        if request.command == "GET" or request.path in posted:
            return answer
        posted.add(request.path)
        return None

    result = run_on_server(suite(), *RIGHT, EVALBOOK_URL=proxy(lose_first_answers))

    assert (result.returncode, len(posted), len(api.list("evaluations"))) == (0, 3, 1)


def test_a_bundle_cut_short_is_not_kept(run_on_server, suite, proxy, tmp_path):
    def cut_bundle(request, forward):
        status, headers, body = forward()
        return status, headers | {"Content-Length": len(body)}, body[:100] if "bundle" in request.path else body

    result = run_on_server(suite(), *RIGHT, "--bundle", "out/bundle.zip", EVALBOOK_URL=proxy(cut_bundle))

    assert (result.returncode, list((tmp_path / "out").iterdir())) == (3, [])


@pytest.mark.parametrize("status", ["superseded", "expired"])
def test_a_gate_report_that_is_not_current_is_no_pass(run_on_server, api, suite, proxy, tmp_path, status):
    def start_a_later_gate(request, forward):
        if status == "superseded" and request.path.endswith("/report"):
            api.evaluate(api.list("suites")[0], {"a": "4", "b": "7"}, mode="release_gate", subject={"commit": "abc"})
        return forward()

    file = suite(modes=["release_gate"], gate_expiry_days=1e-9 if status == "expired" else 7)
    gate = ("--mode", "release_gate", "--subject", "commit=abc", "--junit", "junit.xml")

    result = run_on_server(file, *RIGHT, *gate, EVALBOOK_URL=proxy(start_a_later_gate))

    assert result.returncode == 4
    assert result.stdout.startswith("Cannot tell")
    assert status in ElementTree.parse(tmp_path / "junit.xml").find(".//error").get("message")


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.usefixtures("interruptible")
def test_an_interrupt_cancels_the_evaluation(api, suite, proxy, tmp_path, interrupt):
    polled = threading.Event()

    def keep_it_open(request, forward):
        if request.path.endswith("/evaluations"):
            part = b'\r\nContent-Disposition: form-data; name="more"\r\n\r\ntrue\r\n'
            request.body = request.body.partition(b"\r\n")[0] + part + request.body
        elif "/evaluations/" in request.path:
            polled.set()
        return forward()

    environment = clean_environment(EVALBOOK_URL=proxy(keep_it_open), EVALBOOK_API_KEY=api.key)
    command = [*EVALBOOK, "run", suite(), *RIGHT, "--junit", "junit.xml"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True) as process:
        wait_for(polled.is_set, "the run to wait")
        process.send_signal(interrupt)
        printed, _ = process.communicate(timeout=90)

    assert (process.returncode, api.list("evaluations")[0]["status"]) == (4, "cancelled")
    assert printed.startswith("Cannot tell: the evaluation was cancelled.")
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("errors") == "1"


def test_a_local_job_that_keeps_failing_ends_the_run(run_here, suite):
    assert run_here(suite(), *RIGHT).returncode == 0

    result = run_here(suite(), *RIGHT, EVALBOOK_SECRET_KEY="not the key that encrypted the signing key")

    assert result.returncode == 3
    assert "another secret key" in result.stderr.splitlines()[-1]


def test_a_broken_data_folder_exits_3(run_here, suite, write):
    write("data/evalbook.db", "This is not a database." * 100)

    assert run_here(suite(), *RIGHT).returncode == 3
