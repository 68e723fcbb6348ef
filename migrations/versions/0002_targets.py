"""Bindings, model connections, budgets and shares of concurrency limits."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

LONG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _create_in_project(table: str, *items: sa.schema.SchemaItem) -> None:
    op.create_table(
        table,
        sa.Column("id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        *items,
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f(f"fk_{table}_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f(f"pk_{table}")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f(f"ix_{table}_project_id"), table, ["project_id"])


def upgrade() -> None:
    for table in ("bindings", "model_connections"):
        _create_in_project(
            table,
            sa.Column("name", sa.Text(), nullable=False),
            sa.Column("settings", sa.Text(), nullable=False),
            sa.Column("encrypted_secrets", sa.Text(), nullable=False),
            sa.Column("concurrency", LONG, nullable=False),
            sa.Column("created_by", sa.Text(), nullable=False),
            sa.Column("created_at", sa.DateTime(), nullable=False),
            sa.UniqueConstraint("project_id", "name", name=op.f(f"uq_{table}_project_id_name")),
        )
    _create_in_project(
        "budgets", sa.Column("limit_nanos", LONG, nullable=False), sa.Column("committed_nanos", LONG, nullable=False)
    )
    op.create_table(
        "call_shares",
        sa.Column("id", LONG, nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("lease_id", LONG, nullable=True),
        sa.Column("expires_at", sa.DateTime(), nullable=True),
        sa.Column("wanted", LONG, nullable=False),
        sa.Column("held", LONG, nullable=False),
        sa.Column("budget_id", LONG, nullable=True),
        sa.Column("reserved_nanos", LONG, nullable=False),
        sa.ForeignKeyConstraint(["lease_id"], ["leases.id"], name=op.f("fk_call_shares_lease_id"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_call_shares")),
        sqlite_autoincrement=True,
    )
