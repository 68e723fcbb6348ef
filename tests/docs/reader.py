"""Someone who follows a page of the manual, in a folder and a project of their own."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from evalbook.scorers.check_schema import CheckSchema
from evalbook.suites.file import parse_yaml, read_suite_and_run, write_yaml
from tests.docs.blocks import CHECKOUT
from tests.support.server import clean_environment, wait_for

# The manual makes up its ids. Each stands for the newest of its kind in the reader's project.
_IDS = {
    "suites": r'("suite": \{"id": |--suite )\d+',
    "datasets": r'("dataset": \{"id": |"dataset_id": |datasets/)\d+',
    "evaluations": r'("evaluation_id": |evaluations/|reproduce )\d+',
    "bindings": r'("binding_id": )\d+',
}
_DEFINITION = re.compile(r"export |\w+\(\) \{")
_CURL_FAILS_WHEN_REFUSED = 'curl() { command curl --fail-with-body --no-progress-meter "$@"; }'
_CHECK = {"id": "answer", "scorer": "number"}


class Reader:
    def __init__(self, api, folder, far_end):
        self.api, self.folder, self.far_end = api, folder, far_end
        self.environment = clean_environment(
            PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            PYTHONPATH=CHECKOUT,
            EVALBOOK_DATA_DIR=folder / "data",
            EVALBOOK_URL=api.server.url,
            EVALBOOK_API_KEY=api.key,
        )
        # The page's words that stand for something of the reader's own.
        self.own = {"http://127.0.0.1:8000": api.server.url, ".venv/bin/python": "python"}
        # By how a step starts: what to do first, and the exit code if it is not 0.
        self.before, self.exits = {}, {}
        # By how a block starts, the route that takes it.
        self.routes = {}
        self.python = self._printed = ""
        self._has_python = False
        self._shell = [_CURL_FAILS_WHEN_REFUSED]

    def without_server(self):
        del self.environment["EVALBOOK_URL"]

    def write(self, name, content):
        """A list becomes JSON Lines."""
        text = content if isinstance(content, str) else "".join(f"{json.dumps(row)}\n" for row in content)
        (self.folder / name).write_text(text)

    def last_answer(self):
        return json.loads(self._printed)

    def follow(self, step):
        _for(step, self.before, lambda: None)()
        way = getattr(self, f"_follow_{step.language}", None)
        assert way, f"Nothing runs a block of “{step.language}”. Name its language, or exempt it in pages.py."
        way(step, self._made_real(step.text))
        self._wait_for_evaluations()

    def finish(self):
        """A page's Python examples run last and together, as in one notebook."""
        if self._has_python:
            self.run(sys.executable, "-c", self.python)

    def _wait_for_evaluations(self):
        wait_for(lambda: all(one["verdict"] for one in self.api.list("evaluations")), "the page's evaluations")
        assert [one for one in self.api.list("evaluations") if one["verdict"] == "error"] == []

    def _made_real(self, text):
        for word, own in self.own.items():
            text = text.replace(word, str(own))
        for kind, pattern in _IDS.items():
            if re.search(pattern, text):
                text = re.sub(pattern, rf"\g<1>{max(one['id'] for one in self.api.list(kind))}", text)
        text = re.sub(r"--project \d+", f"--project {self.api.project_id}", text)
        text = re.sub(r"https://(\w+\.)?example\.com", self.far_end.url, text)
        ours = (self.api.server.url, self.far_end.url)
        assert set(re.findall(r"https?://[\w.:-]+", text)) <= set(ours), "A test may call only its own servers."
        return text

    def run(self, *command, code=0):
        options = {"cwd": self.folder, "env": self.environment, "stdin": subprocess.DEVNULL, "timeout": 300}
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == code, result.stdout + result.stderr
        return result.stdout

    def _follow_sh(self, step, text):
        self._printed = self.run("bash", "-euc", "\n".join([*self._shell, text]), code=_for(step, self.exits, 0))
        if _DEFINITION.match(text):
            self._shell.append(text)
        if step.shown:
            pattern = ".*".join(re.escape(part.strip()) for part in step.shown.split("…"))
            assert re.match(pattern, self._printed, re.DOTALL), self._printed

    def _follow_python(self, _, text):
        self.python += text
        self._has_python = True

    def _follow_yaml(self, _, text):
        """A whole suite file becomes suite.yaml. A part is put into one, which is run if the part gets outputs."""
        part = parse_yaml(text, "The block")
        if "name" in part:
            read_suite_and_run(text, "The block")
            self.write("suite.yaml", text)
            return
        if isinstance(part, list):
            part = {"checks": part}
        elif part.keys() <= CheckSchema().fields.keys():
            part = {"checks": [_CHECK | part]}
        whole = write_yaml({"name": "part", "dataset": {"path": "part.jsonl"}, "checks": [_CHECK]} | part)
        read_suite_and_run(whole, "The block")
        if part.keys() & {"target", "variants"}:
            self.write("part.jsonl", [{"input": "2+2", "expected": "4"}])
            self.write("part.yaml", whole)
            self.run("evalbook", "run", "part.yaml")

    def _follow_json(self, step, text):
        self.api.post(self._route(step), json.loads(text))

    def _follow_csv(self, step, text):
        response = self.api.upload(self._route(step), ("block.csv", text.encode()))
        assert response.ok, response.text

    def _route(self, step):
        route = _for(step, self.routes, None)
        assert route, "Say in pages.py which route takes this block, or why none does."
        return route


def _for(step, by_start, default):
    return next((value for start, value in by_start.items() if step.text.startswith(start)), default)
