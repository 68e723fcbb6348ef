"""How long a deploy must go without trouble to count as a success."""

from dataclasses import dataclass

from sqlalchemy import select, update

from evalbook.accounts.access import Actor
from evalbook.impact.meaning import DAY_US, as_microseconds
from evalbook.impact.models import DEFAULT_WINDOW_DAYS, ImpactSettings
from evalbook.platform.bulk import insert_if_absent
from evalbook.platform.database import changed_rows, db, transaction
from evalbook.rules.times import now


@dataclass(frozen=True)
class Window:
    """The setting and one reading of the clock, so that all the figures of an answer agree."""

    days: int
    now_us: int

    @property
    def length_us(self) -> int:
        return self.days * DAY_US

    @property
    def passed_if_begun_by_us(self) -> int:
        return self.now_us - self.length_us


def window_of(actor: Actor) -> Window:
    days = db.session.scalar(select(ImpactSettings.window_days).filter_by(project_id=actor.project_id))
    return Window(days or DEFAULT_WINDOW_DAYS, as_microseconds(now()))


def set_window(actor: Actor, window_days: int) -> None:
    """It applies to past deploys too."""
    actor.require("admin", "change the window")
    with transaction():
        if not insert_if_absent(ImpactSettings, project_id=actor.project_id, window_days=window_days):
            changed_rows(update(ImpactSettings).filter_by(project_id=actor.project_id).values(window_days=window_days))
