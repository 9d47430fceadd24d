"""What a network is shown at each step, and the loss on its answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from bmcad.imaging.boxes import Array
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


class Patches(NamedTuple):
    """Each field of `Patch`, stacked. They may arrive as tensors."""

    image: Array
    position: Array
    lesions: Array
    counted: Array
    clear: Array
    brain: Array
    steps_mm: Array
    corner_mm: Array

    @classmethod
    def of(cls, patches: Sequence[Patch]) -> Patches:
        return cls(*(np.stack([getattr(patch, name) for patch in patches]) for name in cls._fields))

    def place_of(self, patch: int, flat_index: int) -> Place:
        index = np.unravel_index(flat_index, self.image.shape[1:])
        place_mm = np.asarray(self.steps_mm)[patch] @ index + np.asarray(self.corner_mm)[patch]
        return int(self.brain[patch]), place_mm.tolist()


class Finding:
    """Lesions in 3D patches. A model of several networks answers with a channel for each."""

    layout = torch.channels_last_3d

    def __init__(self, training: PatchSampler, validation: PatchSampler) -> None:
        self.training, self.validation = training, validation

    def draw(self, rng: Generator, count: int, mistakes: Sequence[Place]) -> Patches:
        return Patches.of([self.training.draw(rng, mistakes[index] if mistakes else None) for index in range(count)])

    def draw_validation(self, rng: Generator, count: int) -> Patches:
        return Patches.of([self.validation.draw_plain(rng, rng.choice(VALIDATION_SITES)) for _ in range(count)])

    def loss(self, network: nn.Module, batch: Patches, device: torch.device) -> Outcome:
        def moved(values: Array) -> Tensor:
            return torch.as_tensor(values).to(device, non_blocking=True)

        inputs = (moved(one).to(memory_format=self.layout) for one in (batch.image[:, None], batch.position))
        lesions, counted, clear = (moved(one).flatten(1) for one in (batch.lesions, batch.counted, batch.clear))
        with autocast(device):
            answers = network(*inputs).flatten(2).unbind(1)
        loss = torch.stack([detection_loss(logits, lesions, counted, clear) for logits in answers]).mean()
        averaged = torch.stack(answers).detach().mean(0)
        peaks, places = false_peaks(averaged, clear)
        mistakes = [
            batch.place_of(patch, place)
            for patch, (peak, place) in enumerate(zip(peaks.tolist(), places.tolist(), strict=True))
            if MISTAKE_LOGITS[0] < peak < MISTAKE_LOGITS[1]
        ]
        return Outcome(loss, overlap((averaged > 0) & counted, lesions > 0), mistakes)
