"""After a change of model: outline a patient's earlier exams again, so that like is compared with like."""

import logging
from dataclasses import replace

from bmcad.errors import UnsuitableError
from bmcad.pipeline.measure import Measurer
from bmcad.pipeline.segment import segment
from bmcad.segmentation.model import Scan, Segmenter
from bmcad.storage import exams, outlines
from bmcad.storage.heads import load_head
from bmcad.storage.history import read_exams
from bmcad.storage.store import Store
from bmcad.tracking.exam_facts import ExamFacts
from bmcad.tracking.history import Exam, StoredOutline

log = logging.getLogger(__name__)


def remeasure_priors(store: Store, model: Segmenter, patient_id: int) -> None:
    """Each exam of another model that one of this model's follows. Its own outlines and report stay as they are."""
    with store.read() as transaction:
        dated = [(exam, exam.facts) for exam in read_exams(transaction, patient_id) if exam.date and exam.facts]
    followed = False
    for exam, facts in reversed(dated):
        if facts.model == model.name:
            followed = True
        elif followed and model.name not in facts.remeasured_by:
            try:
                _remeasure(store, model, exam, facts)
            except UnsuitableError as error:
                log.warning("Exam %d could not be measured again: %s", exam.id, error)


def _remeasure(store: Store, model: Segmenter, exam: Exam, facts: ExamFacts) -> None:
    head = load_head(store, exam)
    scan = Scan(head.levels, head.inside, acquired_slice_mm=facts.slice_mm)
    candidates = segment(model, scan)
    with store.write() as transaction:
        stored = exams.get(transaction, exam.id)
        if stored is None or stored.facts != facts:
            return  # It was erased or analysed afresh meanwhile.
        measurer = Measurer(exams.source(transaction, exam.id), scan.brain, facts.midline)
        for candidate in candidates:
            one = measurer.measure(candidate.level_set, candidate.confidence, candidate.kept)
            outlines.add(transaction, StoredOutline(exam.id, one.outline, remeasured_by=model.name), one.level_set)
        exams.set_facts(transaction, exam.id, replace(facts, remeasured_by=(*facts.remeasured_by, model.name)))
