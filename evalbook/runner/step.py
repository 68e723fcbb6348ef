"""One step of a check, `setup` or `run`, in a sandbox of its own.

The folder goes in as a tar stream, and what is wanted of it comes out as one. All unpacking happens inside,
so the runner never touches a path that a commit chose.
"""

import shlex
import tarfile
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from threading import Event
from typing import IO

from evalbook.runner.limits import MB, Trouble
from evalbook.runner.memory import holds_more_than
from evalbook.runner.sandbox import Unisolated
from evalbook.runner.watch import Log, watch

MAX_REPORT_BYTES = 50 * MB
_PREPARATION_SECONDS, _MEMORY_CHECK_SECONDS = 600, 0.1
_PREPARE = """
set -e
ulimit -c 0
root=$(pwd -P)
mkdir work home
tar -xf -
export HOME="$root/home"
cd work
place() {
    rest=$2 folder=.
    while [ "${rest#*/}" != "$rest" ]; do
        folder=$folder/${rest%%/*} rest=${rest#*/}
        if [ -L "$folder" ] || [ ! -d "$folder" ]; then rm -f "$folder"; mkdir "$folder"; fi
    done
    if exists "./$2"; then rm -rf "./$2"; fi
    mv "$root/$1" "./$2"
}
exists() { [ -L "$1" ] || [ -e "$1" ]; }
is_inside() {
    exists "$1" || return
    case $(cd -P "${1%/*}" && pwd -P)/ in "$root/work/"*) ;; *) return 1 ;; esac
}
"""
# Leaving out just the report that a link led away could hide the one that failed, so then none is sent.
_COLLECT = """
cd "$root/work" || exit
for file in {patterns}; do
    exists "$file" || continue
    is_inside "$file" || {{ printf '%s lies outside the working folder.\\n' "$file" >&2; exit "$code"; }}
    set -- "$@" "$file"
done
[ "$#" = 0 ] || tar -cf - "$@" || exit
"""


@dataclass(frozen=True, kw_only=True)
class Step:
    command: str
    timeout_seconds: float
    is_setup: bool = False
    files: Mapping[str, bytes]
    # Deleted first, and sent back afterwards. A set-up sends back its whole folder instead.
    reports: Sequence[str] = ()
    # Shared by a check's two steps, because what a set-up installs often records its own path.
    name: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Ending:
    """With `broken_limit`, the step was killed and has no exit code."""

    exit_code: int | None
    broken_limit: str | None
    seconds: float


def run_step(
    sandbox: Unisolated,
    step: Step,
    write_folder: Callable[[IO[bytes]], object],
    output: IO[bytes],
    log: Log,
    stop: Event,
) -> Ending:
    """`write_folder` appends a tar archive with work/ in it. Raises Trouble if the command never started."""
    # A name that the archive cannot know, and so cannot overwrite.
    given = uuid.uuid4().hex
    with TemporaryFile() as archive:
        for number, content in enumerate(step.files.values()):
            entry = tarfile.TarInfo(f"{given}/{number}")
            entry.size, entry.mtime = len(content), int(time.time())
            entry.mode = 0o755 if content.startswith(b"#!") else 0o644
            archive.write(entry.tobuf() + content + bytes(-len(content) % tarfile.BLOCKSIZE))
        write_folder(archive)
        archive.write(bytes(tarfile.RECORDSIZE))
        archive.seek(0)
        with sandbox.start(_script(step, given), archive, name=step.name, is_setup=step.is_setup) as process:
            meter = _Meter(sandbox, step, process.pid, output, log)
            broken_limit = watch(process, meter.take, log, stop, meter.breach)
    if not meter.has_started:
        raise Trouble(f"The sandbox could not be prepared: {broken_limit or log.text().strip()[:300]}")
    return Ending(None if broken_limit else process.returncode, broken_limit, time.monotonic() - meter.since)


def _script(step: Step, given: str) -> str:
    patterns = " ".join("*".join(map(shlex.quote, f"./{report}".split("*"))) for report in step.reports)
    lines = [_PREPARE]
    if patterns:
        lines.append(f'for file in {patterns}; do if is_inside "$file"; then rm -rf "$file"; fi; done')
    lines += [f"place {given}/{number} {shlex.quote(name)}" for number, name in enumerate(step.files)]
    # As in a CI script, a failing line must not be hidden by the next.
    flags = "-ec" if "\n" in step.command.strip() else "-c"
    lines += ["printf +", "set +e", f"(exec /bin/sh {flags} -- {shlex.quote(step.command)} </dev/null >&2)", "code=$?"]
    if step.is_setup:
        lines.append('[ "$code" != 0 ] || { cd "$root" && tar -cf - work home; } || exit')
    elif patterns:
        lines.append(_COLLECT.format(patterns=patterns))
    return "\n".join([*lines, 'exit "$code"'])


class _Meter:
    """The script's first byte says that the command is starting. The rest is the archive that it sends back."""

    def __init__(self, sandbox: Unisolated, step: Step, pid: int, output: IO[bytes], log: Log) -> None:
        self._limits, self._step, self._pid, self._output, self._log = sandbox.limits, step, pid, output, log
        self._most_bytes = 2 * self._limits.disk_mb * MB if step.is_setup else MAX_REPORT_BYTES
        self._printed_before = log.size
        self.has_started = False
        self.since = self._memory_checked_at = time.monotonic()

    def take(self, chunk: bytes) -> None:
        if not self.has_started:
            self.has_started, self.since, chunk = True, time.monotonic(), chunk[1:]
        self._output.write(chunk)

    def breach(self) -> str | None:
        """Completes "The command …"."""
        limits, now = self._limits, time.monotonic()
        seconds = self._step.timeout_seconds if self.has_started else _PREPARATION_SECONDS
        if now - self.since > seconds:
            return f"timed out after {seconds:g} s"
        if self._log.size - self._printed_before > limits.output_mb * MB:
            return f"printed more than {limits.output_mb:,} MB"
        if self._output.tell() > self._most_bytes:
            return f"left more than {self._most_bytes // MB:,} MB of files to collect"
        if now - self._memory_checked_at > _MEMORY_CHECK_SECONDS:
            if holds_more_than(self._pid, limits.memory_mb * MB):
                return f"used more than {limits.memory_mb:,} MB of memory"
            # Afterwards, or on a busy machine one scan would follow another and hold up the command's output.
            self._memory_checked_at = time.monotonic()
        return None
