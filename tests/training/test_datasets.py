import json
import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import torch

from bmcad.errors import BmcadError
from bmcad.imaging.measure import label_map
from bmcad.imaging.nifti import write_nifti
from bmcad.imaging.volume import UPRIGHT, Grid, Volume
from bmcad.progress import silent
from bmcad.segmentation.catalogue import load_model
from bmcad.segmentation.model import OperatingPoint, Scan
from bmcad.segmentation.native import ARCHITECTURES, build_network
from bmcad.simulation.head import scan
from bmcad.training import calibration, loop
from bmcad.training.datasets import find_scans, split_by_patient
from bmcad.training.evaluate import plot_froc
from bmcad.training.recipes import RECIPES
from bmcad.training.scoring import score_scan, summarise
from bmcad.training.train import train
from tests.dicom.test_objects import BALLS, written
from tests.support.known import ball
from tests.support.scans import LARGE, head

CPU = torch.device("cpu")
GRID = Grid.build((8, 8, 8), UPRIGHT, (0, 0, 0))


def tiny(path, *values, grid=GRID):
    write_nifti(Volume(np.resize(np.array(values, np.uint8), grid.shape), grid), path)


@pytest.mark.parametrize(
    ("image", "mask", "values", "labels"),
    [
        ("a/t1c.nii.gz", "a/seg.nii.gz", (0, 1, 2, 3), [0, 1, 0, 1]),
        ("a/a_t1ce.nii", "a/a_seg.nii", (0, 1, 2, 4), [0, 1, 0, 1]),
        ("BraTS-MET-1-000-t1c.nii.gz", "BraTS-MET-1-000-seg.nii.gz", (0, 4, 2, 3), [0, 0, 0, 1]),
        ("a/t1c.nii.gz", "a/mask.nii.gz", (0, 1, 1, 0), [0, 1, 1, 0]),
        ("a/t1c.nii.gz", "a/seg.nii.gz", (0, 1, 2, 1), [0, 2, 0, 2]),
    ],
)
def test_brats_layouts_and_labels(tmp_path, image, mask, values, labels):
    tiny(tmp_path / image, 9)
    tiny(tmp_path / mask, *values)
    (found,) = find_scans(tmp_path)
    assert found.read()[1].voxels.ravel()[:4].tolist() == labels


def test_the_nnunet_layout_takes_the_t1c_channel(tmp_path):
    labels = {"background": 0, "oedema": 1, "metastasis": 2, "ignore": 3}
    (tmp_path / "dataset.json").write_text(json.dumps({"channel_names": {"0": "FLAIR", "1": "T1ce"}, "labels": labels}))
    tiny(tmp_path / "imagesTr/case_1_0001.nii.gz", 7)
    tiny(tmp_path / "labelsTr/case_1.nii.gz", 0, 1, 2, 3)
    image, mask = find_scans(tmp_path)[0].read()
    assert (image.voxels.max(), mask.voxels.ravel()[:4].tolist()) == (7, [0, 0, 1, 2])


@pytest.mark.parametrize("kind", ["seg", "rtstruct"])
def test_dicom_contours_are_labels_unless_bmcad_drew_them(tmp_path, kind):
    source, _ = written(tmp_path, "oblique")
    with pytest.raises(BmcadError, match="no labelled scans"):
        find_scans(tmp_path)
    contours = pydicom.dcmread(tmp_path / f"{kind}.dcm")
    contours.Manufacturer = "A planning system"
    contours.save_as(tmp_path / "reviewed.dcm")
    assert np.array_equal(
        find_scans(tmp_path)[0].read()[1].voxels, label_map([[ball(*one) for one in BALLS.values()]], source.grid)
    )
    with pytest.raises(BmcadError, match=r"case reviewed\.dcm: no structure"):
        find_scans(tmp_path, "brainstem")[0].read()


def test_a_mask_on_another_grid_names_its_case(tmp_path):
    tiny(tmp_path / "seven/t1c.nii.gz", 9)
    tiny(tmp_path / "seven/seg.nii.gz", 1, grid=Grid.build((8, 8, 8), UPRIGHT, (3, 0, 0)))
    with pytest.raises(BmcadError, match="case seven: the mask is not on the image's grid"):
        find_scans(tmp_path)[0].read()


