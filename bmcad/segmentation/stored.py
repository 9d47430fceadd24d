"""Models that bmcad trained: a folder with `weights.safetensors` and `model.json`."""

import hashlib
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import nn

from bmcad.errors import BmcadError
from bmcad.segmentation.model import OperatingPoint
from bmcad.segmentation.networks.architectures import build_network

CARD, WEIGHTS = "model.json", "weights.safetensors"


class Card(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    architecture: Literal["two-step", "detector", "kernel-unet", "cascade", "brain-mask"]
    arguments: dict[str, Any] = {}
    preprocessing: str = "brain-masked, 1 mm, divided by the median, clipped to 0-4"
    """For people: the architecture decides what is done."""
    point: OperatingPoint = OperatingPoint()
    training: dict[str, Any] = {}


def save_model(folder: Path, card: Card, network: nn.Module) -> None:
    """Kernels are stored in half precision, which halves the file."""
    state = {
        name: (one.half() if one.ndim > 1 else one).cpu().contiguous() for name, one in network.state_dict().items()
    }
    (folder / WEIGHTS).write_bytes(save(state))
    save_card(folder, card)


def save_card(folder: Path, card: Card) -> None:
    (folder / CARD).write_text(card.model_dump_json(indent=2) + "\n")


def read_card(folder: Path) -> Card:
    try:
        return Card.model_validate_json((folder / CARD).read_bytes())
    except (OSError, ValidationError) as error:
        raise BmcadError(f"the model in {folder} cannot be loaded: {error}") from error


def read_network(folder: Path) -> nn.Module:
    card = read_card(folder)
    try:
        network = build_network(card.architecture, card.arguments)
        network.load_state_dict(load((folder / WEIGHTS).read_bytes()))
    except (OSError, SafetensorError, RuntimeError, TypeError, ValueError) as error:
        raise BmcadError(f"the model in {folder} cannot be loaded: {error}") from error
    return network


def model_name(folder: Path, card: Card) -> str:
    """It changes with the weights, so that a report names the model that made it."""
    return f"{card.name} {hashlib.sha256((folder / WEIGHTS).read_bytes()).hexdigest()[:8]}"
