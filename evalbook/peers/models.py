from datetime import datetime

from sqlalchemy.orm import Mapped

from evalbook.accounts.models import InProject
from evalbook.platform.columns import CreatedAt
from evalbook.rules.times import now

# The outbox channel of every message that goes over a link.
LINK_CHANNEL = "link"


class PeerLink(InProject):
    """A peer's workspace joined to a project. A revoked one stays, without secrets, to name what came over it."""

    __tablename__ = "peer_links"

    # These three are the peer's own names for itself.
    app: Mapped[str]
    workspace_id: Mapped[str]
    organization_id: Mapped[int]
    base_url: Mapped[str]
    secret_encrypted: Mapped[str | None]
    old_secret_encrypted: Mapped[str | None]
    old_secret_expires_at: Mapped[datetime | None]
    created_by: Mapped[str]
    created_at: Mapped[CreatedAt]
    revoked_at: Mapped[datetime | None]

    @property
    def name(self) -> str:
        return f"{'CodeBook' if self.app == 'codebook' else self.app} workspace {self.workspace_id}"

    @property
    def origin_key(self) -> str:
        return f"{LINK_CHANNEL}:{self.id}"

    @property
    def is_rotating(self) -> bool:
        """Whether the secret before the last rotation still works."""
        return self.old_secret_expires_at is not None and self.old_secret_expires_at > now()
