"""Writing a JavaScript pattern for RE2 so that it matches the same texts."""

import re

_SPACES = r"\t-\r \xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}"
_NOT_SPACES = (
    r"\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}"
    r"\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}"
)
_TOKEN = re.compile(r"\\u[0-9a-fA-F]{4}|\\x\{|\\.|\[\^?\]|\(\?[a-zA-Z-]|.", re.DOTALL)
# RE2 would accept each of these, and read it as something that JavaScript does not.
_READ_OTHERWISE = re.compile(r"\\[AzQEpPCa1-9]|\\x\{|\\u[dD][89a-fA-F]..|\[\^?\]|\(\?.")


def for_re2(pattern: str) -> str:
    """Raises ValueError. What RE2 lacks, such as lookaround, is left for it to refuse."""
    parts, in_class = [], False
    for token in _TOKEN.findall(pattern):
        if _READ_OTHERWISE.fullmatch(token) and not (in_class and token[0] != "\\"):
            raise ValueError(f"RE2 reads {token} otherwise than JavaScript does")
        if token in (r"\s", r"\S"):
            members = _SPACES if token == r"\s" else _NOT_SPACES
            parts.append(members if in_class else f"[{members}]")
        elif len(token) == 6:
            parts.append(rf"\x{{{token[2:]}}}")
        elif in_class:
            parts.append(f"\\{token}" if token[0] == "[" else token)
            in_class = token[0] == "\\" or not token.endswith("]")
        else:
            parts.append(r"[^\n\r\x{2028}\x{2029}]" if token == "." else token)
            in_class = token == "["
    return "".join(parts)
