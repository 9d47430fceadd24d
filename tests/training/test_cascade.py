import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from bmcad.errors import BmcadError
from bmcad.imaging.measure import measure
from bmcad.imaging.nifti import write_nifti
from bmcad.progress import silent
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.catalogue import load_model
from bmcad.segmentation.detection import detect
from bmcad.segmentation.grey_matter import grey_matter_level
from bmcad.segmentation.networks.architectures import Cascade
from bmcad.segmentation.networks.dense_unet import SIDE, DenseUNet
from bmcad.segmentation.networks.kernel_unet import KernelUNet
from bmcad.segmentation.stored import Card, save_model
from bmcad.simulation.head import scan
from bmcad.training.datasets import find_scans
from bmcad.training.recipes import RECIPES
from bmcad.training.splits import split
from bmcad.training.train import train
from tests.support.scans import LARGE, PLANES, head

CPU = torch.device("cpu")
CARD = Card(name="cascade", architecture="cascade")


def test_grey_matter_is_the_middle_class():
    rng = np.random.default_rng(0)
    brain = rng.choice([0, 0.4, 0.85, 1.2, 2.5], (60, 60, 60), p=[0.3, 0.1, 0.3, 0.28, 0.02])
    assert grey_matter_level(brain * rng.normal(1, 0.04, brain.shape)) == pytest.approx(0.85, abs=0.02)


def test_the_outline_lands_where_the_finder_pointed_and_keeps_its_peak(tmp_path, monkeypatch):
    """Both networks answer by brightness alone, so only the cube, the crop and the way back are on trial."""
    save_model(tmp_path, CARD, Cascade())
    model = load_model(str(tmp_path), CPU)
    brain = BrainMasker(CPU).scan(scan(head(1, skull=False, contrast=False), [LARGE], axes=PLANES["sagittal"]))
    monkeypatch.setattr(KernelUNet, "forward", lambda _, cube, position: torch.where(cube > 1.7, 7.0, -7.0))
    monkeypatch.setattr(DenseUNet, "forward", lambda _, slices: 4 * slices - 1.5)
    (found,) = [one for one in detect(model, brain) if one.kept]
    size = measure(found.level_set)
    assert np.linalg.norm(size.centroid_lps_mm - LARGE.centre_lps_mm) < 1
    assert size.long_axis_mm == pytest.approx(LARGE.diameter_mm, abs=2)
    assert found.peak_logit == pytest.approx(7, abs=0.1)


def test_a_cascade_that_was_never_trained_names_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BmcadError, match="bmcad train DATA --recipe cascade"):
        load_model("cascade", CPU)


def test_the_brain_mask_recipe_makes_a_folder_that_a_cascade_takes(tmp_path, monkeypatch):
    monkeypatch.setattr(DenseUNet, "start_from_imagenet", lambda _: None)
    write_nifti(head(1), tmp_path / "data/a/t1c.nii")
    write_nifti(head(1).with_voxels(np.uint8(head(1, skull=False).voxels > 0)), tmp_path / "data/a/mask.nii")
    shutil.copytree(tmp_path / "data/a", tmp_path / "data/b")
    recipe, out = replace(RECIPES["brain-mask"], steps=2, batch=2), tmp_path / "cascade/brain-mask"
    train(split([find_scans(tmp_path / "data")], [], [], 0, 0), recipe, out, 0, CPU, silent)
    with pytest.raises(BmcadError, match="does not describe a network that finds lesions"):
        load_model(str(out), CPU)
    save_model(out.parent, CARD, Cascade())
    assert load_model(str(out.parent), CPU).masker(torch.rand(1, 1, SIDE, SIDE)).shape == (1, 1, SIDE, SIDE)
