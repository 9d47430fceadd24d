"""After a change of model: outline a patient's earlier exams again, so that like is compared with like."""

import logging
from dataclasses import replace

import numpy as np
from sqlalchemy import select

from bmcad.dicom.source import Source
from bmcad.errors import UnsuitableError
from bmcad.imaging.second_look import contrast_ratio
from bmcad.pipeline.analysis import outline
from bmcad.segmentation.model import Scan, Segmenter
from bmcad.storage.encoding import ExamFacts, from_json, pack_volume, to_json
from bmcad.storage.images import load_head
from bmcad.storage.store import Store
from bmcad.storage.tables import Detection, Exam, ExamStatus, Pair

log = logging.getLogger(__name__)


def remeasure_priors(store: Store, model: Segmenter, patient_id: int) -> None:
    """Each exam of another model that one of this model's follows. Its own detections and report stay as they are."""
    dated = select(Exam).filter_by(patient_id=patient_id, status=ExamStatus.ANALYZED).where(Exam.date.is_not(None))
    with store.read() as session:
        exams = list(session.scalars(dated.order_by(Exam.date.desc(), Exam.time.desc(), Exam.study_uid.desc())))
    followed = False
    for exam in exams:
        facts = from_json(ExamFacts, exam.facts)
        if facts.model == model.name:
            followed = True
        elif followed and model.name not in facts.remeasured_by:
            try:
                _remeasure(store, model, exam, facts)
            except UnsuitableError as error:
                log.warning("Exam %d could not be measured again: %s", exam.id, error)


def _remeasure(store: Store, model: Segmenter, exam: Exam, facts: ExamFacts) -> None:
    with store.read() as session:
        stored_source = session.scalar(select(Exam.source).filter_by(id=exam.id))
    if stored_source is None:
        return  # The patient was erased meanwhile.
    head = load_head(store, exam)
    scan = Scan(head.levels, head.inside, acquired_slice_mm=facts.slice_mm)
    spots = outline(model, scan, from_json(Source, stored_source), facts.midline)
    with store.write() as session:
        stored = session.get(Exam, exam.id)
        if stored is None or stored.facts != exam.facts:
            return
        stored.facts = to_json(replace(facts, remeasured_by=(*facts.remeasured_by, model.name)))
        rows = [
            Detection(exam_id=exam.id, spot=to_json(spot), level_set=pack_volume(level_set), remeasured_by=model.name)
            for spot, level_set in spots
        ]
        session.add_all(rows)
        session.flush()
        for pair in session.scalars(select(Pair).filter_by(exam_id=exam.id, succeeded=True)):
            prior, to_prior = load_head(store, session.get_one(Exam, pair.prior_id)), np.array(pair.matrix)
            pair.shares = pair.shares | {
                str(row.id): contrast_ratio(level_set, head.levels, prior.levels, to_prior)
                for row, (spot, level_set) in zip(rows, spots, strict=True)
                if spot.kept
            }
