"""Commands on a real commit, in a real sandbox."""

import json
from pathlib import Path

import pytest

from tests.support.api import EXACT
from tests.support.runner import command

PASSING = '<testsuite><testcase classname="sums" name="adds"/></testsuite>'
FAILING = '<testsuite><testcase name="adds"><failure message="2 is not 3"/></testcase></testsuite>'
SKIPPED = '<testsuite tests="9"><testcase name="adds"><skipped/></testcase></testsuite>'


def assert_table(bench, table, commit=None, base=None):
    """Each row is a command's settings, the status it must get, and words of its reason."""
    checks = [command(id=name, **config) for name, (config, _, _) in table.items()]
    results = bench.results(checks, commit or bench.root, base)
    for name, (_, status, words) in table.items():
        assert (results[name]["status"], words in (results[name]["reason"] or "")) == (status, True), results[name]
    return results


def test_a_good_commit_passes_as_platform_verified_and_a_bad_one_fails(bench):
    api, repository = bench.api, bench.repository
    good = repository.commit({"sums.py": "def add(a, b): return a + b"}, bench.root)
    bad = repository.commit({"sums.py": "def add(a, b): return a - b"})
    run = "python3 -c 'from sums import add; assert add(1, 2) == 3, \"wrong sum\"'"
    suite = api.create_suite(checks=[command(run, scope="case")], modes=["release_gate"])

    passed, failed = (api.evaluate(suite, mode="release_gate", subject=repository.subject(sha)) for sha in (good, bad))

    assert (passed["verdict"], passed["execution_mode"], failed["verdict"]) == ("pass", "repository_change", "fail")
    assert [body["checks"][0]["assurance"] for body in (passed, failed)] == ["platform_verified"] * 2
    (result,) = api.cases(failed)[0]["results"]
    assert result["reason"] == "The command exited with 1. AssertionError: wrong sum"
    assert (result["detail"]["exit_code"], result["detail"]["commit_sha"]) == (1, bad)
    assert "Traceback" in result["detail"]["log"]
    assert {"time", "memory", "processes", "disk", "output"} <= result["detail"]["limits"].keys()


def test_the_code_under_test_fails_and_trouble_around_it_is_an_error(bench):
    assert_table(
        bench,
        {
            "exit": ({"run": "exit 3"}, "fail", "exited with 3"),
            "signal": ({"run": "kill -9 $$"}, "fail", "exited with 137"),
            "timeout": ({"run": "sleep 60", "timeout_seconds": 0.2}, "fail", "timed out after 0.2 s"),
            "early line": ({"run": "false\r\ntrue\r\n"}, "fail", "exited with 1"),
            "setup": ({"setup": "echo no index; exit 2", "run": "true"}, "error", "set-up exited with 2. no index"),
            "slow setup": ({"setup": "sleep 60", "run": "true", "timeout_seconds": 0.2}, "error", "set-up timed out"),
            "prepared": ({"setup": "touch made ~/tool", "run": "ls made ~/tool README"}, "pass", ""),
            "left running": ({"run": "sleep 60 & echo done > /dev/stdout"}, "pass", ""),
        },
    )


def test_a_commit_that_cannot_be_fetched_is_an_error_and_a_tag_is_not_its_commit(bench):
    bench.repository.git("tag", "--annotate", "--message", "v1", "v1", bench.root)
    tag, tree = (bench.repository.git("rev-parse", name) for name in ("v1", f"{bench.root}^{{tree}}"))
    for sha, status, words in (
        ("0123" * 10, "error", "not be fetched"),
        (tree, "error", ""),
        (tag, "stale", bench.root),
    ):
        results = assert_table(bench, {"tests": ({"run": "true"}, status, words)}, sha)
        assert results["tests"]["assurance"] == "reported"


