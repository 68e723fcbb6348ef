"""What is asked for when an evaluation starts, whichever door it comes through."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from evalbook.evaluations.batches import OutputBatch
from evalbook.evaluations.models import Evaluation
from evalbook.rules.values import JsonObject
from evalbook.suites.models import SuiteVersion


@dataclass(frozen=True)
class Origin:
    """A peer that asks. `key` scopes its gates and idempotency keys; its reports carry the rest."""

    key: str
    organization_id: int
    description: JsonObject


@dataclass(frozen=True, kw_only=True)
class Admission:
    version: SuiteVersion
    mode: str = "offline"
    execution_mode: str | None = None
    subject: JsonObject = field(default_factory=dict)
    repeats: int | None = None
    deadline: datetime | None = None
    label: str | None = None
    baseline: Evaluation | None = None
    # Kept as the evaluation's settings, with what the execution mode adds. Never from a request as it is.
    settings: JsonObject = field(default_factory=dict)
    notes: Sequence[str] = ()
    # Writes what the cases start with, once they all exist and before anyone can see them.
    fill: Callable[[Evaluation], None] | None = None

    outputs: OutputBatch | None = None
    more: bool = False
    binding_id: int | None = None
    trace_ids: list[str] | None = None

    origin: Origin | None = None
    context: JsonObject | None = None
    callback_url: str | None = None
    # A second admission with the same key gets the first's evaluation, if the digests agree.
    idempotency_key: str | None = None
    request_digest: str | None = None
