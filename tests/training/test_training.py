import json
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from bmcad.errors import BmcadError
from bmcad.imaging.measure import label_map, measure
from bmcad.imaging.nifti import write_nifti
from bmcad.imaging.volume import Grid, Volume
from bmcad.progress import silent
from bmcad.segmentation.catalogue import SHIPPED, load_model
from bmcad.segmentation.detection import detect
from bmcad.segmentation.marks import LESION, UNSURE
from bmcad.segmentation.model import Scan
from bmcad.segmentation.networks.architectures import build_network
from bmcad.segmentation.stored import read_card, read_network
from bmcad.simulation.head import scan
from bmcad.training import loop
from bmcad.training.brains import Brain
from bmcad.training.cases import Case
from bmcad.training.datasets import find_scans
from bmcad.training.packing import pack
from bmcad.training.patches import PatchSampler
from bmcad.training.recipes import RECIPES
from bmcad.training.splits import split
from bmcad.training.train import train
from tests.support.known import ball
from tests.support.needs import run
from tests.support.node import BMCAD
from tests.support.scans import LARGE, head

CPU = torch.device("cpu")
WITH_ONLY_TORCH_NUMPY_AND_SCIPY = """
import runpy, sys
for name in "SimpleITK cc3d contourpy huggingface_hub matplotlib monai pydantic pydicom safetensors typer".split():
    sys.modules[name] = None
runpy.run_module("bmcad.training.learn", run_name="__main__")
"""


@pytest.fixture(scope="module")
def image():
    return scan(head(1, skull=False), [LARGE], spacing_mm=(2, 1.3, 1.3))


@pytest.fixture(scope="module")
def sets(tmp_path_factory, image):
    """The folders a, b and c, each with one patient."""
    folder = tmp_path_factory.mktemp("sets")
    for name in "abc":
        write_nifti(image, folder / name / name / "t1c.nii")
        write_nifti(image.with_voxels(label_map([[LARGE.level_set()]], image.grid)), folder / name / name / "seg.nii")
    return folder


@pytest.fixture
def first_release(tmp_path):
    """A model folder as release 0.1.0 wrote it: one network in full precision, and no weight on size."""
    folder = tmp_path / "ours"
    folder.mkdir()
    save_file(read_network(SHIPPED / "default").detector.state_dict(), folder / "weights.safetensors")
    point = {"keep_logit": 4.2, "second_look_logit": -2.0, "confidence_slope": 0.793, "confidence_intercept": -4.702}
    card = {"name": "ours", "architecture": "detector", "arguments": {}, "preprocessing": "", "point": point}
    (folder / "model.json").write_text(json.dumps(card | {"training": {"recipe": "fine-tuned", "steps": 3000}}))
    return folder


@pytest.mark.parametrize("name", [name for name, one in RECIPES.items() if one.architecture == "kernel-unet"])
def test_each_of_caos_networks_gives_a_logit_a_voxel(name):
    assert build_network("kernel-unet", RECIPES[name].arguments)(torch.rand(2, 1, 16, 16, 24)).shape == (
        2,
        1,
        16,
        16,
        24,
    )


def test_a_loose_contours_margin_gets_no_opinion_and_its_necrosis_stays():
    grid = Grid.around(np.zeros((1, 3)), 1, margin_mm=25)
    radius = np.linalg.norm(grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)), axis=-1)
    image = Volume(np.select([radius < 4, radius < 7], [0.6, 2], 1).astype(np.float32), grid)
    case = pack(Scan.stripped(image), Volume(label_map([[ball((0, 0, 0), 18)]], grid), grid))
    counts = [(case.labels == mark).sum() for mark in (LESION, UNSURE)]
    assert counts == pytest.approx([(radius < 7).sum(), ((radius >= 7) & (radius < 9)).sum()], rel=0.05)


