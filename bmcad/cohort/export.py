"""Patients' courses as a folder of tables, as JSON, or as one CSV with a row for each lesion at each exam."""

import json
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from bmcad.cohort.summaries import InOrder, SummaryFolder
from bmcad.cohort.summary import summarise
from bmcad.cohort.tables import write_tables
from bmcad.reporting.result import result_of
from bmcad.reporting.spreadsheet import csv_lines
from bmcad.storage.store import Store
from bmcad.tracking.course import Course
from bmcad.tracking.standing import remark_on, state_of

EXAM_COLUMNS = ["patient_id", "issuer", "accession", "study_uid", "study_date", "status", "reason", "baseline_date"]
RESPONSE_COLUMNS = [
    "response_diameter",
    "response_volume",
    "response_reason",
    "sum_of_diameters_mm",
    "sum_of_volumes_mm3",
]
LESION_COLUMNS = [
    "number",
    "tracking_uid",
    "state",
    "role",
    "side",
    "long_axis_mm",
    "short_axis_mm",
    "volume_mm3",
    "confidence",
    "surface",
    "region",
    "location",
    "change",
    "change_is_uncertain",
    "nadir_mm",
    "months_since_treatment",
    "bright_before_contrast",
]


def patient_json(course: Course) -> dict[str, Any]:
    patient = course.history.patient
    return {
        "patient_id": patient.external_id,
        "issuer": patient.issuer,
        "exams": [{"accession": exam.accession} | result_of(exam, course).to_dict() for exam in course.history.exams],
        "decisions": [
            {
                "number": one.id,
                "decision": one.summary,
                "author": one.author,
                "made_at": one.made_at,
                "sent_at": one.sent_at,
                "state": state_of(one, course),
                "remark": remark_on(one, course),
            }
            for one in course.history.decisions
        ],
    }


def write_json(courses: Iterable[Course], file: TextIO) -> None:
    file.write("[")
    for index, course in enumerate(courses):
        file.write(("," if index else "") + "\n" + json.dumps(patient_json(course), indent=2))
    file.write("\n]\n")


def write_csv(courses: Iterable[Course], file: TextIO) -> None:
    rows = (row for course in courses for row in _rows(patient_json(course)))
    file.writelines(csv_lines(EXAM_COLUMNS + RESPONSE_COLUMNS + LESION_COLUMNS, rows))


def write_folder(store: Store, courses: Iterable[Course], out: Path) -> None:
    """The three tables and the report, as `analyze` writes them."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".bmcad-", dir=out) as scratch:
        for course in (one for one in courses if one.history.exams):
            SummaryFolder(Path(scratch)).save(course.history.patient.id, summarise(store, course))
        write_cohort([Path(scratch)], out, with_report=True)


def write_cohort(summary_folders: Collection[Path], out: Path, with_report: bool) -> None:
    summaries = InOrder(summary_folders)
    write_tables(summaries, out)
    if with_report:
        from bmcad.cohort.report import write_report  # matplotlib is slow to import.

        write_report(summaries, out)


def _rows(patient: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for exam in patient["exams"]:
        response = {f"response_{key}": value for key, value in (exam["response"] or {}).items()}
        sums = {key: (exam[key] or {}).get("current") for key in RESPONSE_COLUMNS[-2:]}
        lesions = [{"state": "seen"} | lesion for lesion in exam["lesions"]] + exam["lesions_not_seen"]
        for lesion in lesions or [{}]:
            yield patient | exam | response | sums | lesion
