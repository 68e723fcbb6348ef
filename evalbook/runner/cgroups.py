"""Kernel-enforced limits, where a cgroup (version 2) has been delegated to the runner."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evalbook.runner.limits import MB, Limits


def claim_delegated_cgroup() -> Path | None:
    """The runner's own cgroup, made ready for children. One that it shares, or was not given, is left alone."""
    with suppress(OSError, StopIteration):
        own = next(line[3:] for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::"))
        folder = Path("/sys/fs/cgroup") / own.lstrip("/")
        has_controllers = {"memory", "pids"} <= set((folder / "cgroup.controllers").read_text().split())
        is_alone = (folder / "cgroup.procs").read_text().split() == [str(os.getpid())]
        # systemd hands the folder to an ordinary user, and marks it for root.
        is_delegated = folder.stat().st_uid == os.geteuid() != 0 or "trusted.delegate" in os.listxattr(folder)
        if has_controllers and is_alone and is_delegated:
            # A cgroup cannot both hold processes and limit its children.
            (folder / "runner").mkdir(exist_ok=True)
            (folder / "runner" / "cgroup.procs").write_text(str(os.getpid()))
            (folder / "cgroup.subtree_control").write_text("+memory +pids")
            return folder
    return None


@contextmanager
def limited_cgroup(parent: Path, limits: Limits) -> Iterator[Path]:
    folder = parent / f"check-{uuid.uuid4().hex}"
    folder.mkdir()
    try:
        # Files in the sandbox live in memory, and are charged to it.
        (folder / "memory.max").write_text(str((limits.memory_mb + limits.disk_mb) * MB))
        (folder / "memory.oom.group").write_text("1")
        (folder / "pids.max").write_text(str(limits.processes))
        if (folder / "memory.swap.max").exists():
            (folder / "memory.swap.max").write_text("0")
        yield folder
    finally:
        # Killed processes take a moment to leave.
        for _ in range(100):
            with suppress(OSError):
                folder.rmdir()
                break
            time.sleep(0.01)
