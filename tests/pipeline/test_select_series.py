"""Which series is analysed, and which scans are never allowed to say "no lesion"."""

from dataclasses import replace

import numpy as np
import pytest
from pydicom.uid import generate_uid

from bmcad.api.inspection import inspect_studies
from bmcad.config import Config
from bmcad.dicom.files import read_instance
from bmcad.errors import CorruptError, IncompleteError, NotBrainError, UnsuitableError
from bmcad.pipeline.record import record
from bmcad.progress import silent
from bmcad.simulation.lesions import Lesion
from bmcad.simulation.series import mr_series
from bmcad.storage.history import read_course
from tests.support.needs import PROTEAS, needs_scans
from tests.support.scans import LARGE, exam, save, volume


@pytest.fixture
def examine(pipeline, tmp_path):
    def run(*series, final=True):
        study_uid, images = generate_uid(), [image for one in series for image in one]
        for image in images:
            image.StudyInstanceUID = study_uid
        return pipeline.examine(save(images, tmp_path / study_uid), final)

    return run


def before_contrast(**header):
    return mr_series(volume((), contrast=False), **header)


def test_the_pixels_decide_between_two_series_of_one_name(examine):
    after = exam(LARGE, SeriesDescription="T1", SeriesNumber=3)
    analysis = examine(before_contrast(SeriesDescription="T1", SeriesNumber=9), after).analysis
    assert analysis.source.series_uid == after[0].SeriesInstanceUID
    assert "vessels and sinuses enhance" in analysis.facts.why_this_series


def test_a_reformat_is_used_only_where_it_is_the_only_one(examine):
    original, reformat = (
        exam(LARGE),
        mr_series(volume(step_mm=4), ImageType=["ORIGINAL", "PRIMARY", "PROJECTION IMAGE"], SeriesNumber=9),
    )
    assert examine(original, reformat).analysis.source.series_uid == original[0].SeriesInstanceUID
    assert examine(reformat).analysis.source.series_uid == reformat[0].SeriesInstanceUID


def test_a_missed_injection_is_refused_whatever_the_header_says(examine):
    problem = examine(before_contrast(SeriesDescription="T1 POST", ContrastBolusAgent="Gadovist")).problem
    assert isinstance(problem, UnsuitableError)
    assert "no contrast was given" in str(problem)


