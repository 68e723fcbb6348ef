from collections.abc import Sequence

from evalbook.peers.signing import signed_headers
from evalbook.platform.database import db
from evalbook.platform.outbox import Message
from evalbook.platform.secrets import decrypt
from evalbook.review.models import OnlineRule
lazy from evalbook.review import rules, work
lazy from evalbook.review.results import erase_copies


def work_on_rule(rule_id: int) -> None:
    work.work_on_rule(rule_id)


def bodies_erased(project_id: int, trace_ids: Sequence[str]) -> None:
    erase_copies(project_id, trace_ids)


def sign_for_online_rule(message: Message) -> dict[str, str] | None:
    rule = db.session.get(OnlineRule, message.channel_id)
    secret = rule and rule.webhook_url == message.url and rule.webhook_secret_encrypted
    return signed_headers(message, [decrypt(secret)]) if secret else None


def sweep() -> None:
    for rule_id in work.due_rules():
        rules.enqueue_rule(rule_id)
