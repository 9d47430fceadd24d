import numpy as np
import pytest
import torch
from torch.jit._serialization import load as load_trace

from bmcad.imaging.volume import Grid
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.device import pick_device, why_not_the_gpu
from bmcad.segmentation.networks.deepbet_weights import archive
from bmcad.segmentation.networks.linknet import LinkNet
from bmcad.simulation.head import generate_head
from tests.support.scans import head


@pytest.mark.parametrize("name", ["bbox_model", "model"])
def test_each_network_gives_what_deepbets_own_trace_gives(name, monkeypatch):
    monkeypatch.setenv("BMCAD_FP32", "1")
    grid = head(1).grid
    cube = head(1).resample(Grid.build([96] * 3, grid.affine[:3, :3] * grid.shape / 96, grid.affine[:3, 3]))
    image = torch.from_numpy(0.449 + 0.226 * (cube.voxels - cube.voxels.mean()) / cube.voxels.std())
    trace = load_trace(archive(name), map_location="cpu").eval()
    with torch.inference_mode():
        theirs = trace(image.permute(2, 1, 0).flip(0, 1)[None, None])[0, 1].flip(0, 1).permute(2, 1, 0)
    assert 0.1 < theirs.mean() < 0.6
    assert (LinkNet(name, pick_device())(image).cpu() - theirs).abs().mean() < 1e-3


def test_the_mask_holds_the_brain_and_leaves_out_the_skull():
    found = BrainMasker(pick_device()).mask(head(1)).resample(head(1).grid).voxels > 0.5
    brain = generate_head(1, skull=False).resample(head(1).grid).voxels > 0
    assert 2 * np.sum(found & brain) / (found.sum() + brain.sum()) > 0.9


def test_a_fall_back_to_the_cpu_on_a_machine_with_a_driver_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "nvidia-uvm" in why_not_the_gpu("auto", driver=tmp_path)
    assert why_not_the_gpu("cpu", driver=tmp_path) is why_not_the_gpu("auto", driver=tmp_path / "absent") is None
