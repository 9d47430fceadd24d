"""The brain mask, from the two networks of deepbet (Fisch 2024): one finds the brain, the other outlines it."""

import cc3d
import numpy as np
import torch

from bmcad.errors import NotBrainError
from bmcad.imaging.arrays import on_host
from bmcad.imaging.boxes import bounding_box
from bmcad.imaging.volume import Array, Grid, Volume
from bmcad.imaging.zero_level import with_true_zero
from bmcad.segmentation.model import Scan
from bmcad.segmentation.networks.linknet import LinkNet
from bmcad.segmentation.preprocess import SPACING_MM

FINDING_SIDE = 128
OUTLINING_SIDE = 192
MARGIN = 0.1
MIN_AGREEMENT = 0.86
BRAIN_ML = (500, 2400)
WINDOW_QUANTILES = [0.005, 0.995]
INPUT_MEAN, INPUT_DEVIATION = 0.449, 0.226
"""What the networks were trained on."""
MOST_STRIPPED_ML = 2100
MOST_STRIPPED_SHARE = 0.7
"""Of the image. Signal that fills more than either is a whole head's."""


class BrainMasker:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.finder, self.outliner = LinkNet("bbox_model", device), LinkNet("model", device)

    def scan(self, image: Volume) -> Scan:
        image = with_true_zero(image)
        head = image.on(self.device).binned(SPACING_MM).as_floats().on_host()
        return Scan(head, self.mask(head), image, device=self.device)

    def mask(self, head: Volume) -> Volume:
        """The probability of brain, on a grid of its own. A skull-stripped image is its own mask."""
        mask = _own_mask(head) or self._predict(head.on(self.device))
        millilitres = np.count_nonzero(mask.voxels > 0.5) * mask.grid.voxel_mm3 / 1000
        if not BRAIN_ML[0] <= millilitres <= BRAIN_ML[1]:
            raise NotBrainError(f"it does not show a whole brain: what looks like one holds {millilitres:.0f} mL")
        return mask

    def _predict(self, head: Volume) -> Volume:
        axes = head.grid.nearest_upright_axes()
        corners = head.grid.corners_lps_mm @ np.linalg.inv(axes).T
        low, high = corners.min(0), corners.max(0)
        small = head.resample(_cube(axes, low, high, FINDING_SIDE))
        window = np.quantile(on_host(small.voxels[::2, ::2, ::2]), WINDOW_QUANTILES)
        if window[0] == window[1]:
            raise NotBrainError("its images are blank")
        found = _run(self.finder, small, window)
        corners = found.grid.crop(bounding_box(found.voxels > 0.5)).corners_lps_mm @ np.linalg.inv(axes).T
        margin = MARGIN * np.ptp(corners, axis=0) + 1
        box = _cube(axes, np.maximum(corners.min(0) - margin, low), np.minimum(corners.max(0) + margin, high))
        outlined = _run(self.outliner, head.resample(box), window)
        # Each network finds something in any image. They agree only on a brain.
        sparse = outlined.crop((slice(None, None, 3),) * 3)
        first, second = found.resample(sparse.grid).voxels > 0.5, sparse.voxels > 0.5
        if 2 * (first & second).sum() < MIN_AGREEMENT * (first.sum() + second.sum()):
            raise NotBrainError("it does not show a brain")
        return outlined


def _run(network: LinkNet, cube: Volume, window: Array) -> Volume:
    image = torch.as_tensor(cube.voxels).clamp(*window.tolist())
    image.sub_(image.mean()).mul_(INPUT_DEVIATION / image.std().clamp(min=1e-6)).add_(INPUT_MEAN)
    probability = network(image).cpu().numpy()
    inside = probability > 0.5
    if not inside.any():
        raise NotBrainError("it does not show a brain")
    solid = _filled(_largest(inside))
    np.copyto(probability, solid, where=solid != inside)
    return cube.with_voxels(probability)


def _cube(axes: Array, low: Array, high: Array, side: int = OUTLINING_SIDE) -> Grid:
    return Grid.build([side] * 3, axes * (high - low) / (side - 1), axes @ low)


def _largest(mask: Array) -> Array:
    regions, count = cc3d.connected_components(mask, connectivity=6, return_N=True)
    return mask if count == 1 else regions == np.bincount(regions[::2, ::2, ::2].ravel(), minlength=2)[1:].argmax() + 1


def _filled(mask: Array) -> Array:
    regions = cc3d.connected_components(np.pad(~mask, 1, constant_values=True), connectivity=6)
    return (regions != regions[0, 0, 0])[1:-1, 1:-1, 1:-1]


def _own_mask(head: Volume) -> Volume | None:
    """The voxels with signal, if they are no more than a brain. A head with its air zeroed is far larger."""
    sample = head.voxels[::2, ::2, ::2]
    background = np.median(sample[:: max(len(sample) - 1, 1)])
    inside = sample != background
    millilitres = inside.sum() * 2**3 * head.grid.voxel_mm3 / 1000
    if not inside.any() or millilitres > MOST_STRIPPED_ML or inside.mean() > MOST_STRIPPED_SHARE:
        return None
    box = bounding_box(head.voxels != background, margin=1)
    brain = head.crop(box)
    return brain.with_voxels(_filled(brain.voxels != background))
