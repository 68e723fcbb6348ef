"""Repositories, runners and their tasks."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

LONG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "repositories",
        sa.Column("id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        sa.Column("full_name", sa.Text(), nullable=False),
        sa.Column("encrypted_url", sa.Text(), nullable=False),
        sa.Column("shown_url", sa.Text(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_repositories_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_repositories")),
        sa.UniqueConstraint("project_id", "full_name", name=op.f("uq_repositories_project_id_full_name")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_repositories_project_id"), "repositories", ["project_id"])
    op.create_table(
        "runners",
        sa.Column("id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("isolation", sa.Text(), nullable=False),
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("working_as", sa.Text(), nullable=True),
        sa.Column("seen_at", sa.DateTime(), nullable=True),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_runners_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_runners")),
        sa.UniqueConstraint("token_hash", name=op.f("uq_runners_token_hash")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_runners_project_id"), "runners", ["project_id"])
    op.create_table(
        "runner_tasks",
        sa.Column("id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        sa.Column("evaluation_id", LONG, nullable=False),
        sa.Column("case_id", LONG, nullable=False),
        sa.Column("check_id", sa.Text(), nullable=False),
        sa.Column("urgent", sa.Boolean(), nullable=False),
        sa.Column("needs_isolation", sa.Boolean(), nullable=False),
        sa.Column("runner_id", LONG, nullable=True),
        sa.Column("attempt", LONG, nullable=False),
        sa.Column("isolation", sa.Text(), nullable=True),
        sa.Column("expires_at", sa.DateTime(), nullable=True),
        sa.Column("lost_leases", LONG, nullable=False),
        sa.ForeignKeyConstraint(
            ["evaluation_id"], ["evaluations.id"], name=op.f("fk_runner_tasks_evaluation_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_runner_tasks_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_runner_tasks")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_runner_tasks_evaluation_id"), "runner_tasks", ["evaluation_id"])
    op.create_index(op.f("ix_runner_tasks_expires_at"), "runner_tasks", ["expires_at"])
    op.create_index(
        op.f("ix_runner_tasks_project_id_runner_id_urgent_id"),
        "runner_tasks",
        ["project_id", "runner_id", "urgent", "id"],
    )
