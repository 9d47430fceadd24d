"""Each lesion's number and Tracking UID. A patient's number is never used twice."""

from sqlalchemy import select, update

from bmcad.storage.store import Transaction
from bmcad.storage.tables import LesionRow, OutlineRow, PatientRow
from bmcad.tracking.numbering import Numbering


def tracking_uids(transaction: Transaction, patient_id: int) -> dict[int, str]:
    rows = transaction.scalars(select(LesionRow).filter_by(patient_id=patient_id))
    return {row.number: row.tracking_uid for row in rows}


def save(transaction: Transaction, numbering: Numbering) -> None:
    history = numbering.history
    for number, tracking_uid in numbering.tracking_uids.items():
        if number not in history.tracking_uids:
            transaction.add(LesionRow(patient_id=history.patient.id, number=number, tracking_uid=tracking_uid))
    transaction.get_one(PatientRow, history.patient.id).last_lesion_number = numbering.last
    for key, number in numbering.of_outline.items():
        if history.outlines[key].lesion_number != number:
            transaction.execute(update(OutlineRow).filter_by(id=key).values(lesion_number=number))


def carry_over(transaction: Transaction, exam_id: int, former: PatientRow, patient: PatientRow) -> None:
    """An exam's lesions keep their Tracking UIDs under another patient ID, and their numbers where those are free."""
    uid_of_former = tracking_uids(transaction, former.id)
    number_of = {uid: number for number, uid in tracking_uids(transaction, patient.id).items()}
    numbered = select(OutlineRow).filter_by(exam_id=exam_id).where(OutlineRow.lesion_number.is_not(None))
    for outline in list(transaction.scalars(numbered.order_by(OutlineRow.lesion_number))):
        assert outline.lesion_number
        tracking_uid = uid_of_former[outline.lesion_number]
        if tracking_uid not in number_of:
            is_free = outline.lesion_number not in number_of.values()
            number = number_of[tracking_uid] = outline.lesion_number if is_free else patient.last_lesion_number + 1
            patient.last_lesion_number = max(patient.last_lesion_number, number)
            transaction.add(LesionRow(patient_id=patient.id, number=number, tracking_uid=tracking_uid))
        outline.lesion_number = number_of[tracking_uid]
