"""Applying a stricter capture policy to what is stored."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"
LONG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("trace_stores", sa.Column("uncleaned_up_to", LONG, nullable=False, server_default="0"))
    op.add_column("trace_stores", sa.Column("tightened_at", sa.DateTime(), nullable=True))
