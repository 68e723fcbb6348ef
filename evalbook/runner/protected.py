"""Which changes touch protected paths. Patterns read as in .gitignore, without `!`."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from evalbook.runner.git import Change


def protected_changes(changes: Sequence[Change], patterns: Sequence[str]) -> list[Change]:
    split = [_parts(pattern.strip()) for pattern in patterns]
    return [
        change
        for change in changes
        if any(_covers(parts, change.path.split("/"), is_link=change.is_link) for parts in split)
    ]


def _parts(pattern: str) -> tuple[str, ...]:
    parts = PurePosixPath(pattern.lstrip("/")).parts
    return parts if "/" in pattern.rstrip("/") else ("**", *parts)


def _covers(pattern: Sequence[str], path: Sequence[str], *, is_link: bool) -> bool:
    """Whether the pattern names the path or a folder above it, or would be reached through it as a link."""
    if not pattern or not path:
        return not pattern or is_link
    if pattern[0] == "**":
        return any(_covers(pattern[1:], path[skipped:], is_link=is_link) for skipped in range(len(path)))
    # As it is written, too: a folder may really be called [id].
    fits = path[0] == pattern[0] or fnmatchcase(path[0], pattern[0])
    return fits and _covers(pattern[1:], path[1:], is_link=is_link)
