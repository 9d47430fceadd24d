"""Detections that a later model drew on a stored head."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("detections", sa.Column("remeasured_by", sa.String(), nullable=True))
