"""Sending the outbox's due messages. Each channel has threads of its own, so a slow one holds up nothing else."""

import logging
import random
from collections import defaultdict
from datetime import timedelta
from functools import partial
from threading import Semaphore
from typing import Any

from flask import current_app
from flask.ctx import AppContext
from sqlalchemy import Update, func, select, update
lazy from urllib3.exceptions import InvalidHeader
lazy from urllib3.util import Retry

from evalbook.platform.database import changed_rows, db, transaction
from evalbook.platform.hooks import call_hooks, hooks_named
from evalbook.platform.outages import is_outage, log_failure
from evalbook.platform.outbox import Message, UnusableAnswer, is_due
from evalbook.platform.stopping import start_awaited, stopping
from evalbook.rules.times import now
from evalbook.rules.values import visible
lazy from evalbook.platform.outbound import OutboundError, Reply, post

# Close together while a gate's asker is still waiting, and about three days in all.
RETRY_SECONDS = (1, 5, 15, 60, 300, 900, 1_800, *(hours * 3_600 for hours in (1, 2, 5, 10, 14, 20, 20)))
LONGEST_ASKED_WAIT_SECONDS = 3_600
SENDERS_PER_CHANNEL = 4
_TIMEOUT_SECONDS = 15
# A message whose sender died is due again after this.
_CLAIM = timedelta(seconds=_TIMEOUT_SECONDS + 10)
_GONE = 410

log = logging.getLogger(__name__)
_free_senders: defaultdict[tuple[str, int], Semaphore] = defaultdict(lambda: Semaphore(SENDERS_PER_CHANNEL))


def start_senders() -> None:
    """Returns at once, which leaves the worker free for gates."""
    channel = (Message.channel, Message.channel_id)
    for name, channel_id, due in db.session.execute(select(*channel, func.count()).where(is_due()).group_by(*channel)):
        free = _free_senders[name, channel_id]
        for _ in range(min(due, SENDERS_PER_CHANNEL)):
            if free.acquire(blocking=False):
                start_awaited(partial(_send_all, current_app.app_context(), name, channel_id, free))


def _send_all(context: AppContext, channel: str, channel_id: int, free: Semaphore) -> None:
    try:
        with context:
            while not stopping.is_set() and (message := _claim(channel, channel_id)):
                _attempt(message)
    except Exception as error:
        log_failure(log, f"Sending to {channel} {channel_id} failed, and will be tried again", error)
    finally:
        free.release()


def _claim(channel: str, channel_id: int) -> Message | None:
    """The message is detached, so that reading it takes no connection."""
    due = select(Message).filter_by(channel=channel, channel_id=channel_id).where(is_due()).limit(1)
    if db.session.scalar(due) is None:
        return None
    with transaction():
        message = db.session.scalar(due.order_by(Message.due_at).with_for_update(skip_locked=True))
        if message:
            message.attempts += 1
            message.attempted_at, message.due_at = now(), now() + _CLAIM
            db.session.flush()
            db.session.expunge(message)
        return message


def _attempt(message: Message) -> None:
    try:
        (sign,) = hooks_named(f"sign_for_{message.channel}")
        headers: Any = sign(message)
        # No connection is held while the receiver takes its time.
        db.session.rollback()
        if headers is None:
            _record(_while_pending(message), status="withdrawn", due_at=now())
            return
        headers["Content-Type"] = "application/json"
        reply = post(message.url, message.body_json.encode(), headers=headers, timeout_seconds=_TIMEOUT_SECONDS)
        _take_reply(message, reply)
    except OutboundError as error:
        _fail(message, error.reason)
    except UnusableAnswer as error:
        _fail(message, str(error))
    except Exception as error:
        if is_outage(error):
            raise
        log.exception("Message %s could not be sent.", message.id)
        _fail(message, "EvalBook hit a fault of its own. The server's log has it.")


def _take_reply(message: Message, reply: Reply) -> None:
    if not 200 <= reply.status < 300:
        redirect = " Redirects are not followed." if 300 <= reply.status < 400 else ""
        _fail(
            message,
            f"The receiver answered {reply.status}.{redirect}",
            for_good=reply.status == _GONE,
            least_wait=_asked_wait(reply),
        )
        return
    with transaction():
        if _record(_while_pending(message), status="delivered", due_at=now(), problem=None):
            call_hooks(f"{message.kind}_answered", message, reply)


def _asked_wait(reply: Reply) -> float:
    try:
        return Retry(retry_after_max=LONGEST_ASKED_WAIT_SECONDS).parse_retry_after(reply.headers.get("Retry-After", ""))
    except InvalidHeader, ValueError, OverflowError:
        return 0


def _fail(message: Message, problem: str, *, for_good: bool = False, least_wait: float = 0) -> None:
    if for_good or message.failures >= len(RETRY_SECONDS):
        status, wait = "given_up", 0.0
    else:
        status, wait = "pending", max(least_wait, RETRY_SECONDS[message.failures] * random.uniform(0.9, 1.1))
    # Neither another sender nor "Send again" may have come in between.
    _record(
        _while_pending(message).filter_by(attempts=message.attempts, due_at=message.due_at),
        status=status,
        due_at=now() + timedelta(seconds=wait),
        failures=message.failures + 1,
        problem=visible(problem[:500]),
    )


def _while_pending(message: Message) -> Update:
    return update(Message).filter_by(id=message.id, status="pending")


def _record(row: Update, **values: object) -> bool:
    with transaction():
        return bool(changed_rows(row.values(**values)))
