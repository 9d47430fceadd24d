"""Training cases, packed so that the training loop needs only torch and numpy."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LESION = 1
UNSURE = 2


@dataclass(frozen=True, eq=False)
class Case:
    image: Array
    """The normalised brain at 1 mm."""
    labels: Array
    """0, LESION, or UNSURE where the loss has no opinion."""
    depth_mm: Array
    """Distance below the brain's surface; negative outside."""

    def save(self, path: Path) -> None:
        partial = path.with_suffix(".part")
        with partial.open("wb") as file:
            np.savez_compressed(file, **{field.name: getattr(self, field.name) for field in fields(self)})
        partial.replace(path)

    @classmethod
    def load(cls, path: Path) -> "Case":
        with np.load(path) as arrays:
            return cls(**arrays)
