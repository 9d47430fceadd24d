"""Decisions name lesions and follow their exams; reports are compared by what they say; priors are measured again.

Columns are altered in place, because copying a table would cascade through its foreign keys.
"""

import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ENTERED = "Entered by a reader: "


def upgrade() -> None:
    _alter_tables()
    for (patient_id,) in _run("SELECT DISTINCT patient_id FROM decisions"):
        _Decisions(patient_id).convert()
    _keep_readers_outlines_as_reported()
    _describe_reports()


def _run(sql: str, **values: Any) -> list[Any]:
    result = op.get_bind().execute(sa.text(sql), values)
    return list(result) if result.returns_rows else []


def _alter_tables() -> None:
    for old, new, index in (("detections", "outlines", ["exam_id"]), ("pairs", "alignments", ["exam_id", "prior_id"])):
        op.rename_table(old, new)
        for column in index:
            op.drop_index(f"ix_{old}_{column}")
            op.create_index(f"ix_{new}_{column}", new, [column])
    op.alter_column("outlines", "spot", new_column_name="measures")
    op.alter_column("outlines", "field", new_column_name="level_set")
    op.alter_column("alignments", "shares", new_column_name="contrast_ratios")
    op.add_column("alignments", sa.Column("is_mirrored", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("alignments", sa.Column("comparison", sa.JSON(none_as_null=True)))
    op.add_column("outlines", sa.Column("decision_id", sa.Integer()))
    op.add_column("outlines", sa.Column("remeasured_by", sa.String()))
    op.add_column("decisions", sa.Column("discarded_by", sa.String()))
    op.add_column("decisions", sa.Column("discarded_at", sa.Double()))
    op.add_column("reports", sa.Column("subject", sa.JSON(none_as_null=True)))
    op.add_column("reports", sa.Column("is_withdrawn", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.drop_column("reports", "digest")
    op.create_table(
        "decision_exams",
        sa.Column("decision_id", sa.Integer(), sa.ForeignKey("decisions.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("exam_id", sa.Integer(), sa.ForeignKey("exams.id", ondelete="CASCADE"), primary_key=True, index=True),
        sa.Column("is_about_exam", sa.Boolean(), nullable=False),
    )


class _Decisions:
    """One patient's. In format 0001 a decision named a lesion by the key of one outline."""

    def __init__(self, patient_id: int) -> None:
        self.patient_id = patient_id
        self.exams = dict(
            self._own("SELECT id, (SELECT min(created_at) FROM reports WHERE exam_id = exams.id) FROM exams")
        )
        """When each was first reported."""
        self.tracking_uids = dict(self._own("SELECT number, tracking_uid FROM lesions"))
        columns = "outlines.id, exam_id, measures, by_reader, lesion_number"
        self.outlines = {
            row.id: row for row in self._own(f"SELECT {columns} FROM outlines JOIN exams ON exams.id = exam_id")
        }
        self.ties: dict[int, dict[int, bool]] = {}

    def convert(self) -> None:
        for decision in sorted(self._own("SELECT id, kind, details, summary, made_at FROM decisions")):
            old = json.loads(decision.details)
            details = {key: old[key] for key in ("value", "date", "until") if key in old}
            details |= {"exam_id": old.get("exam"), "undoes": old.get("decision"), "lesions": []}
            if decision.kind == "add":
                details |= self._outlined(decision.id, old)
            else:
                details["lesions"] = self._lesions(decision, old.get("detections", []))
            kind = "outline" if decision.kind == "add" else decision.kind
            update = "UPDATE decisions SET kind = :kind, details = :details WHERE id = :id"
            _run(update, kind=kind, details=json.dumps(details), id=decision.id)
            self._tie(decision.id, details)

    def _own(self, select: str) -> list[Any]:
        return _run(f"{select} WHERE patient_id = :patient_id", patient_id=self.patient_id)

    def _seen(self, key: int) -> dict[str, Any]:
        measures = json.loads(self.outlines[key].measures)
        return {
            "exam_id": self.outlines[key].exam_id,
            "centroid_lps_mm": measures["centroid_lps_mm"],
            "covariance_mm2": measures["covariance_mm2"],
            "long_axis_mm": measures["size"]["long_axis_mm"],
        }

    def _lesions(self, decision: Any, keys: list[int]) -> list[dict[str, Any]]:
        """An outline that has since been deleted leaves only the number in the decision's own words."""
        named = [int(number) for number in re.findall(r"(?<![\d-])\d+(?![\d-])", decision.summary)]
        lesions = []
        for place, key in enumerate(keys):
            row = self.outlines.get(key)
            number = row.lesion_number if row else None
            shown = [key] if row else []
            if number and decision.kind == "reject":
                shown += [other for other in self._reported_before(number, decision.made_at) if other != key]
            lesions.append(
                {
                    "tracking_uid": self.tracking_uids.get(number, ""),
                    "number": number or named[min(place, len(named) - 1)],
                    "seen": [self._seen(one) for one in shown],
                }
            )
        return lesions

    def _reported_before(self, number: int, moment: float) -> list[int]:
        return [
            key
            for key, row in self.outlines.items()
            if row.lesion_number == number and (self.exams[row.exam_id] or moment) < moment
        ]

    def _outlined(self, decision_id: int, old: dict[str, Any]) -> dict[str, Any]:
        for key in old["detections"]:
            _run("UPDATE outlines SET decision_id = :decision_id WHERE id = :key", decision_id=decision_id, key=key)
        by_model = [key for key, row in self.outlines.items() if row.exam_id == old["exam"] and not row.by_reader]
        kept = [key for key in by_model if json.loads(self.outlines[key].measures)["kept"]]
        return {
            "removed": [self._seen(key) for key in old["replaces"] if key in self.outlines],
            "left": [self._seen(key) for key in kept if key not in old["replaces"]],
        }

    def _tie(self, decision_id: int, details: dict[str, Any]) -> None:
        named = {details["exam_id"], *(seen["exam_id"] for lesion in details["lesions"] for seen in lesion["seen"])}
        about = dict.fromkeys(named & set(self.exams), True)
        ties = self.ties[decision_id] = self.ties.get(details["undoes"]) or about or dict.fromkeys(self.exams, False)
        for exam_id, is_about_exam in ties.items():
            insert = "INSERT INTO decision_exams VALUES (:decision_id, :exam_id, :is_about_exam)"
            _run(insert, decision_id=decision_id, exam_id=exam_id, is_about_exam=is_about_exam)


def _keep_readers_outlines_as_reported() -> None:
    """Their contrast in the prior was not measured. Measuring it now could amend a report that nothing has touched."""
    for key, exam_id in _run("SELECT id, exam_id FROM outlines WHERE by_reader"):
        unmeasured = "contrast_ratios = json_insert(contrast_ratios, :path, NULL)"
        _run(f"UPDATE alignments SET {unmeasured} WHERE exam_id = :exam_id", path=f'$."{key}"', exam_id=exam_id)


def _describe_reports() -> None:
    """Give each report the keys that an amendment is now judged by, as far as its words show them."""
    for (key,) in _run("SELECT id FROM reports"):
        (report,) = _run(
            "SELECT result, study, facts, report_due_at IS NOT NULL AND updated_at > created_at AS is_stale "
            "FROM reports JOIN exams ON exams.id = exam_id JOIN patients ON patients.id = patient_id "
            "WHERE reports.id = :key",
            key=key,
        )
        result = json.loads(report.result)
        if caveats := result.get("caveats"):
            entered = caveats[0].removeprefix(ENTERED).removesuffix(".").split("; ")
            result["entered"] = entered if caveats[0].startswith(ENTERED) else []
        if result["response"] and result["response"]["diameter"] != "NE":
            result["metastases_established"] = "if these are metastases" not in result["headline"]
        fingerprint = json.loads(report.facts or "{}").get("fingerprint", "")
        subject = (
            None if report.is_stale else json.dumps({"study": json.loads(report.study), "fingerprint": fingerprint})
        )
        update = "UPDATE reports SET result = :result, subject = :subject WHERE id = :key"
        _run(update, result=json.dumps(result), subject=subject, key=key)
