"""Which changes touch protected paths. Patterns read as in .gitignore, without `!`."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from evalbook.runner.git import Change

Parts = tuple[str, ...]
# Linux follows no more than this in one path.
_MOST_LINKS_FOLLOWED = 40


def protected_changes(
    changes: Sequence[Change], patterns: Sequence[str], links: Sequence[str], target_of: Callable[[str], str]
) -> list[Change]:
    """`links` are the base's symlinks. A pattern that names one, or leads through one, also holds where it points."""
    protected = newest = {_parts(pattern.strip()) for pattern in patterns}
    for _ in range(_MOST_LINKS_FOLLOWED):
        newest = {led for link in links for pattern in newest for led in _through(link, pattern, target_of)} - protected
        protected = protected | newest
    return [change for change in changes if any(_covers(pattern, change) for pattern in protected)]


def _parts(pattern: str) -> Parts:
    parts = PurePosixPath(pattern.lstrip("/")).parts
    return parts if "/" in pattern.rstrip("/") else ("**", *parts)


def _through(link: str, pattern: Parts, target_of: Callable[[str], str]) -> Iterator[Parts]:
    # A link that merely lies in a protected folder often points at the code under test, which must stay free.
    for rest, beneath in _walk(pattern, link.split("/")):
        if not beneath:
            target = posixpath.normpath(posixpath.join(posixpath.dirname(link), target_of(link)))
            yield (*PurePosixPath(target).parts, *rest)


def _covers(pattern: Parts, change: Change) -> bool:
    """Whether the pattern names the path or a folder above it, or would be reached through it as a link."""
    return any(not rest or change.is_link for rest, _ in _walk(pattern, change.path.split("/")))


def _walk(pattern: Parts, path: Sequence[str]) -> Iterator[tuple[Parts, Sequence[str]]]:
    """What is left of both, for each way in which they agree until one ends."""
    if not pattern or not path:
        yield pattern, path
    elif pattern[0] == "**":
        for skipped in range(len(path)):
            yield from _walk(pattern[1:], path[skipped:])
    # As it is written, too: a folder may really be called [id].
    elif path[0] == pattern[0] or fnmatchcase(path[0], pattern[0]):
        yield from _walk(pattern[1:], path[1:])
