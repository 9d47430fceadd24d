"""What a network is shown at each step, and how its answer is marked."""

from collections import deque
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from bmcad.segmentation.device import autocast
from bmcad.training.loss import detection_loss
from bmcad.training.patches import Patch, PatchSampler, Site

PATCHES_A_STEP = 6
MISTAKE_LOGIT = -1.0


class Lesson(Protocol):
    layout: torch.memory_format
    mistakes: deque[Site]
    """Saved with each checkpoint; later draws may return to them."""

    def draw(self, rng: Generator) -> Any: ...

    def mark(self, network: nn.Module, batch: Any, device: torch.device) -> tuple[Tensor, list[Site]]:
        """The loss, and the mistakes made."""
        ...


class Detection:
    """Lesions in 3D patches. Each case's intensities are divided by its entry in `levels`, if given."""

    layout = torch.channels_last_3d

    def __init__(self, sampler: PatchSampler, levels: Sequence[float] = ()) -> None:
        self.sampler, self.levels, self.mistakes = sampler, levels, sampler.mistakes

    def draw(self, rng: Generator) -> list[Patch]:
        patches = [self.sampler.draw(rng) for _ in range(PATCHES_A_STEP)]
        return [patch.divided(self.levels[patch.case]) for patch in patches] if self.levels else patches

    def mark(self, network: nn.Module, batch: list[Patch], device: torch.device) -> tuple[Tensor, list[Site]]:
        image, position, lesions, counted, clear = (
            torch.from_numpy(np.stack([getattr(patch, name) for patch in batch])).to(device)
            for name in ("image", "position", "lesions", "counted", "clear")
        )
        inputs = (one.float().to(memory_format=self.layout) for one in (image[:, None], position))
        with autocast(device):
            logits = network(*inputs).flatten(1)
        peaks, places = logits.detach().masked_fill(~clear.flatten(1), -30).max(1)
        return detection_loss(logits, lesions.flatten(1), counted.flatten(1), clear.flatten(1)), [
            (patch.case, patch.source.reshape(-1, 3)[place].tolist())
            for patch, peak, place in zip(batch, peaks.tolist(), places.tolist(), strict=True)
            if peak > MISTAKE_LOGIT
        ]