def test_a_junit_report_must_be_new_and_show_a_test_that_ran(bench):
    files = {"good": PASSING, "bad": FAILING, "skipped": SKIPPED, "junit.xml": PASSING, "old/a.xml": PASSING}
    commit = bench.repository.commit(files | {"linked": Path("old"), "b/out": Path("/tmp")}, bench.root)

    def junit(run, path="junit.xml", **more):
        return {"run": run, "junit": path} | more

    results = assert_table(
        bench,
        {
            "good": (junit("cp good junit.xml"), "pass", ""),
            "committed": (junit("true"), "error", "did not write"),
            "committed behind a link": (junit("true", "linked/a.xml"), "error", "did not write"),
            "committed, by pattern": (junit("true", "old/*.xml"), "error", "did not write"),
            "from the setup": (junit("true", setup="cp good junit.xml"), "error", "did not write"),
            "a link": (junit("ln -s good junit.xml"), "error", "not an ordinary file"),
            "exit code lost": (junit("cp bad junit.xml"), "fail", "1 of 1 tests failed: adds"),
            "crash after": (junit("cp good junit.xml; exit 1"), "fail", "exited with 1"),
            "crash before": (junit("exit 1"), "fail", "exited with 1"),
            "all skipped": (junit("cp skipped junit.xml"), "error", "no test ran"),
            "no tests": (junit("echo '<testsuites/>' > junit.xml"), "error", "no test ran"),
            "cut off": (junit("head -c 50 good > junit.xml"), "error", "not well-formed"),
            "one led away": (
                junit("mkdir -p a/out; cp good a/out/r; cp bad b/out/r", "*/out/r"),
                "error",
                "working folder",
            ),
            "several": (junit("cp good 'old/x 1.xml'; cp bad old/x2.xml", "old/*.xml"), "fail", "1 of 2"),
        },
        commit,
    )
    assert results["exit code lost"]["detail"]["tests"] == [{"name": "adds", "status": "fail", "message": "2 is not 3"}]


def test_a_result_file_decides_instead_of_the_exit_code(bench):
    commit = bench.repository.commit({"result.json": '{"status": "pass"}'}, bench.root)

    def writes(result, then="true", **more):
        files = {"made": result if isinstance(result, str) else json.dumps(result)}
        return {"run": f"cp made result.json; {then}", "result_file": "result.json", "files": files} | more

    results = assert_table(
        bench,
        {
            "pass": (writes({"status": "pass", "score": 0.75}, "exit 1"), "pass", ""),
            "fail": (writes({"status": "fail", "reason": "a\0b\udc00"}), "fail", "a\0b\udc00"),
            "committed": ({"run": "true", "result_file": "result.json"}, "error", "did not write"),
            "crash": ({"run": "exit 1", "result_file": "result.json"}, "error", "did not write"),
            "hang": (writes({"status": "pass"}, "sleep 60", timeout_seconds=0.3), "fail", "timed out"),
            "no status": (writes({"score": 1}), "error", "status"),
            "not JSON": (writes("pass"), "error", "not JSON"),
            "infinite": (writes('{"status": "pass", "score": 1e999}'), "error", ""),
            "true": (writes({"status": "pass", "score": True}), "error", "must be a number"),
        },
        commit,
    )
    assert results["pass"]["score"] == 0.75


def test_the_suites_files_overwrite_the_repositorys_and_follow_no_link(bench, tmp_path):
    (outside := tmp_path / "check").write_text("untouched")
    files = {"plain": "theirs", "leaf": outside, "folder": tmp_path, "inner": Path("plain"), "tree/a": "", "file": ""}
    commit = bench.repository.commit(files, bench.root)
    names = ("plain", "leaf", "folder/check", "tree", "file/deep/er", "-n it's $HOME")
    checks = {
        name: ({"run": 'grep -qx ours "./$(cat which)"', "files": {name: "ours", "which": name}}, "pass", "")
        for name in names
    }
    checks["inner"] = ({"run": "grep ours inner && grep theirs plain", "files": {"inner": "ours"}}, "pass", "")
    checks["setup"] = (
        {"setup": "grep ours a && echo no > a", "run": "grep ours a", "files": {"a": "ours"}},
        "pass",
        "",
    )
    checks["script"] = ({"run": "./go", "files": {"go": "#!/bin/sh\nexit 4"}}, "fail", "exited with 4")

    assert_table(bench, checks, commit)

    assert outside.read_text() == "untouched"


def test_a_commits_attributes_cannot_hide_or_alter_its_files(bench):
    attributes = "hidden export-ignore\nstamp export-subst text eol=crlf\n"
    commit = bench.repository.commit({".gitattributes": attributes, "hidden": "", "stamp": "$Format:%H$\n"}, bench.root)
    assert_table(bench, {"exact": ({"run": "test -f hidden && grep -Fx '$Format:%H$' stamp"}, "pass", "")}, commit)


