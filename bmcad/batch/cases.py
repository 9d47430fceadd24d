"""What a run is given, patient by patient."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bmcad.cohort.image_table import ImageRow
from bmcad.cohort.treatment_table import TreatmentRow
from bmcad.dicom.header import TABLE_ISSUER, Identity, Study
from bmcad.errors import BmcadError
from bmcad.pipeline.examine_image import study_of
from bmcad.pipeline.read_files import StudyFiles


@dataclass(frozen=True)
class ImageFiles:
    """One row of a table. It is known by its image's content, so its files may be moved or renamed."""

    row: ImageRow

    @cached_property
    def study(self) -> Study:
        return study_of(self.row.patient_id, self.row.date, _digest(self.row.image))

    @property
    def digest(self) -> str:
        return " ".join(_digest(path) if path else "" for path in (self.row.pre_contrast, self.row.mask))


type Given = StudyFiles | ImageFiles


@dataclass
class Case:
    """The studies that may be one patient's. They are analysed together, by one process."""

    name: str
    studies: list[StudyFiles] = field(default_factory=list)
    rows: list[ImageRow] = field(default_factory=list)
    treatments: list[TreatmentRow] = field(default_factory=list)

    @property
    def patient_ids(self) -> set[str]:
        return {one.study.identity.patient_id for one in self.studies} | {row.patient_id for row in self.rows}

    def given(self) -> dict[str, Given]:
        """By study UID, in the order to analyse them."""
        rows = sorted(self.rows, key=lambda row: (row.date, row.number))
        listed: list[Given] = [*self.studies, *map(ImageFiles, rows)]
        return {one.study.uid: one for one in listed}


def cases_of(studies: Sequence[StudyFiles], rows: Sequence[ImageRow], treatments: Sequence[TreatmentRow]) -> list[Case]:
    cases: dict[str, Case] = {}

    def case_of(name: str) -> Case:
        return cases.setdefault(name, Case(name))

    for one in studies:
        identity = one.study.identity
        case_of(one.study.uid if identity.is_placeholder else identity.likeness).studies.append(one)
    for row in rows:
        case_of(Identity(row.patient_id, TABLE_ISSUER, None).likeness).rows.append(row)
    by_id: dict[str, list[Case]] = {}
    for case in cases.values():
        for patient_id in case.patient_ids:
            by_id.setdefault(patient_id, []).append(case)
    for treatment in treatments:
        where, patient_id = f"the treatments, row {treatment.number}", treatment.patient_id
        match by_id.get(patient_id):
            case [only]:
                only.treatments.append(treatment)
            case None:
                like = cases.get(Identity(patient_id, TABLE_ISSUER, None).likeness)
                advice = f"; the images have {min(like.patient_ids)!r}" if like else ""
                raise BmcadError(f"{where}: no exam is of {patient_id!r}{advice}")
            case _:
                raise BmcadError(f"{where}: {patient_id!r} is a placeholder, which the studies of many may share")
    return sorted(cases.values(), key=lambda case: min(case.patient_ids))


def _digest(path: Path) -> str:
    """A file that cannot be read goes by its name, and fails later."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return path.name
