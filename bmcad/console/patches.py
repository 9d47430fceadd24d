"""An outline as the viewer draws and edits it: signed bytes in a box of its grid, positive inside."""

from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy import ndimage

from bmcad.errors import BmcadError
from bmcad.imaging.boxes import bounding_box
from bmcad.imaging.components import LEVEL_SET_MARGIN
from bmcad.imaging.measure import on_grid
from bmcad.imaging.volume import Grid, Volume

DEEPEST = 127
PER_VOXEL = 64
"""How much the value rises with each voxel from the edge. The viewer's brush has the same slope."""

type Index = Annotated[int, Field(ge=0)]


class Patch(BaseModel):
    model_config = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex")

    origin: tuple[Index, Index, Index]
    shape: tuple[Index, Index, Index]
    values: bytes

    @classmethod
    def of(cls, level_set: Volume, grid: Grid) -> Self | None:
        """None where it lies outside the grid."""
        box, inside = on_grid(level_set, grid)
        if not inside.any():
            return None
        depth = np.abs(level_set.resample(grid.crop(box), outside=float(level_set.voxels.min())).voxels)
        beside_the_edge = ndimage.binary_dilation(inside) & ~ndimage.binary_erosion(inside)
        per_voxel = 2 * max(float(np.median(depth[beside_the_edge])), 1e-6)
        values = np.where(inside, 1, -1) * np.clip(np.rint(depth * PER_VOXEL / per_voxel), 1, DEEPEST)
        tight = bounding_box(inside, LEVEL_SET_MARGIN)
        part = values[tight].astype(np.int8)
        first, second, third = (outer.start + inner.start for outer, inner in zip(box, tight, strict=True))
        return cls(origin=(first, second, third), shape=part.shape, values=part.tobytes())

    def level_set(self, grid: Grid) -> Volume:
        box = tuple(slice(start, start + count) for start, count in zip(self.origin, self.shape, strict=True))
        if grid.crop(box).shape != self.shape or len(self.values) != np.prod(self.shape):
            raise BmcadError("that outline does not fit the exam")
        values = np.frombuffer(self.values, np.int8).reshape(self.shape).astype(np.float32)
        padded = np.pad(values, LEVEL_SET_MARGIN, constant_values=-DEEPEST)
        return Volume(padded / PER_VOXEL, grid.crop(box).padded(LEVEL_SET_MARGIN))
