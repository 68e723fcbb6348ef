"""The audit log and single sign-on."""

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    pass
