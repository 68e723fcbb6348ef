"""Users' text on its way to a terminal, a log or a file that CI shows."""

import sys

from evalbook.rules.values import visible


def one_line(text: str, width: int = 300) -> str:
    """No control characters, and no line break after which a CI log would read a command."""
    line = "\\n".join(visible(text[: width + 1]).replace("\r", "\\r").replace("\t", "\\t").splitlines())
    return line if len(line) <= width else f"{line[:width]}…"


def warn(message: str) -> None:
    sys.stderr.write(f"{message}\n")
