"""A summary for a pull request. Users' text stands in code spans, where HTML, links and mentions are inert."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from evalbook.library.outcome import Outcome, Outcomes, describe_check
from evalbook.library.text import one_line

# With these, the whole stays below the 65,536 characters of a GitHub comment.
_MOST_CHECKS, _MOST_FAILURES, _MOST_NOTES, _MOST_FINDINGS = 40, 10, 10, 20
_MOST_CHARACTERS = 65_000
_ICONS = {"pass": "✅", "fail": "❌"}
# Words and punctuation that form no link, reference or emoji.
_PLAIN = re.compile(r"(?:[A-Za-z0-9 ,;%'()−^]|[.:](?= |$)|\.(?=[0-9])|(?<=[a-z])_(?=[a-z]))*")


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text or not text else f"{fence}{text}{fence}"


def _prose(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else f" {_code(text.strip())} "


def _icon(status: str) -> str:
    return _ICONS.get(status, "⚠️")


def _sentence(outcome: Outcome) -> str:
    quoted_ids = sorted((f"`{one_line(check['id'])}`" for check in outcome.checks), key=len, reverse=True)
    parts = re.split(f"({'|'.join(map(re.escape, quoted_ids))})", one_line(outcome.sentence, 1_000))
    return "".join(_code(part[1:-1]) if index % 2 else _prose(part) for index, part in enumerate(parts))


def _lines(outcomes: Outcomes) -> Iterator[str]:
    outcome = outcomes.deciding
    evaluation, suite = outcome.evaluation, outcome.evaluation["suite"]
    yield f"### {_icon(outcome.verdict)} EvalBook: {_code(outcome.title)}\n"
    yield f"{_sentence(outcome)}\n"
    if outcome.variant:
        yield (
            f"Baseline: {_code(one_line(outcomes.each[0].variant or '', 100))}. "
            + ", ".join(
                f"{_code(one_line(one.variant or '', 100))}: {_icon(one.verdict)} {one.verdict}"
                for one in outcomes.judged
            )
            + ".\n"
        )
    if findings := outcomes.findings[:_MOST_FINDINGS]:
        yield "".join(f"- {_code(check)}: {_prose(finding).strip()}\n" for check, finding in findings)
    yield "| Check | Status | Results | Pass rate | Needs |\n|---|---|---|---|---|"
    for check in outcome.checks[:_MOST_CHECKS]:
        status, check_id, *figures = describe_check(check)
        # Renderers disagree on how a bar is escaped in a cell's code span, so a broken bar stands for it.
        name = _code(one_line(check_id, 100).replace("|", "¦"))
        yield f"| {name} | {_icon(status)} {status} | {' | '.join(figures).replace('<', '&lt;')} |"
    if len(outcome.checks) > _MOST_CHECKS:
        yield f"\nThe report has {len(outcome.checks) - _MOST_CHECKS} more."
    for heading, failures in outcome.listed(_MOST_FAILURES):
        yield f"\n**{heading}**\n"
        for failure in failures:
            yield f"- {failure.status}: {_code(failure.check)}, example {_code(failure.case)}: {_code(failure.reason)}"
    name = f"Evaluation {evaluation['id']}"
    name = f"[{name}]({quote(outcome.link, safe=':/%[]')})" if outcome.link else name
    notes = "".join(f" {_prose(one_line(note))}" for note in outcome.notes[:_MOST_NOTES])
    yield f"\n{name}, suite version {suite['version']}.{notes}"


def markdown_summary(outcomes: Outcomes) -> bytes:
    text = "".join(f"{line}\n" for line in _lines(outcomes))
    # Cut between lines, so that no code span is left open.
    return text[: text.rfind("\n", 0, _MOST_CHARACTERS) + 1].encode()
