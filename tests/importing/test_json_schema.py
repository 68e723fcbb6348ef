import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from evalbook.suites.file import parse_yaml

ROOT = Path(__file__).parents[2]
CHECK = {"id": "a", "scorer": "exact"}


@pytest.fixture
def validator(command):
    schema = json.loads(command("schema").output)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def suites_in_the_repository():
    texts = [(path, path.read_text()) for path in (ROOT / "examples").rglob("*.y*ml")]
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md"), *(ROOT / "examples").rglob("*.md")]:
        texts += [(page, block) for block in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.S | re.M)]
    starts_a_part = re.compile(r"^(checks|target|variants|models):", re.M)
    # A page may show only a part of a suite file.
    return [
        (path.name, {"name": "A", "checks": [CHECK]} | parse_yaml(text, path.name))
        for path, text in texts
        if starts_a_part.search(text)
    ]


def test_it_accepts_every_suite_file_in_the_repository(validator):
    suites = suites_in_the_repository()
    assert len(suites) >= 3
    assert [(name, error.message) for name, suite in suites for error in validator.iter_errors(suite)] == []


def test_init_names_a_schema_that_accepts_its_file(command, tmp_path):
    (tmp_path / "tests.csv").write_text("q,__expected\na,grade: Is kind\nb,x\n")
    command("import", "tests.csv", "--judge-model", "grader")
    text = (tmp_path / "suite.yaml").read_text()
    schema = tmp_path / re.match(r"# yaml-language-server: \$schema=(.+)", text)[1]
    Draft7Validator(json.loads(schema.read_text())).validate(parse_yaml(text, "suite.yaml"))


def test_it_rejects_misspellings(validator):
    right = {"name": "A", "checks": [CHECK], "variants": [{"name": "a", "url": "http://localhost"}]}
    faults = [
        {"check": []},
        {"modes": ["ofline"]},
        {"dataset": {"path": "a.csv", "fields": {"inputs": "q"}}},
        {"target": {"url": "http://localhost", "header": {}}},
        {"variants": [{"name": "a", "ulr": "http://localhost"}]},
        {"models": {"a": {"base_url": "http://localhost", "model": "m", "api_key": "k"}}},
        {"checks": [{"id": "a"}]},
        {"checks": [{"id": "a", "scorer": "regex"}]},
        *({"checks": [CHECK | fault]} for fault in ({"scorer": "exakt"}, {"min_passrate": 1}, {"min_pass_rate": 90})),
        *({"checks": [CHECK | {"config": config}]} for config in ({"ignorecase": True}, {"tolerance": 1})),
        {"checks": [CHECK | {"output": {"regexp": "a"}}]},
    ]
    assert validator.is_valid(right)
    assert [fault for fault in faults if validator.is_valid(right | fault)] == []
