"""The one writer of reports: derive a patient's course again, and issue what has changed."""

import hashlib
import json
import shutil
import uuid

import numpy as np
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from bmcad.config import Config
from bmcad.dicom.header import Study
from bmcad.dicom.source import Source
from bmcad.imaging.registration import register
from bmcad.imaging.second_look import contrast_ratio
from bmcad.reporting.files import write_not_analysed, write_result
from bmcad.reporting.objects.common import Issue
from bmcad.reporting.pictures.summary import Images
from bmcad.reporting.result import result_json
from bmcad.storage import jobs, outbox
from bmcad.storage.encoding import from_json
from bmcad.storage.images import load_level_sets, load_head
from bmcad.storage.store import Store
from bmcad.storage.tables import Delivery, DeliveryState, Detection, Exam, Lesion, Pair, Patient, Report
from bmcad.tracking.course import Course
from bmcad.tracking.history import History


def issue_reports(store: Store, config: Config, patient_id: int) -> list[Report]:
    """Files are synced first; then reports and outbox rows commit together, unless the facts changed meanwhile."""
    reports: list[Report] = []
    committed = False
    folders = []
    try:
        with store.read() as session:
            if session.get(Patient, patient_id) is None:
                return []
            history = History.read(session, patient_id)
            pairs = _register(session, store, history)
            course = Course(history, config.response)
            for exam in history.exams:
                if exam.id in history.facts or exam.announce:
                    report = Report(
                        exam_id=exam.id, folder=f"report-{uuid.uuid4().hex}", result=result_json(exam, course)
                    )
                    folders.append(store.study_folder(exam.study_uid) / report.folder)
                    if _draft(session, store, config, course, exam, report):
                        reports.append(report)
        with store.write() as session:
            patient = session.scalar(
                select(Patient).filter_by(id=patient_id, revision=history.patient.revision).where(jobs.is_settled())
            )
            if patient is None:
                return []
            session.add_all(pairs)
            _keep_identities(session, patient, course)
            for report in reports:
                superseded = select(Report.id).filter_by(exam_id=report.exam_id)
                session.execute(
                    delete(Delivery).filter_by(state=DeliveryState.HELD).where(Delivery.report_id.in_(superseded))
                )
                session.add(report)
                outbox.post(session, report, config.destinations, config.node.hold_results)
            patient.report_due_at = patient.problem = None
            if not history.exams:
                session.delete(patient)
            # From here the commit may succeed even if it raises, so the files must stay.
            committed = True
        return reports
    finally:
        for folder in [] if committed else folders:
            shutil.rmtree(folder, ignore_errors=True)


def _register(session: Session, store: Store, history: History) -> list[Pair]:
    pairs = []
    for exam, prior in history.missing_pairs():
        now, before = load_head(store, exam), load_head(store, prior)
        found = register(now.brain, before.brain)
        kept = [row.id for row in history.detections_of[exam.id] if history.spots[row.id].kept]
        level_sets = load_level_sets(session, kept if found.succeeded else [])
        shares = {
            str(key): contrast_ratio(level_set, now.levels, before.levels, found.matrix)
            for key, level_set in level_sets.items()
        }
        pairs.append(
            Pair(
                exam_id=exam.id,
                prior_id=prior.id,
                matrix=found.matrix.tolist(),
                similarity=found.similarity,
                succeeded=found.succeeded,
                shares=shares,
            )
        )
        history.pairs[exam.id, prior.id] = pairs[-1]
    return pairs


def _draft(session: Session, store: Store, config: Config, course: Course, exam: Exam, report: Report) -> bool:
    """Write the report's files, unless the exam's latest report already says the same."""
    findings = course.findings.get(exam.id)
    content = [course.digest(exam.id), exam.study] if findings else [exam.reason, exam.study["identity"]]
    report.digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    earlier = session.execute(
        select(Report.id, Report.digest, Report.objects).filter_by(exam_id=exam.id).order_by(Report.id)
    ).all()
    if earlier and earlier[-1].digest == report.digest:
        return False
    posted = select(Delivery.report_id).where(
        Delivery.report_id.in_([one.id for one in earlier]), Delivery.state != DeliveryState.HELD
    )
    gone_out = set(session.scalars(posted))
    sent = [one for one in earlier if one.id in gone_out]
    issue = Issue(from_json(Study, exam.study), len(sent) + 1, sent[-1].objects["sr"] if sent else None)
    folder = store.study_folder(exam.study_uid) / report.folder
    if findings is None:
        report.objects = write_not_analysed(folder, issue, exam.reason or "")
        return True
    link = course.history.links[exam.id]
    images = Images(
        levels=load_head(store, exam).levels,
        level_sets=load_level_sets(
            session, (key for one in findings.lesions for key in (*one.outline_keys, *one.previous_outline_keys))
        ),
        prior=load_head(store, course.exams[link.prior_id]).levels if link else None,
        to_prior=np.array(link.matrix) if link else None,
    )
    extras = {kind for destination in config.destinations for kind in destination.objects}
    report.objects = write_result(folder, issue, from_json(Source, exam.source), findings, images, extras)
    return True


def _keep_identities(session: Session, patient: Patient, course: Course) -> None:
    numbering = course.numbering
    for number, tracking_uid in numbering.tracking_uids.items():
        if number > patient.last_lesion_number:
            session.add(Lesion(patient_id=patient.id, number=number, tracking_uid=tracking_uid))
    patient.last_lesion_number = numbering.last
    for key, number in numbering.of_row.items():
        if course.history.outline_keys[key].lesion_number != number:
            session.execute(update(Detection).filter_by(id=key).values(lesion_number=number))
