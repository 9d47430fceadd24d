"""The training loop. It resumes from its last checkpoint."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, default_convert

from bmcad.training.objectives import Objective
from bmcad.training.optimiser import Optimiser
from bmcad.training.patches import Place

CHECKPOINT_SECONDS = 60
WARM_UP_STEPS = 100
DECAY_SHARE = 0.7
"""The last part of the steps, over which the learning rate falls to zero."""
MAX_GRADIENT = 2.0
SETTLING_BATCHES = 100
MISTAKES_KEPT = (50, 1500)
"""The fewest that are worth returning to, and the most that are remembered."""
VALIDATIONS = 10
VALIDATION_BATCHES = 16
DRAWING_NICENESS = 10

type Curve = list[dict[str, float]]
"""The step, and the loss and Dice on the validation patients there."""


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    rate: float
    """Scales both optimisers' learning rates."""
    seed: int

    def factor(self, step: int) -> float:
        return self.rate * min((step + 1) / WARM_UP_STEPS, 1, (self.steps - step) / (DECAY_SHARE * self.steps))

    def validates_after(self, done: int) -> bool:
        return done * VALIDATIONS // self.steps > (done - 1) * VALIDATIONS // self.steps


def fit(
    network: nn.Module,
    objective: Objective,
    schedule: Schedule,
    checkpoint: Path,
    device: torch.device,
    on_step: Callable[[int, int], None],
) -> Curve:
    network.to(device, memory_format=objective.layout).train()  # type: ignore[call-overload]
    optimiser = Optimiser(network)
    mistakes: deque[Place] = deque(maxlen=MISTAKES_KEPT[1])
    curve: Curve = []
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device, weights_only=True)
        network.load_state_dict(state["network"])
        for part, saved in zip(optimiser.parts, state["optimisers"], strict=True):
            part.load_state_dict(saved)
        mistakes.extend(state["mistakes"])
        curve, done = state["curve"], state["done"]

    rng = np.random.default_rng(schedule.seed)
    validation = [
        objective.draw_validation(rng, schedule.batch) for _ in range(min(VALIDATION_BATCHES, schedule.steps))
    ]
    saved_at = time.monotonic()
    for batch in _batches(objective, schedule, range(done, schedule.steps), mistakes, device):
        outcome = objective.loss(network, batch, device)
        network.zero_grad()
        outcome.loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT)
        optimiser.step(schedule.factor(done))
        mistakes.extend(outcome.mistakes)
        done += 1
        if schedule.validates_after(done):
            curve.append({"step": done, **_validate(network, objective, validation, device)})
        if time.monotonic() - saved_at > CHECKPOINT_SECONDS or done == schedule.steps:
            state = {
                "network": network.state_dict(),
                "optimisers": [part.state_dict() for part in optimiser.parts],
                "mistakes": list(mistakes),
                "curve": curve,
                "done": done,
            }
            save_whole(state, checkpoint)
            saved_at = time.monotonic()
        on_step(done, schedule.steps)
    settling = range(min(SETTLING_BATCHES, schedule.steps // 8 + 1))
    _settle_batch_norm(network, objective, _batches(objective, schedule, settling, mistakes, device), device)
    return curve


def save_whole(state: dict[str, Any], path: Path) -> None:
    """A kill leaves the old file or the new one."""
    torch.save(state, path.with_suffix(".part"))
    path.with_suffix(".part").replace(path)


class _Batches(Dataset[Any]):
    def __init__(self, objective: Objective, schedule: Schedule) -> None:
        self.objective, self.schedule = objective, schedule

    def __getitem__(self, order: tuple[int, Sequence[Place]]) -> Any:
        step, mistakes = order
        return self.objective.draw(np.random.default_rng([self.schedule.seed, step]), self.schedule.batch, mistakes)


def _batches(
    objective: Objective, schedule: Schedule, steps: range, mistakes: Sequence[Place], device: torch.device
) -> Iterable[Any]:
    """Drawn ahead, by a process for each core. They are forked, so that all share one copy of the brains."""

    def orders() -> Iterator[tuple[int, Sequence[Place]]]:
        rng = np.random.default_rng([schedule.seed, steps.start])
        for step in steps:
            count = schedule.batch if len(mistakes) >= MISTAKES_KEPT[0] else 0
            yield step, [mistakes[int(rng.integers(len(mistakes)))] for _ in range(count)]

    # Tensors travel through shared memory. A GPU would wait on a pipe; a CPU does not, and containers have little.
    is_gpu = device.type == "cuda"
    return DataLoader(
        _Batches(objective, schedule),
        batch_size=None,
        sampler=orders(),
        num_workers=len(os.sched_getaffinity(0)),
        collate_fn=default_convert if is_gpu else lambda batch: batch,
        pin_memory=is_gpu,
        worker_init_fn=_yield_to_training,
        multiprocessing_context="fork",
    )


def _yield_to_training(_: int) -> None:
    os.nice(DRAWING_NICENESS)


@torch.no_grad()
def _validate(
    network: nn.Module, objective: Objective, batches: Sequence[Any], device: torch.device
) -> dict[str, float]:
    network.eval()
    outcomes = [objective.loss(network, batch, device) for batch in batches]
    network.train()
    both, either = torch.stack([outcome.overlap for outcome in outcomes]).sum(0).tolist()
    loss = torch.stack([outcome.loss for outcome in outcomes]).mean().item()
    return {"loss": round(loss, 4), "dice": round(both / max(either, 1), 4)}


@torch.no_grad()
def _settle_batch_norm(network: nn.Module, objective: Objective, batches: Iterable[Any], device: torch.device) -> None:
    """Training leaves the statistics of its last few batches, which shift every logit by chance."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d):
            layer.reset_running_stats()
            layer.momentum = None
        elif isinstance(layer, nn.Dropout):
            layer.eval()
    for batch in batches:
        objective.loss(network, batch, device)
