"""Checking a command's words against the real command, without running it."""

import re
import subprocess
import sys
from functools import cache

import click

from evalbook.cli import main
from examples.codebook.__main__ import main as codebook
from tests.docs.blocks import CHECKOUT

# The rest of a command: over continued lines, and lines that start with an option, as YAML folds them.
_REST = r"((?:\\\n|\n +(?=--)|[^\n#|;&])*)"
_COMMANDS = {
    r"(?:^|(?<=: )|(?<=- )|(?<=  )|(?<=bin/))evalbook ": main,
    r"scripts/start": main.get_command(None, "serve"),
    r"(?:-m examples\.|^)codebook ": codebook,
}


def misuses(text):
    for start, command in _COMMANDS.items():
        for rest in re.findall(start + _REST, text, re.MULTILINE):
            yield from _unknown(command, re.sub(r'"[^"]*"|\'[^\']*\'', "VALUE", rest).replace("\\\n", " ").split())
    for module, rest in re.findall(r"-m (benchmarks|drill)\b" + _REST, text):
        for word in re.findall(r"--[\w-]+|(?<=^ )[a-z_]+", rest):
            if word not in _words_of_help(module):
                yield f"{module} has no {word}"


def _unknown(command, words):
    while words:
        word = words.pop(0).strip("[]")
        options = {name: option for option in command.params for name in (*option.opts, *option.secondary_opts)}
        if word.startswith("--") and word != "--help":
            if not (option := options.get(word.partition("=")[0])):
                yield f"{command.name} has no {word}"
            elif not option.is_flag and "=" not in word:
                del words[:1]
        elif isinstance(command, click.Group) and re.fullmatch(r"[a-z][a-z-]*", word):
            command = command.get_command(None, word)
            if not command:
                yield f"there is no command {word}"
                return


@cache
def _words_of_help(module):
    """These run as they are imported."""
    shown = subprocess.check_output([sys.executable, "-m", module, "--help"], cwd=CHECKOUT, text=True)
    return set(re.findall(r"[\w-]+", re.sub(r"(?<=[\w|])\n +(?=[\w|])(?=\S*[|\]])", "", shown) + shown))
