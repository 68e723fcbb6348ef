"""A real `evalbook serve`, with its Redis and workers, on a data folder of its own."""

import compileall
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path

import psutil

from evalbook.accounts.access import operator_as_actor
from evalbook.accounts.models import Organization, Project
from evalbook.application import create_app
from evalbook.platform.database import add, db, transaction
from evalbook.platform.settings import Settings
from tests.support.postgresql import shared_postgresql

EVALBOOK = [sys.executable, "-m", "evalbook"]
# Set it to postgresql to put every server on that database, except where a test names its own.
DATABASE = os.environ.get("EVALBOOK_TEST_DATABASE", "sqlite")
assert DATABASE in ("sqlite", "postgresql"), "EVALBOOK_TEST_DATABASE must be sqlite or postgresql."
_numbers = count(1)


def compile_product():
    """As installing it does. Under PYTHONDONTWRITEBYTECODE, each new process would compile it all again."""
    for package in ("evalbook", "jobs", "migrations"):
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=2)


def wait_for(condition, what="the condition", seconds=90, every=None):
    """Poll until `condition` returns something true, and return that."""
    started = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, f"Gave up waiting for {what}."
        # Asking takes CPU from the work that is awaited.
        time.sleep(every or min(0.02 + waited / 10, 0.2))
    return value


def kill_workers(server):
    """And the sweeper: of the supervisor's forks, only the web process has children."""
    supervisor = psutil.Process(server.process.pid)
    workers = [one for one in supervisor.children() if one.cmdline() == supervisor.cmdline() and not one.children()]
    assert workers
    for worker in workers:
        worker.kill()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def clean_environment(**settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("EVALBOOK_")}
    return inherited | {name: str(value) for name, value in settings.items()}


class Server:
    @property
    def command(self):
        return (*EVALBOOK, "serve")

    def __init__(self, folder, *arguments, database=DATABASE, database_url=None, **environment):
        if database == "postgresql" and not database_url:
            database_url = shared_postgresql().new_database()
        self.data_dir, self.log_path, self.arguments = folder / "data", folder / "server.log", arguments
        self.database_url = database_url or f"sqlite:///{self.data_dir / 'evalbook.db'}"
        settings = {"EVALBOOK_DATA_DIR": self.data_dir, "EVALBOOK_DATABASE_URL": self.database_url}
        self.environment = clean_environment(**settings | environment)
        self.port = 0
        self.start()

    def start(self):
        command = [*self.command, "--port", str(self.port), *self.arguments]
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)

        def announced():
            assert self.process.poll() is None, self.log()
            return re.search(r"running at (http://\S+:(\d+))", self.log())

        self.url, self.port = wait_for(announced, "the server to start").groups()

    def stop(self):
        self.process.terminate()
        self.process.wait(30)
        if "app" in vars(self):
            with self.app.app_context():
                db.engine.dispose()

    def discard(self):
        """For when the test is over: an orderly stop takes a second, and this leaves nothing behind either."""
        self.process.kill()
        self.stop()

    def log(self):
        return self.log_path.read_text()

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    @cached_property
    def redis_url(self):
        """The shell that cleans up after the server names its private folder, even while Redis is restarting."""
        for child in self.children():
            with suppress(psutil.NoSuchProcess):
                if child.cmdline()[:1] == ["/bin/sh"]:
                    return f"unix://{child.cmdline()[-1]}/redis.sock"
        raise AssertionError("The server is not running.")

    @cached_property
    def app(self):
        """The application inside the test's process, on the server's database and queue, for setting up."""
        return create_app(Settings(self.data_dir, self.database_url, self.redis_url))

    def new_project(self, organization_id=None):
        """An admin's Actor in a new project, by default of a new organization, so that tests never meet."""
        with self.app.app_context():
            with transaction():
                name = f"Neighbour {next(_numbers)}" if organization_id else "Support bot"
                organization_id = organization_id or add(Organization(name=f"Organization {next(_numbers)}")).id
                project = add(Project(organization_id=organization_id, name=name))
            return operator_as_actor(project, "Test set-up")
