"""Real git repositories and real runners.

repository = Repository(tmp_path / "api", api)
base, good = repository.commit({"a": "1"}), repository.commit({"a": "2"})
suite = api.create_suite(checks=[command("grep 2 a")], modes=["release_gate"])
with Runner(api, tmp_path):
    api.evaluate(suite, mode="release_gate", subject=repository.subject(good, base))
"""

import subprocess
from pathlib import Path
from tempfile import mkdtemp

from tests.support.server import EVALBOOK, clean_environment, wait_for

HUMANEVAL = """
import json
case = json.load(open("case.json"))
task = case["metadata"]
exec("\\n".join([case["input"], case["output"], task["test"], f"check({task['entry_point']})"]), {})
"""


def command(run, id="tests", scope="subject", check=None, **config):
    """A `command` check. `check` holds more keys for the check itself."""
    return {"id": id, "scorer": "command", "scope": scope, "config": {"run": run} | config} | (check or {})


class Repository:
    """A new git repository. With `api`, it is registered in that project."""

    def __init__(self, folder, api=None, full_name="acme/api"):
        self.folder, self.full_name = Path(folder), full_name
        self.folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main")
        if api:
            self.register(api)

    def register(self, api):
        return api.post("repositories", {"full_name": self.full_name, "clone_url": str(self.folder)})

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=self.folder, text=True).strip()

    def commit(self, files=None, parent=None):
        """`files` maps a name to its text, to a Path for a symlink, or to None to delete it. Returns the hash."""
        if parent:
            self.git("checkout", "--quiet", "--detach", parent)
        for name, content in (files or {}).items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            elif content is not None:
                path.write_text(content)
        self.git("add", "--all", "--force")
        self.git("commit", "--quiet", "--allow-empty", "--message", "A change")
        return self.git("rev-parse", "HEAD")

    def subject(self, commit, base=None):
        subject = {"kind": "repository_change", "repository_full_name": self.full_name, "commit_sha": commit}
        return subject | ({"base_commit_sha": base} if base else {})


class Runner:
    """Registers a runner, starts `evalbook runner` with the arguments, and waits until it is online."""

    def __init__(self, api, folder, *arguments, isolation="container", **environment):
        registered = api.post("runners", {"name": "Test runner", "isolation": isolation})
        self.id, self.token = registered["id"], registered["token"]
        self.folder = Path(mkdtemp(prefix="runner-", dir=folder))
        self.cache, self.log_path = self.folder / "cache", self.folder / "runner.log"
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                [*EVALBOOK, "runner", "--server", api.server.url, "--cache", self.cache, *map(str, arguments)],
                env=clean_environment(EVALBOOK_RUNNER_TOKEN=self.token, **environment),
                stdout=log,
                stderr=log,
            )

        def connected():
            assert self.process.poll() is None, self.log()
            return "Connected as" in self.log()

        wait_for(connected, "the runner to connect")

    def log(self):
        return self.log_path.read_text()

    def stop(self):
        self.process.terminate()
        self.process.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
