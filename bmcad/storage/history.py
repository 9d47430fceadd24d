"""All that is stored about one patient, read at once."""

import datetime as dt

from sqlalchemy import select

from bmcad.rano.criteria import Criteria
from bmcad.storage import alignments, decisions, exams, joins, lesions, outlines, patients, rt_objects
from bmcad.storage.store import Store, Transaction
from bmcad.storage.tables import ExamRow
from bmcad.tracking.course import Course
from bmcad.tracking.history import Exam, History


def read_exams(transaction: Transaction, patient_id: int) -> list[Exam]:
    """By date; those with none come last."""
    rows = transaction.scalars(select(ExamRow).filter_by(patient_id=patient_id))
    by_date = sorted(rows, key=lambda row: (row.date or dt.date.max, row.time, row.study_uid))
    return [exams.from_row(row) for row in by_date]


def read_history(transaction: Transaction, patient_id: int) -> History:
    by_date = read_exams(transaction, patient_id)
    analysed = [exam.id for exam in by_date if exam.facts]
    return History(
        patient=patients.get(transaction, patient_id),
        exams=by_date,
        outlines=outlines.of_exams(transaction, analysed),
        alignments=alignments.of_exams(transaction, analysed),
        tracking_uids=lesions.tracking_uids(transaction, patient_id),
        decisions=decisions.of_patient(transaction, patient_id),
        plans=rt_objects.plans_of(transaction, patient_id),
        lookalikes=joins.lookalikes(transaction, patient_id),
    )


def read_course(store: Store, criteria: Criteria, patient_id: int, drafts: bool = False) -> Course:
    with store.read() as transaction:
        history = read_history(transaction, patient_id)
    return Course(history, criteria, drafts)
