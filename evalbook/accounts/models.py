from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evalbook.platform.columns import IDS_NEVER_REUSED, CreatedAt, JsonText, Model, RowId


class Organization(Model):
    __tablename__ = "organizations"

    id: Mapped[RowId]
    name: Mapped[str]
    created_at: Mapped[CreatedAt]


class Project(Model):
    __tablename__ = "projects"
    __table_args__ = (UniqueConstraint("organization_id", "name"), IDS_NEVER_REUSED)

    id: Mapped[RowId]
    organization_id: Mapped[int] = mapped_column(ForeignKey("organizations.id"))
    name: Mapped[str]
    created_at: Mapped[CreatedAt]
    # From then on nobody sees it, and its rows are being removed.
    deleted_at: Mapped[datetime | None]

    organization: Mapped[Organization] = relationship()


class InProject(Model):
    """A row that belongs to one project, and that `Actor.get` hides from all others."""

    __abstract__ = True

    id: Mapped[RowId] = mapped_column(sort_order=-2)
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), index=True, sort_order=-1)


class Person(Model):
    __tablename__ = "people"

    id: Mapped[RowId]
    email: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    password_hash: Mapped[str | None]
    # What a session cookie holds. A new one ends all of the person's sessions.
    session_token: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[CreatedAt]


class Identity(Model):
    """A person's account at an OpenID Connect provider."""

    __tablename__ = "identities"
    __table_args__ = (UniqueConstraint("issuer", "subject"), UniqueConstraint("person_id", "issuer"), IDS_NEVER_REUSED)

    id: Mapped[RowId]
    person_id: Mapped[int] = mapped_column(ForeignKey("people.id"))
    issuer: Mapped[str]
    subject: Mapped[str]
    created_at: Mapped[CreatedAt]


class Membership(Model):
    __tablename__ = "memberships"

    organization_id: Mapped[int] = mapped_column(ForeignKey("organizations.id"), primary_key=True)
    person_id: Mapped[int] = mapped_column(ForeignKey("people.id"), primary_key=True, index=True)
    role: Mapped[str]

    person: Mapped[Person] = relationship(lazy="joined", innerjoin=True)


class Invitation(Model):
    __tablename__ = "invitations"

    id: Mapped[RowId]
    organization_id: Mapped[int] = mapped_column(ForeignKey("organizations.id"), index=True)
    role: Mapped[str]
    token_hash: Mapped[str] = mapped_column(unique=True)
    # None for the link that the first start prints.
    invited_by: Mapped[str | None]
    sender_id: Mapped[int | None]
    expires_at: Mapped[datetime]

    organization: Mapped[Organization] = relationship()


class ApiKey(InProject):
    __tablename__ = "api_keys"

    name: Mapped[str]
    role: Mapped[str]
    token_hash: Mapped[str] = mapped_column(unique=True)
    last_characters: Mapped[str]
    created_by: Mapped[str]
    created_at: Mapped[CreatedAt]


class SignInAttempt(Model):
    __tablename__ = "sign_in_attempts"
    __table_args__ = (Index(None, "created_at"), IDS_NEVER_REUSED)

    id: Mapped[RowId]
    email_hash: Mapped[str]
    address: Mapped[str]
    created_at: Mapped[CreatedAt]


class AuditEntry(Model):
    """Triggers refuse to change or delete one. It has no foreign keys, because it outlives what it is about."""

    __tablename__ = "audit_entries"
    __table_args__ = (
        Index(None, "organization_id", "id"),
        Index(None, "organization_id", "kind", "id"),
        Index(None, "project_id", "id"),
        IDS_NEVER_REUSED,
    )

    id: Mapped[RowId]
    organization_id: Mapped[int]
    project_id: Mapped[int | None]
    created_at: Mapped[CreatedAt]
    actor: Mapped[str]
    actor_id: Mapped[str | None]
    kind: Mapped[str]
    action: Mapped[str]
    subject_id: Mapped[int | None]
    subject: Mapped[str | None]
    detail: Mapped[Any] = mapped_column(JsonText)
    address: Mapped[str | None]
    request_id: Mapped[str | None]


class RememberedAnswer(Model):
    """What a request with an Idempotency-Key was answered, for when it is sent again."""

    __tablename__ = "remembered_answers"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), primary_key=True)
    key_hash: Mapped[str] = mapped_column(primary_key=True)
    request_digest: Mapped[str]
    # Encrypted, because an answer may hold a new secret.
    answer: Mapped[str | None]
    created_at: Mapped[CreatedAt] = mapped_column(index=True)
