"""Radiotherapy objects. They refer to each other by UID, and may come in any order."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from sqlalchemy import Select, delete, select, update

from bmcad.dicom.header import Identity, Study
from bmcad.radiotherapy.objects import KINDS, Plan, PlanningCt, RtObject, StructureSet, TreatmentRecord
from bmcad.radiotherapy.placed import Placement, StoredPlan
from bmcad.storage import patients
from bmcad.storage.encoding import from_json, to_json
from bmcad.storage.store import Transaction
from bmcad.storage.tables import RtObjectRow

KIND_NAMES = {kind: name for name, kind in KINDS.items()}


@dataclass(frozen=True)
class Kept[Facts]:
    facts: Facts
    study_uid: str
    file: str


def save(transaction: Transaction, study: Study, facts: RtObject, file: str | None) -> None:
    """One that comes again takes the earlier one's place. Each patient whom it may concern is due a report."""
    row = transaction.scalar(select(RtObjectRow).filter_by(uid=facts.uid)) or RtObjectRow(uid=facts.uid)
    in_its_frame = (
        select(RtObjectRow.patient_id).filter_by(frame_uid=facts.frame_uid).where(RtObjectRow.frame_uid != "")
    )
    for key in filter(None, {row.patient_id, *transaction.scalars(in_its_frame)}):
        patients.mark_changed(transaction, key)
    if not isinstance(facts, PlanningCt):
        known = patients.with_identity(transaction, study.identity)
        row.patient_id = patients.brought_up_to_date(transaction, known, study).id
    row.identity, row.study_uid, row.frame_uid = to_json(study.identity), study.uid, facts.frame_uid
    row.kind, row.facts, row.file = KIND_NAMES[type(facts)], to_json(facts), file
    transaction.add(row)
    transaction.flush()


def plans_of(transaction: Transaction, patient_id: int) -> list[StoredPlan]:
    rows = transaction.scalars(_of_kind(Plan).filter_by(patient_id=patient_id)).all()
    if not rows:
        return []
    sets = {one.facts.uid: one.facts for one in of_patient(transaction, patient_id, StructureSet)}
    records = [one.facts for one in of_patient(transaction, patient_id, TreatmentRecord)]
    return [
        StoredPlan(
            number=row.id,
            plan=(plan := from_json(Plan, row.facts)),
            structure_set=sets.get(plan.structure_set_uid),
            records=[record for record in records if record.plan_uid == plan.uid and record.fractions],
            placement=from_json(Placement, row.placement) if row.placement else None,
        )
        for row in rows
    ]


def of_patient[Facts: RtObject](transaction: Transaction, patient_id: int, kind: type[Facts]) -> list[Kept[Facts]]:
    """The latest comes last."""
    return _kept(transaction, kind, _of_kind(kind).filter_by(patient_id=patient_id))


def cts_in(transaction: Transaction, frame_uids: Collection[str]) -> list[Kept[PlanningCt]]:
    return _kept(transaction, PlanningCt, _of_kind(PlanningCt).where(RtObjectRow.frame_uid.in_(frame_uids)))


def save_placement(transaction: Transaction, stored: StoredPlan) -> None:
    placement = stored.placement and to_json(stored.placement)
    transaction.execute(update(RtObjectRow).filter_by(id=stored.number).values(placement=placement))


def files_of(transaction: Transaction, study_uid: str) -> set[str]:
    return set(filter(None, transaction.scalars(select(RtObjectRow.file).filter_by(study_uid=study_uid))))


def forget_unused_cts(transaction: Transaction, study_uid: str) -> list[str]:
    """Those whose frame no other object names. Returns their files."""
    named = select(RtObjectRow.frame_uid).where(RtObjectRow.patient_id.is_not(None))
    unused = (
        delete(RtObjectRow).filter_by(study_uid=study_uid, patient_id=None).where(RtObjectRow.frame_uid.not_in(named))
    )
    return list(filter(None, transaction.scalars(unused.returning(RtObjectRow.file))))


def forget_study(transaction: Transaction, study_uid: str) -> None:
    """Before its objects are read again."""
    gone = delete(RtObjectRow).filter_by(study_uid=study_uid).returning(RtObjectRow.patient_id)
    for patient_id in set(transaction.scalars(gone)):
        if patient_id:
            patients.mark_changed(transaction, patient_id)


def hand_over(transaction: Transaction, former_id: int, patient_id: int, is_theirs: Callable[[Identity], bool]) -> None:
    for row in transaction.scalars(select(RtObjectRow).filter_by(patient_id=former_id)).all():
        if is_theirs(from_json(Identity, row.identity)):
            row.patient_id, row.placement = patient_id, None


def _of_kind(kind: type) -> Select[RtObjectRow]:
    return select(RtObjectRow).filter_by(kind=KIND_NAMES[kind]).order_by(RtObjectRow.id)


def _kept[Facts](transaction: Transaction, kind: type[Facts], query: Select[RtObjectRow]) -> list[Kept[Facts]]:
    return [Kept(from_json(kind, row.facts), row.study_uid, row.file or "") for row in transaction.scalars(query)]
