"""The training loop. It needs only torch and numpy, and resumes from its last checkpoint."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from bmcad.segmentation.device import autocast
from bmcad.training.loss import detection_loss
from bmcad.training.patches import Patch, PatchSampler, Site

CHECKPOINT_SECONDS = 60
WARM_UP_STEPS = 100
MISTAKE_LOGIT = -1.0
SETTLING_BATCHES = 150


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int = 6
    rate: float = 1.0
    """Scales both optimisers' learning rates."""
    seed: int = 0

    def factor(self, step: int) -> float:
        return self.rate * min((step + 1) / WARM_UP_STEPS, 1, (self.steps - step) / (0.7 * self.steps))


class _Optimiser:
    """Muon for the weights of inner convolutions, AdamW for the rest."""

    def __init__(self, network: nn.Module) -> None:
        self.kernels = [p for p in network.parameters() if p.ndim == 5 and min(p.shape[:2]) > 8]
        # torch's Muon takes only matrices, so it gets views that share the kernels' memory.
        self.matrices = [p.detach().permute(0, 2, 3, 4, 1).view(len(p), -1) for p in self.kernels]
        others = [p for p in network.parameters() if not any(p is kernel for kernel in self.kernels)]
        self.parts = [
            torch.optim.Muon(self.matrices, lr=0.015, weight_decay=0.02),
            torch.optim.AdamW(others, lr=0.003, weight_decay=0.0),
        ]

    def step(self, factor: float) -> None:
        for kernel, matrix in zip(self.kernels, self.matrices, strict=True):
            assert kernel.grad is not None
            matrix.grad = kernel.grad.permute(0, 2, 3, 4, 1).reshape(matrix.shape)
        for part in self.parts:
            part.param_groups[0]["lr"] = part.defaults["lr"] * factor
            part.step()


def fit(
    network: nn.Module,
    sampler: PatchSampler,
    schedule: Schedule,
    checkpoint: Path,
    device: torch.device,
    on_step: Callable[[int, float], None],
) -> None:
    network.to(device, memory_format=torch.channels_last_3d).train()  # type: ignore[call-overload]
    optimiser = _Optimiser(network)
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device, weights_only=True)
        network.load_state_dict(state["network"])
        for part, saved in zip(optimiser.parts, state["optimisers"], strict=True):
            part.load_state_dict(saved)
        sampler.mistakes.extend(state["mistakes"])
        done = state["done"]

    def draw(step: int) -> list[Patch]:
        rng = np.random.default_rng([schedule.seed, step])
        return [sampler.draw(rng) for _ in range(schedule.batch)]

    saved_at = time.monotonic()
    patches = draw(done)
    with _one_core_spared(), ThreadPoolExecutor(1) as background:
        for step in range(done, schedule.steps):
            coming = background.submit(draw, step + 1)
            loss, mistakes = _learn(network, patches, device)
            optimiser.step(schedule.factor(step))
            patches = coming.result()
            sampler.mistakes.extend(mistakes)
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS or step + 1 == schedule.steps:
                state = {
                    "network": network.state_dict(),
                    "optimisers": [part.state_dict() for part in optimiser.parts],
                    "mistakes": list(sampler.mistakes),
                    "done": step + 1,
                }
                torch.save(state, checkpoint.with_suffix(".part"))
                checkpoint.with_suffix(".part").replace(checkpoint)
                saved_at = time.monotonic()
            on_step(step + 1, loss)
        count = min(SETTLING_BATCHES, schedule.steps)
        _settle_batch_norm(network, background.map(draw, range(count)), device)


@contextmanager
def _one_core_spared() -> Iterator[None]:
    """Patches are drawn on a core of their own while the network learns."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(threads - 1, 1))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _stacked(patches: list[Patch], name: str, device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack([getattr(patch, name) for patch in patches])).to(device)


def _forward(network: nn.Module, patches: list[Patch], device: torch.device) -> Tensor:
    inputs = _stacked(patches, "image", device)[:, None], _stacked(patches, "position", device)
    with autocast(device):
        return network(*(one.float().to(memory_format=torch.channels_last_3d) for one in inputs)).flatten(1)


@torch.no_grad()
def _settle_batch_norm(network: nn.Module, batches: Iterable[list[Patch]], device: torch.device) -> None:
    """Training leaves the statistics of its last few batches, which shift every logit by chance."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm3d):
            layer.reset_running_stats()
            layer.momentum = None
        elif isinstance(layer, nn.Dropout):
            layer.eval()
    for patches in batches:
        _forward(network, patches, device)


def _learn(network: nn.Module, patches: list[Patch], device: torch.device) -> tuple[float, list[Site]]:
    """Take the gradient on one batch, and list where the network saw lesions that are not there."""
    logits = _forward(network, patches, device)
    lesions, counted, clear = (_stacked(patches, name, device).flatten(1) for name in ("lesions", "counted", "clear"))
    loss = detection_loss(logits, lesions, counted, clear)
    network.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(network.parameters(), 2.0)
    peaks, places = logits.detach().masked_fill(~clear, -30).max(1)
    return loss.item(), [
        (patch.case, patch.source.reshape(-1, 3)[place].tolist())
        for patch, peak, place in zip(patches, peaks.tolist(), places.tolist(), strict=True)
        if peak > MISTAKE_LOGIT
    ]
