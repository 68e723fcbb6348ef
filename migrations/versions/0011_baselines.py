"""Baselines that came as bundles."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

LONG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "bundled_baselines",
        sa.Column("id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        sa.Column("report_digest", sa.Text(), nullable=False),
        sa.Column("suite_name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("is_whole", sa.Boolean(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_bundled_baselines_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_bundled_baselines")),
        sa.UniqueConstraint("project_id", "report_digest", name=op.f("uq_bundled_baselines_project_id_report_digest")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_bundled_baselines_project_id"), "bundled_baselines", ["project_id"])
    op.create_table(
        "bundled_examples",
        sa.Column("baseline_id", LONG, nullable=False),
        sa.Column("position", LONG, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("line", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["baseline_id"], ["bundled_baselines.id"], name=op.f("fk_bundled_examples_baseline_id")
        ),
        sa.PrimaryKeyConstraint("baseline_id", "position", name=op.f("pk_bundled_examples")),
    )
    op.create_index(op.f("ix_bundled_examples_baseline_id_key"), "bundled_examples", ["baseline_id", "key"])