def test_touching_a_protected_path_in_any_way_fails(bench):
    kept = {"changed/a": "1", "deleted/a": "2", "renamed/a": "3", "same/a": "4", "app/[id]/a": "5", "tests-not/a": ""}
    base = bench.repository.commit(kept, bench.root)
    edits = {"changed/a": "x", "deleted/a": None, "renamed/a": None, "moved": "3", "added/a": "", "app/[id]/a": "x"}
    edits |= {"src/deep/conftest.py": "", "ci": Path("src"), "tests-not/a": "x", "näme/a": ""}
    commit = bench.repository.commit(edits)
    expected = {
        "changed/": "changed “changed/a”",
        "./deleted": "deleted “deleted/a”",
        "renamed/**": "deleted “renamed/a”",
        "/added/*": "added “added/a”",
        "conftest.py": "added “src/deep/conftest.py”",
        "*.py": "conftest.py",
        "ci/deep/conftest.py": "added “ci”",
        "app/[id]": "changed",
        "näme": "added",
    }
    table = {path: ({"run": "true", "protected_paths": [path]}, "fail", words) for path, words in expected.items()}
    table["untouched"] = ({"run": "true", "protected_paths": ["same/", "tests", "/conftest.py"]}, "pass", "")
    assert_table(bench, table, commit, base)


def test_a_protected_path_is_followed_through_the_bases_links(bench):
    links = {"tests": "hop", "hop": "real", "ci/pytest.ini": "../settings", "gone": "same", "flat": "same"}
    links |= {"loop": "loop/deeper", "same/code": "../real", "away": "/usr", "up": "../.."}
    files = {"real/unit/a": "1", "real/kept/a": "1", "settings": "1", "same/a": "1"}
    base = bench.repository.commit(files | {name: Path(target) for name, target in links.items()}, bench.root)
    commit = bench.repository.commit({"real/unit/a": "2", "settings": "2", "gone": None, "flat": "text"})
    expected = {"tests/unit/": "real/unit/a", "pytest.ini": "settings", "gone/a": "deleted “gone”", "flat/a": "“flat”"}
    table = {path: ({"run": "true", "protected_paths": [path]}, "fail", words) for path, words in expected.items()}
    table["free"] = ({"run": "true", "protected_paths": ["tests/kept", "/loop", "same/", "away", "up"]}, "pass", "")
    assert_table(bench, table, commit, base)


def test_a_submodule_on_the_way_to_a_protected_path_may_not_move(bench):
    repository, commits = bench.repository, [bench.repository.commit(parent=bench.root)]
    for pinned in ("1" * 40, "2" * 40):
        repository.git("update-index", "--add", "--cacheinfo", f"160000,{pinned},vendor")
        repository.git("commit", "--quiet", "--message", "Pin")
        commits.append(repository.git("rev-parse", "HEAD"))
    table = {"moved": ({"run": "true", "protected_paths": ["vendor/tests"]}, "fail", "changed “vendor”")}
    assert_table(bench, table, commits[2], commits[1])


@pytest.mark.parametrize(("base", "words"), [(None, "needs a base"), ("0" * 40, "not be fetched"), ("own", "itself")])
def test_protected_paths_with_no_usable_base_are_an_error(bench, base, words):
    table = {
        "guarded": ({"run": "true", "protected_paths": "tests/"}, "error", words),
        "open": ({"run": "true"}, "pass", ""),
    }
    assert_table(bench, table, base=bench.root if base == "own" else base)


def test_a_check_that_needs_a_datasets_outputs_is_unsupported_on_a_commit(bench):
    checks = [EXACT, command("true", id="each", scope="case"), command("true")]
    suite = bench.api.create_suite([{"id": "a", "input": "1", "expected": "1"}], checks, modes=["release_gate"])

    body = bench.api.evaluate(suite, mode="release_gate", subject=bench.repository.subject(bench.root))

    assert [check["status"] for check in body["checks"]] == ["unsupported", "unsupported", "pass"]
    assert body["verdict"] == "inconclusive"


def test_the_bundle_of_a_gate_verifies(bench, evalbook, tmp_path):
    api = bench.api
    suite = api.create_suite({"a": "1"}, [EXACT, command("printf 'a\\0\\377'")])
    body = api.evaluate(suite, subject=bench.repository.subject(bench.root))
    (tmp_path / "gate.zip").write_bytes(api.bundle(body))
    (tmp_path / "key.pem").write_bytes(api.request("GET", "signing-key").content)

    verified = evalbook("verify", "gate.zip", "--key", "key.pem")

    assert verified.returncode == 0, verified.stdout + verified.stderr
