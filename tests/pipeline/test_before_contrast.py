"""A simulated bleed: a spot that the pre-contrast T1 shows as bright."""

from dataclasses import replace

import pytest

from bmcad.config import Config
from bmcad.pipeline.record import record
from bmcad.pipeline.report import issue_reports
from bmcad.reporting.result import result_of
from bmcad.simulation.series import mr_series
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
