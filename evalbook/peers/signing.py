"""Standard Webhooks signatures, in both directions."""

import base64
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress

from standardwebhooks import Webhook, WebhookVerificationError

from evalbook.peers.models import PeerLink
from evalbook.platform.outbox import Message
from evalbook.platform.secrets import decrypt
from evalbook.rules.times import now

SIGNATURE_HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature")


def new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def live_secrets(link: PeerLink) -> list[str]:
    """Two during a rotation, and none once the link is revoked."""
    stored = (link.secret_encrypted, link.old_secret_encrypted if link.is_rotating else None)
    return [decrypt(secret) for secret in stored if secret]


def signed_headers(message: Message, signing_secrets: Sequence[str]) -> dict[str, str]:
    moment = now()
    signatures = (Webhook(secret).sign(message.webhook_id, moment, message.body_json) for secret in signing_secrets)
    values = (message.webhook_id, str(int(moment.timestamp())), " ".join(signatures))
    return dict(zip(SIGNATURE_HEADERS, values, strict=True))


def is_signed_by(link: PeerLink, headers: Mapping[str, str], body: bytes) -> bool:
    """The library also refuses a timestamp that is more than five minutes off."""
    for secret in live_secrets(link):
        with suppress(WebhookVerificationError):
            Webhook(secret).verify(body, dict(headers), json_parse=False)
            return True
    return False
