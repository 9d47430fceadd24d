"""How another exam shows the place of one exam's outline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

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
    images: Grid
    outlines: Sequence[Volume]


def other_view(level_set: Volume, own: Imaged, other: Imaged, to_other: Array) -> OtherView:
    grid = own.head.grid.crop(own.head.grid.box_around(level_set.grid.corners_lps_mm, REACH_MM))
    there = grid.moved(to_other)
    outlined = _sampled(level_set, grid) > 0
    if not outlined.any():
        return OtherView(0, 0, 0, False, 0)
    in_brain, raw = _sampled(own.inside, grid) > 0.5, _sampled(other.head, there)
    ours, theirs = (
        ndimage.gaussian_filter(voxels / exam.median, SMOOTHING_MM)
        for voxels, exam in ((_sampled(own.head, grid), own), (raw, other))
    )
    distance_mm = ndimage.distance_transform_edt(~outlined, grid.spacing_mm)
    near = in_brain & (distance_mm <= SHELL_MM[1])
    shell, disputed = near & (distance_mm > SHELL_MM[0]), outlined.copy()
    for one in other.outlines:
        disputed &= _sampled(one, there) <= 0

    stripped_away = (raw == 0) & (_sampled(other.inside, there) < 0.5)
    void = near & (theirs < _void_level(other)) & (ours > 2 * VOID_LEVEL) & ~ndimage.binary_dilation(stripped_away)
    void &= ndimage.binary_erosion(in_brain, iterations=2)
    return OtherView(
        disputed=round(float(disputed.sum() / outlined.sum()), 3),
        still_enhancing=_contrast_kept(ours, theirs, disputed, shell),
        shared_enhancing=_contrast_kept(ours, theirs, outlined & ~disputed, shell),
        has_no_signal=bool(
            void.sum() * grid.voxel_mm3 >= LEAST_VOID_MM3 or stripped_away[outlined].mean() > CUT_OFF_SHARE
        ),
        lost_to_slices_mm=_lost_to_slices_mm(level_set, own.images, other.images.moved(np.linalg.inv(to_other))),
    )


def _sampled(volume: Volume, grid: Grid) -> Array:
    """Zero beyond the volume."""
    part = volume.crop(volume.grid.box_around(grid.corners_lps_mm, margin_mm=2))
    return part.resample(grid).voxels if part.voxels.size else np.zeros(grid.shape, np.float32)


def _void_level(exam: Imaged) -> float:
    sparse = np.s_[::4, ::4, ::4]
    fluid = np.quantile(exam.head.voxels[sparse][exam.inside.voxels[sparse]], FLUID_QUANTILE) / exam.median
    return min(VOID_LEVEL, VOID_OF_FLUID * float(fluid))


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
    if other.spacing_mm.max() <= own.spacing_mm.max():
        return 0
    slices = other.crop(other.box_around(level_set.grid.corners_lps_mm))
    long_axis_mm = measure(level_set).long_axis_mm
    if 0 in slices.shape:
        return round(long_axis_mm, 1)
    across = np.eye(3)[slices.spacing_mm.argmax()]
    offsets = (np.arange(SLAB_SAMPLES) + 0.5) / SLAB_SAMPLES - 0.5
    layers = (Grid.build(slices.shape, slices.affine[:3, :3], slices.to_lps(offset * across)) for offset in offsets)
    filled = np.mean([_sampled(level_set, layer) > 0 for layer in layers], axis=0, dtype=np.float32)
    as_shown_mm = measure(Volume(filled - 0.5, slices)).long_axis_mm if filled.max() > 0.5 else 0
    return round(max(long_axis_mm - as_shown_mm, 0), 1)
