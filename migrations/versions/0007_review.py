"""Online rules with their results, and labels."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

LONG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "labels",
        sa.Column("id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("check_id", sa.Text(), nullable=False),
        sa.Column("item_id", LONG, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("repeat", LONG, nullable=False),
        sa.Column("status", sa.Text(), nullable=True),
        sa.Column("judge", sa.Text(), nullable=True),
        sa.Column("trace_id", sa.Text(), nullable=True),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("note_json", sa.Text(), nullable=True),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("labelled_by", sa.Text(), nullable=False),
        sa.Column("labelled_ns", LONG, nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_labels_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_labels")),
        sa.UniqueConstraint(
            "project_id", "scope", "check_id", "item_id", name=op.f("uq_labels_project_id_scope_check_id_item_id")
        ),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("labels", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_labels_project_id"), ["project_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_labels_project_id_judge"), ["project_id", "judge"], unique=False)
        batch_op.create_index(batch_op.f("ix_labels_project_id_trace_id"), ["project_id", "trace_id"], unique=False)
    op.create_table(
        "online_rules",
        sa.Column("id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("suite_version_id", LONG, nullable=False),
        sa.Column("filter", sa.Text(), nullable=False),
        sa.Column("sample_rate", sa.Double(), nullable=False),
        sa.Column("daily_budget_usd", sa.Double(), nullable=True),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.Column("webhook_url", sa.Text(), nullable=True),
        sa.Column("webhook_secret_encrypted", sa.Text(), nullable=True),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("first_cursor", LONG, nullable=False),
        sa.Column("cursor", LONG, nullable=False),
        sa.Column("past_cursor", LONG, nullable=False),
        sa.Column("past_since_ns", LONG, nullable=False),
        sa.Column("budget_id", LONG, nullable=True),
        sa.Column("budget_day", LONG, nullable=True),
        sa.Column("watches", sa.Text(), nullable=False),
        sa.Column("lease_token", LONG, nullable=False),
        sa.Column("leased_until", sa.DateTime(), nullable=True),
        sa.Column("worked_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["budget_id"], ["budgets.id"], name=op.f("fk_online_rules_budget_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_online_rules_project_id")),
        sa.ForeignKeyConstraint(
            ["suite_version_id"], ["suite_versions.id"], name=op.f("fk_online_rules_suite_version_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_online_rules")),
        sa.UniqueConstraint("project_id", "name", name=op.f("uq_online_rules_project_id_name")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("online_rules", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_online_rules_project_id"), ["project_id"], unique=False)
    op.create_table(
        "online_counts",
        sa.Column("rule_id", LONG, nullable=False),
        sa.Column("slot", LONG, nullable=False),
        sa.Column("check_id", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("number", LONG, nullable=False),
        sa.ForeignKeyConstraint(["rule_id"], ["online_rules.id"], name=op.f("fk_online_counts_rule_id")),
        sa.PrimaryKeyConstraint("rule_id", "slot", "check_id", "status", name=op.f("pk_online_counts")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "online_results",
        sa.Column("id", LONG, nullable=False),
        sa.Column("rule_id", LONG, nullable=False),
        sa.Column("trace_row_id", LONG, nullable=False),
        sa.Column("started_ns", LONG, nullable=False),
        sa.Column("check_id", sa.Text(), nullable=False),
        sa.Column("judge", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("assurance", sa.Text(), nullable=False),
        sa.Column("reason_json", sa.Text(), nullable=True),
        sa.Column("detail_json", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["rule_id"], ["online_rules.id"], name=op.f("fk_online_results_rule_id")),
        sa.ForeignKeyConstraint(["trace_row_id"], ["traces.id"], name=op.f("fk_online_results_trace_row_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_online_results")),
        sa.UniqueConstraint(
            "trace_row_id", "rule_id", "check_id", name=op.f("uq_online_results_trace_row_id_rule_id_check_id")
        ),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("online_results", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_online_results_rule_id_status_id"), ["rule_id", "status", "id"], unique=False
        )
    op.create_table(
        "online_traces",
        sa.Column("rule_id", LONG, nullable=False),
        sa.Column("trace_row_id", LONG, nullable=False),
        sa.Column("completion", LONG, nullable=False),
        sa.Column("started_ns", LONG, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["rule_id"], ["online_rules.id"], name=op.f("fk_online_traces_rule_id")),
        sa.ForeignKeyConstraint(["trace_row_id"], ["traces.id"], name=op.f("fk_online_traces_trace_row_id")),
        sa.PrimaryKeyConstraint("rule_id", "trace_row_id", name=op.f("pk_online_traces")),
        sqlite_with_rowid=False,
    )
    with op.batch_alter_table("online_traces", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_online_traces_rule_id_state_completion"), ["rule_id", "state", "completion"], unique=False
        )
    op.create_table(
        "rate_drops",
        sa.Column("id", LONG, nullable=False),
        sa.Column("rule_id", LONG, nullable=False),
        sa.Column("check_id", sa.Text(), nullable=False),
        sa.Column("earlier_rate", sa.Double(), nullable=False),
        sa.Column("earlier_results", LONG, nullable=False),
        sa.Column("recent_rate", sa.Double(), nullable=False),
        sa.Column("recent_results", LONG, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["rule_id"], ["online_rules.id"], name=op.f("fk_rate_drops_rule_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_rate_drops")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("rate_drops", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_rate_drops_rule_id"), ["rule_id"], unique=False)
