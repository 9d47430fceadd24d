import numpy as np
import pytest

from bmcad.imaging.volume import Grid, Volume
from bmcad.segmentation.candidates import candidates
from bmcad.segmentation.model import OperatingPoint, Scan
from tests.support.known import ball

POINT = OperatingPoint(keep_logit=4, confidence_intercept=-6)


@pytest.mark.parametrize(
    ("diameter_mm", "step_mm", "peak", "brightness", "kept"),
    [
        (4, 1, 5, 2, [True]),
        (4, 1, 3, 2, [False]),
        (4, 5, 5, 2, [False]),
        (4, 5, 9, 2, [True]),
        (8, 5, 5, 2, [False]),
        (12, 5, 5, 2, [True]),
        (4.5, 2.5, 5, 2, [True]),
        (8, 1, 9, 1, []),
    ],
)
def test_a_spot_is_kept_if_it_enhances_and_is_resolved_or_certain(diameter_mm, step_mm, peak, brightness, kept):
    fine, slices = (Grid.around(np.zeros((1, 3)), (step, 1, 1), margin_mm=20) for step in (1, step_mm))
    depth = ball((0, 0, 0), diameter_mm).resample(fine, outside=-9).voxels
    head = Volume(np.where(depth > 0, brightness, 1).astype(np.float32), fine).resample(slices)
    logits = Volume(depth * peak / depth.max(), fine)
    scan = Scan.stripped(head)
    assert [one.kept for one in candidates(logits, scan, POINT)] == kept


@pytest.mark.parametrize(("diameter_mm", "kept"), [(3, False), (7, True)])
def test_at_the_same_peak_size_is_evidence(diameter_mm, kept):
    depth = ball((0, 0, 0), diameter_mm).resample(Grid.around(np.zeros((1, 3)), 1, margin_mm=20), outside=-9)
    scan = Scan.stripped(depth.with_voxels(np.where(depth.voxels > 0, 2, 1).astype(np.float32)))
    logits = depth.with_voxels(depth.voxels * 4 / depth.voxels.max())
    assert [one.kept for one in candidates(logits, scan, POINT.model_copy(update={"size_weight": 1}))] == [kept]
