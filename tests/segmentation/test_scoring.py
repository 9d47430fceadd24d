import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bmcad.segmentation.catalogue import SHIPPED
from bmcad.segmentation.inference import BrainImage, Runner
from bmcad.segmentation.scoring import Scorer

SHAPE = (50, 61, 47)


class ByBrightness(torch.nn.Module):
    def __init__(self, bright):
        super().__init__()
        self.bright = bright

    def forward(self, image, position):
        return torch.where(image > 1.5, self.bright, -8.0)


def scorer(*peaks):
    return Scorer([Runner(ByBrightness(peak), torch.device("cpu")) for peak in peaks])


def near(centre, radius):
    return np.linalg.norm(np.moveaxis(np.indices(SHAPE), 0, -1) - centre, axis=-1) <= radius


@given(st.tuples(*(st.integers(0, side - 1) for side in SHAPE)), st.integers(1, 18))
def test_a_lesion_is_outlined_whole_from_one_proposed_voxel_anywhere(centre, radius):
    lesion, quick = near(centre, radius), np.where(near(centre, 0), 1, -8).astype(np.float32)
    logits = scorer(4.0, 8.0).rescored(BrainImage(1 + lesion.astype(np.float32)), quick)
    assert np.array_equal(logits > 0, lesion)
    assert logits.max() == 6


def test_the_scorers_overrule_the_quick_pass_and_look_only_where_it_points():
    brain = 1 + near((40, 50, 35), 3).astype(np.float32)
    quick = np.where(near((10, 10, 10), 3), 9, -8).astype(np.float32)
    assert scorer(8.0).rescored(BrainImage(brain), quick).max() == -8


def test_the_shipped_weights_fit_their_allowance():
    assert sum(path.stat().st_size for path in SHIPPED.glob("*/weights.safetensors")) == pytest.approx(13e6, abs=12e6)
