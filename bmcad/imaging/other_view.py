"""How another exam shows the place of one exam's outline."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from bmcad.imaging.boxes import bounding_box
from bmcad.imaging.filters import smoothed
from bmcad.imaging.measure import measure
from bmcad.imaging.volume import Array, Grid, Volume

REACH_MM = 6
SHELL_MM = (1.5, 5)
SMOOTHING_MM = 0.7
LEAST_VOXELS = 4
LEAST_LIFT = 0.1
VOID_LEVEL = 0.15
"""Both in multiples of the brain's median."""
VOID_OF_FLUID = 0.6
"""Where fluid itself is that dark, a void must be darker still."""
FLUID_QUANTILE = 0.03
LEAST_VOID_MM3 = 25
CUT_OFF_SHARE = 0.5
SLAB_SAMPLES = 7
SAME_STEP_MM = 1e-3


@dataclass(frozen=True)
class OtherView:
    disputed: float
    """The share of the outline that the other exam does not outline."""
    still_enhancing: float
    """How much of that part's contrast the other exam has all the same: 1 is all, 0 is none."""
    shared_enhancing: float
    """The same for the part that both outline."""
    has_no_signal: bool
    lost_to_slices_mm: float
    """How much shorter the long axis would read on the other exam's slices."""


@dataclass(frozen=True, eq=False)
class Imaged:
    """One exam, in its own patient coordinates."""

    head: Volume
    """In any units, with the brain's median at `median`."""
    median: float
    inside: Volume
    """True in the brain, on the head's grid."""
    images: Grid
    outlines: Sequence[Volume]

    @cached_property
    def void_level(self) -> float:
        sparse = np.s_[::4, ::4, ::4]
        fluid = np.quantile(self.head.voxels[sparse][self.inside.voxels[sparse]], FLUID_QUANTILE) / self.median
        return min(VOID_LEVEL, VOID_OF_FLUID * float(fluid))

    def outlines_near(self, grid: Grid) -> list[Volume]:
        """Those whose box, along the patient's axes, meets the grid's."""
        low, high = _reach_lps_mm(grid)
        is_near = ((self._reaches[:, 0] <= high) & (self._reaches[:, 1] >= low)).all(1)
        return list(itertools.compress(self.outlines, is_near))

    @cached_property
    def _reaches(self) -> Array:
        return np.reshape([_reach_lps_mm(one.grid) for one in self.outlines], (-1, 2, 3))


def _reach_lps_mm(grid: Grid) -> tuple[Array, Array]:
    margin_mm = grid.spacing_mm.max()
    return grid.corners_lps_mm.min(0) - margin_mm, grid.corners_lps_mm.max(0) + margin_mm


def other_view(level_set: Volume, own: Imaged, other: Imaged, to_other: Array) -> OtherView:
    box = own.head.grid.box_around(level_set.grid.corners_lps_mm, REACH_MM)
    grid = own.head.grid.crop(box)
    there = grid.moved(to_other)
    outlined = level_set.resample(grid).voxels > 0
    if not outlined.any():
        return OtherView(0, 0, 0, False, 0)
    in_brain, raw = own.inside.voxels[box], other.head.resample(there).voxels
    ours = smoothed(own.head.voxels[box], SMOOTHING_MM) / own.median
    theirs = smoothed(raw, SMOOTHING_MM) / other.median
    distance_mm = ndimage.distance_transform_edt(~outlined, grid.spacing_mm)
    near = in_brain & (distance_mm <= SHELL_MM[1])
    shell, disputed = near & (distance_mm > SHELL_MM[0]), outlined.copy()
    tight = bounding_box(outlined)
    tight_there = there.crop(tight)
    for one in other.outlines_near(tight_there):
        disputed[tight] &= one.resample(tight_there).voxels <= 0

    stripped_away = raw == 0
    if stripped_away.any():
        stripped_away &= other.inside.resample(there).voxels < 0.5
    void = near & (theirs < other.void_level) & (ours > 2 * VOID_LEVEL)
    if void.any():
        void &= ndimage.binary_erosion(in_brain, iterations=2) & ~ndimage.binary_dilation(stripped_away)
    return OtherView(
        disputed=round(float(disputed.sum() / outlined.sum()), 3),
        still_enhancing=_contrast_kept(ours, theirs, disputed, shell),
        shared_enhancing=_contrast_kept(ours, theirs, outlined & ~disputed, shell),
        has_no_signal=bool(
            void.sum() * grid.voxel_mm3 >= LEAST_VOID_MM3 or stripped_away[outlined].mean() > CUT_OFF_SHARE
        ),
        lost_to_slices_mm=_lost_to_slices_mm(level_set, own.images, other.images.moved(np.linalg.inv(to_other))),
    )


def _contrast_kept(ours: Array, theirs: Array, part: Array, shell: Array) -> float:
    if not shell.any():
        return 0
    our_lift, their_lift = ours - np.median(ours[shell]), theirs - np.median(theirs[shell])
    enhancing = part & (our_lift > LEAST_LIFT)
    if enhancing.sum() < LEAST_VOXELS:
        return 0
    return round(float(their_lift[enhancing].sum() / our_lift[enhancing].sum()), 3)


def _lost_to_slices_mm(level_set: Volume, own: Grid, other: Grid) -> float:
    """A thick slice shows a lesion where that fills most of its thickness."""
    if other.spacing_mm.max() <= own.spacing_mm.max() + SAME_STEP_MM:
        return 0
    slices = other.crop(other.box_around(level_set.grid.corners_lps_mm))
    long_axis_mm = measure(level_set).long_axis_mm
    if 0 in slices.shape:
        return round(long_axis_mm, 1)
    across = np.eye(3)[slices.spacing_mm.argmax()]
    offsets = (np.arange(SLAB_SAMPLES) + 0.5) / SLAB_SAMPLES - 0.5
    layers = (Grid.build(slices.shape, slices.affine[:3, :3], slices.to_lps(offset * across)) for offset in offsets)
    filled = np.mean([level_set.resample(layer).voxels > 0 for layer in layers], axis=0, dtype=np.float32)
    as_shown_mm = measure(Volume(filled - 0.5, slices)).long_axis_mm if filled.max() > 0.5 else 0
    return round(max(long_axis_mm - as_shown_mm, 0), 1)
