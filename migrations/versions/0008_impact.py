"""Outcomes, the cards derived from them, and imported legacy results."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

LONG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "impact_settings",
        sa.Column("project_id", LONG, autoincrement=False, nullable=False),
        sa.Column("window_days", LONG, nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_impact_settings_project_id")),
        sa.PrimaryKeyConstraint("project_id", name=op.f("pk_impact_settings")),
    )
    op.create_table(
        "legacy_imports",
        sa.Column("id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("published", sa.Boolean(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_legacy_imports_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_legacy_imports")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_legacy_imports_project_id"), "legacy_imports", ["project_id"])
    op.create_table(
        "legacy_scorers",
        sa.Column("id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("scale", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=True),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_legacy_scorers_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_legacy_scorers")),
        sa.UniqueConstraint("project_id", "name", name=op.f("uq_legacy_scorers_project_id_name")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_legacy_scorers_project_id"), "legacy_scorers", ["project_id"])
    op.create_table(
        "outcome_cards",
        sa.Column("id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        sa.Column("origin_key", sa.Text(), nullable=False),
        sa.Column("card_id", sa.Text(), nullable=False),
        sa.Column("factory_id", sa.Text(), nullable=True),
        sa.Column("declared_us", LONG, nullable=True),
        sa.Column("accepted_us", LONG, nullable=True),
        sa.Column("deployed_us", LONG, nullable=True),
        sa.Column("clean_for_us", LONG, nullable=True),
        sa.Column("shipped_us", LONG, nullable=True),
        sa.Column("harmed_us", LONG, nullable=True),
        sa.Column("watched_us", LONG, nullable=True),
        sa.Column("overrides", LONG, nullable=False),
        sa.Column("latest_us", LONG, nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_outcome_cards_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_outcome_cards")),
        sa.UniqueConstraint(
            "project_id", "origin_key", "card_id", name=op.f("uq_outcome_cards_project_id_origin_key_card_id")
        ),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_outcome_cards_project_id"), "outcome_cards", ["project_id"])
    op.create_table(
        "outcomes",
        sa.Column("id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        sa.Column("origin_key", sa.Text(), nullable=False),
        sa.Column("outcome_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("factory_id", sa.Text(), nullable=True),
        sa.Column("card_id", sa.Text(), nullable=True),
        sa.Column("occurred_us", LONG, nullable=False),
        sa.Column("commit_sha", sa.Text(), nullable=True),
        sa.Column("withdraws", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("withdrawn", sa.Boolean(), nullable=False),
        sa.Column("sent_by", sa.Text(), nullable=False),
        sa.Column("received_us", LONG, nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_outcomes_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_outcomes")),
        sa.UniqueConstraint(
            "project_id", "origin_key", "outcome_id", name=op.f("uq_outcomes_project_id_origin_key_outcome_id")
        ),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_outcomes_project_id"), "outcomes", ["project_id"])
    op.create_index(
        op.f("ix_outcomes_project_id_origin_key_card_id"), "outcomes", ["project_id", "origin_key", "card_id"]
    )
    op.create_index(
        op.f("ix_outcomes_project_id_origin_key_factory_id"), "outcomes", ["project_id", "origin_key", "factory_id"]
    )
    op.create_index(
        op.f("ix_outcomes_project_id_origin_key_withdraws"),
        "outcomes",
        ["project_id", "origin_key", "withdraws"],
        sqlite_where=sa.text("withdraws IS NOT NULL"),
        postgresql_where=sa.text("withdraws IS NOT NULL"),
    )
    op.create_table(
        "legacy_results",
        sa.Column("id", LONG, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        sa.Column("import_id", LONG, nullable=False),
        sa.Column("scorer_name", sa.Text(), nullable=False),
        sa.Column("result_id", sa.Text(), nullable=True),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("score", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("scored_us", LONG, nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["import_id"], ["legacy_imports.id"], name=op.f("fk_legacy_results_import_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_legacy_results_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_legacy_results")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_legacy_results_import_id"), "legacy_results", ["import_id"])
    op.create_index(
        op.f("ix_legacy_results_project_id_scorer_name_id"), "legacy_results", ["project_id", "scorer_name", "id"]
    )
    op.create_table(
        "card_verdicts",
        sa.Column("evaluation_id", LONG, autoincrement=False, nullable=False),
        sa.Column("project_id", LONG, nullable=False),
        sa.Column("origin_key", sa.Text(), nullable=False),
        sa.Column("card_id", sa.Text(), nullable=False),
        sa.Column("suite_id", LONG, nullable=False),
        sa.Column("passed", sa.Boolean(), nullable=False),
        sa.Column("decided_us", LONG, nullable=False),
        sa.ForeignKeyConstraint(["evaluation_id"], ["evaluations.id"], name=op.f("fk_card_verdicts_evaluation_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_card_verdicts_project_id")),
        sa.ForeignKeyConstraint(["suite_id"], ["suites.id"], name=op.f("fk_card_verdicts_suite_id")),
        sa.PrimaryKeyConstraint("evaluation_id", name=op.f("pk_card_verdicts")),
    )
    op.create_index(
        op.f("ix_card_verdicts_project_id_origin_key_card_id"), "card_verdicts", ["project_id", "origin_key", "card_id"]
    )
