"""The manual's fenced blocks, and the commands in them."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


@dataclass
class Step:
    """One shell command, or a whole block in another language."""

    language: str
    text: str
    line: int
    # What a `console` block shows the command printing.
    shown: str | None = None


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def steps_of(page):
    for block in (token for token in tokens_of(page) if token.type == "fence"):
        language, line = block.info.strip(), block.map[0] + 1
        if language == "sh":
            yield from (Step("sh", command, line) for command in _commands(block.content))
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.content, re.MULTILINE):
                yield Step("sh", command, line, shown)
        else:
            yield Step(language, block.content, line)


def _commands(script):
    command = ""
    for line in script.splitlines(keepends=True):
        command += line
        try:
            words = shlex.split(command.rstrip("\n"), comments=True)
        except ValueError:  # Inside quotes, or after a backslash.
            continue
        if words:
            yield command.strip()
        command = ""
    assert not command, f"This command never ends: {command}"
