"""Train the network that names places: fit an atlas to each brain, and learn the labels that it carries over.

Usage, in a checkout: python -m bmcad.training.places ATLAS_FOLDER SCANS_FOLDER OUT.safetensors [STEPS]
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import save_file
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from bmcad.imaging.places import NAMES
from bmcad.memory import reuse_freed_memory
from bmcad.segmentation.device import autocast, pick_device
from bmcad.segmentation.locator import framed
from bmcad.segmentation.model import Scan
from bmcad.segmentation.networks.place_net import SHAPE, PlaceNet, coordinates
from bmcad.training.atlas import Atlas
from bmcad.training.datasets import find_scans

STEPS = 3000
RATE = 4e-3
TURN_DEGREES = (5, 4, 10)
"""The deviations of turns about the array's axes: yaw, roll, and the tilt with which slices are planned."""
STRETCH, SHIFT, BEND = 0.05, 0.02, 0.02
SHADING, GAMMA, NOISE = 0.08, 0.3, 0.03
MM_PER_UNIT_OF_LOSS = 8

type Example = tuple[Tensor, Tensor]
"""A brain, and where each of its voxels lies in the atlas."""


def train_places(atlas: Atlas, examples: Sequence[Example], steps: int, seed: int = 0) -> PlaceNet:
    torch.manual_seed(seed)
    rng, device = np.random.default_rng(seed), pick_device()
    network = PlaceNet(len(NAMES)).to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), RATE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=steps, pct_start=0.1)
    for step in range(steps):
        brain, places, left_mm = (
            one.to(device) for one in _varied(atlas, examples[int(rng.integers(len(examples)))], rng)
        )
        with autocast(device):
            logits, predicted_mm = network(brain)
        # A lesion's centre may lie just outside the mask.
        near = functional.max_pool3d(brain, 4, 2, 1)[:, 0] > 0
        loss = functional.cross_entropy(logits, places, reduction="none")[near].mean()
        loss += (predicted_mm - left_mm)[:, 0][near].abs().mean() / MM_PER_UNIT_OF_LOSS
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 200 == 0:
            print(f"Step {step} of {steps}: loss {loss.item():.3f}", flush=True)
    return network.cpu()


def _varied(atlas: Atlas, example: Example, rng: Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Turned, bent, perhaps mirrored, and as another scanner might show it; with its labels."""

    def smooth(channels: int, deviation: float) -> Tensor:
        return functional.interpolate(deviation * torch.randn(1, channels, 4, 5, 4), SHAPE, mode="trilinear")

    brain, in_atlas = example
    mirror, size = int(rng.choice([-1, 1])), np.diag(SHAPE)
    turn = Rotation.from_rotvec(rng.normal(0, TURN_DEGREES), degrees=True).as_matrix()
    matrix = np.linalg.inv(size) @ turn @ size @ np.diag(np.exp(rng.normal(0, STRETCH, 3)) * (1, 1, mirror))
    moved = (coordinates()[None] + smooth(3, BEND)).movedim(1, -1) @ torch.from_numpy(matrix.T).float()
    grid = (moved + SHIFT * torch.randn(3)).flip(-1)
    brain = functional.grid_sample(brain, grid, align_corners=False)
    brain = brain ** float(np.exp(rng.normal(0, GAMMA))) * (1 + smooth(1, SHADING) + NOISE * torch.randn(SHAPE))
    coarse = functional.avg_pool3d(grid.movedim(-1, 1), 2).movedim(1, -1)
    where = functional.grid_sample(in_atlas.movedim(-1, 1), coarse, padding_mode="border", align_corners=False).movedim(
        1, -1
    )
    places = functional.grid_sample(atlas.places, where, "nearest", "border", align_corners=False)
    left_mm = functional.grid_sample(atlas.left_mm, where, padding_mode="border", align_corners=False)
    return brain, places[:, 0].long(), mirror * left_mm


def examples_in(atlas: Atlas, folder: Path) -> list[Example]:
    """One skull-stripped scan of each patient."""
    examples = []
    for scan in {scan.patient: scan for scan in find_scans(folder)}.values():
        brain = torch.from_numpy(framed(Scan.stripped(scan.read()[0]).brain).voxels)[None, None]
        examples.append((brain, atlas.fitted_to(brain)))
    return examples


def save_places(network: PlaceNet, path: Path) -> None:
    save_file({name: one.half().contiguous() for name, one in network.state_dict().items()}, path)


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    reuse_freed_memory()
    given = Atlas.read(Path(sys.argv[1]))
    trained = train_places(given, examples_in(given, Path(sys.argv[2])), int(sys.argv[4]) if sys.argv[4:] else STEPS)
    save_places(trained, Path(sys.argv[3]))
