"""Objectives for the cascade's 2D network: enlarged crops of lesions, and axial slices of heads."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from bmcad.imaging.boxes import Array, bounding_box
from bmcad.segmentation.device import autocast
from bmcad.segmentation.networks.dense_unet import crop_around, resized
from bmcad.segmentation.networks.detector import CEILING
from bmcad.training.loss import soft_dice
from bmcad.training.objectives import Outcome, overlap
from bmcad.training.patches import Patch, Place

type Slices = Callable[[Generator], Iterator[Array]]
"""Endless slices, each an image stacked on its mask."""


class Outlining:
    layout = torch.channels_last

    def __init__(self, training: Slices, validation: Slices) -> None:
        self.training, self.validation = training, validation

    def draw(self, rng: Generator, count: int, mistakes: Sequence[Place]) -> Array:
        return _batch(self.training(rng), count)

    def draw_validation(self, rng: Generator, count: int) -> Array:
        return _batch(self.validation(rng), count)

    def loss(self, network: nn.Module, batch: Array, device: torch.device) -> Outcome:
        images, masks = torch.as_tensor(batch).to(device).unbind(1)
        with autocast(device):
            logits: Tensor = network(images)
        loss = soft_dice(logits, masks) + functional.binary_cross_entropy_with_logits(logits, masks)
        return Outcome(loss, overlap(logits > 0, masks > 0.5))


def _batch(slices: Iterator[Array], count: int) -> Array:
    return torch.stack([resized(torch.from_numpy(pair)) for pair in islice(slices, count)]).numpy()


def lesion_crops(draw: Callable[[Generator], Patch], rng: Generator) -> Iterator[Array]:
    """One slice of each lesion in each patch. Boxes are jittered, as the finder's will be."""
    while True:
        patch = draw(rng)
        pair = np.stack([patch.image / CEILING, patch.lesions > 0])
        for label in np.unique(patch.lesions[patch.lesions > 0]):
            moves = rng.integers(-1, 2, (3, 2))
            tight = bounding_box(patch.lesions == label)
            box = [slice(s.start - a, max(s.stop + b, s.start - a + 1)) for s, (a, b) in zip(tight, moves, strict=True)]
            crop = pair[:, *crop_around(tuple(box), patch.image.shape)]
            yield crop[:, rng.integers(crop.shape[1])]


def head_slices(heads: Sequence[Array], rng: Generator) -> Iterator[Array]:
    """From stacks of (slices, brain mask): mirrored, turned, shifted, scaled and with other contrast."""
    while True:
        head = heads[int(rng.integers(len(heads)))]
        pair = torch.from_numpy(head[None, :, rng.integers(head.shape[1])]).float()
        angle, scale, mirror = rng.normal(0, 0.15), rng.uniform(0.85, 1.15), rng.choice([-1, 1])
        cos, sin, (right, down) = scale * np.cos(angle), scale * np.sin(angle), rng.uniform(-0.1, 0.1, 2)
        move = torch.tensor([[[mirror * cos, -sin, right], [mirror * sin, cos, down]]], dtype=torch.float32)
        grid = functional.affine_grid(move, list(pair.shape), align_corners=False)
        image, mask = functional.grid_sample(pair, grid, align_corners=False)[0].numpy()
        yield np.stack([image ** rng.uniform(0.7, 1.4), mask])
