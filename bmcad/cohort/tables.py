"""The three tables of a cohort."""

from collections.abc import Callable, Iterable
from pathlib import Path

from bmcad.cohort.summary import Summary
from bmcad.reporting.page import write_whole
from bmcad.reporting.spreadsheet import csv_lines

PATIENTS = (
    *("patient_id", "exams", "exams_analysed", "baseline_date", "first_treatment_date"),
    *("best_response", "response_confirmed", "best_confirmed_response", "best_change_percent"),
    *("progressed", "progression_date", "progression_cause", "days_to_progression", "last_date", "problem"),
)
EXAMS = (
    *("patient_id", "study_date", "study_uid", "status", "reason", "days_from_baseline", "baseline_date"),
    *("response_diameter", "response_volume", "unconfirmed", "response_reason", "lesions", "new_lesions"),
    *("sum_of_diameters_mm", "sum_of_volumes_mm3", "change_percent", "quality", "notes", "model", "headline"),
)
LESIONS = (
    *("patient_id", "study_date", "study_uid", "number", "tracking_uid", "state", "role"),
    *("long_axis_mm", "short_axis_mm", "volume_mm3", "confidence", "doubtful", "side", "region", "location", "change"),
    "change_is_uncertain",
    *("treatment_date", "dose_gy", "followed_from", "local_failure", "local_failure_date", "days_to_local_failure"),
)

type Summaries = Callable[[], Iterable[Summary]]
"""Gives the patients in order, one at a time, as often as it is called."""


def write_tables(summaries: Summaries, out: Path) -> None:
    write_whole(out / "lesions.csv", csv_lines(LESIONS, (row for one in summaries() for row in one.lesions)))
    write_whole(out / "exams.csv", csv_lines(EXAMS, (row for one in summaries() for row in one.exams)))
    write_whole(out / "patients.csv", csv_lines(PATIENTS, (one.patient for one in summaries())))
