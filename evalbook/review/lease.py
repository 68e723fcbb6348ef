"""One worker at a time works on a rule."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from flask import current_app
from sqlalchemy import ColumnElement, Update, update

from evalbook.platform.database import changed_rows, db, transaction
from evalbook.platform.settings import current_settings
from evalbook.review.models import OnlineRule
from evalbook.rules.times import now


class LeaseLost(Exception):
    """Another worker has the rule now, or it was deleted."""


def is_free() -> ColumnElement[bool]:
    return OnlineRule.leased_until.is_(None) | (OnlineRule.leased_until < now())


def _renewed() -> dict[str, datetime]:
    return {"leased_until": now() + timedelta(seconds=current_settings().lease_seconds), "worked_at": now()}


@dataclass(frozen=True)
class RuleLease:
    rule_id: int
    token: int

    @staticmethod
    def claim(rule_id: int) -> RuleLease | None:
        free = update(OnlineRule).where(OnlineRule.id == rule_id, is_free())
        claiming = free.values(lease_token=OnlineRule.lease_token + 1, **_renewed())
        with transaction():
            token = db.session.scalar(claiming.returning(OnlineRule.lease_token))
        return RuleLease(rule_id, token) if token else None

    def _held(self) -> Update:
        return update(OnlineRule).filter_by(id=self.rule_id, lease_token=self.token)

    @contextmanager
    def writing(self) -> Iterator[OnlineRule]:
        """A transaction that only the lease's holder can make."""
        with transaction():
            if not changed_rows(self._held().values(_renewed())):
                raise LeaseLost
            yield db.session.get_one(OnlineRule, self.rule_id, populate_existing=True)

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        """For as long as this thread is busy with something slow."""
        done, context = threading.Event(), current_app.app_context()

        def renew() -> None:
            with context, suppress(LeaseLost):
                while not done.wait(current_settings().lease_seconds / 3):
                    with self.writing():
                        pass

        renewer = threading.Thread(target=renew, daemon=True)
        renewer.start()
        try:
            yield
        finally:
            done.set()
            renewer.join()

    def release(self) -> None:
        with transaction():
            changed_rows(self._held().values(leased_until=None))
