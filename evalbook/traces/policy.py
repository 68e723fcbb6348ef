"""A project's capture policy: what is kept of spans' bodies, for how long, and who may read them."""

from dataclasses import asdict, dataclass, field, replace
from dataclasses import fields as fields_of

from marshmallow import fields, validate
from sqlalchemy import func, select

from evalbook.accounts.access import Actor
from evalbook.platform.bulk import fetch_rows, insert_if_absent
from evalbook.platform.database import db, transaction
from evalbook.rules.times import now
from evalbook.rules.validation import StrictSchema
from evalbook.rules.values import JsonObject
from evalbook.scorers.patterns import valid_pattern
from evalbook.traces.models import Trace, TraceStore

# Strictest first.
BODIES = ("none", "redacted", "full")
DAY_NS = 86_400 * 10**9
_MOST_PATTERNS, _MOST_PATTERN_CHARACTERS, _MOST_DAYS = 50, 1_000, 36_500


@dataclass(frozen=True)
class CapturePolicy:
    bodies: str = "redacted"
    patterns: list[str] = field(default_factory=list)
    release_to_evaluations: bool = True
    release_to_judges: bool = False
    retention_days: float | None = 30
    revision: int = 0
    uncleaned_up_to: int = 0

    def has_expired(self, trace: Trace, now_ns: int) -> bool:
        """Bodies are withheld from the moment that they are due, however far the erasing has got."""
        if trace.erased_ns is not None or (trace.expires_ns is not None and trace.expires_ns <= now_ns):
            return True
        return self.retention_days is not None and trace.received_ns + self.retention_days * DAY_NS <= now_ns

    def withholds_quotes(self, trace: Trace, now_ns: int) -> bool:
        """Whether stored text that quotes this trace may hold what the policy no longer allows."""
        return trace.id <= self.uncleaned_up_to or trace.copies_due_ns is not None or self.has_expired(trace, now_ns)

    def is_stricter_than(self, earlier: CapturePolicy) -> bool:
        has_new_pattern = self.bodies != "full" and not set(self.patterns) <= set(earlier.patterns)
        return has_new_pattern or BODIES.index(self.bodies) < BODIES.index(earlier.bodies)


class PolicySchema(StrictSchema):
    """A field that is left out stays as it is."""

    bodies = fields.String(validate=validate.OneOf(BODIES))
    patterns = fields.List(
        fields.String(validate=[validate.Length(1, _MOST_PATTERN_CHARACTERS), valid_pattern]),
        validate=validate.Length(max=_MOST_PATTERNS),
        metadata={"description": "RE2 patterns whose matches are redacted too."},
    )
    release_to_evaluations = fields.Boolean()
    release_to_judges = fields.Boolean()
    retention_days = fields.Float(
        allow_none=True, validate=validate.Range(0, _MOST_DAYS), metadata={"description": "Null keeps bodies for good."}
    )


_COLUMNS = [getattr(TraceStore, declared.name) for declared in fields_of(CapturePolicy)]


def policy_of(project_id: int) -> CapturePolicy:
    found = fetch_rows(select(*_COLUMNS).filter_by(project_id=project_id))
    return CapturePolicy(*found[0]) if found else CapturePolicy()


def set_policy(actor: Actor, changes: JsonObject) -> CapturePolicy:
    """`changes` is what PolicySchema loaded."""
    actor.require("admin", "change the capture policy")
    with transaction():
        store = lock_store(actor.project_id)
        before = policy_of(actor.project_id)
        after = replace(before, **changes)
        store.revision += (after.bodies, after.patterns) != (before.bodies, before.patterns)
        if after.is_stricter_than(before):
            newest = db.session.scalar(select(func.max(Trace.id)).filter_by(project_id=actor.project_id))
            store.uncleaned_up_to, store.tightened_at = newest or 0, now()
        for name, value in changes.items():
            setattr(store, name, value)
    return policy_of(actor.project_id)


def lock_store(project_id: int) -> TraceStore:
    """Be the only writer of this project's traces until the transaction ends."""
    locking = select(TraceStore).filter_by(project_id=project_id).with_for_update()
    locking = locking.execution_options(populate_existing=True)
    if store := db.session.scalar(locking):
        return store
    insert_if_absent(TraceStore, project_id=project_id, **asdict(CapturePolicy()))
    return db.session.scalars(locking).one()


def refused_spans(actor: Actor) -> tuple[int, str | None]:
    """How many of the project's spans were malformed, and what was wrong with the latest."""
    store = db.session.get(TraceStore, actor.project_id)
    return (store.refused_spans, store.last_refusal) if store else (0, None)
