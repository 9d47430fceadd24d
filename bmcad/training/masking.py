"""The `brain-mask` recipe: the cascade's 2D network, on scans whose mask is the brain."""

from functools import partial
from typing import Any

import numpy as np
import torch

from bmcad.imaging.boxes import Array
from bmcad.progress import Progress, counted
from bmcad.segmentation.backends.cascade import axial_slices, brain_mask
from bmcad.segmentation.networks.dense_unet import DenseUNet
from bmcad.segmentation.stored import Card, save_model
from bmcad.training.cache import Cache
from bmcad.training.labelled import LabelledScan
from bmcad.training.loop import Schedule, fit
from bmcad.training.recipes import TUNING_RATE, Recipe
from bmcad.training.slices import Outlining, head_slices
from bmcad.training.splits import Split, joined


def train_brain_mask(
    split: Split, card: Card, cache: Cache, recipe: Recipe, seed: int, device: torch.device, progress: Progress
) -> dict[str, Any] | None:
    training, validation = (
        partial(head_slices, [_stacked(scan) for scan in counted(joined(sets), f"Preparing {part} scans", progress)])
        for part, sets in (("training", split.train), ("validation", split.validation))
    )
    torch.manual_seed(seed)
    network, schedule = DenseUNet(), Schedule(recipe.steps, recipe.batch, TUNING_RATE, seed)
    network.start_from_imagenet()
    fit(network, Outlining(training, validation), schedule, cache.checkpoint(""), device, partial(progress, "Training"))
    save_model(cache.folder.parent, card, network.eval())

    dices = {}
    for scan in counted(joined(split.test), "Scoring", progress):
        image, labels = scan.read()
        found, true = brain_mask(network, image).resample(image.grid).voxels > 0.5, labels.voxels > 0
        dices[scan.name] = float(2 * (found & true).sum() / max(int(found.sum() + true.sum()), 1))
    return {"brain_dice": dices} if dices else None


def _stacked(scan: LabelledScan) -> Array:
    image, labels = scan.read()
    slices = axial_slices(image)
    mask = labels.with_voxels(labels.voxels > 0).resample(slices.grid)
    return np.stack([slices.voxels, mask.voxels]).astype(np.float16)
