"""A server whose disk fills up in mid-run. It mounts a tmpfs, so test_full_disk.py gives it a mount namespace."""

import errno
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from threading import Event

from tests.support import spans
from tests.support.api import Api
from tests.support.bundles import verify
from tests.support.fake_endpoints import FakeEndpoint, echo, start_calling
from tests.support.server import Server, wait_for

SCORED, CALLED = 10_000, 30


def fill(path):
    with path.open("ab", buffering=0) as filler:
        try:
            while True:
                filler.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


def pragma(server, name):
    with closing(sqlite3.connect(server.data_dir / "evalbook.db", timeout=30)) as connection:
        return connection.execute(f"PRAGMA {name}").fetchall()


def scenario(server):
    api, may_answer, filler = Api(server, server.new_project()), Event(), server.data_dir / "filler"
    target = FakeEndpoint(lambda request: may_answer.wait() and echo(request))
    binding, called = target.binding(api), api.create_suite({f"q{n}": f"q{n}" for n in range(CALLED)})
    answers = {f"q{number}": f"The answer is {number}." for number in range(SCORED)}
    suite = api.create_suite(answers, [{"id": "answer", "scorer": "chrf", "config": {"min_score": 0.9}}])
    running = [start_calling(api, called, binding), api.start(suite, answers)]
    datasets = api.list("datasets")
    wait_for(lambda: target.requests, "a call")
    # The log keeps room that it once used, which would put off the first failure.
    pragma(server, "wal_checkpoint(TRUNCATE)")
    fill(filler)
    may_answer.set()

    large = ("large.csv", b"input\n" + (b"x" * 999 + b"\n") * 2_000)
    trace_id = spans.new_trace_id()
    delivery = spans.export_request([spans.root(trace_id, "An answer"), *(spans.span(trace_id) for _ in range(2_000))])
    for response in (
        api.upload("datasets", large, name="Large"),
        api.request("POST", "datasets", json={"name": "Large", "examples": [{"input": "x" * 999}] * 2_000}),
        api.request("POST", "evaluations", json={"suite": {"id": suite["id"]}, "more": True}),
    ):
        assert (response.status_code, response.json()["error"]["code"]) == (507, "DISK_FULL"), response.text
    # 503 is what makes an exporter keep its spans.
    response = spans.post_otlp(api, json=delivery)
    assert (response.status_code, "disk is full" in response.json()["message"]) == (503, True), response.text
    assert "evalbook_problems 1.0" in api.request("GET", "metrics").text
    wait_for(lambda: "The sweep of" in server.log(), "the leases to run out")
    # Room for small writes, such as taking a lease, but not for results.
    with filler.open("ab") as file:
        file.truncate(file.tell() - 100_000)
    failures = server.log().count("disk is full")
    wait_for(lambda: server.log().count("disk is full") > failures + 15, "the workers to keep trying")
    assert [api.get(f"evaluations/{one['id']}")["verdict"] for one in running] == [None, None]

    filler.unlink()

    for evaluation, cases in zip(running, (CALLED, SCORED), strict=True):
        body = api.report(evaluation)["body"]
        assert (body["ending"], body["checks"][0]["counts"]["pass"]) == ("completed", cases), body
    verify(api, api.bundle(running[0]))
    assert len(target.requests) == CALLED, "A reply was bought twice."
    assert (api.list("datasets"), len(api.list("evaluations"))) == (datasets, 2)
    assert api.upload("datasets", large, name="Large").status_code == 201
    assert spans.post_otlp(api, json=delivery).status_code == 200
    assert len(api.get(f"traces/{trace_id}")["spans"]) == 2_001
    assert (pragma(server, "integrity_check"), pragma(server, "foreign_key_check")) == ([("ok",)], [])
    assert "Traceback" not in server.log()


if __name__ == "__main__":
    disk = Path(sys.argv[1]) / "data"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", disk], check=True)
    server = Server(disk.parent, "--allow-host", "127.0.0.1", database="sqlite", TMPDIR=disk, EVALBOOK_LEASE_SECONDS=5)
    try:
        scenario(server)
    finally:
        print(server.log()[-3_000:])
        server.stop()