def test_no_patient_is_in_two_parts_of_the_split(tmp_path):
    for name in (f"BraTS-MET-{patient:05}-{visit:03}" for patient in range(10) for visit in range(2)):
        for kind in ("t1c", "seg"):
            tiny(tmp_path / name / f"{name}-{kind}.nii", 1)
    parts = [{one.name[:15] for one in part} for part in split_by_patient(find_scans(tmp_path), 0, 0.2).values()]
    assert [len(part) for part in parts] == [2, 2, 6]
    assert len(set.union(*parts)) == 10


def test_the_measures_on_a_worked_example(tmp_path):
    grid = Grid.around(np.zeros((1, 3)), 1, margin_mm=30)
    truth = label_map([[ball((-15, 0, 0), 14), ball((15, 15, 0), 4)]], grid)
    marked = label_map([[ball((-15, 0, 0), 14), ball((15, -15, 0), 7)]], grid)

    class Given:
        point = OperatingPoint(keep_logit=2)

        def logits(self, scan):
            return Volume(np.where(marked, 9, -9).astype(np.float32), grid)

    image = Volume(1 + np.maximum(truth, marked).astype(np.float32), grid)
    score = score_scan("a", "a", Given(), Scan.stripped(image), Volume(truth, grid))
    figures = summarise([score, replace(score, patient="b")])
    assert [(one["found"], one["n"]) for one in figures["sensitivity"].values()] == [(0, 2), (0, 0), (2, 2), (2, 4)]
    values = {name: one["value"] for name, one in figures.items() if isinstance(one, dict) and "value" in one}
    assert (
        values["false_positives_per_scan_from_5_mm"],
        values["false_detection_rate"],
        values["mean_lesion_dice"],
    ) == (1, 0.5, 0.5)
    assert values["voxel_precision"] == pytest.approx((truth & marked).sum() / marked.sum())
    plot_froc(figures | {"model": "given", "simulated": False}, tmp_path / "froc.png")
    assert (tmp_path / "froc.png").stat().st_size > 0


@pytest.mark.parametrize("name", [name for name, one in RECIPES.items() if one.card.architecture in ARCHITECTURES])
def test_every_3d_recipe_gives_a_logit_a_voxel(name):
    logits = build_network(RECIPES[name].card)(torch.rand(2, 1, 16, 16, 24), torch.rand(2, 3, 4, 4, 6))
    assert logits.shape == (2, 1, 16, 16, 24)


def test_fine_tuning_resumes_after_a_kill_and_gives_a_model_that_loads(tmp_path, monkeypatch):
    image = scan(head(1, skull=False), [LARGE])
    write_nifti(image, tmp_path / "data/a/t1c.nii")
    write_nifti(image.with_voxels(label_map([[LARGE.field()]], image.grid)), tmp_path / "data/a/seg.nii")
    for name in "bc":
        shutil.copytree(tmp_path / "data/a", tmp_path / "data" / name)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(calibration, "VARIANTS", 2)
    steps = []

    def run(progress, seed=0):
        recipe = replace(RECIPES["fine-tune"], steps=4)
        return train(
            find_scans(tmp_path / "data"),
            recipe,
            tmp_path / "model",
            seed=seed,
            test_share=0.3,
            device=CPU,
            progress=progress,
        )

    def killed_at_the_second_step(stage, done, _):
        if stage == "Training":
            steps.append(done)
            if steps == [1, 2]:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(killed_at_the_second_step)
    assert run(killed_at_the_second_step)["sensitivity"]["all"]["found"] == 1
    assert steps == [1, 2, 3, 4]
    assert load_model(str(tmp_path / "model"), CPU).name.startswith("fine-tuned")
    with pytest.raises(BmcadError, match="holds no model"):
        load_model(str(tmp_path / "model/work"), CPU)
    with pytest.raises(BmcadError, match="other data or settings"):
        run(silent, seed=1)
