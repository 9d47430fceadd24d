"""An exam as result.json gives it."""

from typing import Any

from bmcad.reporting import narrative
from bmcad.storage.tables import Exam
from bmcad.tracking.course import Course


def result_json(exam: Exam, course: Course | None = None) -> dict[str, Any]:
    result: dict[str, Any] = {
        "study_uid": exam.study_uid,
        "study_date": exam.date.isoformat() if exam.date else None,
        "series_uid": (exam.facts or {}).get("series_uid"),
        "status": str(exam.status),
        "reason": exam.reason,
        "lesions": [],
        "response": None,
    }
    if course and exam.id in course.findings:
        findings = course.findings[exam.id]
        result |= {
            "headline": narrative.headline(findings),
            **findings.as_result(),
            "caveats": narrative.caveats(findings),
        }
    return result | {"disclaimer": narrative.DISCLAIMER}
