"""What the exam's other T1 series say of a spot: a simulated bleed, and a doubtful one."""

from dataclasses import replace

import numpy as np
import pytest

from bmcad.config import Config
from bmcad.pipeline.annotate import Annotator
from bmcad.pipeline.record import record
from bmcad.pipeline.report import issue_reports
from bmcad.reporting.result import result_of
from bmcad.simulation.series import mr_series
from bmcad.storage.heads import save_head
from bmcad.tracking.exam_facts import AlignedSeries, Role
from tests.support.known import A, B, KnownPatient, ball, head_showing
from tests.support.scans import LARGE, NEW, exam, save, volume


@pytest.mark.parametrize(
    ("before_contrast", "category", "is_bright"), [((NEW,), "SD", True), ((replace(NEW, brightness=0.8),), "PD", False)]
)
def test_a_new_spot_makes_pd_only_if_it_enhances(pipeline, tmp_path, before_contrast, category, is_bright):
    follow_up = exam(LARGE, NEW, date="20260406", moved=3, PatientID=category)
    study = {key: follow_up[0].get(key) for key in ("StudyInstanceUID", "StudyDate", "PatientID")}
    follow_up += mr_series(volume(before_contrast, moved=4, contrast=False), SeriesDescription="T1 PRE", **study)
    for name, images in (("first", exam(LARGE, PatientID=category)), ("second", follow_up)):
        outcome = pipeline.examine(save(images, tmp_path / name), final=True)
        with pipeline.store.write() as transaction:
            stored = record(transaction, outcome, announce=False)
    course = issue_reports(pipeline.store, Config(), stored.patient_id).course
    first, second = (result_of(one, course) for one in course.history.exams)
    assert first.lesions[0].bright_before_contrast is None
    assert [one.bright_before_contrast for one in second.lesions] == [False, is_bright]
    assert second.response.diameter == category
    assert ("As bright before contrast" in second.report_text) == is_bright
    assert [(one.side, one.region) for one in second.lesions] == [("right", "frontal"), ("left", "parietal")]


@pytest.mark.parametrize(
    ("in_second", "slice_mm", "found_there", "expected"),
    [
        ([], 1, [], [0.99]),
        ([], 6, [], [0.99, 0.7]),
        ([(B, 7)], 1, [], [0.99, 0.7]),
        ([(B, 7)], 1, [0.95], [0.99, 0.95]),
    ],
    ids=["refuted", "too thick to say", "there but not found", "confirmed"],
)
def test_a_second_series_settles_a_doubtful_spot(store, in_second, slice_mm, found_there, expected):
    patient = KnownPatient(store)
    stored = patient.exam(patient.add(0, (A, 15), (B, 7, 0.7)))
    file = save_head(store, stored.study_uid, head_showing([(A, 15), *in_second]))
    second = AlignedSeries(Role.SECOND_POST_CONTRAST, "2.25.2", "series 6", "", np.eye(4).tolist(), file, slice_mm)
    facts = replace(stored.facts, aligned_series=(second,))
    annotator = Annotator(store, stored.study_uid, facts, lambda *_: [(ball(B, 7), one) for one in found_there])
    with store.write() as transaction:
        annotator.bring_up_to_date(transaction, stored.id)
    assert [lesion.outline.confidence for lesion in patient.findings(stored.id).shown] == expected
