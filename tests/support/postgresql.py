"""A throw-away PostgreSQL server on a Unix socket."""

import atexit
import os
import shutil
import subprocess
import tempfile
from functools import cache
from itertools import count
from pathlib import Path

import psycopg


def _program(name):
    # Debian keeps the server's programs off PATH.
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}")) or [shutil.which(name)]
    assert found[-1], "PostgreSQL is not installed. scripts/test installs it."
    return str(found[-1])


class PostgreSQL:
    def __init__(self):
        self.folder, self._numbers = Path(tempfile.mkdtemp(prefix="evalbook-pg-")), count(1)
        # It refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=evalbook", "--encoding=UTF8", "--no-locale")
        self.start()

    def start(self):
        options = f"-k {self.folder} -c listen_addresses= -c fsync=off -c max_connections=300"
        self._run("pg_ctl", "start", "--wait", "-l", self.folder / "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self):
        name = f"evalbook{next(self._numbers)}"
        with psycopg.connect(host=str(self.folder), user="evalbook", dbname="postgres", autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}")
        return f"postgresql://evalbook@/{name}?host={self.folder}"

    def _run(self, program, *arguments):
        command = [_program(program), "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


@cache
def shared_postgresql():
    """Started on first use, and removed when this process ends."""
    postgresql = PostgreSQL()
    atexit.register(postgresql.remove)
    return postgresql