def test_a_packed_case_comes_back_and_its_patches_follow_the_seed(tmp_path, image):
    case = pack(Scan.stripped(image), image.with_voxels(label_map([[LARGE.level_set()]], image.grid)))
    case.save(tmp_path / "case.xz")
    loaded = Case.load(tmp_path / "case.xz")
    assert np.array_equal(loaded.labels, case.labels)
    assert np.array_equal(loaded.image > 0, case.image > 0)
    assert np.abs(loaded.image - case.image).max() < 0.021
    sampler = PatchSampler([Brain(loaded)], [1], 32, by_grey_matter=False)
    patches = [sampler.draw(np.random.default_rng(seed)) for seed in range(60)]
    assert np.array_equal(patches[7].image, sampler.draw(np.random.default_rng(7)).image)
    marked = [patch for patch in patches if patch.lesions.any()]
    assert len(marked) > 20
    for patch in marked:
        assert np.percentile(patch.image[patch.lesions > 0], 90) > 1.05
        assert not (patch.clear & (patch.lesions > 0)).any()


def test_a_model_of_the_first_release_finds_a_lesion(first_release, image):
    (found,) = (one for one in detect(load_model(str(first_release), CPU), Scan.stripped(image)) if one.kept)
    assert np.linalg.norm(measure(found.level_set).centroid_lps_mm - LARGE.centre_lps_mm) < 2
    assert found.score == found.peak_logit


def test_fine_tuning_resumes_after_a_kill_and_gives_a_model_that_loads(tmp_path, sets, first_release, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    steps = []

    def tune(progress, seed=0, out=tmp_path / "model"):
        recipe = replace(RECIPES["fine-tune"], steps=4, batch=4, starts_from=str(first_release))
        return train(split([find_scans(sets)], [], [], seed, 0.3), recipe, out, seed, CPU, progress)

    def killed_at_the_second_step(stage, done, _):
        if stage.startswith("Training"):
            steps.append(done)
            if steps == [1, 2]:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune(killed_at_the_second_step)
    assert tune(killed_at_the_second_step)["sensitivity"]["all"]["found"] == 1
    assert steps == [1, 2, 3, 4]
    assert load_model(str(tmp_path / "model"), CPU).name.startswith("fine-tuned")
    with pytest.raises(BmcadError, match="holds no model"):
        load_model(str(tmp_path / "model/work"), CPU)
    with pytest.raises(BmcadError, match="other data or settings"):
        tune(silent, seed=1)
    with pytest.raises(BmcadError, match="already holds a model"):
        tune(silent, out=first_release)


def test_a_packed_run_trains_elsewhere_and_is_finished_at_home(tmp_path, sets):
    out, elsewhere = tmp_path / "model", tmp_path / "elsewhere"
    folders = (sets / "a", "--validation", sets / "b", "--test", sets / "c")
    command = (*BMCAD, "train", *folders, "--recipe", "fine-tune", "--steps", 3, "--batch", 4, "--out", out)
    assert "bmcad.training.learn" in run(*command, "--pack-only").stdout
    shutil.move(out / "work", elsewhere)
    learning = run(sys.executable, "-c", WITH_ONLY_TORCH_NUMPY_AND_SCIPY, elsewhere)
    assert "Training the network: 3 of 3" in learning.output, learning.output
    shutil.move(elsewhere, out / "work")
    finishing = run(*command)
    assert "Sensitivity, all (1 of 1)" in finishing.stdout, finishing.output
    assert "Training" not in finishing.stderr
    assert read_card(out).training["started_from"] == load_model("default", CPU).name
    assert list(json.loads((out / "curves.json").read_text())) == ["network"]
    assert not list(out.rglob("*.xz"))


def test_validation_patients_without_a_lesion_still_set_the_threshold(tmp_path, sets, first_release):
    healthy = scan(head(1, skull=False), [], spacing_mm=(2, 1.3, 1.3))
    write_nifti(healthy, tmp_path / "healthy/d/t1c.nii")
    write_nifti(healthy.with_voxels(np.zeros(healthy.grid.shape, np.uint8)), tmp_path / "healthy/d/seg.nii")
    parts = split([find_scans(sets / "a")], [find_scans(tmp_path / "healthy")], [find_scans(sets / "c")], 0, 0)
    recipe = replace(RECIPES["fine-tune"], steps=2, batch=4, starts_from=str(first_release))
    assert train(parts, recipe, tmp_path / "model", 0, CPU, silent)["sensitivity"]["all"]["found"] == 1
