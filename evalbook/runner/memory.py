"""How much memory a tree of processes holds, read from /proc."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path


def holds_more_than(root_pid: int, limit_bytes: int) -> bool:
    pids = _descendants(root_pid)
    resident = {pid: _bytes(pid, "status", ("RssAnon:", "RssShmem:")) or 0 for pid in pids}
    if sum(resident.values()) <= limit_bytes:
        return False
    # That counted shared pages once for each process. The exact figure is slower to read.
    exact = (_bytes(pid, "smaps_rollup", ("Pss_Anon:", "Pss_Shmem:")) or resident[pid] for pid in pids)
    return sum(exact) > limit_bytes


def _descendants(root_pid: int) -> list[int]:
    children = defaultdict(list)
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            children[int((folder / "stat").read_bytes().rpartition(b")")[2].split()[1])].append(int(folder.name))
    found = [root_pid]
    for pid in found:
        found.extend(children.pop(pid, ()))
    return found


def _bytes(pid: int, file: str, labels: tuple[str, ...]) -> int | None:
    try:
        lines = Path(f"/proc/{pid}/{file}").read_text(errors="replace").split("\n")
    except OSError:
        return None
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(labels))
