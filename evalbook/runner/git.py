"""The cache of fetched commits: a bare repository for each clone URL. No sandbox ever sees it."""

import fcntl
import hashlib
import io
import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import IO, NamedTuple

from evalbook.rules.clone_urls import PROTOCOLS, read_clone_url
from evalbook.runner.limits import MB, Stopped, Trouble
from evalbook.runner.watch import Log, watch

_GIT_SECONDS = 900
_SHORTEST_TOKEN = 16
# With these, a commit's own .gitattributes cannot leave a file out of the checkout or alter it.
_EXACT_FILES = "* -export-ignore -export-subst -text -eol -ident -filter -working-tree-encoding\n"
_SETTINGS = ("core.hooksPath=/dev/null", "fetch.fsckObjects=true", "gc.autoDetach=false", "tar.umask=022")
_CREDENTIAL_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$CLONE_USERNAME" "$CLONE_PASSWORD"; }; f'
_SYMLINK, _SUBMODULE = "120000", "160000"
_INHERITED_FROM_GIT = ("GIT_SSH", "GIT_SSL_", "GIT_ASKPASS", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")


class Change(NamedTuple):
    path: str
    verb: str
    # A symlink or a submodule, before or after.
    is_link: bool


class CachedRepository:
    def __init__(self, cache: Path, clone_url: str, stop: Event) -> None:
        try:
            self._url = read_clone_url(clone_url)
        except ValueError as error:
            raise Trouble(f"The clone URL is refused. {error}") from None
        # The credentials are part of the name, so that nobody reads with another's.
        self._folder, self._stop = cache / hashlib.sha256(clone_url.encode()).hexdigest()[:32], stop
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("GIT_", "EVALBOOK_")) or name.startswith(_INHERITED_FROM_GIT)
        }
        self._environment.update(GIT_DIR=str(self._folder), GIT_ALLOW_PROTOCOL=":".join(PROTOCOLS), LC_ALL="C")
        self._environment.update(GIT_TERMINAL_PROMPT="0", GIT_NO_REPLACE_OBJECTS="1")

    def fetch(self, sha: str) -> str:
        """The hash of the commit that git holds under this name. git hashes every object as it arrives."""
        if not re.fullmatch("[0-9a-f]{40}", sha):
            raise Trouble("It is not a commit's full hash.")
        # The name is written last, so it marks a complete fetch.
        name = f"refs/fetched/{sha}"
        if found := self._resolve(name):
            return found
        with self._locked():
            if not self._resolve(name):
                self._create()
                self._download(sha)
                self._git("update-ref", name, sha)
        if found := self._resolve(name):
            return found
        raise Trouble("It is not a commit.")

    def write_archive(self, sha: str, file: IO[bytes], most_mb: int) -> None:
        self._git("archive", "--format=tar", "--prefix=work/", sha, into=file, most_mb=most_mb)

    def changes(self, base_sha: str, sha: str) -> list[Change]:
        """A rename is a deletion and an addition."""
        raw = self._git("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", base_sha, sha).split("\0")
        verbs = {"A": "added", "D": "deleted"}
        return [
            Change(path, verbs.get(facts[-1], "changed"), bool({_SYMLINK, _SUBMODULE} & set(facts[1:].split()[:2])))
            for facts, path in zip(raw[::2], raw[1::2], strict=False)
        ]

    def links(self, sha: str) -> dict[str, str]:
        """Each symlink's path, with the hash of the blob that holds its target."""
        entries = (entry.partition("\t") for entry in self._git("ls-tree", "-r", "-z", sha).split("\0"))
        return {path: facts.split()[2] for facts, _, path in entries if facts.startswith(_SYMLINK)}

    def read(self, blob: str) -> str:
        return self._git("cat-file", "blob", blob)

    def _resolve(self, name: str) -> str | None:
        with suppress(Trouble):
            return self._git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}").strip()
        return None

    def _create(self) -> None:
        # Under our own lock, any of git's was left by a fetch that was killed.
        for stale in list(self._folder.rglob("*.lock")):
            stale.unlink()
        attributes = self._folder / "info" / "attributes"
        if not (attributes.exists() and attributes.read_text() == _EXACT_FILES):
            self._git("init", "--quiet", "--bare", "--template=")
            attributes.parent.mkdir(exist_ok=True)
            attributes.write_text(_EXACT_FILES)

    def _download(self, sha: str) -> None:
        address, username, password = self._url
        fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]
        if username or password:
            # Through the environment, which other users cannot list, and only for this host.
            host = "/".join(address.split("/")[:3])
            fetch = ["-c", "credential.helper=", "-c", f"credential.{host}.helper={_CREDENTIAL_HELPER}", *fetch]
            self._environment.update(CLONE_USERNAME=username, CLONE_PASSWORD=password)
        try:
            self._git(*fetch, "--depth=1", "--", address, sha)
        except Trouble as trouble:
            # Old servers give out only what a branch or tag points at.
            if not re.search("unadvertised object|shallow", str(trouble)):
                raise
            self._git(*fetch, "--", address, "+refs/*:refs/mirrored/*")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        with (self._folder / "fetching").open("w") as lock:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if self._stop.wait(0.01):
                    raise Stopped
            yield

    def _git(self, *arguments: str, into: IO[bytes] | None = None, most_mb: int = 200) -> str:
        captured, log, give_up_at = io.BytesIO(), Log(), time.monotonic() + _GIT_SECONDS
        output = into or captured

        def breach() -> str | None:
            if output.tell() > most_mb * MB:
                return f"It is larger than the runner's limit of {most_mb:,} MB."
            return f"git took more than {_GIT_SECONDS} s." if time.monotonic() > give_up_at else None

        process = subprocess.Popen(
            ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=self._environment,
            cwd="/",
            start_new_session=True,
        )
        if problem := watch(process, output.write, log, self._stop, breach):
            raise Trouble(problem)
        if process.returncode:
            said, (_, username, password) = log.text(), self._url
            # Some hosts take the token as the user's name, beside a fixed password.
            secrets = (password, username if len(username) >= _SHORTEST_TOKEN or not password else "")
            for secret in sorted(filter(None, secrets), key=len, reverse=True):
                said = said.replace(secret, "…")
            raise Trouble(f"git said: {' '.join(said.split())[:500]}")
        return captured.getvalue().decode(errors="replace")
