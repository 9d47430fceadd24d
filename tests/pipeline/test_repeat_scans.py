"""Real heads against spoiled copies of themselves, through the whole pipeline."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pytest
from pydicom.uid import generate_uid

from bmcad.config import Config
from bmcad.dicom.files import read_instance
from bmcad.dicom.stack import Stack
from bmcad.pipeline.record import record
from bmcad.pipeline.track import track
from bmcad.reporting.result import result_of
from bmcad.simulation.series import mr_series
from bmcad.storage.store import Store
from tests.support import spoilings
from tests.support.needs import PROTEAS, REMIND, needs_scans
from tests.support.scans import save

pytestmark = needs_scans(PROTEAS, REMIND)
FIRST_LESION, SECOND_LESION = (27.7, 41.7, 44.9), (32.2, 39.8, 52.2)


@pytest.fixture(scope="module")
def load(real):
    return lambda series: Stack.build([read_instance(path) for path in (real / series).iterdir()]).load().as_floats()


@pytest.fixture(scope="module")
def examine(pipeline, tmp_path_factory):
    def run(image):
        return pipeline.examine(save(mr_series(image), tmp_path_factory.mktemp("exam")), final=True)

    return run


@pytest.fixture(scope="module")
def first(load, examine):
    """PROTEAS's first exam, ready to be spoiled, and its analysis."""
    image = load("proteas-p01/2020-01-07/t1-post")
    median = np.median(image.voxels[image.grid.box_around(np.array([[0, 10, 25]]), 25)])
    return spoilings.Repeat(image, median, FIRST_LESION, np.random.default_rng(1)), examine(image)


@pytest.fixture
def results(pipeline, tmp_path):
    """Of the analyses as one patient's exams, on the given days."""

    def run(*outcomes, days=(0, 60, 120)):
        store = Store(tmp_path / generate_uid(), create=True)
        (store.folder / "studies").symlink_to(pipeline.store.folder / "studies")
        with store.write() as transaction:
            exams = [
                record(
                    transaction,
                    replace(one, study=replace(one.study, date=dt.date(2020, 1, 1) + dt.timedelta(day))),
                    False,
                )
                for one, day in zip(outcomes, days, strict=False)
            ]
            course, _ = track(store, transaction, Config().response, exams[0].patient_id)
        return [result_of(course.exams[exam.id], course) for exam in exams if exam.facts]

    return run


def category(result):
    return result.response and result.response.diameter


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda repeat: repeat.with_noise(0.2, grain_mm=0.55), "noise"),
        (lambda repeat: spoilings.motion(repeat, 0.3), "motion"),
        (lambda repeat: spoilings.motion(repeat, 0.8), "motion"),
    ],
)
def test_noise_and_motion_are_named_and_read_as_no_change(first, examine, results, spoil, named):
    repeat, outcome = first
    spoiled = examine(spoil(repeat))
    for order in ((outcome, spoiled), (spoiled, outcome)):
        for result in results(*order)[1:]:
            assert category(result) in ("SD", "NE")
            assert named in " ".join(result.quality) or "could not be aligned" in result.response.reason


def test_a_ghost_of_the_scalp_is_no_lesion(first, examine, results):
    """Half a field of view away, where little of the brain overlaps its own ghost."""
    repeat, outcome = first
    ghost = np.roll(repeat.voxels, repeat.voxels.shape[1] // 2, axis=1)
    _, result = results(outcome, examine(repeat.showing(0.85 * repeat.voxels + 0.15 * ghost)))
    assert category(result) in ("SD", "NE")
    assert "Compared with the exam of 2020-01-01, this one has ghosting." in result.quality


@pytest.mark.parametrize("noise", [0.08, 0.15])
def test_a_noisy_scan_without_contrast_is_no_complete_response(first, load, examine, results, noise):
    repeat, outcome = first
    before = load("proteas-p01/2020-01-07/t1-pre")
    median = np.median(before.voxels[before.grid.box_around(np.array([[0, 10, 25]]), 25)])
    spoiled = examine(replace(repeat, image=before, median=median).with_noise(noise, grain_mm=0.55))
    assert [category(result) for result in results(outcome, spoiled)] in ([None], [None, "NE"])


def test_a_void_over_the_target_reads_ne_and_the_next_clean_scan_sd(first, examine, results):
    repeat, outcome = first
    _, void, clean = results(outcome, examine(spoilings.signal_void(repeat, 0.8)), examine(repeat.image))
    assert (category(void), category(clean)) == ("NE", "SD")
    assert "loss of signal" in void.headline
    assert void.quality == ["Compared with the exam of 2020-01-01, this one has loss of signal at lesion 1."]


def test_thicker_slices_are_named_and_are_no_response(load, examine, results):
    image = load("remind-022/t1-post")
    thicker = spoilings.averaged(image, 5), spoilings.averaged(image, 7, first=3)
    for result in results(*map(examine, (image, *thicker)))[1:]:
        assert category(result) in ("SD", "NE")
        assert any("the exam of 2020-01-01, this one has thicker slices" in line for line in result.quality)


def test_mirrored_pixels_are_not_compared(first, examine, results):
    repeat, outcome = first
    _, result = results(outcome, examine(repeat.image.with_voxels(repeat.image.voxels[:, :, ::-1])))
    assert category(result) == "NE"
    assert "Left and right appear to be swapped" in result.response.reason
