"""The files that a run writes. Each is absent or whole, and never an earlier run's."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryFile

from evalbook.library.saving import save_whole
from evalbook.rules.refusal import Refusal, invalid_field

# Opened anew, these would overwrite the log that they lead to.
_OWN_STREAMS = {"/dev/stdout": 1, "/dev/fd/1": 1, "/dev/stderr": 2, "/dev/fd/2": 2}


def _is_written_in_place(path: Path) -> bool:
    """Such as /dev/stdout, which must not be removed or replaced."""
    return path.is_symlink() or (path.exists() and not path.is_file())


def clear_artifacts(artifacts: Mapping[str, Path], inputs: Iterable[Path]) -> None:
    """Remove what an earlier run left and make sure that each can be written. The keys are the options."""
    taken = {os.path.realpath(path): "an input of this run" for path in inputs}
    refusals: list[Refusal] = []
    for option, path in artifacts.items():
        owner = taken.setdefault(os.path.realpath(path), f"also the file of {option}")
        if problem := _clear(path) if owner.endswith(option) else f"it is {owner}":
            refusals.append(invalid_field(option, f"Cannot write {path}: {problem}."))
    if refusals:
        raise refusals[0]


def _clear(path: Path) -> str | None:
    """Returns what stands in the way."""
    try:
        if not _is_written_in_place(path):
            path.unlink(missing_ok=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=path.parent).close()
        elif not (path.is_fifo() or str(path) in _OWN_STREAMS):
            path.write_bytes(b"")
    except OSError as error:
        return str(error.strerror)
    return None


def write_artifact(path: Path, chunks: Iterable[bytes]) -> None:
    if _is_written_in_place(path):
        stream = _OWN_STREAMS.get(str(path))
        with os.fdopen(os.dup(stream), "wb") if stream else path.open("ab") as file:
            file.writelines(chunks)
    else:
        save_whole(path, chunks)
