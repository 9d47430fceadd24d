"""The table of a cohort's NIfTI files."""

import datetime as dt
import re
from dataclasses import dataclass
from pathlib import Path

from bmcad.cohort.sheet import DateOrder, Row, read_rows
from bmcad.errors import BmcadError

PATIENT_NAMES = ("patient_id", "patientid", "subject", "subject_id")
COLUMNS = {
    "patient": PATIENT_NAMES,
    "date": ("study_date", "studydate", "exam_date", "scan_date"),
    "image": ("t1c", "t1ce", "image_path"),
    "pre_contrast": ("precontrast", "t1n"),
    "mask": ("seg", "segmentation", "mask_path"),
}
LONGEST_ID = 64
ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+")


@dataclass(frozen=True, slots=True)
class ImageRow:
    number: int
    patient_id: str
    date: dt.date
    image: Path
    pre_contrast: Path | None
    mask: Path | None


def read_image_table(table: Path, date_order: DateOrder | None = None) -> list[ImageRow]:
    """A file that is missing is no fault of the table's: it fails its own exam."""
    found: dict[tuple[str, dt.date, Path], ImageRow] = {}
    first_of: dict[str, ImageRow] = {}
    for row in read_rows(table, COLUMNS, ("patient", "date", "image"), date_order):
        pre_contrast, mask = (row.path(name) if row.optional(name) else None for name in ("pre_contrast", "mask"))
        one = ImageRow(row.number, patient_id(row), row.date("date"), row.path("image"), pre_contrast, mask)
        same = found.setdefault((one.patient_id, one.date, one.image), one)
        if (same.pre_contrast, same.mask) != (pre_contrast, mask):
            raise row.problem(f"it has the exam of row {same.number} again, with other files; remove one")
        first = first_of.setdefault(one.patient_id, one)
        if bool(first.mask) != bool(mask):
            raise row.problem(
                f"only one of this row and row {first.number} has a mask; give all of a patient's exams one or none, "
                "since a person's outlines and the model's differ"
            )
    if not found:
        raise BmcadError(f"{table} has a header and no rows")
    return list(found.values())


def patient_id(row: Row) -> str:
    """As it is typed, leading zeros and all."""
    typed = row.text("patient")
    if ROUNDED_NUMBER.fullmatch(typed):
        raise row.problem(f"a spreadsheet has rounded the patient to {typed}; format that column as text")
    if len(typed) > LONGEST_ID or "\\" in typed or not typed.isprintable():
        raise row.problem(f"a patient's ID has at most {LONGEST_ID} printable characters, and no backslash")
    return typed
