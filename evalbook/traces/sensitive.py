"""Finding keys, tokens, e-mail addresses, card numbers and a project's own patterns in text."""

import re
from base64 import b64decode
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any

import re2

from evalbook.rules.values import Json, encode

MARK = "[redacted:"
_PASSWORD = (
    r"pass(?:word|wd|phrase)(?:[_-]?(?:\d|confirmation|confirm))?"
    "|(?:db|database|smtp|mail|ftp|redis|mysql|postgres|mongo|admin|root)[_.-]?(?:pass|pwd)"
)
_NAMED_KEY = "(?:api|access|secret|private|subscription|account|auth|client|encryption|master|signing)[ _.-]?key"
_TELLING = f"{_PASSWORD}|{_NAMED_KEY}(?:[_-]base|-data)?|secret|token|authorization|cookie|credentials?|cvv|cvc"
# Without the words that prose is full of.
_PLAINLY_TELLING = f"(?i:{_PASSWORD}|{_NAMED_KEY}|(?:[_-]|auth)(?:token|secret))"
# These names also hold ordinary things, so only a value that looks random goes.
_DOUBTFUL = (
    "(?i:pass|pwd|[_-]pat|auth|amz-signature)|_KEY"
    rf"|(?i:(?:{_TELLING})_(?:\d|prod|production|staging|dev|test|live|old|new|value))"
)
_HARMLESS = "(?i:bypass|compass|(?:first|second|forward)_pass|(?:sort|partition|cache)_key)"
_ENDINGS = re.compile(
    rf"(?:{_HARMLESS}|(?P<telling>(?i:{_TELLING}))|(?P<cookies>(?i:cookies))|(?P<doubtful>{_DOUBTFUL}))\Z"
)
_KEY = "|".join(
    [
        r"(?:sk|gsk|xai|pplx|tvly|ebk|ebr|whsec|glpat|xox[a-z]|xapp|github_pat|dckr_pat|GOCSPX)[-_][\w+/=-]{16,}",
        r"[sr]k_(?:live|test)_\w{10,}",
        r"(?:gh[pousr]|hf|npm|r8|dop_v1|shpat|lin_api)_[A-Za-z0-9]{20,}",
        r"(?:AKIA|ASIA)[A-Z0-9]{16}",
        r"(?:AIza|ya29\.|pypi-Ag|hvs\.|lsv2_|SG\.[\w-]{22}\.|(?:bot)?\d{6}\d*:AA)[\w-]{30,}",
        r"eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*",
    ]
)
_WEBHOOK = r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/"
_LETTER = r"\p{Latin}\p{Greek}\p{Cyrillic}"
# JSON that was cut short stays unparsed, and there a line break ends in a letter.
_START = r"(?:^|\\[nrt]|[^A-Za-z0-9])"
_QUOTE = r"""\\*["']"""
_SPACE = r"(?:[ \t]|\\+t)"
_GETS = rf"(?:{_QUOTE})?{_SPACE}*[:=]{_SPACE}*"
# As in a Kubernetes manifest, where a name and its value are two fields.
_THEN_VALUE = rf"""(?:[\s,"'\\]|\\n)+value(?:{_QUOTE})?: *"""
_TOKEN = r"[\w.~+/=-]{16,}|[A-Za-z._-]*\d[\w.~+/=-]{5,}"
_COOKIE = r"""[\w.-]+=(?:\\*"[\w.%+/=:|-]+\\*"|[^\s;"'\\]*)"""
_COOKIES = f"({_COOKIE}(?:; *{_COOKIE})*)"
_QUOTED = r"""b?"((?:[^"\\]|\\.)+)|\\+"([^"\\]+)|b?'([^']+)"""
_WORD = r"""[^\s"'`\\,;&<>()\[\]{}]+"""
# Between two words of a command, which may be written as a list.
_GAP = rf"(?:(?:{_SPACE}|\\+\r?\n)+|{_QUOTE},\s*{_QUOTE})"
# A quote before a comma or a bracket ends the string that holds the command.
_ARGUMENT = r"""(?:\\*"([^\s",)\]}\\][^"\\\n]*)|'([^\s',)\]}][^'\n]*)|([^\s"'`\\|;&-][^\s"'`\\;]*))"""
_LOGIN = rf"""(?:"[^\s:"]*:([^"\\\n]+)|'[^\s:']*:([^'\n]+)|(?:\\+")?[^\s:"']*:{_ARGUMENT})"""
_MYSQL = "(?:mysql|mariadb)(?:-?dump|admin)?"
_TAKES_P = f"(?:docker|podman|registry|az|oc){_GAP}login|mongo(?:sh|dump|restore)"


def _option(command: str, option: str) -> str:
    """The option, anywhere among this command's arguments. To other commands it means something else."""
    other = r"""(?:[^\n|;&"'\\]|&\w|\\(?s:.)|"[^"]*"|'[^']*')"""
    return f"{_START}(?:{command})(?:{_GAP}{other}*?)??{_GAP}(?:{option})"


