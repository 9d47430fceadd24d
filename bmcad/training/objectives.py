"""What a network is shown at each step, and the loss on its answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from bmcad.segmentation.device import autocast
from bmcad.training.loss import detection_loss, false_peaks
from bmcad.training.patches import Patch, PatchSampler, Place

MISTAKE_LOGITS = (-1, 10)
"""False peaks in this range are returned to. A stronger one is mostly a real lesion that the plan left out."""
VALIDATION_SITES = ("lesion", "lesion", "vessel", "brain")


@dataclass(frozen=True, eq=False)
class Outcome:
    loss: Tensor
    overlap: Tensor
    """Twice the voxels that are in both outline and label, and the sum of their sizes: the terms of Dice."""
    mistakes: list[Place] = field(default_factory=list)


class Objective(Protocol):
    layout: torch.memory_format

    def draw(self, rng: Generator, count: int, mistakes: Sequence[Place]) -> Any:
        """A batch. It runs in other processes, so it changes nothing."""
        ...

    def draw_validation(self, rng: Generator, count: int) -> Any: ...

    def loss(self, network: nn.Module, batch: Any, device: torch.device) -> Outcome: ...


def overlap(found: Tensor, truth: Tensor) -> Tensor:
    return torch.stack([2 * (found & truth).sum(), found.sum() + truth.sum()])


class Finding:
    """Lesions in 3D patches."""

    layout = torch.channels_last_3d

    def __init__(self, training: PatchSampler, validation: PatchSampler) -> None:
        self.training, self.validation = training, validation

    def draw(self, rng: Generator, count: int, mistakes: Sequence[Place]) -> list[Patch]:
        return [self.training.draw(rng, mistakes[index] if mistakes else None) for index in range(count)]

    def draw_validation(self, rng: Generator, count: int) -> list[Patch]:
        return [self.validation.draw_plain(rng, rng.choice(VALIDATION_SITES)) for _ in range(count)]

    def loss(self, network: nn.Module, batch: list[Patch], device: torch.device) -> Outcome:
        def stacked(name: str) -> Tensor:
            return torch.from_numpy(np.stack([getattr(patch, name) for patch in batch])).to(device)

        inputs = (one.to(memory_format=self.layout) for one in (stacked("image")[:, None], stacked("position")))
        lesions, counted, clear = (stacked(name).flatten(1) for name in ("lesions", "counted", "clear"))
        with autocast(device):
            logits = network(*inputs).flatten(1)
        peaks, places = false_peaks(logits.detach(), clear)
        mistakes = [
            patch.place_of(place)
            for patch, peak, place in zip(batch, peaks.tolist(), places.tolist(), strict=True)
            if MISTAKE_LOGITS[0] < peak < MISTAKE_LOGITS[1]
        ]
        loss = detection_loss(logits, lesions, counted, clear)
        return Outcome(loss, overlap((logits > 0) & counted, lesions > 0), mistakes)
