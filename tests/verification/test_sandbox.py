"""What code under test cannot do. Each test has a control, so that a typo cannot pass for a barrier."""

import shlex
import shutil
import socket
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support.runner import Repository, Runner, command


def python(code):
    return f"python3 -c {shlex.quote(code)}"


@pytest.fixture
def connect():
    """A command that succeeds only if it reaches a listener of this test."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield python(f"import socket; socket.create_connection({listener.getsockname()}, 5)")


def test_the_token_the_data_folder_the_cache_and_the_network_are_out_of_reach(bench, connect):
    secret = bench.api.server.data_dir / "secret.key"
    results = bench.results(
        [
            command("env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; id -u", id="token"),
            command(f"cat {secret}", id="data"),
            command(f"ls {bench.runner.cache} || ls .git", id="cache"),
            command(connect, id="network"),
            command("true", setup=connect, id="setup network"),
            command("touch /usr/x || touch /x || touch /etc/x || touch /dev/x", id="system"),
            command("touch x /tmp/x ~/x /dev/shm/x && whoami", id="own files"),
        ]
    )

    seen = results.pop("token")["detail"]["log"]
    assert ("HOME=/sandbox/home" in seen, seen.endswith("65534\n")) == (True, True)
    assert not any(word in seen for word in (bench.runner.token, "EVALBOOK_", "PYTEST_", "--server"))
    assert (secret.exists(), bench.runner.cache.exists(), results.pop("own files")["status"]) == (True, True, "pass")
    causes = {"data": "No such file", "cache": "No such file", "system": "Read-only"}
    for name, result in results.items():
        assert result["status"] == ("error" if name == "setup network" else "fail")
        assert causes.get(name, "Connection refused") in result["reason"]


def test_nothing_that_one_check_writes_is_seen_by_the_next(bench):
    places = "mark ~/mark /tmp/mark /dev/shm/mark"
    check = command(f"touch {places}", setup=f"for f in {places}; do test ! -e $f || exit 1; done")
    assert [bench.results([check])["tests"]["status"] for _ in range(2)] == ["pass", "pass"]


def test_each_limit_stops_the_command_that_passes_it_and_no_other(bench):
    hold = python("import time; x = b'x' * 60_000_000; time.sleep(20)")
    over = {
        "memory": (python("b'x' * 200_000_000"), "MemoryError"),
        "memory of several": (f"{hold} & {hold} & {hold} & wait", "more than 150 MB of memory"),
        "processes": ("for i in $(seq 40); do sleep 20 & done", "fork"),
        "disk": ("head -c 6000000 /dev/zero > big", "No space left"),
        "disk in /tmp": ("head -c 6000000 /dev/zero > /tmp/big", "No space left"),
        "output": ("yes | head -c 3000000", "printed more than 1 MB"),
    }
    within = python("b'x' * 60_000_000") + " && head -c 4000000 /dev/zero > big && seq 100000"
    within += " && for i in $(seq 20); do sleep 20 & done"

    results = bench.results([command(within), *(command(run, id=name) for name, (run, _) in over.items())])

    for name, (_, words) in over.items():
        assert (results[name]["status"], words in results[name]["reason"]) == ("fail", True), results[name]["reason"]
    log = results["tests"]["detail"]["log"]
    assert (results["tests"]["status"], log[:4], log[-7:]) == ("pass", "1\n2\n", "100000\n")
    assert ("bytes left out" in log, len(log) < 61_000) == (True, True)


def test_a_commit_that_does_not_fit_the_disk_is_an_error(bench):
    commit = bench.repository.commit({"big": "x" * 6_000_000}, bench.root)
    result = bench.results([command("true")], commit)["tests"]
    assert (result["status"], "5 MB" in result["reason"]) == ("error", True)


def test_the_operator_may_give_a_root_a_mount_and_network_for_the_setup_only(api, tmp_path, connect):
    repository = Repository(tmp_path / "api", api)
    checks = [
        command("true", setup=connect, id="setup"),
        command(connect, setup="true", id="run"),
        command("grep given /etc/issue && tool && test ! -e /etc/alternatives", id="root"),
    ]
    # Not in tmp_path, which the sandbox's user may not enter.
    with TemporaryDirectory() as name:
        folder = Path(name)
        root, tools = folder / "root", folder / "tools"
        for file, text in (
            (root / "etc/issue", "given"),
            (tools / "bin/tool", "#!/bin/sh\n"),
            (tools / "data/key", ""),
        ):
            file.parent.mkdir(parents=True)
            file.write_text(text)
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o755)
        for top in filter(Path.exists, map(Path, ("/bin", "/lib", "/lib64"))):
            (root / top.name).symlink_to(f"usr/{top.name}")
        checks.append(command(f"test -d {tools}/data && test ! -e {tools}/data/key", id="data folder"))
        options = ("--rootfs", root, "--mount", "/usr", "--mount", tools, "--setup-network")
        with Runner(api, tmp_path, *options, EVALBOOK_DATA_DIR=tools / "data"):
            body = api.evaluate(api.create_suite(checks=checks), subject=repository.subject(repository.commit()))
    assert [check["status"] for check in body["checks"]] == ["pass", "fail", "pass", "pass"], api.cases(body)


@pytest.mark.parametrize("lack", ["bubblewrap", "a shell"])
def test_a_runner_that_cannot_isolate_refuses_to_start(api, evalbook, tmp_path, lack):
    token = api.post("runners", {"name": "Laptop"})["token"]
    options = ("--server", api.server.url, "--cache", "cache", *(("--rootfs", ".") if lack == "a shell" else ()))
    path = Path(sys.executable if lack == "bubblewrap" else shutil.which("bwrap")).parent

    refused = evalbook("runner", *options, EVALBOOK_RUNNER_TOKEN=token, PATH=path)

    assert (refused.returncode, "cannot isolate" in refused.stderr, "--unisolated" in refused.stderr) == (2, True, True)
    assert api.list("runners")[0]["seen_at"] is None
