"""Records that may be one patient; storage commitment; damaged files; what was turned away; radiotherapy."""

import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table, column in (
        ("patients", sa.Column("likeness", sa.String(), nullable=False, server_default="", index=True)),
        ("patients", sa.Column("joined_to", sa.Integer(), index=True)),
        ("exams", sa.Column("external_id", sa.String(), nullable=False, server_default="")),
        ("reports", sa.Column("lost_files", sa.JSON(), nullable=False, server_default="[]")),
        ("deliveries", sa.Column("stored_class_uid", sa.String())),
        ("deliveries", sa.Column("uncommitted_uids", sa.JSON(), nullable=False, server_default="[]")),
        ("deliveries", sa.Column("given_up_by", sa.String())),
        ("jobs", sa.Column("damage", sa.String(), index=True)),
    ):
        op.add_column(table, column)
    _create_tables()
    op.execute("UPDATE exams SET external_id = (SELECT external_id FROM patients WHERE id = exams.patient_id)")
    database = op.get_bind()
    for key, external_id in database.execute(sa.text("SELECT id, external_id FROM patients")).all():
        likeness = re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"[\W_]", "", external_id.casefold()))
        database.execute(sa.text("UPDATE patients SET likeness = :it WHERE id = :key"), {"it": likeness, "key": key})


def _create_tables() -> None:
    def create(name: str, *more: sa.Column[Any], indexed: tuple[str, ...] = (), **kinds: type) -> None:
        columns = (sa.Column(key, kind(), nullable=False, index=key in indexed) for key, kind in kinds.items())
        op.create_table(
            name, sa.Column("id", sa.Integer(), primary_key=True), *more, *columns, sqlite_autoincrement=True
        )

    patients = (
        sa.Column(name, sa.Integer(), sa.ForeignKey("patients.id", ondelete="CASCADE"), nullable=False, index=True)
        for name in ("patient_id", "other_id")
    )
    create("identity_decisions", *patients, are_one=sa.Boolean, author=sa.String, made_at=sa.Double)
    create(
        "commitments",
        caller=sa.String,
        transaction_uid=sa.String,
        instances=sa.JSON,
        asked_at=sa.Double,
        due_at=sa.Double,
    )
    texts = dict.fromkeys(("outcome", "what", "reason", "caller", "study_uid", "external_id", "accession"), sa.String)
    indexed = ("study_uid", "external_id", "accession", "last_at")
    create("turned_away", indexed=indexed, **texts, count=sa.Integer, last_at=sa.Double)
    create(
        "rt_objects",
        sa.Column("patient_id", sa.Integer(), sa.ForeignKey("patients.id", ondelete="CASCADE"), index=True),
        sa.Column("uid", sa.String(), nullable=False, unique=True),
        sa.Column("file", sa.String()),
        sa.Column("placement", sa.JSON(none_as_null=True)),
        indexed=("study_uid", "frame_uid"),
        **dict.fromkeys(("study_uid", "frame_uid", "kind"), sa.String),
        identity=sa.JSON,
        facts=sa.JSON,
    )
