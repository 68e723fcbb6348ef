"""Telling EvalBook what became of finished work, and asking what it observed."""

import json
import uuid
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from .decide import Json
from .link import Link

FACTORY = 3
STAGES = ("declared_done", "accepted", "deployed", "observed_success")


def outcome(kind: str, card_id: int | str | None, *, days_ago: float = 0, **more: Any) -> Json:
    """`more` may set id, factory_id, commit_sha, withdraws or occurred_at."""
    occurred_at = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()
    fields = {"id": str(uuid.uuid4()), "kind": kind, "factory_id": FACTORY, "card_id": card_id}
    return fields | {"occurred_at": occurred_at} | more


def tell(link: Link, observed: Json, key: str | None = None) -> bool:
    """Whether EvalBook already had it."""
    key = key or f"outcome.observed:{observed['id']}:project:{link.project_id}"
    return bool(link.call("events", type="outcome.observed", idempotency_key=key, outcome=observed)["duplicate"])


def factory_outcomes(link: Link, factory_id: int | str = FACTORY) -> Json:
    answer: Json = link.call("impact/factoryOutcomes", factory_id=factory_id)
    return answer


@click.command("outcome")
@click.argument("kind")
@click.option("--card", type=int, help="The card's id.")
@click.option("--factory", "factory_id", default=FACTORY, show_default=True, help="The factory's id.")
@click.option("--days-ago", type=click.FloatRange(0, 36_500), default=0, help="When it happened. By default, now.")
@click.option("--commit", "commit_sha", help="The commit's hash.")
@click.option("--id", help="The outcome's id. By default, a new one.")
@click.option("--withdraws", help="For report_withdrawn: the id of the outcome to take back.")
@click.pass_obj
def send_outcome(link: Link, /, kind: str, card: int | None, **more: Any) -> None:
    """Tell of an outcome, such as card_finished, pr_merged or deployed."""
    observed = outcome(kind, card, **{name: value for name, value in more.items() if value is not None})
    click.echo(json.dumps({"id": observed["id"], "duplicate": tell(link, observed)}))


@click.command("funnel")
@click.option("--factory", "factory_id", default=FACTORY, show_default=True, help="The factory's id.")
@click.pass_obj
def show_funnel(link: Link, factory_id: int) -> None:
    """Ask what EvalBook observed of a factory's cards."""
    answer = factory_outcomes(link, factory_id)
    if not answer["available"]:
        click.echo(f"Cannot say: {answer['reason']}")
        return
    for stage in STAGES:
        click.echo(f"{stage.replace('_', ' ').capitalize()}: {answer[stage]:,}")
