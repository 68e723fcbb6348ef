"""Finding keys, tokens, e-mail addresses, card numbers and a project's own patterns in text."""

import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

import re2

MARK = "[redacted:"
_TELLING = (
    "password|passwd|passphrase|secret|token|authorization|cookie|credentials?|cvv|cvc"
    "|(?:api|access|secret|private|subscription)[ _.-]?key"
)
_TELLING_KEY = re.compile(rf"(?:{_TELLING})\Z", re.IGNORECASE)
_GETS = r"""\\*["']?[ \t]*[:=]"""
_ASSIGNED = f"(?i:{_TELLING}){_GETS}"
_KEY = "|".join(
    [
        r"(?:sk|gsk|xai|pplx|tvly|ebk|ebr|whsec|glpat|xox[a-z]|xapp|github_pat)[-_][\w+/=-]{16,}",
        r"[sr]k_(?:live|test)_\w{10,}",
        r"(?:gh[pousr]|hf|npm)_[A-Za-z0-9]{20,}",
        r"(?:AKIA|ASIA)[A-Z0-9]{16}",
        r"(?:AIza|ya29\.)[\w-]{30,}",
        r"eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*",
    ]
)
_LETTER = r"\p{Latin}\p{Greek}\p{Cyrillic}"
# JSON that was cut short stays unparsed, and there a line break ends in a letter.
_START = r"(?:^|\\[nrt]|[^A-Za-z0-9])"
_TOKEN = r"[\w.~+/=-]{16,}|[A-Za-z._-]*\d[\w.~+/=-]{5,}"
_COOKIE = r"""[\w.-]+=[^\s;"'\\]*"""
# A label, and a pattern whose first group that took part is what goes.
_BUILT_IN = [
    ("key", r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|$))"),
    ("key", rf"{_START}({_KEY})"),
    ("token", f"(?i:bearer) +({_TOKEN})"),
    ("basic", r"(?i:basic) +([A-Za-z0-9+/]{7,}=*)"),
    # What follows any other scheme, such as `Api-Key` or `Bot`.
    ("token", rf"(?i:authorization){_GETS}[ \t]*[\w-]+ +({_TOKEN})"),
    ("secret", rf"""(?i:cookie){_GETS}[ \t]*({_COOKIE}(?:; *{_COOKIE})*)"""),
    ("secret", r"""://[^\s/:@"]*:([^\s/"]+)@"""),
    (
        "secret",
        rf"""{_ASSIGNED}[ \t]*(?:b?"((?:[^"\\]|\\.)+)|\\+"([^"\\]+)|b?'([^']+)"""
        r"""|(?i:(?:basic|bearer|token) +)?([^\s"'\\,;&\[{][^\s"'\\,;&]{5,}))""",
    ),
    ("email", rf"([\w.%+{_LETTER}-]+(?:@|%40)(?:[\d{_LETTER}-]+\.)+[{_LETTER}]{{2,}})"),
    ("card", rf"{_START}(\d{{13,19}}|\d{{4}}(?:[ -]\d{{3,6}}){{2,}})\b"),
]
# Matches wherever one of those could, in text or in its JSON at any depth of escaping, and wherever a key is telling.
_SUSPECT = "|".join(
    [_ASSIGNED, _KEY, "PRIVATE KEY", "(?i:bearer|basic) ", r"@|%40|\\u[0-9a-fA-F]{4}|\d{13}|\d{4}[ -]\d{3,6}[ -]\d{3}"]
)
_CARD_DIGITS = re.compile(rb"(?:2[2-7]|[3-6]\d)\d{11,17}")
_MOST_CARD_GROUPS = 5
_ALREADY_REDACTED = re.compile(rb"(?i:(?:bearer|basic) )?\[redacted:")


@lru_cache(maxsize=1024)
def _compiled(source: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(_to_bytes(source), options)


def _to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


@cache
def _suspect() -> Any:
    return _compiled(_SUSPECT).search


def is_suspect(text: str) -> bool:
    """False only if no built-in rule could change this text, or the value whose JSON it is."""
    return _suspect()(_to_bytes(text)) is not None


def is_telling(key: str) -> bool:
    """Whether a value under this key is a secret, whatever it looks like."""
    return _TELLING_KEY.search(key[-20:]) is not None


def has_match(text: str, patterns: Sequence[str]) -> bool:
    return any(_compiled(source).search(_to_bytes(text)) for source in patterns)


def placeholder(label: str) -> str:
    return f"{MARK}{label}]"


def redact_text(text: str, patterns: Sequence[str]) -> str:
    """All rules see the original, so that one's placeholder never hides half of another's match."""
    content = _to_bytes(text)
    found = list(_built_in_matches(content)) if _suspect()(content) else []
    for source in patterns:
        matches = _compiled(source).finditer(content)
        found += [(match.start(), match.end(), "pattern") for match in matches if match.group()]
    if not found:
        return text
    parts, kept_from = [], 0
    for start, end, label in sorted(found, key=lambda match: match[0]):
        if start >= kept_from:
            parts += [content[kept_from:start], placeholder(label).encode()]
        kept_from = max(kept_from, end)
    joined = b"".join([*parts, content[kept_from:]])
    try:
        return joined.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        # RE2's \C can match half of a character.
        return placeholder("pattern")


def _built_in_matches(content: bytes) -> Iterator[tuple[int, int, str]]:
    for label, source in _BUILT_IN:
        for match in _compiled(source).finditer(content):
            start, end = next(match.span(number) for number, group in enumerate(match.groups(), 1) if group)
            if label == "card":
                yield from _cards(content, start, end)
            elif label == "basic":
                if _is_basic_credential(content[start:end]):
                    yield start, end, "secret"
            elif not _ALREADY_REDACTED.match(content, start):
                yield start, end, label


def _is_basic_credential(word: bytes) -> bool:
    """Most words after "basic" are prose, and are not the base64 of `user:password`."""
    try:
        text = b64decode(word).decode()
    except ValueError:
        return False
    return ":" in text and text.isprintable()


def _cards(content: bytes, start: int, end: int) -> Iterator[tuple[int, int, str]]:
    """A card may stand among other groups of digits, such as its security code or a second card."""
    if content[max(0, start - 2) : start].removesuffix(b".").isdigit() and content[start - 1 : start] == b".":
        return
    groups = list(re.finditer(rb"\d+", content[start:end]))
    for first, opening in enumerate(groups):
        digits = b""
        for group in groups[first : first + _MOST_CARD_GROUPS]:
            digits += group[0]
            if _CARD_DIGITS.fullmatch(digits) and _passes_luhn(digits):
                yield start + opening.start(), start + group.end(), "card"


def _passes_luhn(digits: bytes) -> bool:
    values = [digit - ord("0") for digit in reversed(digits)]
    return (sum(values[::2]) + sum(sum(divmod(2 * value, 10)) for value in values[1::2])) % 10 == 0
