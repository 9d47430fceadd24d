from functools import cache

import numpy as np
import pytest
import torch

from bmcad.imaging.measure import measure
from bmcad.imaging.surfaces import Surroundings
from bmcad.imaging.volume import Volume
from bmcad.segmentation.candidates import candidates
from bmcad.segmentation.catalogue import load_model
from bmcad.segmentation.detection import detect
from bmcad.segmentation.model import Scan
from bmcad.simulation.head import motion, scan
from bmcad.simulation.lesions import Lesion
from tests.support.known import ball
from tests.support.scans import head

ON_THE_CONVEXITY = (62.0, 10.0, 24.0)


@cache
def turned(seed):
    move = motion(np.random.default_rng(seed), degrees=10) if seed else np.eye(4)
    brain = Scan.stripped(scan(head(1, skull=False), [], move=move)).brain
    return Surroundings(brain, brain.grid), move


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("centre", "surface"),
    [
        (ON_THE_CONVEXITY, "dura"),
        ((52, 10, 22), None),
        ((-28, -38, 26), None),
        ((1, -35, 48), "falx"),
        ((-9, -35, 45), None),
        ((0, 8, -42), None),
        ((15, 0, 14), "ventricle"),
    ],
)
def test_what_a_lesion_lies_on_however_the_head_is_turned(seed, centre, surface):
    surroundings, move = turned(seed)
    assert surroundings.surface_of(ball(centre, 14).moved(move)) == surface


def test_the_edge_of_the_images_is_not_the_dura():
    whole = turned(0)[0].brain
    cut = whole.crop(np.s_[: int(whole.grid.to_index((0, 0, 28))[0]), :, :])
    assert Surroundings(cut, cut.grid).surface_of(ball((-28, -38, 26), 14)) is None


def test_a_lesion_that_the_mask_cuts_is_outlined_whole():
    lesion, model = Lesion((62.0, 10.0, 24.0), 18, 2.0, 2), load_model("default", torch.device("cpu"))
    brain = head(1, skull=False)
    cut = Scan(scan(head(1), [lesion]), Volume(brain.voxels > 0, brain.grid))
    true_mm3 = measure(lesion.level_set()).volume_mm3
    (inside,) = (one for one in candidates(model.logits(cut), cut, model.point) if one.kept)
    (whole,) = (one for one in detect(model, cut) if one.kept)
    assert inside.volume_mm3 < 0.85 * true_mm3
    assert whole.volume_mm3 == pytest.approx(true_mm3, rel=0.15)
    assert Surroundings(cut.brain, cut.head.grid).surface_of(whole.level_set) == "dura"
