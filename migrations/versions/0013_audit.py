"""The audit log and single sign-on."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

LONG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_APPEND_ONLY = "The audit log is append-only."


def upgrade() -> None:
    op.create_table(
        "audit_entries",
        sa.Column("id", LONG, nullable=False),
        sa.Column("organization_id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("actor_id", sa.Text(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject_id", LONG, nullable=True),
        sa.Column("subject", sa.Text(), nullable=True),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=True),
        sa.Column("request_id", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_audit_entries")),
        sqlite_autoincrement=True,
    )
    for columns in (["organization_id", "id"], ["organization_id", "kind", "id"], ["project_id", "id"]):
        op.create_index(op.f(f"ix_audit_entries_{'_'.join(columns)}"), "audit_entries", columns)
    _forbid_changes()
    op.create_table(
        "identities",
        sa.Column("id", LONG, nullable=False),
        sa.Column("person_id", LONG, nullable=False),
        sa.Column("issuer", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name=op.f("fk_identities_person_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_identities")),
        sa.UniqueConstraint("issuer", "subject", name=op.f("uq_identities_issuer_subject")),
        sa.UniqueConstraint("person_id", "issuer", name=op.f("uq_identities_person_id_issuer")),
        sqlite_autoincrement=True,
    )
    op.add_column("invitations", sa.Column("sender_id", LONG, nullable=True))
    senders = (
        "FROM people JOIN memberships ON person_id = people.id WHERE people.name = invitations.invited_by"
        " AND memberships.organization_id = invitations.organization_id AND memberships.role = 'admin'"
    )
    # A link that either of two namesakes may have sent could outlive its sender's removal.
    op.execute(f"DELETE FROM invitations WHERE (SELECT count(*) {senders}) > 1")
    op.execute(f"UPDATE invitations SET sender_id = (SELECT people.id {senders})")


def _forbid_changes() -> None:
    if op.get_bind().dialect.name == "sqlite":
        refuse = f"BEGIN SELECT RAISE(ABORT, '{_APPEND_ONLY}'); END"
        op.execute(f"CREATE TRIGGER audit_entries_no_update BEFORE UPDATE ON audit_entries {refuse}")
        op.execute(f"CREATE TRIGGER audit_entries_no_delete BEFORE DELETE ON audit_entries {refuse}")
        # REPLACE removes the old row without setting off a delete trigger.
        taken = "WHEN EXISTS (SELECT 1 FROM audit_entries WHERE id = NEW.id)"
        op.execute(f"CREATE TRIGGER audit_entries_no_replace BEFORE INSERT ON audit_entries {taken} {refuse}")
        return
    op.execute(
        "CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql"
        f" AS $$ BEGIN RAISE EXCEPTION '{_APPEND_ONLY}'; END $$"
    )
    op.execute(
        "CREATE TRIGGER audit_entries_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_entries"
        " FOR EACH STATEMENT EXECUTE FUNCTION refuse_audit_change()"
    )
