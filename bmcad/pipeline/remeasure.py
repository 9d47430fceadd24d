"""Bring a patient's stored exams up to the present models, so that like is compared with like."""

import logging
from dataclasses import replace

from bmcad.errors import UnsuitableError
from bmcad.pipeline.annotate import Annotator
from bmcad.pipeline.measure import Measurer
from bmcad.pipeline.segment import segment
from bmcad.segmentation.locator import Locator
from bmcad.segmentation.model import Scan, Segmenter
from bmcad.storage import exams, outlines
from bmcad.storage.heads import load_head, save_places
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
    candidates, annotator = segment(model, scan), Annotator(store, exam.study_uid, facts)
    with store.write() as transaction:
        stored = exams.get(transaction, exam.id)
        if stored is None or stored.facts != facts:
            return  # It was erased or analysed afresh meanwhile.
        measurer = Measurer(exams.source(transaction, exam.id), scan.brain, facts.midline, annotator)
        for candidate in candidates:
            one = measurer.measure(candidate.level_set, candidate.confidence, candidate.kept)
            outlines.add(transaction, StoredOutline(exam.id, one.outline, remeasured_by=model.name), one.level_set)
        exams.set_facts(transaction, exam.id, replace(facts, remeasured_by=(*facts.remeasured_by, model.name)))


def locate_priors(store: Store, locator: Locator, patient_id: int) -> None:
    """An exam that was stored without its map of places gets one."""
    with store.read() as transaction:
        stored = read_exams(transaction, patient_id)
    for exam in stored:
        if exam.facts and not exam.facts.places_file:
            places = locator(load_head(store, exam).brain)
            with store.write() as transaction:
                if (now := exams.get(transaction, exam.id)) and now.facts == exam.facts:
                    facts = replace(exam.facts, places_file=save_places(store, exam.study_uid, places))
                    exams.set_facts(transaction, exam.id, facts)
                    Annotator(store, exam.study_uid, facts).bring_up_to_date(transaction, exam.id)
