"""Training cases, packed small so that they can travel to a GPU machine."""

import io
import lzma
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bmcad.imaging.boxes import Array

BYTES_PER_ROOT = 100
"""Intensities are stored as square roots, which leaves steps of 2 % at the brain's median."""


@dataclass(frozen=True, eq=False)
class Case:
    image: Array
    """The upright brain as multiples of its median, and zero outside. Its voxels are the scan's, or 1 mm if finer."""
    labels: Array
    """0, LESION, or UNSURE where the loss has no opinion."""
    spacing_mm: Array

    def save(self, path: Path) -> None:
        levels = np.ceil(BYTES_PER_ROOT * np.sqrt(self.image) - 0.5).clip(self.image > 0, 255).astype(np.uint8)
        # Differences between neighbours compress far better than the levels do.
        steps = np.diff(levels, axis=2, prepend=np.uint8(0))
        archive, partial = io.BytesIO(), path.with_suffix(".part")
        np.savez(archive, steps=steps, labels=self.labels, spacing_mm=self.spacing_mm)
        partial.write_bytes(lzma.compress(archive.getvalue(), preset=1))
        partial.replace(path)

    @classmethod
    def load(cls, path: Path) -> Case:
        with np.load(io.BytesIO(lzma.decompress(path.read_bytes()))) as arrays:
            levels = np.cumsum(arrays["steps"], axis=2, dtype=np.uint8)
            return cls((levels / np.float32(BYTES_PER_ROOT)) ** 2, arrays["labels"], arrays["spacing_mm"])
