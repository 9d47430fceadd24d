"""Models that bmcad trained: a folder with `weights.safetensors` and `model.json`."""

import hashlib
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import nn

from bmcad.errors import BmcadError
from bmcad.segmentation.model import OperatingPoint

CARD, WEIGHTS = "model.json", "weights.safetensors"
Network = TypeVar("Network", bound=nn.Module)


class Card(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    architecture: Literal["detector", "kernel-unet", "cascade", "brain-mask"]
    arguments: dict[str, Any] = {}
    preprocessing: str = "brain-masked, 1 mm, divided by the median, clipped to 0-4"
    """For people: the architecture decides what is done."""
    point: OperatingPoint = OperatingPoint()
    training: dict[str, Any] = {}


def save_model(folder: Path, card: Card, network: nn.Module) -> None:
    (folder / WEIGHTS).write_bytes(save({name: one.cpu().contiguous() for name, one in network.state_dict().items()}))
    (folder / CARD).write_text(card.model_dump_json(indent=2) + "\n")


def read_card(folder: Path) -> Card:
    try:
        return Card.model_validate_json((folder / CARD).read_bytes())
    except (OSError, ValidationError) as error:
        raise BmcadError(f"the model in {folder} cannot be loaded: {error}") from error


def read_model(folder: Path, network: Network) -> Network:
    """Fill the network with the folder's weights."""
    try:
        network.load_state_dict(load((folder / WEIGHTS).read_bytes()))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise BmcadError(f"the model in {folder} cannot be loaded: {error}") from error
    return network


def model_name(folder: Path, card: Card) -> str:
    """It changes with the weights, so that a report names the model that made it."""
    return f"{card.name} {hashlib.sha256((folder / WEIGHTS).read_bytes()).hexdigest()[:8]}"
