"""Experiments and their variants."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

LONG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _refers(table: str, column: str, target: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{target}.id"], name=op.f(f"fk_{table}_{column}"))


def upgrade() -> None:
    op.create_table(
        "experiments",
        sa.Column("id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("budget_id", LONG, nullable=True),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("request_digest", sa.Text(), nullable=True),
        sa.Column("ending", sa.Text(), nullable=True),
        sa.Column("comparisons", sa.Text(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("finished_at", sa.DateTime(), nullable=True),
        _refers("experiments", "project_id", "projects"),
        _refers("experiments", "budget_id", "budgets"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_experiments")),
        sa.UniqueConstraint("project_id", "idempotency_key", name=op.f("uq_experiments_project_id_idempotency_key")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "experiment_variants",
        sa.Column("evaluation_id", LONG, autoincrement=False, nullable=False),
        sa.Column("experiment_id", LONG, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("figures", sa.Text(), nullable=True),
        _refers("experiment_variants", "evaluation_id", "evaluations"),
        _refers("experiment_variants", "experiment_id", "experiments"),
        sa.PrimaryKeyConstraint("evaluation_id", name=op.f("pk_experiment_variants")),
    )
    for table, column in (
        ("experiments", "project_id"),
        ("experiments", "ending"),
        ("experiment_variants", "experiment_id"),
    ):
        op.create_index(op.f(f"ix_{table}_{column}"), table, [column])
