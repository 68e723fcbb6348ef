import json

import pytest
from click.testing import CliRunner

from evalbook.cli import main
from evalbook.suites.file import read_suite_file


@pytest.fixture
def command(tmp_path, monkeypatch):
    """`init`, `import` and `schema` touch no database, so they can run in this process."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture
def statuses(api):
    """Evaluate outputs in the examples' order. Gives the verdict, and each check's status by example."""

    def evaluate(suite, outputs):
        examples = api.list(f"datasets/{suite['dataset']['id']}/examples")
        body = api.evaluate(suite, dict(zip([example["id"] for example in examples], outputs, strict=True)))
        found = {}
        for case in api.cases(body):
            for result in case["results"]:
                found.setdefault(result["check"], []).append(result["status"])
        return body["verdict"], found

    return evaluate


@pytest.fixture
def written_suite(api, command, tmp_path):
    """Run a command, and save the very files that it wrote."""

    def write(*arguments):
        result = command(*arguments)
        assert result.exit_code == 0, result.output
        text = (tmp_path / "suite.yaml").read_bytes()
        data = tmp_path / read_suite_file(text, "suite.yaml")["dataset"]["path"]
        files = {"file": ("suite.yaml", text), "data": (data.name, data.read_bytes())}
        response = api.request("POST", "suite-files", files=files)
        assert response.ok, response.text
        return json.loads(response.text) | {"printed": result.output}

    return write
