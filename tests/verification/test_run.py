"""`evalbook run` as a gate, and with commands but no server."""

import json

import pytest
import yaml

from tests.support.runner import command


def test_the_command_line_gates_a_commit_with_the_servers_suite(bench, evalbook):
    api, repository = bench.api, bench.repository
    good, cheat = repository.commit({"a": "ok"}, bench.root), repository.commit({"tests/skip": ""})
    check = command("grep ok a", scope="case", protected_paths=["tests/"])
    name = api.create_suite(checks=[check], modes=["release_gate"])["name"]

    def gate(commit, *options):
        arguments = ("--suite", name, "--repository", "acme/api", "--commit", commit, "--base-commit", bench.root)
        return evalbook(
            "run", *arguments, *options, EVALBOOK_URL=api.server.url, EVALBOOK_API_KEY=api.as_role("member").key
        )

    passed, failed, unset = gate(good.upper(), "--json"), gate(cheat), gate("")

    assert (passed.returncode, failed.returncode, unset.returncode) == (0, 1, 2), passed.stderr
    body = json.loads(passed.stdout)["body"]
    assert (body["mode"], body["subject"]) == ("release_gate", repository.subject(good, bench.root))
    assert "added “tests/skip”" in failed.stdout


@pytest.mark.parametrize(("options", "assurance"), [((), "reported"), (("--unisolated",), "development_unisolated")])
def test_with_no_server_the_run_executes_its_own_commands(evalbook, tmp_path, options, assurance):
    (tmp_path / "data.csv").write_text("input,output\n1,right\n2,wrong\n")
    check = command('grep right case.json && test "$(cat place)" = "$PWD"', scope="case", setup="pwd > place")
    (tmp_path / "suite.yaml").write_text(yaml.dump({"name": "own", "dataset": {"path": "data.csv"}, "checks": [check]}))

    finished = evalbook("run", "suite.yaml", "--json", *options, XDG_CACHE_HOME=tmp_path / "cache")

    assert finished.returncode == 1, finished.stderr
    (summary,) = json.loads(finished.stdout)["body"]["checks"]
    assert (summary["counts"]["pass"], summary["counts"]["fail"], summary["assurance"]) == (1, 1, assurance)
