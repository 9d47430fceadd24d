"""Find a patient, and read their course."""

import datetime as dt

from sqlalchemy import select
from sqlalchemy.orm import Session

from bmcad.config import Config
from bmcad.errors import BmcadError
from bmcad.storage.store import Store
from bmcad.storage.tables import Patient
from bmcad.tracking.course import Course
from bmcad.tracking.history import History


class UnknownPatientError(BmcadError):
    pass


def all_patients(session: Session) -> list[int]:
    return list(session.scalars(select(Patient.id).order_by(Patient.id)))


def find_patient(session: Session, name: str) -> int:
    """By patient ID or, where several records share one, by `record:N`."""
    record = name.removeprefix("record:")
    by_record = record != name and record.isdecimal() and len(record) < 18
    found = list(
        session.scalars(
            select(Patient).where(Patient.id == int(record) if by_record else Patient.external_id == name.strip())
        )
    )
    if not found:
        raise UnknownPatientError("no patient has that ID")
    if len(found) > 1:
        choices = "; ".join(
            f"record:{one.id} (issuer {one.issuer or 'none'}, born {one.birth_date or 'unknown'})" for one in found
        )
        raise BmcadError(f"{len(found)} patients have that ID; name one of: {choices}")
    return found[0].id


def read_course(store: Store, config: Config, patient_id: int, drafts: bool = False) -> Course:
    with store.read() as session:
        return Course(History.read(session, patient_id), config.response, drafts)


def find_exam(course: Course, name: str | None) -> int:
    """By date, accession number or study UID; with no name, the latest."""
    exams = list(course.exams.values())
    found = (
        exams[-1:] if name is None else [one for one in exams if name in (str(one.date), one.accession, one.study_uid)]
    )
    if len(found) != 1:
        dates = ", ".join(str(exam.date) for exam in exams) or "none"
        advice = "give its study UID" if found else f"the analysed exams are: {dates}"
        raise BmcadError(f"{len(found)} of this patient's exams match {name!r}; {advice}")
    return found[0].id


def parse_date(text: str) -> dt.date:
    try:
        return dt.date.fromisoformat(text.strip())
    except ValueError as error:
        raise BmcadError(f"{text!r} is not a date; write it as 2026-03-01") from error
