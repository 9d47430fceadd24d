"""File an exam under its patient, with what the analysis found."""

import time

from sqlalchemy import delete, or_, select, update
from sqlalchemy.orm import Session

from bmcad.dicom.header import Identity, Study
from bmcad.pipeline.analysis import Analysis
from bmcad.storage import outbox
from bmcad.storage.encoding import ExamFacts, from_json, pack_volume, to_json
from bmcad.storage.tables import Detection, Exam, ExamStatus, Pair, Patient
from bmcad.tracking.findings import Outline
from bmcad.tracking.matching import Site, match


def _identity(patient: Patient) -> Identity:
    return Identity(patient.external_id, patient.issuer, patient.birth_date)


def _patient_with(session: Session, identity: Identity) -> Patient | None:
    """The one patient whom the identity fits. Where it fits two, it must be exactly one of them."""
    if identity.is_placeholder:
        return None
    known = session.scalars(select(Patient).filter_by(external_id=identity.patient_id))
    fitting = [patient for patient in known if identity.agrees_with(_identity(patient))]
    return fitting[0] if len(fitting) == 1 else next((one for one in fitting if _identity(one) == identity), None)


def prior_sequence(session: Session, study: Study) -> str | None:
    patient = _patient_with(session, study.identity)
    if patient is None or study.date is None:
        return None
    earlier = (
        select(Exam.facts).filter_by(patient_id=patient.id, status=ExamStatus.ANALYZED).where(Exam.date < study.date)
    )
    facts = session.scalar(earlier.order_by(Exam.date.desc()).limit(1))
    return from_json(ExamFacts, facts).sequence if facts else None


def file_exam(session: Session, study: Study) -> Exam:
    """The study's row, made or brought up to date. Under a corrected identity it moves to the other patient."""
    exam, identity = session.scalar(select(Exam).filter_by(study_uid=study.uid)), study.identity
    stays = exam is not None and from_json(Study, exam.study).identity == identity
    patient = exam.patient if exam and stays else _patient_with(session, identity)
    if patient is None:
        patient = Patient(external_id=identity.patient_id, issuer="", name="", revision=0)
        session.add(patient)
    patient.issuer, patient.birth_date = patient.issuer or identity.issuer, patient.birth_date or identity.birth_date
    patient.name = study.patient_name or patient.name
    if exam is None:
        exam = Exam(study_uid=study.uid, status=ExamStatus.SKIPPED)
    elif exam.patient is not patient:
        exam.patient.changed()
        _forget_pairs(session, exam)
        session.execute(update(Detection).filter_by(exam_id=exam.id).values(lesion_number=None))
        outbox.withdraw(session, exam.id)
    exam.patient, exam.date, exam.time, exam.accession = patient, study.date, study.study_time, study.accession
    exam.study, exam.updated_at = to_json(study), time.time()
    session.add(exam)
    patient.changed()
    session.flush()
    return exam


def store_analysis(session: Session, exam: Exam, analysis: Analysis) -> None:
    """A detection that an earlier analysis of this exam also made keeps its row, and so its number and decisions."""
    old = list(session.scalars(select(Detection).filter_by(exam_id=exam.id, by_reader=False).order_by(Detection.id)))
    new = [Site.of(spot) for spot, _ in analysis.spots]
    reported = {row.lesion_number for row in old if not row.remeasured_by}
    named = [row for row in old if row.lesion_number and not (row.remeasured_by and row.lesion_number in reported)]
    rows = {
        index: named[place]
        for index, place in match(new, [Site.of(from_json(Outline, row.spot)) for row in named]).items()
    }
    for row in old:
        if row not in rows.values():
            session.delete(row)
    for index, (spot, level_set) in enumerate(analysis.spots):
        row = rows.get(index) or Detection(exam_id=exam.id)
        row.spot, row.level_set, row.remeasured_by = to_json(spot), pack_volume(level_set), None
        session.add(row)
    _forget_pairs(session, exam)
    exam.status, exam.reason, exam.announce = ExamStatus.ANALYZED, None, False
    exam.source, exam.facts = to_json(analysis.source), to_json(analysis.facts)


def _forget_pairs(session: Session, exam: Exam) -> None:
    session.execute(delete(Pair).where(or_(Pair.exam_id == exam.id, Pair.prior_id == exam.id)))
