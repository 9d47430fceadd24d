"""The models that `bmcad train` can make."""

from dataclasses import dataclass, field
from typing import Any, Literal

from bmcad.errors import BmcadError

CUBE, THROUGH_SLICES = (3, 3, 3), (3, 1, 1)
TUNING_RATE = 0.3
"""Scales the learning rates of a network that starts from trained weights."""
MEDIAN = "brain-masked, 1 mm, divided by the median, clipped to 0-4"
GREY_MATTER = "brain-masked, 1 mm, divided by the grey matter's level, clipped to 0-4"
SLICES = "axial slices at 2 mm, divided by the 99.5th percentile, clipped to 0-1"


@dataclass(frozen=True)
class Stage:
    """The training of a model, or of one of its networks."""

    network: str
    """Its name within the model; empty for the whole model."""
    patch_voxels: int
    tuning_rate: float = TUNING_RATE
    objective: Literal["detection", "outlining"] = "detection"


STAGES = {
    "two-step": (Stage("", 40, tuning_rate=0.15),),
    "detector": (Stage("", 48),),
    "kernel-unet": (Stage("", 32),),
    "cascade": (Stage("finder", 32), Stage("outliner", 48, objective="outlining")),
}


@dataclass(frozen=True)
class Recipe:
    name: str
    architecture: str
    steps: int
    arguments: dict[str, Any] = field(default_factory=dict)
    batch: int = 8
    starts_from: str | None = None
    """A model's name or folder. A cascade takes only its U-Net, as the finder."""
    preprocessing: str = MEDIAN


def _cao(name: str, *arms: Any) -> Recipe:
    return Recipe(name, "kernel-unet", steps=2500, arguments={"arms": arms}, batch=16)


RECIPES = {
    "default": Recipe("default", "two-step", steps=30_000, batch=48),
    "fine-tune": Recipe("fine-tuned", "two-step", steps=1500, starts_from="default"),
    "asym-unet": _cao("asym-unet", (CUBE, 1), (THROUGH_SLICES, 15)),
    "sym-unet": _cao("sym-unet", (CUBE, 8), (THROUGH_SLICES, 8)),
    "unet-3x3x3": _cao("unet-3x3x3", (CUBE, 16)),
    "unet-1x1x3": _cao("unet-1x1x3", (THROUGH_SLICES, 16)),
    "unet-2x2x2": _cao("unet-2x2x2", ((2, 2, 2), 16)),
    "unet-3x3x1": _cao("unet-3x3x1", ((1, 3, 3), 16)),
    "cascade": Recipe("cascade", "cascade", steps=1200, starts_from="default", preprocessing=GREY_MATTER),
    "brain-mask": Recipe("brain-mask", "brain-mask", steps=200, preprocessing=SLICES),
}


def recipe_named(name: str) -> Recipe:
    if name not in RECIPES:
        raise BmcadError(f"there is no recipe {name!r}; choose from {', '.join(RECIPES)}")
    return RECIPES[name]
