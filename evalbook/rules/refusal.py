"""The one exception that reaches users."""

from collections.abc import Iterable
from difflib import get_close_matches


class Refusal(Exception):
    """A request that EvalBook will not carry out, with a stable code and a way forward.

    `fields` maps a dotted field name, such as `checks.0.config.pattern`, to what is wrong with it.
    """

    def __init__(
        self, code: str, message: str, *, status: int = 422, fields: dict[str, list[str]] | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.status = status
        self.fields = fields or {}


def invalid_field(field: str, message: str, code: str = "INVALID") -> Refusal:
    return Refusal(code, f"{field}: {message}", fields={field: [message]})


def not_found(what: str) -> Refusal:
    return Refusal("NOT_FOUND", f"There is no such {what} here.", status=404)


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the name which was probably meant, or else lists the names."""
    names = list(known)
    if close := get_close_matches(name[:200], names, n=1):
        return f"Did you mean “{close[0]}”?"
    if not names:
        return "There are none."
    return f"Use one of: {', '.join(names[:30])}{', …' if len(names) > 30 else ''}."
