"""The tables of traces."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

LONG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "trace_stores",
        sa.Column("project_id", LONG, autoincrement=False, nullable=False),
        sa.Column("bodies", sa.Text(), nullable=False),
        sa.Column("patterns", sa.Text(), nullable=False),
        sa.Column("release_to_evaluations", sa.Boolean(), nullable=False),
        sa.Column("release_to_judges", sa.Boolean(), nullable=False),
        sa.Column("retention_days", sa.Double(), nullable=True),
        sa.Column("revision", LONG, nullable=False),
        sa.Column("completed_traces", LONG, nullable=False),
        sa.Column("refused_spans", LONG, nullable=False),
        sa.Column("last_refusal", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_trace_stores_project_id")),
        sa.PrimaryKeyConstraint("project_id", name=op.f("pk_trace_stores")),
    )
    op.create_table(
        "traces",
        sa.Column("id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        sa.Column("trace_id", sa.Text(), nullable=False),
        sa.Column("received_ns", LONG, nullable=False),
        sa.Column("head_span_id", sa.Text(), nullable=False),
        sa.Column("has_root", LONG, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=True),
        sa.Column("started_ns", LONG, nullable=False),
        sa.Column("ended_ns", LONG, nullable=False),
        sa.Column("span_count", LONG, nullable=False),
        sa.Column("error_count", LONG, nullable=False),
        sa.Column("models", sa.Text(), nullable=False),
        sa.Column("usage", sa.Text(), nullable=False),
        sa.Column("complete_ns", LONG, nullable=True),
        sa.Column("completion", LONG, nullable=True),
        sa.Column("expires_ns", LONG, nullable=True),
        sa.Column("erased_ns", LONG, nullable=True),
        sa.Column("copies_due_ns", LONG, nullable=True),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_traces_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_traces")),
        sa.UniqueConstraint("project_id", "trace_id", name=op.f("uq_traces_project_id_trace_id")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_traces_complete_ns"),
        "traces",
        ["complete_ns"],
        unique=False,
        sqlite_where=sa.text("complete_ns IS NOT NULL"),
        postgresql_where=sa.text("complete_ns IS NOT NULL"),
    )
    op.create_index(
        op.f("ix_traces_copies_due_ns"),
        "traces",
        ["copies_due_ns"],
        unique=False,
        sqlite_where=sa.text("copies_due_ns IS NOT NULL"),
        postgresql_where=sa.text("copies_due_ns IS NOT NULL"),
    )
    op.create_index(
        op.f("ix_traces_expires_ns"),
        "traces",
        ["expires_ns"],
        unique=False,
        sqlite_where=sa.text("expires_ns IS NOT NULL AND erased_ns IS NULL"),
        postgresql_where=sa.text("expires_ns IS NOT NULL AND erased_ns IS NULL"),
    )
    op.create_index(
        op.f("ix_traces_project_id_completion"),
        "traces",
        ["project_id", "completion"],
        unique=False,
        sqlite_where=sa.text("completion IS NOT NULL"),
        postgresql_where=sa.text("completion IS NOT NULL"),
    )
    op.create_index(
        op.f("ix_traces_project_id_received_ns"),
        "traces",
        ["project_id", "received_ns"],
        unique=False,
        sqlite_where=sa.text("erased_ns IS NULL"),
        postgresql_where=sa.text("erased_ns IS NULL"),
    )
    op.create_index(
        op.f("ix_traces_project_id_started_ns_id"), "traces", ["project_id", "started_ns", "id"], unique=False
    )
    op.create_table(
        "spans",
        sa.Column("id", LONG, nullable=False),
        sa.Column("trace_row_id", LONG, nullable=False),
        sa.Column("batch_id", LONG, nullable=True),
        sa.Column("span_id", sa.Text(), nullable=False),
        sa.Column("parent_span_id", sa.Text(), nullable=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=True),
        sa.Column("started_ns", LONG, nullable=False),
        sa.Column("ended_ns", LONG, nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("input_tokens", LONG, nullable=True),
        sa.Column("output_tokens", LONG, nullable=True),
        sa.Column("cached_tokens", LONG, nullable=True),
        sa.Column("reasoning_tokens", LONG, nullable=True),
        sa.Column("cost_usd", sa.Double(), nullable=True),
        sa.Column("bodies", sa.Text(), nullable=False),
        sa.Column("revision", LONG, nullable=False),
        sa.Column("redacted_json", sa.Text(), nullable=True),
        sa.Column("content_json", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["trace_row_id"], ["traces.id"], name=op.f("fk_spans_trace_row_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_spans")),
        sa.UniqueConstraint("trace_row_id", "span_id", name=op.f("uq_spans_trace_row_id_span_id")),
    )
    op.create_index(
        op.f("ix_spans_batch_id"),
        "spans",
        ["batch_id"],
        unique=False,
        sqlite_where=sa.text("batch_id IS NOT NULL"),
        postgresql_where=sa.text("batch_id IS NOT NULL"),
    )
    op.create_table(
        "span_batches",
        sa.Column("id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        sa.Column("origin_key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", LONG, nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_span_batches_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_span_batches")),
        sa.UniqueConstraint(
            "project_id", "origin_key", "name", name=op.f("uq_span_batches_project_id_origin_key_name")
        ),
        sqlite_autoincrement=True,
    )
