"""The training loop. It needs only torch and numpy, and resumes from its last checkpoint."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from bmcad.training.lessons import Lesson

CHECKPOINT_SECONDS = 60
WARM_UP_STEPS = 100
SETTLING_BATCHES = 150


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float = 1.0
    """Scales both optimisers' learning rates."""
    seed: int = 0

    def factor(self, step: int) -> float:
        return self.rate * min((step + 1) / WARM_UP_STEPS, 1, (self.steps - step) / (0.7 * self.steps))


class _Optimiser:
    """Muon for the weights of inner 3D convolutions, AdamW for the rest."""

    def __init__(self, network: nn.Module) -> None:
        self.kernels = [p for p in network.parameters() if p.ndim == 5 and min(p.shape[:2]) > 8]
        # torch's Muon takes only matrices, so it gets views that share the kernels' memory.
        self.matrices = [p.detach().permute(0, 2, 3, 4, 1).view(len(p), -1) for p in self.kernels]
        others = [p for p in network.parameters() if not any(p is kernel for kernel in self.kernels)]
        muon = [torch.optim.Muon(self.matrices, lr=0.015, weight_decay=0.02)] if self.matrices else []
        self.parts = [*muon, torch.optim.AdamW(others, lr=0.003, weight_decay=0.0)]

    def step(self, factor: float) -> None:
        for kernel, matrix in zip(self.kernels, self.matrices, strict=True):
            assert kernel.grad is not None
            matrix.grad = kernel.grad.permute(0, 2, 3, 4, 1).reshape(matrix.shape)
        for part in self.parts:
            part.param_groups[0]["lr"] = part.defaults["lr"] * factor
            part.step()


def fit(
    network: nn.Module,
    lesson: Lesson,
    schedule: Schedule,
    checkpoint: Path,
    device: torch.device,
    on_step: Callable[[int, int], None],
) -> None:
    network.to(device, memory_format=lesson.layout).train()  # type: ignore[call-overload]
    optimiser = _Optimiser(network)
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device, weights_only=True)
        network.load_state_dict(state["network"])
        for part, saved in zip(optimiser.parts, state["optimisers"], strict=True):
            part.load_state_dict(saved)
        lesson.mistakes.extend(state["mistakes"])
        done = state["done"]

    def draw(step: int) -> Any:
        return lesson.draw(np.random.default_rng([schedule.seed, step]))

    saved_at = time.monotonic()
    batch = draw(done)
    with _one_core_spared(), ThreadPoolExecutor(1) as background:
        for step in range(done, schedule.steps):
            coming = background.submit(draw, step + 1)
            loss, mistakes = lesson.mark(network, batch, device)
            network.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 2.0)
            optimiser.step(schedule.factor(step))
            batch = coming.result()
            lesson.mistakes.extend(mistakes)
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS or step + 1 == schedule.steps:
                state = {
                    "network": network.state_dict(),
                    "optimisers": [part.state_dict() for part in optimiser.parts],
                    "mistakes": list(lesson.mistakes),
                    "done": step + 1,
                }
                torch.save(state, checkpoint.with_suffix(".part"))
                checkpoint.with_suffix(".part").replace(checkpoint)
                saved_at = time.monotonic()
            on_step(step + 1, schedule.steps)
        count = min(SETTLING_BATCHES, schedule.steps // 8 + 1)
        _settle_batch_norm(network, lesson, background.map(draw, range(count)), device)


@contextmanager
def _one_core_spared() -> Iterator[None]:
    """Batches are drawn on a core of their own while the network learns."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(threads - 1, 1))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@torch.no_grad()
def _settle_batch_norm(network: nn.Module, lesson: Lesson, batches: Iterable[Any], device: torch.device) -> None:
    """Training leaves the statistics of its last few batches, which shift every logit by chance."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d):
            layer.reset_running_stats()
            layer.momentum = None
        elif isinstance(layer, nn.Dropout):
            layer.eval()
    for batch in batches:
        lesson.mark(network, batch, device)
