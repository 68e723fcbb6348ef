"""One attempt at a call, and what its failure means. Threads run this, so it never touches the database."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from json import JSONDecodeError
from typing import Any, ClassVar, Literal

from evalbook.platform.addresses import split_url
from evalbook.platform.database import db
from evalbook.platform.settings import current_settings
from evalbook.rules.evidence import StoredOutput
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import Json, JsonObject, encode_optional, encode_within_limits, excerpt, parse
from evalbook.targets.models import Target
from evalbook.targets.secrets import Scrubber, reveal_query, secrets_of
from evalbook.targets.streams import BadReply
lazy from evalbook.platform.outbound import OutboundError, Reply, post

OBSERVED = "independently_observed"
_SHOWN_CHARACTERS = 20_000


@dataclass(slots=True)
class Answer:
    """What a call came to. With an `error` there is no output."""

    output: Json = None
    output_metadata: Json = None
    usage: Json = None
    cost_usd: float | None = None
    latency_ms: float | None = None
    error: str | None = None
    status: int | None = None
    # The start of the reply as it came, less secrets.
    reply: str | None = None
    # Whether the far end may have acted, and so may have charged.
    acted: bool = True
    # The budget did not cover the call, so it was never made.
    unfunded: bool = False
    retry: Literal["unavailable", "limited"] | None = None
    retry_after: float | None = None
    # Why no other call can succeed either. It quotes nothing from the reply, and completes "Cannot tell: …".
    halt: str | None = None

    def stored(self) -> StoredOutput:
        values = (encode_optional(self.output), encode_optional(self.output_metadata), self.latency_ms)
        problem = ("error" if self.error else None, encode_optional(self.error))
        return StoredOutput(*values, encode_optional(self.usage), self.cost_usd, OBSERVED, *problem)


@dataclass(slots=True, eq=False)
class Call:
    endpoint: Endpoint
    body: bytes
    request_id: str
    # The most that one attempt can cost, or None where that is not known.
    worst_nanos: int | None = 0
    # For the caller, to know the call again.
    purpose: Any = None
    may_repeat: bool = True
    failures: int = 0
    refusals: int = 0
    answer: Answer | None = None


class Endpoint:
    """A target's settings as they were copied, with the secrets that it has now."""

    kind: ClassVar[type[Target]]

    def __init__(self, settings: JsonObject) -> None:
        self.settings, self.id = settings, settings["id"]
        self.key, self.title = f"{self.kind.noun}:{self.id}", f"the {self.kind.noun} “{settings['name']}”"
        target, field = db.session.get(self.kind, self.id), self.kind.url_field
        if target is None or split_url(target.settings[field])[0] != split_url(settings[field])[0]:
            raise Refusal("TARGET_GONE", f"{self.title} was deleted or moved to another host.", status=409)
        secrets = secrets_of(target)
        self.url, self.scrub = reveal_query(settings[field], secrets["query"]), Scrubber(secrets)
        bearer = {"Authorization": f"Bearer {secrets['api_key']}"} if secrets["api_key"] else {}
        self._headers = bearer | {name.title(): value for name, value in secrets["headers"].items()}
        self._allow_hosts = current_settings().allow_hosts

    def read(self, text: str, answer: Answer) -> None:
        """Fill in the answer from a 2xx reply, or raise BadReply."""
        raise NotImplementedError

    def why_hopeless(self, status: int, text: str) -> str | None:
        return f"{self.title} refused its credentials (HTTP 401)." if status == 401 else None

    def attempt(self, call: Call) -> Answer:
        headers, started = self._headers | {"Idempotency-Key": call.request_id}, time.perf_counter()
        timeout = self.settings["timeout_seconds"]
        try:
            reply = post(self.url, call.body, headers=headers, timeout_seconds=timeout, allow_hosts=self._allow_hosts)
        except OutboundError as error:
            passing = not (error.sent or error.permanent)
            return Answer(error=error.reason, acted=error.sent, retry="unavailable" if passing else None)
        answer = Answer(status=reply.status, latency_ms=round((time.perf_counter() - started) * 1000, 3))
        answer.reply = shown = self.scrub(reply.body.decode(errors="replace"))[:_SHOWN_CHARACTERS]
        if not 200 <= reply.status < 300:
            self._explain(reply, shown, answer)
            return answer
        try:
            self.read(reply.body.decode("utf-8-sig"), answer)
            encode_within_limits([answer.output, answer.output_metadata])
            # Scoring the masked text would let a check against leaked keys pass.
            if self.scrub(answer.output) != answer.output:
                raise BadReply(f"The output holds a secret of this {self.kind.noun}, so it is not kept or scored.")
            answer.output_metadata = self.scrub(answer.output_metadata)
        except (BadReply, ValueError) as error:
            cause = error if isinstance(error, BadReply) else f"The reply cannot be read: {error}."
            answer.output = answer.output_metadata = None
            answer.error = f"{self.scrub(str(cause))} It was {excerpt(shown, width=200)}."
        return answer

    def _explain(self, reply: Reply, text: str, answer: Answer) -> None:
        status = reply.status
        said = f": {excerpt(' '.join(text.split()), width=300)}" if text.strip() else ""
        advice = " Redirects are not followed." if 300 <= status < 400 else ""
        answer.error = f"The {self.kind.noun} answered HTTP {status}{said}.{advice}"
        answer.acted = status == 408 or (status >= 500 and status != 503)
        answer.halt = self.why_hopeless(status, text)
        if status == 429 and "insufficient_quota" in text:
            answer.halt = f"{self.title} has no quota left (insufficient_quota)."
        if status in (429, 503) and not answer.halt:
            answer.retry, answer.retry_after = "limited" if status == 429 else "unavailable", _retry_after(reply)


def parse_reply(text: str) -> Json:
    try:
        return parse(text)
    except JSONDecodeError:
        raise BadReply("The reply is not JSON.") from None
    except ValueError as error:
        raise BadReply(f"The reply cannot be read: {error}.") from None


def _retry_after(reply: Reply) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", value := reply.headers.get(name, "").strip()):
            return float(value) / per_second
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
