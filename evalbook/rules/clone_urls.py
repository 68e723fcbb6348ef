"""Which clone URLs are allowed, and taking their credentials out. The server and the runner both ask here."""

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

PROTOCOLS = ("https", "http", "ssh", "git", "file")
_HOST = r"(?:\w[\w.-]*|\[[0-9a-fA-F:.]+\])"
_SSH_SHORT_FORM = re.compile(rf"(?:\w[\w.-]*@)?{_HOST}:(?![-:]|//)[^\s@]+", re.ASCII)
_HOST_AND_PORT = re.compile(rf"{_HOST}(?::\d{{1,5}})?", re.ASCII)
_ADVICE = "Write https://host/path, ssh://git@host/path, git@host:path, or an absolute path on the runner."


class CloneUrl(NamedTuple):
    # Safe to show, and to put on a command line.
    address: str
    username: str = ""
    password: str = ""


def read_clone_url(url: str) -> CloneUrl:
    """A ValueError says what is wrong, without quoting the URL."""
    if not url.isprintable():
        raise ValueError(_ADVICE)
    if url.startswith(("/", "file:///")) or _SSH_SHORT_FORM.fullmatch(url):
        return CloneUrl(url)
    try:
        parts = urlsplit(url)
    except ValueError:
        raise ValueError(_ADVICE) from None
    host = parts.netloc.rpartition("@")[2]
    if parts.scheme not in PROTOCOLS or not url.startswith(f"{parts.scheme}://") or not _HOST_AND_PORT.fullmatch(host):
        raise ValueError(_ADVICE)
    if parts.query or parts.fragment or "@" in parts.path:
        raise ValueError("Must have no ?, # or @ after the host. In a password, write / ? # @ as %2F %3F %23 %40.")
    username, password = unquote(parts.username or ""), unquote(parts.password or "")
    if parts.scheme not in ("http", "https"):
        if password or not re.fullmatch(r"(\w[\w.-]*)?", username):
            raise ValueError("Only http and https take credentials here. For ssh, give the runner a key.")
        return CloneUrl(url)
    if not (username + password).isprintable():
        raise ValueError("The credentials hold a control character.")
    return CloneUrl(f"{parts.scheme}://{host}{parts.path}", username, password)
