"""The cascade of Cho 2021: a 3D U-Net finds lesions, and a 2D U-Net outlines each on an enlarged crop."""

from pathlib import Path

import cc3d
import numpy as np
import torch
from torch import nn

from bmcad.errors import BmcadError
from bmcad.imaging.boxes import Array, bounding_box, whole
from bmcad.imaging.volume import Grid, Volume
from bmcad.segmentation.backends.checkpoints import within_brain
from bmcad.segmentation.candidates import MIN_VOLUME_MM3
from bmcad.segmentation.grey_matter import grey_matter_level
from bmcad.segmentation.inference import BrainImage, Runner
from bmcad.segmentation.model import Scan
from bmcad.segmentation.networks.architectures import Cascade
from bmcad.segmentation.networks.dense_unet import DenseUNet, crop_around
from bmcad.segmentation.networks.detector import CEILING, OUTSIDE
from bmcad.segmentation.preprocess import SPACING_MM
from bmcad.segmentation.scoring import Scorer
from bmcad.segmentation.stored import Card, model_name, read_network

CUBE_SIDE = 192
BRAIN_MASK = "brain-mask"
OUTLINED_FROM = 2.0
"""A spot with a lower peak is not worth the outliner's time, and keeps the finder's outline."""


def axial_slices(head: Volume) -> Volume:
    """What the brain-mask network sees: the head upright at 2 mm, with values from 0 to 1."""
    grid = Grid.around(head.grid.corners_lps_mm, 2 * SPACING_MM, head.grid.nearest_upright_axes())
    voxels = head.binned(2 * SPACING_MM).resample(grid).voxels
    return Volume(np.clip(voxels / np.percentile(voxels, 99.5), 0, 1).astype(np.float32), grid)


def brain_mask(network: DenseUNet, head: Volume) -> Volume:
    slices = axial_slices(head)
    return slices.with_voxels(network.outline(torch.from_numpy(slices.voxels)).sigmoid().numpy())


class CascadeModel:
    """A folder `brain-mask` inside the model's, made by that recipe, takes the place of deepbet's mask."""

    def __init__(self, folder: Path, card: Card, device: torch.device) -> None:
        network, own = _read(folder, Cascade), folder / BRAIN_MASK
        self.name, self.point = model_name(folder, card), card.point
        self.finder, self.outliner = Runner(network.finder, device), network.outliner.to(device).eval()
        self.scorer = Scorer([self.finder])
        self.masker = _read(own, DenseUNet).to(device).eval() if own.exists() else None

    def logits(self, scan: Scan) -> Volume:
        brain = (Scan(scan.head, brain_mask(self.masker, scan.head)) if self.masker else scan).brain
        brain = brain.with_voxels(np.minimum(brain.voxels / grey_matter_level(brain.voxels), CEILING))
        found = self.scorer.rescored(BrainImage(brain.voxels), self._find(brain))
        labels = cc3d.connected_components(cc3d.dust(found > 0, MIN_VOLUME_MM3))
        strong = np.unique(labels[(labels > 0) & (found >= OUTLINED_FROM)])
        logits, boxes = np.where(np.isin(labels, strong), -0.5, found), cc3d.statistics(labels)["bounding_boxes"]
        for label in strong:
            box = crop_around(boxes[label], found.shape)
            outline = self.outliner.outline(torch.from_numpy(brain.voxels[box] / CEILING)).numpy()
            logits[box] = np.maximum(logits[box], _own_part(outline, labels[box] == label, found[box]))
        return within_brain(brain.with_voxels(logits), scan)

    def _find(self, brain: Volume) -> Array:
        """The brain's longest side fills the cube, and zeros pad the others."""
        tight = brain.grid.crop(bounding_box(brain.voxels > 0))
        scale = max(tight.shape) / CUBE_SIDE
        origin = tight.to_lps((np.array(tight.shape) - 1 - scale * (CUBE_SIDE - 1)) / 2)
        cube = brain.resample(Grid.build([CUBE_SIDE] * 3, tight.affine[:3, :3] * scale, origin))
        logits = self.finder.logits(BrainImage(cube.voxels), whole(cube.grid.shape))
        return cube.with_voxels(logits).resample(brain.grid, outside=OUTSIDE).voxels


def _read[Network: nn.Module](folder: Path, kind: type[Network]) -> Network:
    network = read_network(folder)
    if not isinstance(network, kind):
        raise BmcadError(f"the model in {folder} was made by another recipe than its place calls for")
    return network


def _own_part(outline: Array, seed: Array, found: Array) -> Array:
    """The outlines that touch the finder's spot, scaled to its peak, so that the finder decides what is kept."""
    parts = cc3d.connected_components(outline > 0)
    own = np.isin(parts, parts[seed]) & (parts > 0)
    scale = found[seed].max() / outline[own].max() if own.any() else 1
    return np.where(own, outline * scale, np.where(parts > 0, OUTSIDE, np.minimum(outline * scale, 0)))
