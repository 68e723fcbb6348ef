"""What `--resume` needs to find an unfinished run again: a few ids, in a file named for what was asked."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from uuid import uuid4

from evalbook.library.text import warn
from evalbook.platform.settings import Settings
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import Json


@dataclass
class Bookmark:
    evaluation_ids: list[int] = field(default_factory=list)
    experiment_id: int | None = None
    token: str = field(default_factory=lambda: uuid4().hex)

    @staticmethod
    def read(path: Path) -> Bookmark:
        try:
            return Bookmark(**json.loads(path.read_bytes()))
        except FileNotFoundError, ValueError:
            problem = "There is no unfinished run with this suite, data, target and options. Leave out --resume."
            raise Refusal("NOTHING_TO_RESUME", problem) from None

    def write(self, path: Path) -> None:
        try:
            for folder in (path.parent.parent, path.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.write_text(json.dumps(asdict(self)))
        except OSError as error:
            warn(f"This run cannot be resumed, because {path.parent} cannot be written: {error.strerror}.")

    def remove(self, path: Path) -> None:
        """Unless a later run of the same thing has put its own there."""
        with suppress(OSError, Refusal):
            if Bookmark.read(path) == self:
                path.unlink()


def bookmark_path(asked: Json) -> Path:
    name = hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:32]
    return Settings.from_environment().data_dir / "unfinished" / f"{name}.json"
