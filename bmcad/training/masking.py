"""The `brain-mask` recipe: the cascade's 2D network, on scans whose mask is the brain."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bmcad.progress import Progress, counted
from bmcad.segmentation.cascade import axial_slices, brain_mask
from bmcad.segmentation.dense_unet import DenseUNet
from bmcad.segmentation.stored import Card, save_model
from bmcad.training.datasets import LabelledScan
from bmcad.training.loop import Schedule, fit
from bmcad.training.slices import Outlining, head_slices


def train_brain_mask(
    split: dict[str, list[LabelledScan]],
    card: Card,
    schedule: Schedule,
    out: Path,
    device: torch.device,
    progress: Progress,
) -> dict[str, Any] | None:
    """It has no threshold to choose, so it learns from the validation patients too."""
    heads = []
    for scan in counted(split["train"] + split["validation"], "Preparing scans", progress):
        image, labels = scan.read()
        slices = axial_slices(image)
        mask = labels.with_voxels(labels.voxels > 0).resample(slices.grid)
        heads.append(np.stack([slices.voxels, mask.voxels]).astype(np.float16))
    network = DenseUNet()
    network.start_from_imagenet()
    lesson = Outlining(partial(head_slices, heads))
    fit(network, lesson, schedule, out / "work/checkpoint.pt", device, partial(progress, "Training"))
    save_model(out, card, network.eval())

    dices = {}
    for scan in counted(split["test"], "Scoring", progress):
        image, labels = scan.read()
        found, true = brain_mask(network, image).resample(image.grid).voxels > 0.5, labels.voxels > 0
        dices[scan.name] = float(2 * (found & true).sum() / max(found.sum() + true.sum(), 1))
    return {"brain_dice": dices} if dices else None