# Each rule is a label, and a pattern whose first group that took part is what goes. Above them stands their clue, which
# matches wherever they could, in text or in its JSON at any depth of escaping.
_IN_COMMANDS = {
    "curl": [
        ("argument", _option("curl", f"(?:-[sSLkfiv]*[uU]{_GAP}?|--(?:proxy-)?user(?:=|{_GAP})){_LOGIN}")),
        ("random", _option("curl", rf"(?:-u|--user){_GAP}(?:{_QUOTE})?([\w-]{{16,}}):")),
        ("secret", _option("curl", f"(?:-b|--cookie){_GAP}(?:{_QUOTE})?{_COOKIES}")),
    ],
    "mysql|mariadb|mongo|redis-cli|sshpass|-storepass|-keypass|-pass(?:in|out)? pass:|login": [
        ("argument", _option(_MYSQL, rf"-p\d+:|-print|-p{_ARGUMENT}")),
        ("argument", _option(_TAKES_P, f"-p{_GAP}{_ARGUMENT}")),
        ("argument", _option("redis-cli", f"-a{_GAP}{_ARGUMENT}")),
        ("argument", f"(?:sshpass{_GAP}-p{_GAP}?|-(?:store|key)pass{_GAP}|-pass(?:in|out)? pass:){_ARGUMENT}"),
    ],
    "https? (?:-a|--auth) ": [("argument", f"https? (?:-a|--auth) {_LOGIN}")],
    "--password-stdin|sudo -S": [
        ("argument", rf"echo (?:-n )?{_ARGUMENT}(?:{_QUOTE})? *\| *(?:sudo -S|[^\n|;]*--password-stdin)")
    ],
    rf"--(?:[a-z]+-)*(?i:{_TELLING})[\s\\\"']": [
        (
            "argument",
            rf"--(?:no|ask|max|show|use|with|eos|bos|pad|stop)-|--(?:[a-z]+-)*(?i:{_TELLING}){_GAP}{_ARGUMENT}",
        )
    ],
    # With no `=`, as in a .netrc, a Dockerfile, a pair or a sentence.
    rf"""{_PLAINLY_TELLING}[\s\\"':*]""": [
        ("random", rf"--no-\w+|{_PLAINLY_TELLING}(?: is:?|:\*\*|\*\*:)?{_GAP}(?:{_QUOTE}|`)?({_WORD})")
    ],
}
_BUILT_IN = {
    "PRIVATE KEY": [("key", r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|$))")],
    f"{_KEY}|{_WEBHOOK}": [("key", rf"{_START}({_KEY})|{_WEBHOOK}([\w/-]{{12,}})")],
    "(?i:bearer|basic) ": [
        ("token", f"(?i:bearer) +({_TOKEN})"),
        ("basic", r"(?i:basic) +([A-Za-z0-9+/]{7,}=*)"),
    ],
    # Also wherever a key, or the name beside a value, is telling.
    rf"""(?i:{_TELLING}|cookies)(?:{_GETS}|{_QUOTE}|>|{_THEN_VALUE})""": [
        # What follows any other scheme, such as `Api-Key` or `Bot`.
        ("token", rf"(?i:authorization){_GETS}[\w-]+ +({_TOKEN})"),
        ("secret", rf"(?i:cookies?){_GETS}(?:{_COOKIES}|\{{([^{{}}]*[:=][^{{}}]*)\}})"),
        (
            "secret",
            rf"(?i:{_TELLING})(?:::|(?:{_THEN_VALUE}|{_GETS})"
            rf"""(?:{_QUOTED}|(?i:(?:basic|bearer|token) +)?([^\s"'\\,;&\[{{][^\s"'\\,;&]{{5,}})))""",
        ),
        ("secret", rf"(?i:{_TELLING})(?:{_QUOTE}\]?|: *\w+)? *(?:=>|:=|=) *(?:{_QUOTED})"),
        ("argument", rf"(?i:{_TELLING})>([^<>\n]+)</"),
        # Too short for the rule above, or with marks that end a value in a query.
        ("argument", rf"""(?:(?i:{_PASSWORD})=|PASSWORD: )({_WORD}(?:[&,][^\s"'\\&,=]+)*)(?:[\s"'\\;]|&[\w.]+=|$)"""),
    ],
    rf"(?:{_DOUBTFUL})(?:{_GETS}|{_QUOTE}|{_THEN_VALUE})|[?&](?:sig|key)=": [
        ("random", rf"{_HARMLESS}|\bPASS: |(?:{_DOUBTFUL})(?:{_THEN_VALUE}|{_GETS})(?:{_QUOTE})?({_WORD})"),
        ("random", rf"[?&](?:sig=({_WORD})|key=([\w-]{{20,}}))"),
    ],
    r"(?i:identified) |PASSWORD '|(?i:with password) '|(?i:auth) ?[=(]": [
        ("secret", r"(?:(?i:identified (?:with \w+ )?by|with password)|PASSWORD) '([^'\s,)][^'\n]*)'"),
        ("argument", rf"(?:auth ?= ?|(?:Basic|Digest)Auth)\([^(),]+, *{_QUOTE}([^\"'\\\n]+)"),
    ],
    "@|%40": [
        ("secret", r"""://[^\s/:"]*:([^\s/"]+)@|\w:([^\s"']+)@(?:tcp|unix)\("""),
        ("secret", r"""(?:postgres|mysql|mongodb|redis|amqp)[\w+]*://[\w.-]*:(\d*[^\s\d/"@][^\s"@]*)@"""),
        ("random", r"://([\w-]{20,})@"),
        ("email", rf"([\w.%+{_LETTER}-]+(?:@|%40)(?:[\d{_LETTER}-]+\.)+[{_LETTER}]{{2,}})"),
    ],
    r"\d{13}|\d{4}[ -]\d{3,6}[ -]\d{3}": [("card", rf"{_START}(\d{{13,19}}|\d{{4}}(?:[ -]\d{{3,6}}){{2,}})\b")],
} | _IN_COMMANDS
_SUSPECT = "|".join([*_BUILT_IN, r"\\u[0-9a-fA-F]{4}"])
# Where a secret could stand, these are a variable, a usage message or a sentence about the option.
_STAND_IN = re.compile(
    rb"(?:\$[({]|[<{\[]).*|\$[A-Z_a-z]+|(?:[A-Z]+_)*(?:PASSWORD|TOKEN|SECRET|KEY|TEXT|VALUE)\W*|\W+|[01]"
    rb"|(?i:none|null|true|false|yes|no|str|string|options?|flag|argument|parameter|and|or|is|to|for|with|in|if|on|the|your|as|at)\W*"
)
_RANDOM = re.compile(rb"(?![$/.~\[-]|.*://)(?=.*\d)(?=.*[A-Za-z])\S{8,}")
_LONGEST_WORD = 500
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


