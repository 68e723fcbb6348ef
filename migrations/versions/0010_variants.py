"""Prompts that were saved in the playground."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

LONG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "saved_variants",
        sa.Column("id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("prompt", sa.Text(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_saved_variants_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_saved_variants")),
        sa.UniqueConstraint("project_id", "name", name=op.f("uq_saved_variants_project_id_name")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_saved_variants_project_id"), "saved_variants", ["project_id"])
