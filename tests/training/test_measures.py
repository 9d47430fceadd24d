import zipfile
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from bmcad.imaging.distance import surface_distances_mm
from bmcad.imaging.measure import label_map
from bmcad.imaging.volume import Grid, Volume
from bmcad.segmentation.model import SMALL_MM3, OperatingPoint, Scan
from bmcad.training import plots
from bmcad.training.calibration import FALSE_POSITIVES_PER_SCAN, KEEP_LOGITS, LEFT_OUT_SHARE, operating_point
from bmcad.training.categories import weighted_kappa
from bmcad.training.datasets import find_scans, unzipped
from bmcad.training.matching import JudgedCandidate, ScanScore, score_scan
from bmcad.training.measures import summarise
from tests.support.known import ball


def test_the_measures_on_a_worked_example(tmp_path):
    grid = Grid.around(np.zeros((1, 3)), 1, margin_mm=30)
    truth = label_map([[ball((-15, 0, 0), 14), ball((15, 15, 0), 4)]], grid)
    marked = label_map([[ball((-15, 0, 0), 14), ball((15, -15, 0), 7)]], grid)

    class Given:
        point = OperatingPoint(keep_logit=2)

        def logits(self, scan):
            return Volume(np.where(marked, 9, -9).astype(np.float32), grid)

    image = Volume(1 + np.maximum(truth, marked).astype(np.float32), grid)
    score, _ = score_scan("a", "a", Given(), Scan.stripped(image), Volume(truth, grid))
    figures = summarise([score, replace(score, patient="b")])
    assert [(one["found"], one["n"]) for one in figures["sensitivity"].values()] == [(0, 2), (0, 0), (2, 2), (2, 4)]
    values = {name: one["value"] for name, one in figures.items() if isinstance(one, dict) and "value" in one}
    assert (
        values["false_positives_per_scan_from_5_mm"],
        values["false_detection_rate"],
        values["mean_lesion_dice"],
    ) == (1, 0.5, 0.5)
    assert values["voxel_precision"] == pytest.approx((truth & marked).sum() / marked.sum())
    assert (values["median_dice_of_those_found_from_a_5_mm_ball"], values["long_axis_bias_mm"]) == (1, 0)
    assert [(one["found"], one["n"]) for one in figures["sensitivity_by_volume"].values()] == [(0, 2), (2, 2)]
    groups = [(one["found"], one["false"], one["voxel_dice"]) for one in figures["by_long_axis"].values()]
    assert groups == [(0, 2, 0), (2, 0, 1)]
    assert [(band["found"], band["n"]) for band in figures["reliability"]] == [(2, 4)]
    for plot in (plots.froc, plots.reliability, plots.long_axes, plots.volumes):
        plot(figures | {"model": "a $model$^", "simulated": False}).savefig(tmp_path / "plot.png")
        assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def scans_with(peaks, truths, a_scan):
    spots = [
        JudgedCandidate(true, 5, [], peak, SMALL_MM3, peak, 0, True, 1)
        for peak, true in zip(peaks, truths, strict=True)
    ]
    return [ScanScore("", "", [], spots[n : n + a_scan], None) for n in range(0, len(spots), a_scan)]


def test_the_confidence_recovers_known_odds_and_the_threshold_meets_its_budget():
    rng = np.random.default_rng(0)
    peaks = rng.uniform(0, 12, 5000)
    truths = rng.random(len(peaks)) < (1 - LEFT_OUT_SHARE) * expit(0.9 * peaks - 4.5)
    point = operating_point(scans_with(peaks, truths, 5))
    assert [point.confidence(peak) for peak in (2, 5, 8)] == pytest.approx(expit([-2.7, 0, 2.7]), abs=0.03)
    false_a_scan = [(peaks[~truths] >= point.keep_logit - lower).sum() / 1000 for lower in (0, 0.1)]
    assert false_a_scan[0] <= FALSE_POSITIVES_PER_SCAN < false_a_scan[1]


def test_one_lesion_that_a_plan_left_out_does_not_blind_the_model():
    point = operating_point(scans_with([11, 12, 13, 14], [True, True, True, False], 2))
    assert point.keep_logit == KEEP_LOGITS[1]
    assert point.confidence(point.score(13, 500)) > 0.8


def test_weighted_kappa_and_surface_distance_on_known_cases():
    assert weighted_kappa([("CR", "CR"), ("PD", "PD"), ("SD", "SD")]) == 1
    # The disagreements weigh 1, and by chance they would weigh 3.5.
    assert weighted_kappa([("PR", "PR"), ("PR", "SD"), ("SD", "SD"), ("PD", "PD")]) == pytest.approx(1 - 1 / 3.5)
    assert weighted_kappa([("SD", "SD")]) is None
    inner, outer = ball((0, 0, 0), 14), ball((0, 0, 0), 20)
    assert surface_distances_mm(inner, [outer], outer.grid)[0] == pytest.approx(3, abs=0.4)


def test_a_zip_file_is_read_as_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "site.zip", "w") as archive:
        for name in ("site/one/t1c.nii", "site/one/seg.nii", "site/two/t1c.nii", "site/two/seg.nii"):
            archive.writestr(name, "")
    assert [scan.name for scan in find_scans(unzipped(tmp_path / "site.zip", tmp_path))] == ["one", "two"]
