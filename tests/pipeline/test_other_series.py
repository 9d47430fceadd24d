import numpy as np
import pytest
from pydicom.uid import generate_uid

from bmcad.dicom.classify import Verdict, classify
from bmcad.dicom.files import read_instance
from bmcad.dicom.header import dataset_of
from bmcad.imaging.volume import apply
from bmcad.pipeline.record import record
from bmcad.simulation.head import motion
from bmcad.simulation.series import mr_series
from bmcad.storage.heads import load_head
from bmcad.tracking.exam_facts import Role
from tests.support.needs import PROTEAS, needs_scans
from tests.support.scans import LARGE, exam, save, volume

FLAIR_TIMING = {"RepetitionTime": 9000, "EchoTime": 120, "InversionTime": 2500}


def other(description, moved=0, contrast=False, person=1, **header):
    image = volume((LARGE,) if contrast else (), person, moved, contrast=contrast, step_mm=3)
    return mr_series(image, SeriesDescription=description, **header)


@pytest.fixture
def send(pipeline, tmp_path):
    """Each call adds series to one study."""
    study_uid = generate_uid()

    def run(*series):
        images = [image for one in series for image in one]
        for image in images:
            image.StudyInstanceUID = study_uid
        save(images, tmp_path)
        outcome = pipeline.examine([read_instance(path) for path in tmp_path.iterdir()], final=True)
        with pipeline.store.write() as transaction:
            return record(transaction, outcome, announce=False)

    return run


def roles(exam):
    return {one.role: one.series_uid for one in exam.facts.aligned_series}


def test_each_series_gets_its_role_and_lies_on_the_analysed_one(send, pipeline):
    before, again = other("T1", moved=3), other("T1 +C", moved=4, contrast=True)
    flair = other("AX FLAIR", moved=5, **FLAIR_TIMING)
    for image in flair:
        pixels = image.pixel_array
        image.PixelData = np.where(pixels > 150, 1200 - np.minimum(pixels, 900), pixels).astype(np.uint16).tobytes()
    stored = send(exam(LARGE), before, again, flair, other("AX T2", EchoTime=100))
    expected = {Role.SECOND_POST_CONTRAST: again, Role.PRE_CONTRAST: before, Role.FLAIR: flair}
    assert roles(stored) == {role: series[0].SeriesInstanceUID for role, series in expected.items()}
    head = load_head(pipeline.store, stored)
    corners = head.levels.grid.corners_lps_mm
    for series, seed in zip(stored.facts.aligned_series, (4, 3, 5), strict=True):
        true = motion(np.random.default_rng(seed))
        assert np.abs(apply(np.array(series.matrix), corners) - apply(true, corners)).max() < 1
    brightness = [load_head(pipeline.store, stored, one.file).brain for one in stored.facts.aligned_series[:2]]
    at_lesion = tuple(np.rint(head.levels.grid.to_index(LARGE.centre_lps_mm)).astype(int))
    assert brightness[0].voxels[at_lesion] == pytest.approx(head.brain.voxels[at_lesion], abs=0.3)
    assert brightness[1].voxels[at_lesion] < 1.3


def test_a_series_that_comes_later_is_added_without_a_new_analysis(send):
    first = send(exam(LARGE))
    second = send(other("T1 PRE", moved=3))
    assert (list(roles(first)), list(roles(second))) == ([], [Role.PRE_CONTRAST])
    assert second.facts.head_file == first.facts.head_file
    assert send().facts == second.facts


def test_no_role_goes_to_another_head_a_misnamed_series_or_a_broken_one(send):
    broken = other("FLAIR", **FLAIR_TIMING)
    broken[9].PixelData = b"\0\0"
    stored = send(exam(LARGE), other("T1 PRE", person=2), other("T1 PRE", contrast=True), broken)
    assert (stored.status, roles(stored)) == ("analyzed", {})


@pytest.mark.parametrize(
    ("header", "is_flair"),
    [
        ({"SeriesDescription": "t2_tse_dark-fluid_tra"}, True),
        ({"SeriesDescription": "AX FLAIR +C"}, True),
        ({"SeriesDescription": "", **FLAIR_TIMING}, True),
        ({"SeriesDescription": "Ax T1 FLAIR"}, False),
        ({"SeriesDescription": "FLAIR", "EchoTime": 12, "InversionTime": 900}, False),
        ({"SeriesDescription": "FLAIR MIP"}, False),
    ],
)
def test_what_counts_as_a_flair(header, is_flair):
    assert (classify(dataset_of(**header)).verdict is Verdict.FLAIR) == is_flair


@pytest.mark.parametrize(
    ("date", "role"), [("2020-01-07", Role.PRE_CONTRAST), ("2020-05-20", Role.SECOND_POST_CONTRAST)]
)
@needs_scans(PROTEAS)
def test_a_real_studys_other_series(real, pipeline, date, role):
    instances = [read_instance(path) for path in (real / "proteas-p01" / date).rglob("*.dcm")]
    assert [one.role for one in pipeline.examine(instances, final=True).analysis.facts.aligned_series] == [role]
