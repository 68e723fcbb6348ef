"""Messages to other services: added in the caller's transaction, then delivered at least once.

A module in jobs/ supplies what is particular to a message:

- `sign_for_<channel>(message)` returns the request's headers, made with the channel's secret of that
  moment, or None if the channel is closed.
- `<kind>_answered(message, reply)`, if there is one, runs in the transaction that marks the message
  delivered. It may raise UnusableAnswer, which makes the attempt a failure.
"""

import secrets
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, ForeignKey, Index, and_, select, update
from sqlalchemy.orm import Mapped, mapped_column

from evalbook.platform.bulk import delete_in_chunks
from evalbook.platform.columns import IDS_NEVER_REUSED, CreatedAt, Model, RowId
from evalbook.platform.database import add, changed_rows, db, transaction
from evalbook.platform.queue import enqueue
from evalbook.rules.times import now
from evalbook.rules.values import JsonObject, encode, visible

MESSAGE_STATUSES = ("pending", "delivered", "given_up", "withdrawn")
KEPT_DAYS = 30


class UnusableAnswer(Exception):
    """The receiver answered 2xx, but not with what this kind of message needs. The text says what was wrong."""


class Message(Model):
    __tablename__ = "outbox_messages"
    __table_args__ = (
        Index(None, "status", "due_at"),
        Index(None, "channel", "channel_id", "status"),
        Index(None, "kind", "about_id"),
        IDS_NEVER_REUSED,
    )

    id: Mapped[RowId]
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), index=True)
    kind: Mapped[str]
    # The row that it is about. The kind says of which table.
    about_id: Mapped[int]
    title: Mapped[str]
    channel: Mapped[str]
    channel_id: Mapped[int]
    # The same in every attempt, so that the receiver can tell a repeat.
    webhook_id: Mapped[str]
    url: Mapped[str]
    body_json: Mapped[str]

    status: Mapped[str] = mapped_column(default="pending")
    # While pending, the time of the next attempt. Afterwards, when it stopped being pending.
    due_at: Mapped[datetime] = mapped_column(default=now)
    # Only ever grows, so it also tells a sender whether another has taken over.
    attempts: Mapped[int] = mapped_column(default=0)
    # Since it was added or last sent again.
    failures: Mapped[int] = mapped_column(default=0)
    problem: Mapped[str | None]
    attempted_at: Mapped[datetime | None]
    created_at: Mapped[CreatedAt]


def add_message(
    *, project_id: int, kind: str, about_id: int, title: str, channel: str, channel_id: int, url: str, body: JsonObject
) -> Message:
    """The message goes if, and as soon as, the caller's transaction commits."""
    with transaction():
        enqueue_delivery()
        return add(
            Message(
                project_id=project_id,
                kind=kind,
                about_id=about_id,
                title=visible(title),
                channel=channel,
                channel_id=channel_id,
                webhook_id=f"msg_{secrets.token_hex(16)}",
                url=url,
                body_json=encode(body),
            )
        )


def send_again(message: Message) -> None:
    """Try now, and start the retries afresh. A withdrawn message stays withdrawn."""
    with transaction():
        sendable = update(Message).where(Message.id == message.id, Message.status != "withdrawn")
        changed_rows(sendable.values(status="pending", due_at=now(), failures=0))
        enqueue_delivery()


def withdraw_messages(channel: str, channel_id: int) -> None:
    """For a channel that closes: what it has not delivered never goes."""
    with transaction():
        on_channel = update(Message).filter_by(channel=channel, channel_id=channel_id)
        undelivered = on_channel.where(Message.status.in_(("pending", "given_up")))
        changed_rows(undelivered.values(status="withdrawn", due_at=now()))


def enqueue_delivery() -> None:
    enqueue("outbox.deliver", lane="urgent")


def is_due() -> ColumnElement[bool]:
    return and_(Message.status == "pending", Message.due_at <= now())


def has_due_messages() -> bool:
    return db.session.scalar(select(Message.id).where(is_due()).limit(1)) is not None


def forget_old_messages() -> None:
    """One that was given up stays until somebody deals with it."""
    old = and_(Message.status.in_(("delivered", "withdrawn")), Message.due_at < now() - timedelta(days=KEPT_DAYS))
    if db.session.scalar(select(Message.id).where(old).limit(1)):
        delete_in_chunks(Message, old)
