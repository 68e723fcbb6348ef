"""Writing a file so that it is whole, or as it was."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory


def save_whole(path: Path, chunks: Iterable[bytes]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".evalbook-", dir=path.parent) as folder:
        with (draft := Path(folder, "part")).open("wb") as file:
            file.writelines(chunks)
        draft.replace(path)
    return path
