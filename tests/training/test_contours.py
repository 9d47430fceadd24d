"""Other people's contours as labels."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from bmcad.cli import app
from bmcad.errors import BmcadError
from bmcad.imaging.measure import label_map
from bmcad.imaging.volume import UPRIGHT, Grid, Volume
from bmcad.segmentation.labels import lesion_labels
from bmcad.simulation.series import mr_series
from bmcad.training.datasets import find_scans
from tests.support.contours import ball_contours, segmentation, structure_set
from tests.support.known import ball
from tests.support.scans import PLANES, save

SITE, ELSEWHERE = np.array([4.0, -6.0, 2.0]), np.array([-14.0, 12.0, -12.0])
TILTED = Rotation.from_euler("xy", (17, 6), degrees=True).as_matrix() @ UPRIGHT


def series(axes=UPRIGHT, step_mm=2, **header):
    grid = Grid.build((30, 64, 64), axes * (step_mm, 1, 1), axes @ (-15 * step_mm, -32, -32))
    return grid, mr_series(Volume(np.ones(grid.shape), grid), **header)


def dice_with_ball(folder, grid, diameter_mm=18):
    (scan,) = find_scans(folder)
    found, true = (
        scan.read()[1].resample(grid, nearest=True).voxels > 0,
        label_map([[ball(SITE, diameter_mm)]], grid) > 0,
    )
    return 2 * (found & true).sum() / (found.sum() + true.sum())


TAKEN = [
    ("GTV1", "GTV"),
    ("gtv_L_frontal", "PTV"),
    ("R-sup-frontal-tumor", ""),
    ("Brainstem met", "PTV"),
    ("T3", "GTV"),
]
TAKEN += [("LtCerebellarMet", "CTV"), ("Met2_20Gy", "PTV"), ("ring enhancing lesion", ""), ("L_Front-GTV", "GTV")]
LEFT = [(name, "GTV") for name in ("Brain-GTV", "Brain - GTVs", "BrainMinusGTV", "Normal_brain_sub_GTV", "GTV+2mm")]
LEFT += [(name, "") for name in ("Ring GTV1", "zGTV_opt", "PTV_Met1", "Tumor bed", "Metal", "Helmet", "GTV1_old")]
LEFT += [("Dose 12[Gy] GTV", ""), ("Lesion shell", ""), ("Met artefact", "CONTROL"), ("Chiasm", "ORGAN")]


def test_type_and_name_decide_and_the_command_lists_what_it_took_and_left(tmp_path):
    grid, images = series()
    regions = [(*one, ball_contours(SITE, 9, 2)) for one in TAKEN] + [
        (*one, ball_contours(ELSEWHERE, 9, 2)) for one in LEFT
    ]
    regions += [
        ("GTV point", "GTV", [[SITE]]),
        ("GTV empty", "GTV", []),
        ("GTV big", "GTV", ball_contours(SITE, 62, 2)),
    ]
    save([*images, structure_set(images[0], *regions)], tmp_path)
    (scan,) = find_scans(tmp_path)
    assert [name for name, reason in scan.structures if reason is None] == [name for name, _ in TAKEN]
    assert dice_with_ball(tmp_path, grid) > 0.97
    said = CliRunner().invoke(app, ["evaluate", str(tmp_path), "--only", "none"]).stderr
    assert "took GTV1, gtv_L_frontal" in said
    assert "left Brain-GTV (a difference of structures)" in said


def test_a_type_that_every_structure_has_says_nothing(tmp_path):
    grid, images = series()
    regions = ("GTV", "ORGAN", ball_contours(SITE, 9, 2)), ("Eye", "ORGAN", ball_contours(ELSEWHERE, 9, 2))
    save([*images, structure_set(images[0], *regions)], tmp_path)
    assert dice_with_ball(tmp_path, grid) > 0.97


@pytest.mark.parametrize(("axes", "step_mm"), [(TILTED, 1), (TILTED, 4), (PLANES["sagittal"], 2), (UPRIGHT, 1)])
@pytest.mark.parametrize("contour_step_mm", [0.6, 1.25, 2.5])
def test_axial_contours_are_resampled_onto_any_slices(tmp_path, axes, step_mm, contour_step_mm):
    grid, images = series(axes, step_mm)
    save([*images, structure_set(images[0], ("GTV", "GTV", ball_contours(SITE, 9, contour_step_mm)))], tmp_path)
    assert dice_with_ball(tmp_path, grid) > 0.92


def test_a_small_lesion_between_thick_slices_is_not_lost(tmp_path):
    _, images = series(step_mm=5)
    save([*images, structure_set(images[0], ("GTV", "GTV", ball_contours(SITE, 1.6, 0.5)))], tmp_path)
    assert find_scans(tmp_path)[0].read()[1].voxels.any()


def test_a_frame_of_reference_is_enough_where_one_series_fits(tmp_path):
    grid, images = series()
    frame = {"FrameOfReferenceUID": images[0].FrameOfReferenceUID}
    contours = structure_set(images[0], ("GTV", "GTV", ball_contours(SITE, 9, 2)), names_series=False)
    save([*images, *series(SeriesDescription="T2", EchoTime=90, **frame)[1], contours], tmp_path)
    assert dice_with_ball(tmp_path, grid) > 0.97
    save(series(**frame)[1], tmp_path)
    with pytest.raises(BmcadError, match="fits 2 series"):
        find_scans(tmp_path)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize("axes", [UPRIGHT, TILTED, PLANES["sagittal"]], ids=["axial", "tilted", "sagittal"])
def test_each_kind_of_seg_is_read_alike_though_it_names_only_its_frame(tmp_path, kind, axes):
    grid, images = series(axes)
    labels = label_map([[ball(ELSEWHERE, 10)], [ball(SITE, 18)]], grid).astype(np.uint8)
    drawn = segmentation(images, labels, kind, ["Oedema", "Metastasis"])
    del drawn.ReferencedSeriesSequence
    save([*images, drawn], tmp_path)
    assert dice_with_ball(tmp_path, grid) == 1


@pytest.mark.parametrize(
    ("labels", "lesions"),
    [
        ({"brain": 1, "vessel": 2, "whole_metastasis": 3}, {"whole_metastasis"}),
        ({"whole_metastasis": 1, "necrosis": 2, "enhancing": 3}, {"whole_metastasis", "necrosis", "enhancing"}),
        ({"whole tumor": [1, 2, 3], "tumor core": [2, 3], "enhancing tumor": 3}, {"tumor core", "enhancing tumor"}),
        ({"NETC": 1, "SNFH": 2, "ET": 3, "RC": 4}, {"NETC", "ET"}),
        ({"WT": [1, 2, 3], "TC": [2, 3], "ET": 3}, {"TC", "ET"}),
        ({"foreground": 1, "ignore": 2}, {"foreground"}),
        ({"whole_tumor": 1}, {"whole_tumor"}),
        ({"brain_mets": 1, "thalamus": 2}, {"brain_mets"}),
        ({"brain": 1}, set()),
    ],
)
def test_nnunet_labels(labels, lesions):
    assert lesion_labels({"background": 0} | labels) == lesions
