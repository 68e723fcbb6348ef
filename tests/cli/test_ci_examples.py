import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.server import EVALBOOK, clean_environment

EXAMPLES = Path(__file__).parents[2] / "examples/ci"


@pytest.mark.slow
def test_the_pipelines_commands_record_main_and_catch_a_regression(tmp_path):
    github, gitlab = (yaml.safe_load((EXAMPLES / name).read_text()) for name in ("github.yml", "gitlab.yml"))
    scripts = (
        [step.get("run", "") for step in github["jobs"]["evaluate"]["steps"]],
        gitlab["evalbook-main"]["script"] + gitlab["evalbook"]["script"],
    )
    (record, github_compare), (gitlab_record, gitlab_compare) = (
        [script for script in each if script.startswith("evalbook run")] for each in scripts
    )
    assert set(re.findall(r"--\w+ \S+", gitlab_record.replace("CI_COMMIT", "GITHUB"))) <= set(
        re.findall(r"--\w+ \S+", record)
    )
    checkout = shutil.copytree(EXAMPLES, tmp_path / "checkout")

    def job(script, machine):
        environment = clean_environment(EVALBOOK_DATA_DIR=tmp_path / machine, GITHUB_SHA="abc", CI_COMMIT_SHA="def")
        script = script.replace("evalbook run", f"{shlex.join(map(str, EVALBOOK))} run")
        return subprocess.run(["bash", "-ec", script], cwd=checkout, env=environment, timeout=300).returncode

    assert job(record, "main") == 0
    (checkout / "reports").rename(checkout / "main")
    assert job(gitlab_compare, "unchanged") == 0
    (checkout / "assistant.py").write_text("def answer(question): return 0")
    assert job(github_compare, "broken") == 1
    assert "Broken since the baseline (10 of 40)" in (checkout / "reports/summary.md").read_text()


def test_the_manual_shows_the_pipelines_as_they_are():
    manual = (EXAMPLES.parents[1] / "docs/ci.md").read_text()

    assert all((EXAMPLES / name).read_text() in manual for name in ("github.yml", "gitlab.yml"))