def is_secret(key: str, value: Json) -> bool:
    """Whether its key gives the value away as a secret."""
    kind = _kind_of_name(key[-30:])
    if kind == "telling" or (kind == "cookies" and isinstance(value, dict | list)):
        return value not in (None, "", True, False)
    return bool(kind and isinstance(value, str) and _looks_random(_to_bytes(value)))


@lru_cache(maxsize=4096)
def _kind_of_name(ending: str) -> str | None:
    return match.lastgroup if (match := _ENDINGS.search(ending)) else None


def secret_arguments(words: Sequence[str]) -> set[int]:
    """The places of those that the words before them give away, as in ["mysql", "--password", "…"]."""
    parts = [_to_bytes(encode(word if len(word) < _LONGEST_WORD and word.isprintable() else "")) for word in words]
    ends = list(accumulate(len(part) + 1 for part in parts))
    return {bisect(ends, start) for start, _, _ in _matches(b",".join(parts), _IN_COMMANDS)}


def has_match(text: str, patterns: Sequence[str]) -> bool:
    return any(_compiled(source).search(_to_bytes(text)) for source in patterns)


def placeholder(label: str) -> str:
    return f"{MARK}{label}]"


def redact_text(text: str, patterns: Sequence[str]) -> str:
    """All rules see the original, so that one's placeholder never hides half of another's match."""
    content = _to_bytes(text)
    found = list(_matches(content, _BUILT_IN)) if _suspect()(content) else []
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


def _matches(content: bytes, rules: dict[str, list[tuple[str, str]]]) -> Iterator[tuple[int, int, str]]:
    for label, source in (rule for clue in rules if _compiled(clue).search(content) for rule in rules[clue]):
        for match in _compiled(source).finditer(content):
            # A match with no group is an exception to its rule.
            start, end = next((match.span(number) for number, group in enumerate(match.groups(), 1) if group), (0, 0))
            if not end or _ALREADY_REDACTED.match(content, start) or content.endswith(MARK.encode(), 0, start):
                continue
            if label == "card":
                yield from _cards(content, start, end)
            elif label not in _CONFIRMS:
                yield start, end, label
            elif _CONFIRMS[label](content[start:end]):
                yield start, end, "secret"


def _is_basic_credential(word: bytes) -> bool:
    """Most words after "basic" are prose, and are not the base64 of `user:password`."""
    try:
        text = b64decode(word).decode()
    except ValueError:
        return False
    return ":" in text and text.isprintable()


def _looks_random(word: bytes) -> bool:
    """Eight characters or more with a letter and a digit, and not a variable, a path or a URL."""
    return _RANDOM.fullmatch(word[:100]) is not None


_CONFIRMS: dict[str, Callable[[bytes], bool]] = {
    "basic": _is_basic_credential,
    "argument": lambda word: not _STAND_IN.fullmatch(word),
    "random": _looks_random,
}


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
