"""The table of a cohort's treatments."""

import datetime as dt
import re
from dataclasses import dataclass
from pathlib import Path

from bmcad.cohort.image_table import PATIENT_NAMES, patient_id
from bmcad.cohort.sheet import DateOrder, Row, read_rows
from bmcad.rano.model import Therapy

COLUMNS = {
    "patient": PATIENT_NAMES,
    "date": ("treatment_date", "start", "start_date"),
    "kind": ("treatment", "therapy", "type"),
    "lesions": ("lesion", "number", "lesion_number"),
    "dose_gy": ("dose",),
    "fractions": (),
    "until": ("end", "end_date"),
}
FOCAL = ("srs", "srt", "radiosurgery")
WHOLE_BRAIN = ("wbrt", "whole brain")
KINDS = {
    **{therapy.value: therapy for therapy in Therapy},
    **dict.fromkeys((*FOCAL, *WHOLE_BRAIN), Therapy.RADIOTHERAPY),
    "surgery": Therapy.RESECTION,
    "chemotherapy": Therapy.SYSTEMIC,
}


@dataclass(frozen=True)
class TreatmentRow:
    number: int
    patient_id: str
    therapy: Therapy
    date: dt.date
    lesions: tuple[int, ...] | None
    """None for all that the last exam before it shows; none at all for the whole brain or the whole patient."""
    until: dt.date | None
    dose_gy: float | None
    fractions: int | None


def read_treatment_table(table: Path, date_order: DateOrder | None = None) -> list[TreatmentRow]:
    return [_treatment(row) for row in read_rows(table, COLUMNS, ("patient", "date", "kind"), date_order)]


def _treatment(row: Row) -> TreatmentRow:
    kind = " ".join(row.text("kind").lower().replace("-", " ").split())
    if kind not in KINDS:
        raise row.problem(f"the kind is {row.text('kind')!r}; choose one of {', '.join(KINDS)}")
    fractions = row.number_in("fractions")
    if fractions is not None and not fractions.is_integer():
        raise row.problem(f"the fractions are {fractions}, which is not a whole number")
    return TreatmentRow(
        number=row.number,
        patient_id=patient_id(row),
        therapy=KINDS[kind],
        date=row.date("date"),
        lesions=_lesions(row, kind),
        until=row.date("until") if row.optional("until") else None,
        dose_gy=row.number_in("dose_gy", unit="gy"),
        fractions=None if fractions is None else int(fractions),
    )


def _lesions(row: Row, kind: str) -> tuple[int, ...] | None:
    typed = row.optional("lesions").lower()
    if kind in WHOLE_BRAIN and typed in ("", "all"):
        return ()
    # Radiotherapy that names no lesion is not taken for the whole brain's, which would add its dose to every new site.
    if typed == "all" or (not typed and KINDS[kind] is Therapy.RADIOTHERAPY):
        return None
    numbers = re.sub(r"(?<=\d)\.0$", "", typed).replace("and", " ")
    if kind in WHOLE_BRAIN or not re.fullmatch(r"([\s,;+&]*\d{1,6}(?!\d))*", numbers):
        raise row.problem(f"the lesions are {typed!r}; give their numbers or 'all', and none for the whole brain")
    return tuple(map(int, re.findall(r"\d+", numbers)))
