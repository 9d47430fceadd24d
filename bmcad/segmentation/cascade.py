"""The cascade of Cho 2021: a 3D U-Net finds lesions, and a 2D U-Net outlines each on an enlarged crop."""

from pathlib import Path

import cc3d
import numpy as np
import torch
from scipy.cluster.vq import kmeans
from torch import nn

from bmcad.imaging.volume import Array, Box, Grid, Volume, bounding_box, grown
from bmcad.segmentation.candidates import MIN_VOLUME_MM3, OUTSIDE
from bmcad.segmentation.dense_unet import DenseUNet
from bmcad.segmentation.device import precision
from bmcad.segmentation.foreign import within_brain
from bmcad.segmentation.kernel_unet import KernelUNet
from bmcad.segmentation.model import Scan
from bmcad.segmentation.native import for_inference
from bmcad.segmentation.network import CEILING
from bmcad.segmentation.preprocess import SPACING_MM
from bmcad.segmentation.stored import Card, model_name, read_model

CUBE_SIDE = 192
BRAIN_MASK = "brain-mask"


class Cascade(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.finder = KernelUNet([((3, 3, 3), 16)], dropout=0)
        self.outliner = DenseUNet()


def grey_matter_level(brain: Array) -> float:
    """The middle of three intensity classes, in a brain divided by its median. The paper picks it by hand."""
    sample = brain[::3, ::3, ::3].astype(np.float32)
    levels, _ = kmeans(sample[(sample > 0) & (sample < 1.5)], np.array([0.5, 0.9, 1.15], np.float32))
    return float(np.median(levels))


def crop_around(box: Box, shape: tuple[int, ...]) -> Box:
    """What the outliner sees of a lesion: a square with a margin, on its slices and one more each side."""
    reach = 0.65 * max(part.stop - part.start for part in box[1:]) + 4
    centres = [(part.start + part.stop) / 2 for part in box[1:]]
    square = (slice(round(centre - reach), round(centre + reach)) for centre in centres)
    return grown((slice(box[0].start - 1, box[0].stop + 1), *square), 0, shape)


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
        self.network = read_model(folder, Cascade()).to(device).eval()
        self.name, self.point, self.device = model_name(folder, card), card.point, device
        self.finder = for_inference(self.network.finder, device)
        own = folder / BRAIN_MASK
        self.masker = read_model(own, DenseUNet()).to(device).eval() if own.exists() else None

    def logits(self, scan: Scan) -> Volume:
        brain = (Scan(scan.head, brain_mask(self.masker, scan.head)) if self.masker else scan).brain
        brain = brain.with_voxels(np.minimum(brain.voxels / grey_matter_level(brain.voxels), CEILING))
        found = self._find(brain)
        labels = cc3d.connected_components(cc3d.dust(found > 0, MIN_VOLUME_MM3))
        # A spot too weak to be kept is not worth the outliner's time, and keeps the finder's outline.
        strong = np.unique(labels[(labels > 0) & (found >= self.point.keep_logit)])
        logits, boxes = np.where(np.isin(labels, strong), -0.5, found), cc3d.statistics(labels)["bounding_boxes"]
        for label in strong:
            box = crop_around(boxes[label], found.shape)
            outline = self.network.outliner.outline(torch.from_numpy(brain.voxels[box] / CEILING)).numpy()
            logits[box] = np.maximum(logits[box], _own_part(outline, labels[box] == label, found[box]))
        return within_brain(brain.with_voxels(logits), scan)

    @torch.inference_mode()
    def _find(self, brain: Volume) -> Array:
        """The brain's longest side fills the cube, and zeros pad the others."""
        tight = brain.grid.crop(bounding_box(brain.voxels > 0))
        scale = max(tight.shape) / CUBE_SIDE
        origin = tight.to_lps((np.array(tight.shape) - 1 - scale * (CUBE_SIDE - 1)) / 2)
        cube = brain.resample(Grid.build([CUBE_SIDE] * 3, tight.affine[:3, :3] * scale, origin))
        image = torch.from_numpy(cube.voxels)[None, None].to(self.device, precision(self.device))
        logits = self.finder(image.to(memory_format=torch.channels_last_3d))[0, 0].cpu().numpy()
        found = cube.with_voxels(logits).resample(brain.grid, outside=OUTSIDE).voxels
        return np.where(brain.voxels > 0, found, np.float32(OUTSIDE))


def _own_part(outline: Array, seed: Array, found: Array) -> Array:
    """The outlines that touch the finder's spot, scaled to its peak, so that the finder decides what is kept."""
    parts = cc3d.connected_components(outline > 0)
    own = np.isin(parts, parts[seed]) & (parts > 0)
    scale = found[seed].max() / outline[own].max() if own.any() else 1
    return np.where(own, outline * scale, np.where(parts > 0, OUTSIDE, np.minimum(outline * scale, 0)))
