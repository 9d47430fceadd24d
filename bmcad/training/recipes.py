"""The networks that `bmcad train` can make."""

from dataclasses import dataclass
from typing import Any

from bmcad.errors import BmcadError
from bmcad.segmentation.stored import Card

CUBE, THROUGH_SLICES = (3, 3, 3), (3, 1, 1)
PRETRAINED_RATE = 0.3
GREY_MATTER = "brain-masked, 1 mm, divided by the grey matter's level, clipped to 0-4"
SLICES = "axial slices at 2 mm, divided by the 99.5th percentile, clipped to 0-1"


@dataclass(frozen=True)
class Recipe:
    card: Card
    steps: int
    patch: int = 32
    starts_from: str | None = None
    rate: float = 1.0


def _cao(name: str, *arms: Any) -> Recipe:
    return Recipe(Card(name=name, architecture="kernel-unet", arguments={"arms": arms}), steps=4000)


RECIPES = {
    "default": Recipe(Card(name="default", architecture="detector"), steps=12_000, patch=48),
    "fine-tune": Recipe(Card(name="fine-tuned", architecture="detector"), 3000, 48, starts_from="default", rate=0.3),
    "asym-unet": _cao("asym-unet", (CUBE, 1), (THROUGH_SLICES, 15)),
    "sym-unet": _cao("sym-unet", (CUBE, 8), (THROUGH_SLICES, 8)),
    "unet-3x3x3": _cao("unet-3x3x3", (CUBE, 16)),
    "unet-1x1x3": _cao("unet-1x1x3", (THROUGH_SLICES, 16)),
    "unet-2x2x2": _cao("unet-2x2x2", ((2, 2, 2), 16)),
    "unet-3x3x1": _cao("unet-3x3x1", ((1, 3, 3), 16)),
    "cascade": Recipe(Card(name="cascade", architecture="cascade", preprocessing=GREY_MATTER), steps=4000),
    "brain-mask": Recipe(
        Card(name="brain-mask", architecture="brain-mask", preprocessing=SLICES), 200, rate=PRETRAINED_RATE
    ),
}


def recipe_named(name: str) -> Recipe:
    if name not in RECIPES:
        raise BmcadError(f"there is no recipe {name!r}; choose from {', '.join(RECIPES)}")
    return RECIPES[name]
