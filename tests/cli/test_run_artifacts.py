import os
import pty
import subprocess
from contextlib import suppress
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.support.server import EVALBOOK, clean_environment

HALF_RIGHT = [{"input": 1, "expected": "4", "output": output} for output in ("4", "5")]
LAX = {"id": "lax", "scorer": "exact", "min_pass_rate": 0.35}
STRICT = {"id": "strict", "scorer": "exact"}
ENDLESS = {"id": "endless", "scorer": "json_schema", "config": {"schema": {"$ref": "#"}}, "negate": True}
AWKWARD = "`a` <b>@all</b> \\| [x](y) #1 ]]> [red]"


@pytest.mark.parametrize(
    ("rows", "checks", "exit_code", "marks"),
    [
        (HALF_RIGHT, [LAX], 0, {}),
        (HALF_RIGHT, [LAX, STRICT | {"required": False}], 0, {"strict": "skipped"}),
        (HALF_RIGHT, [LAX, STRICT], 1, {"strict": "failure"}),
        (HALF_RIGHT * 5, [LAX | {"confidence": 0.9}], 4, {"lax": "error"}),
        ([{"input": 1, "output": "4"}], [STRICT], 4, {"strict": "error"}),
        (HALF_RIGHT, [LAX, ENDLESS], 3, {"endless": "error"}),
        (HALF_RIGHT, [LAX | {"required": False}], 4, {"verdict": "error"}),
    ],
)
def test_junit_is_red_exactly_when_the_run_is(run_on_server, suite, tmp_path, rows, checks, exit_code, marks):
    result = run_on_server(suite(rows, checks), "--junit", "reports/junit.xml")

    root = ElementTree.parse(tmp_path / "reports/junit.xml").getroot()
    found = {test.get("name"): mark.tag for test in root.iter("testcase") for mark in test if mark.tag != "system-out"}
    assert (result.returncode, found) == (exit_code, marks)
    assert int(root.get("failures")) + int(root.get("errors")) == bool(exit_code)


def test_users_text_stays_text(run_on_server, suite, tmp_path):
    output = f"{AWKWARD}\x1b[2J\0\udc00\n::error::\r# h\u2028"
    rows = [{"id": f"{AWKWARD}\n- x", "input": 1, "expected": "4", "output": output}]
    file = suite(rows, [STRICT | {"id": AWKWARD}], name=AWKWARD)

    result = run_on_server(file, "--junit", "junit.xml", "--markdown", "summary.md")

    assert result.returncode == 1
    assert f"{AWKWARD}\\u001b[2J\\u0000\\udc00\\n::error::\\r# h" in result.stdout
    assert AWKWARD in ElementTree.parse(tmp_path / "junit.xml").find(".//failure").text
    blocks = MarkdownIt().enable("table").parse((tmp_path / "summary.md").read_text())
    pieces = [piece for block in blocks for piece in block.children or ()]
    kinds = [token.type for token in blocks + pieces]
    assert [kinds.count(kind) for kind in ("td_open", "list_item_open", "heading_open", "link_open")] == [5, 1, 1, 1]
    assert [piece.type for piece in pieces if "@all" in piece.content] == ["code_inline"] * 6


def test_markdown_fits_a_comment_and_leads_with_what_blocks(run_on_server, suite, tmp_path):
    rows = [{"input": 1, "expected": "4", "output": "`" * 5_000}] * 20
    optional = [STRICT | {"id": f"{number}{'`' * 95}", "required": False} for number in range(199)]

    run_on_server(suite(rows, [*optional, STRICT]), "--markdown", "summary.md")

    summary = (tmp_path / "summary.md").read_text()
    assert len(summary) < 65_536
    assert "---|\n| `strict` | ❌ fail | passed 0 of 20 |" in summary


def test_the_failures_shown_are_those_that_block(run_on_server, suite):
    rows = [{"input": 1, "expected": "4", "output": "5"}] * 250 + [{"input": 1, "expected": "4", "output": "x"}]
    digits = {"id": "digits", "scorer": "regex", "config": {"pattern": "[0-9]"}}

    result = run_on_server(suite(rows, [STRICT | {"required": False}, digits]))

    assert "digits, example 251" in result.stdout
    assert "strict, example" not in result.stdout


def test_an_undecided_check_shows_what_is_undecided_and_not_the_fails_it_allows(run_on_server, suite):
    result = run_on_server(suite([*HALF_RIGHT * 20, {"input": 1, "output": "4"}], [LAX]))

    assert "unsupported  lax, example 41" in result.stdout
    assert "fail  lax" not in result.stdout


def test_the_progress_bar_goes_to_a_terminal_and_not_into_the_json(suite, tmp_path):
    screen, terminal = pty.openpty()
    environment = clean_environment(EVALBOOK_DATA_DIR=tmp_path / "data", TERM="xterm", COLUMNS=100)
    command, shown = [*EVALBOOK, "run", suite(), "--outputs", "right.jsonl", "--json"], b""

    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        # Reading fails once the command has closed its end.
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert process.stdout.read().startswith(b"{")
    assert b"2 of 2, 0 failed" in shown


@pytest.mark.parametrize("mode", ["a", "r+"])
def test_a_file_sent_to_standard_output_takes_its_turn_in_the_log(suite, write, tmp_path, mode):
    environment = clean_environment(EVALBOOK_DATA_DIR=tmp_path / "data")
    command = [*EVALBOOK, "run", suite(), "--outputs", "right.jsonl", "--markdown", "/dev/stdout"]

    with (tmp_path / write("log", "Earlier.\n")).open(mode) as log:
        log.seek(0, os.SEEK_END)
        subprocess.run(command, cwd=tmp_path, env=environment, stdout=log, check=True)

    assert (tmp_path / "log").read_text().startswith("Earlier.\n### ✅ EvalBook")