@pytest.mark.parametrize("kind", ["blank", "noise", "sphere", "column"])
def test_what_is_not_a_brain_is_refused(examine, kind):
    grid, rng = volume().grid, np.random.default_rng(0)
    x, y, z = np.moveaxis(grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    shapes = {
        "blank": 0 * x,
        "noise": rng.uniform(0, 800, grid.shape),
        "sphere": 500.0 * (x**2 + y**2 + z**2 < 70**2),
        "column": (300 + 400 * (np.hypot(x, y) < 18) * (z % 30 > 6)) * (np.hypot(x, y) < 75)
        + rng.uniform(0, 30, grid.shape),
    }
    outcome = examine(mr_series(volume().with_voxels(shapes[kind])))
    assert outcome.analysis is None
    assert isinstance(outcome.problem, NotBrainError if kind == "blank" else UnsuitableError)


@pytest.mark.parametrize("part", [np.s_[:48], np.s_[44:], np.s_[:64]], ids=["lower half", "upper half", "top missing"])
def test_a_stack_with_an_end_missing_never_says_no_lesion(examine, part):
    assert isinstance(examine(exam()[part]).problem, UnsuitableError)


def test_a_stack_with_its_top_missing_is_waited_for_and_then_analysed_as_partial(examine):
    images = exam(LARGE)[:72]
    assert isinstance(examine(images, final=False).problem, IncompleteError)
    assert examine(images).analysis.facts.partial


def test_a_corrupt_image_fails_the_study(examine):
    images = exam()
    images[40].PixelData = images[40].PixelData[:1000]
    problem = examine(images).problem
    assert isinstance(problem, CorruptError)
    assert "image 41 cannot be decoded" in str(problem)


def test_two_patients_in_one_study_fail_it(examine):
    assert "more than one patient ID" in str(examine(exam(LARGE), exam(PatientID="OTHER")).problem)


@pytest.mark.parametrize("series", ["2020-01-07/t1-pre", "2020-05-20/t2"])
@needs_scans(PROTEAS)
def test_real_series_without_contrast_are_never_analysed(pipeline, real, series):
    outcome = pipeline.examine([read_instance(path) for path in (real / "proteas-p01" / series).iterdir()], final=True)
    assert isinstance(outcome.problem, UnsuitableError)


def verdicts(folder, *series):
    study_uid = generate_uid()
    for image in (image for one in series for image in one):
        image.StudyInstanceUID = study_uid
        save([image], folder)
    ((_, found),) = inspect_studies([folder], Config(), silent)
    return [(one.verdict, one.reason) for one in found]


def test_words_rank_series_and_only_the_pixels_refuse_a_t1(tmp_path):
    image = volume(step_mm=4)
    subtraction = image.with_voxels(np.abs(image.voxels.astype(int) - volume((), contrast=False, step_mm=4).voxels))
    found = verdicts(
        tmp_path,
        mr_series(image, SeriesDescription="T1 PRE", SeriesNumber=1),
        mr_series(image, SeriesDescription="T1", SeriesNumber=2),
        mr_series(subtraction, SeriesDescription="T1 POST SUB", SeriesNumber=3),
    )
    assert [verdict for verdict, _ in found] == ["usable", "CHOSEN", "not usable"]
    assert "says before contrast, but the vessels and sinuses enhance; but series 2 has no words" in found[0][1]


@pytest.mark.parametrize(("kind", "number"), [("DERIVED", 9), ("ORIGINAL", 7)])
def test_of_twins_the_one_corrected_for_distortion_is_chosen(pipeline, tmp_path, kind, number):
    corrected = mr_series(volume(step_mm=4), ImageType=[kind, "PRIMARY", "M", "DIS3D"], SeriesNumber=number)
    plain = mr_series(volume(step_mm=4), ImageType=["ORIGINAL", "PRIMARY", "M", "ND"], SeriesNumber=8)
    assert pipeline.chooser.survey(save(plain + corrected, tmp_path))[0].number == number


def test_a_thin_series_goes_before_a_thick_spin_echo_like_the_prior_and_inspect_says_why(pipeline, tmp_path):
    thick = mr_series(volume(step_mm=5), ScanningSequence="SE", SeriesNumber=9)
    thin = mr_series(volume(step_mm=3), SeriesDescription="3D T1", SeriesNumber=3)
    (chosen, _), (_, reason) = verdicts(tmp_path, thin, thick)
    assert (chosen, reason.split("; ")[1]) == ("CHOSEN", "but series 3 has slices of 3 mm or less")
    assert pipeline.chooser.survey(save(thick + thin, tmp_path), prior_sequence="SE")[0].number == 3


@pytest.mark.parametrize("rim_mm", [45, 5], ids=["solid", "necrotic"])
def test_an_85_mm_lesion_is_analysed(examine, rim_mm):
    analysis = examine(mr_series(volume((Lesion((-18.0, 0.0, 14.0), 85, 2.1, rim_mm),), step_mm=4))).analysis
    assert max(one.outline.size.long_axis_mm for one in analysis.outlines) == pytest.approx(85, abs=12)


def test_a_series_that_is_vouched_for_says_what_its_pixels_lack(examine, pipeline, monkeypatch):
    monkeypatch.setattr(pipeline, "chooser", replace(pipeline.chooser, assume_t1c=True))
    outcome = examine(before_contrast(PatientID="VOUCHED"))
    with pipeline.store.write() as transaction:
        stored = record(transaction, outcome, announce=False)
    (note,) = read_course(pipeline.store, Config().response, stored.patient_id).findings[stored.id].quality
    assert "no contrast was given" in note
