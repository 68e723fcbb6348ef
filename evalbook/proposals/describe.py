"""A proposal for those outside: as data, and as Markdown."""

import re
from urllib.parse import urlsplit

from evalbook.proposals.models import Proposal
from evalbook.rules.values import Json, JsonObject, as_text, visible


def describe_proposal(proposal: Proposal, site_url: str) -> JsonObject:
    drawn_from = {"cluster": proposal.cluster, "report_ids": proposal.report_ids, "subject": proposal.subject}
    terms: JsonObject = proposal.terms
    return terms | drawn_from | {"url": f"{site_url}/p/{proposal.project_id}/proposals/{proposal.id}"}


def pull_request_url(pull_request: Json) -> str | None:
    """Its address, if it has one that is safe to link to. A peer may send the address or an object with one."""
    url = pull_request.get("url") or pull_request.get("html_url") if isinstance(pull_request, dict) else pull_request
    if not (isinstance(url, str) and re.fullmatch(r"https?://[!-\[\]-~]+", url)):
        return None
    try:
        return url if urlsplit(url).hostname else None
    except ValueError:
        return None


def as_markdown(proposal: Proposal, site_url: str) -> str:
    """Whatever may quote an output stands in code, so that it adds no link, image or mention."""
    fields = describe_proposal(proposal, site_url)
    facts = {
        "Subject": as_text(fields["subject"]),
        "Reports": ", ".join(map(str, fields["report_ids"])),
        "Workflow": fields["workflow_id"],
        "Allowed paths": ", ".join(fields["allowed_paths"]),
        "Protected paths": ", ".join(fields["protected_paths"]),
        "Attempts": fields["max_attempts"],
        "Deadline": fields["deadline"],
        "Budget": f"${fields['budget_usd']:,.2f}",
    }
    parts = [
        f"## {_span(fields['title'])}",
        *(f"### {name.capitalize()}\n\n{_block(fields[name], 'text')}" for name in ("problem", "hypothesis")),
        f"### Reproduction\n\n{_block(fields['reproduction'], 'sh')}",
        "### Bounds",
        "\n".join(f"- {name}: {_span(str(value))}" for name, value in facts.items() if value),
        f"[Proposal {proposal.id} in EvalBook]({fields['url']})",
    ]
    return visible("\n\n".join(parts)) + "\n"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _span(text: str) -> str:
    fence, line = _fence(text, 1), " ".join(text.split())
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def _block(text: str, language: str) -> str:
    return f"{_fence(text, 3)}{language}\n{text}\n{_fence(text, 3)}"
