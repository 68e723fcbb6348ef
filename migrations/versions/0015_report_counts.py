"""What has been worked out from whole reports, and an index of the examples that bring checks."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"
LONG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "report_counts",
        sa.Column("id", LONG, nullable=False),
        sa.Column("evaluation_id", LONG, nullable=False),
        sa.Column("question", sa.Text(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=True),
        sa.Column("claimed_until", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["evaluation_id"], ["evaluations.id"], name=op.f("fk_report_counts_evaluation_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_report_counts")),
        sa.UniqueConstraint("evaluation_id", "question", name=op.f("uq_report_counts_evaluation_id_question")),
        sqlite_autoincrement=True,
    )
    brings_checks = sa.text("checks_json != '[]'")
    op.create_index(
        op.f("ix_examples_version_id"),
        "examples",
        ["version_id"],
        sqlite_where=brings_checks,
        postgresql_where=brings_checks,
    )
