"""The reading list, the audit trail, and the inputs of a run on files."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

READINGS = """
INSERT INTO readings (exam_id, date, arrived_at, reported_at, urgency, category, reviewed_by, reviewed_at)
SELECT exams.id, exams.date, min(exams.updated_at, coalesce(issued.first_at, exams.updated_at)), issued.first_at,
    CASE
        WHEN json_extract(latest.result, '$.response.diameter') = 'PD' THEN 1
        WHEN EXISTS (
            SELECT 1 FROM json_each(latest.result, '$.lesions')
            WHERE json_extract(value, '$.role') IN ('new', 'equivocal')
                OR json_extract(value, '$.change') = 'reappeared'
        ) THEN 2
        WHEN EXISTS (
            SELECT 1 FROM json_each(latest.result, '$.lesions') WHERE json_extract(value, '$.change') = 'growing'
        ) THEN 3
        ELSE 4
    END,
    coalesce(json_extract(latest.result, '$.response.diameter'), ''), latest.released_by, latest.released_at
FROM exams
LEFT JOIN (SELECT exam_id, max(id) AS id, min(created_at) AS first_at FROM reports GROUP BY exam_id) AS issued
    ON issued.exam_id = exams.id
LEFT JOIN reports AS latest ON latest.id = issued.id
"""


def upgrade() -> None:
    op.add_column("patients", sa.Column("decided_revision", sa.Integer()))
    for table, name in (("jobs", "patient_name"), ("jobs", "accession"), ("turned_away", "patient_name")):
        op.add_column(table, sa.Column(name, sa.String(), nullable=False, server_default=""))
    op.create_index("ix_decisions_sent_at", "decisions", ["sent_at"])
    op.create_table(
        "readings",
        sa.Column("exam_id", sa.Integer(), sa.ForeignKey("exams.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("date", sa.Date()),
        sa.Column("arrived_at", sa.Double(), nullable=False, index=True),
        sa.Column("reported_at", sa.Double()),
        sa.Column("urgency", sa.Integer(), nullable=False),
        sa.Column("category", sa.String(), nullable=False),
        sa.Column("reviewed_by", sa.String()),
        sa.Column("reviewed_at", sa.Double()),
    )
    op.execute(READINGS)
    op.create_table(
        "audit",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("at", sa.Double(), nullable=False, index=True),
        sa.Column("actor", sa.String(), nullable=False, index=True),
        sa.Column("action", sa.String(), nullable=False, index=True),
        sa.Column("patient_id", sa.Integer(), index=True),
        sa.Column("detail", sa.String(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "inputs",
        sa.Column("study_uid", sa.String(), primary_key=True),
        sa.Column("signature", sa.String()),
        sa.Column("starts", sa.Integer(), nullable=False),
    )
    for change in ("UPDATE", "DELETE"):
        refusal = "SELECT RAISE(ABORT, 'the audit trail cannot be changed')"
        op.execute(f"CREATE TRIGGER audit_no_{change.lower()} BEFORE {change} ON audit BEGIN {refusal}; END")
