"""Outlines from readers: a click on a missed lesion, or a SEG sent back from a viewer."""

import re
from collections.abc import Sequence

import cc3d
import numpy as np
from pydicom import Dataset
from sqlalchemy import select
from sqlalchemy.orm import Session

from bmcad import limits
from bmcad.config import Config
from bmcad.dicom.contours import read_structures, referenced_series
from bmcad.dicom.header import text
from bmcad.dicom.source import Source
from bmcad.errors import BmcadError
from bmcad.imaging.boxes import grown
from bmcad.imaging.measure import overlap
from bmcad.imaging.outline import outline_at
from bmcad.imaging.surfaces import Surroundings
from bmcad.imaging.volume import Volume
from bmcad.pipeline.measure import measure_outline
from bmcad.review.decide import Proposal, add_to_draft
from bmcad.segmentation.labels import NOT_LESION
from bmcad.storage import durable
from bmcad.storage.encoding import ExamFacts, from_json, pack_volume, to_json
from bmcad.storage.images import load_level_sets, load_head
from bmcad.storage.store import Store, opaque
from bmcad.storage.tables import Correction, Detection, Exam, Report
from bmcad.tracking.course import Course
from bmcad.tracking.decisions import Kind
from bmcad.tracking.findings import Point
from bmcad.tracking.history import History

CORRECTIONS_PER_EXAM = 20


def add_missed_lesion(store: Store, config: Config, exam: Exam, point_lps_mm: Point, author: str) -> None:
    level_set = outline_at(load_head(store, exam).brain, point_lps_mm)
    with store.write() as session:
        course = Course(History.read(session, exam.patient_id), config.response, drafts=True)
        touched = [key for key, other in _fields_of(session, course, exam.id).items() if overlap(level_set, other)]
        for key in touched:
            if course.history.spots[key].kept:
                raise BmcadError(f"that spot is already outlined, as lesion {course.number_of[key]}")
        _propose(session, store, exam, [level_set], touched, f"A missed lesion in the exam of {exam.date}", author)


def keep_correction(store: Store, header: Dataset, content: bytes) -> None:
    """Keep a SEG that someone else drew on an analysed series. Any other, bmcad's own included, is dropped."""
    sop_uid = text(header, "SOPInstanceUID")
    with store.write() as session:
        exam = session.scalar(select(Exam).filter_by(study_uid=text(header, "StudyInstanceUID")))
        if exam is None or referenced_series(header) != (exam.facts or {}).get("series_uid"):
            return
        reports = session.scalars(select(Report.objects).filter_by(exam_id=exam.id))
        files = list(session.scalars(select(Correction.file).filter_by(exam_id=exam.id)))
        name = f"correction-{opaque(sop_uid)}.dcm"
        if (
            name in files
            or len(files) >= CORRECTIONS_PER_EXAM
            or any(one.get("seg", {}).get("sop_instance_uid") == sop_uid for one in reports)
        ):
            return
        durable.write_file(store.study_folder(exam.study_uid) / name, content)
        session.add(Correction(exam_id=exam.id, file=name, description=text(header, "SeriesDescription")[:64]))


def read_correction(store: Store, session: Session, key: int) -> tuple[Correction, list[Volume]]:
    """The correction, and a level set for each lesion in it."""
    correction = session.get(Correction, key)
    if correction is None:
        raise BmcadError("there is no such correction")
    grid, level_sets = from_json(ExamFacts, correction.exam.facts).grid, []
    path = store.study_folder(correction.exam.study_uid) / correction.file
    for mask in read_structures(path, grid, re.compile(f"^(?!.*({NOT_LESION}))", re.IGNORECASE)):
        labels = cc3d.connected_components(mask)
        for label, tight in enumerate(cc3d.statistics(labels)["bounding_boxes"][1:], 1):
            box = grown(tight, 2, mask.shape)
            level_sets.append(Volume((labels[box] == label) - np.float32(0.5), grid.crop(box)))
        if len(level_sets) > limits.LESIONS:
            raise BmcadError(f"it has over {limits.LESIONS} separate outlines")
    return correction, level_sets


def settle_correction(store: Store, config: Config, key: int, accept: bool, author: str) -> Exam:
    """Accepting puts a decision in the draft, which replaces all of the exam's outlines with the correction's."""
    with store.read() as session:
        level_sets = read_correction(store, session, key)[1] if accept else []
    with store.write() as session:
        correction = session.get(Correction, key)
        if correction is None or correction.settled_by:
            raise BmcadError("that correction has already been dealt with")
        correction.settled_by, exam = author, correction.exam
        if accept:
            replaced = list(session.scalars(select(Detection.id).filter_by(exam_id=exam.id)))
            _propose(
                session, store, exam, level_sets, replaced, f"Corrected outlines for the exam of {exam.date}", author
            )
    return exam


def _fields_of(session: Session, course: Course, exam_id: int) -> dict[int, Volume]:
    return load_level_sets(
        session, (key for key in course.timeline(exam_id).spots if course.history.outline_keys[key].exam_id == exam_id)
    )


def _propose(
    session: Session,
    store: Store,
    exam: Exam,
    level_sets: Sequence[Volume],
    replaced: list[int],
    summary: str,
    author: str,
) -> None:
    """A new outline takes over the number of the one that it replaces."""
    exam = session.get_one(Exam, exam.id)
    source, midline = from_json(Source, exam.source), from_json(ExamFacts, exam.facts).midline
    named = select(Detection.id, Detection.lesion_number).where(Detection.id.in_(replaced), Detection.lesion_number > 0)
    numbers = dict(session.execute(named).all())
    old, rows = load_level_sets(session, numbers), []
    surroundings = Surroundings(load_head(store, exam).brain, source.grid)
    for level_set in level_sets:
        number = next((numbers[key] for key, other in old.items() if overlap(level_set, other)), None)
        spot = to_json(measure_outline(level_set, 1, True, source, midline, surroundings.surface_of(level_set)))
        rows.append(
            Detection(
                exam_id=exam.id, spot=spot, level_set=pack_volume(level_set), by_reader=True, lesion_number=number
            )
        )
    session.add_all(rows)
    session.flush()
    details = {"exam": exam.id, "detections": [row.id for row in rows], "replaces": replaced}
    add_to_draft(session, exam.patient_id, Proposal(Kind.ADD, summary, details), author)
