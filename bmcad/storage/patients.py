"""Patients' records, and who an identity belongs to."""

from sqlalchemy import exists, or_, select

from bmcad.dicom.header import Identity, Study
from bmcad.errors import BmcadError, UnknownPatientError
from bmcad.storage.store import Transaction
from bmcad.storage.tables import DecisionRow, ExamRow, PatientRow, RtObjectRow
from bmcad.tracking.history import Patient

MAX_KEY_DIGITS = 17


def get(transaction: Transaction, patient_id: int) -> Patient:
    row = transaction.get(PatientRow, patient_id)
    if row is None:
        raise UnknownPatientError(
            "there is no such patient; the record has been erased, or its exams have moved to another"
        )
    return from_row(row)


def from_row(row: PatientRow) -> Patient:
    return Patient(
        id=row.id,
        external_id=row.external_id,
        issuer=row.issuer,
        birth_date=row.birth_date,
        name=row.name,
        has_placeholder_id=identity_of(row).is_placeholder,
        last_lesion_number=row.last_lesion_number,
        revision=row.revision,
    )


def identity_of(patient: PatientRow | Patient) -> Identity:
    return Identity(patient.external_id, patient.issuer, patient.birth_date)


def every(transaction: Transaction) -> list[int]:
    return list(transaction.scalars(select(PatientRow.id).order_by(PatientRow.id)))


def record_number(name: str) -> int | None:
    digits = name.removeprefix("record:")
    return int(digits) if digits != name and digits.isdecimal() and len(digits) <= MAX_KEY_DIGITS else None


def named(transaction: Transaction, name: str, follow_joins: bool = True) -> int:
    """By patient ID or, where several records share one, by `record:N`."""
    number = record_number(name)
    matches = PatientRow.id == number if number else PatientRow.external_id == name.strip()
    found = list(transaction.scalars(select(PatientRow).where(matches)))
    if follow_joins:
        found = list(dict.fromkeys(holder(transaction, one) for one in found))
    if not found:
        raise UnknownPatientError("no patient has that ID")
    if len(found) > 1:
        choices = "; ".join(
            f"record:{one.id} (issuer {one.issuer or 'none'}, born {one.birth_date or 'unknown'})" for one in found
        )
        raise BmcadError(f"{len(found)} patients have that ID; name one of: {choices}")
    return found[0].id


def with_identity(transaction: Transaction, identity: Identity) -> PatientRow | None:
    """The one patient whom the identity fits. Where it fits two, it must be exactly one of them."""
    if identity.is_placeholder:
        return None
    known = transaction.scalars(select(PatientRow).filter_by(external_id=identity.patient_id))
    fitting = [patient for patient in known if identity.agrees_with(identity_of(patient))]
    if len({holder(transaction, one) for one in fitting}) > 1:
        fitting = [one for one in fitting if identity_of(one) == identity]
    return holder(transaction, fitting[0]) if fitting else None


def holder(transaction: Transaction, record: PatientRow) -> PatientRow:
    """The record that has this one's exams."""
    return transaction.get_one(PatientRow, record.joined_to) if record.joined_to else record


def joined_with(transaction: Transaction, patient_id: int) -> list[Patient]:
    return [from_row(row) for row in transaction.scalars(select(PatientRow).filter_by(joined_to=patient_id))]


def ids_of(transaction: Transaction, patient_id: int) -> set[str]:
    """The record's patient ID, and those of the records that were joined to it."""
    return {one.external_id for one in (get(transaction, patient_id), *joined_with(transaction, patient_id))}


def brought_up_to_date(transaction: Transaction, patient: PatientRow | None, study: Study) -> PatientRow:
    """The record, made if there is none, with whatever the study adds to it."""
    identity = study.identity
    patient = patient or PatientRow(
        external_id=identity.patient_id, likeness=identity.likeness, issuer="", name="", revision=0
    )
    if identity.agrees_with(identity_of(patient)):
        patient.issuer = patient.issuer or identity.issuer
        patient.birth_date = patient.birth_date or identity.birth_date
        patient.name = study.patient_name or patient.name
    patient.changed()
    transaction.add(patient)
    transaction.flush()
    for other in transaction.scalars(select(PatientRow).filter_by(likeness=identity.likeness)):
        if other is not patient and identity.slip_from(identity_of(other)):
            holder(transaction, other).changed()  # Its reports may now have to mention earlier exams.
    return patient


def mark_changed(transaction: Transaction, patient_id: int) -> None:
    transaction.get_one(PatientRow, patient_id).changed()


def mark_reported(transaction: Transaction, patient_id: int) -> None:
    """The reports match the facts. A record is removed once its exams and decisions have all moved to others."""
    patient = transaction.get_one(PatientRow, patient_id)
    patient.report_due_at = patient.problem = None
    in_use = or_(*(exists().where(table.patient_id == patient_id) for table in (ExamRow, DecisionRow, RtObjectRow)))
    if not (transaction.scalar(select(in_use)) or patient.joined_to or joined_with(transaction, patient_id)):
        transaction.delete(patient)
