"""Voxels with their geometry. Axis order is decided here and nowhere else.

An array is indexed (slice, row, column). Points are DICOM patient coordinates (LPS) in millimetres.
On an upright grid the array's axes run superior, posterior and left.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from bmcad.imaging.arrays import Device, floats, on_device, on_host
from bmcad.imaging.boxes import Array, Box
from bmcad.imaging.filters import weighted
from bmcad.imaging.interpolation import on_any_grid, on_parallel_grid

UPRIGHT = np.eye(3)[:, ::-1]
ITK_THREADS_FROM_VOXELS = 200_000

type Point = tuple[float, float, float]


def point(values: ArrayLike, digits: int = 2) -> Point:
    x, y, z = np.asarray(values).round(digits).tolist()
    return x, y, z


def apply(matrix: Array, points: ArrayLike) -> Array:
    """Move points, one a row, by a 4 x 4 matrix."""
    return np.asarray(points, dtype=float) @ matrix[:3, :3].T + matrix[:3, 3]


@dataclass(frozen=True, eq=False)
class Grid:
    shape: tuple[int, ...]
    affine: Array
    """From an array index to the centre of that voxel."""

    @classmethod
    def build(cls, shape: ArrayLike, steps_mm: Array, origin_lps_mm: ArrayLike) -> Grid:
        """Each column of `steps_mm` is the move from one voxel to the next along an array axis."""
        affine = np.eye(4)
        affine[:3, :3], affine[:3, 3] = steps_mm, origin_lps_mm
        return cls(tuple(int(n) for n in np.asarray(shape)), affine)

    @classmethod
    def around(cls, points: Array, spacing_mm: ArrayLike, axes: Array = UPRIGHT, margin_mm: float = 0) -> Grid:
        """The smallest grid along the given unit axes that holds the points."""
        local = points @ np.linalg.inv(axes).T
        low, high = local.min(0) - margin_mm, local.max(0) + margin_mm
        spacing = np.broadcast_to(spacing_mm, 3)
        return cls.build(np.ceil((high - low) / spacing - 1e-3) + 1, axes * spacing, axes @ low)

    @cached_property
    def inverse(self) -> Array:
        return np.linalg.inv(self.affine)

    @cached_property
    def spacing_mm(self) -> Array:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def axes(self) -> Array:
        return self.affine[:3, :3] / self.spacing_mm

    @property
    def voxel_mm3(self) -> float:
        return float(abs(np.linalg.det(self.affine[:3, :3])))

    @cached_property
    def corners_lps_mm(self) -> Array:
        return self.to_lps(list(itertools.product(*[(0, n - 1) for n in self.shape])))

    def nearest_upright_axes(self) -> Array:
        """This grid's own axes, reordered and flipped to lie as near to upright as they can."""
        order = max(itertools.permutations(range(3)), key=lambda o: np.abs(self.axes[:, o] * UPRIGHT).sum())
        axes = self.axes[:, order]
        return axes * np.where((axes * UPRIGHT).sum(0) < 0, -1, 1)

    def to_lps(self, indices: ArrayLike) -> Array:
        return apply(self.affine, indices)

    def centre_of(self, mask: Array) -> Array:
        """In patient coordinates."""
        return self.to_lps(np.argwhere(mask).mean(0))

    def to_index(self, points_lps_mm: ArrayLike) -> Array:
        return apply(self.inverse, points_lps_mm)

    def contains(self, points_lps_mm: ArrayLike) -> Array:
        index = self.to_index(points_lps_mm)
        return np.asarray(((index >= -0.5) & (index <= np.array(self.shape) - 0.5)).all(-1))

    def crop(self, box: Box) -> Grid:
        ranges = [range(n)[part] for part, n in zip(box, self.shape, strict=True)]
        steps = self.affine[:3, :3] * [r.step for r in ranges]
        return Grid.build([len(r) for r in ranges], steps, self.to_lps([r.start for r in ranges]))

    def box_around(self, points_lps_mm: Array, margin_mm: float = 0) -> Box:
        """The part of this grid that holds the points; it is empty where they lie outside."""
        index, margin = self.to_index(points_lps_mm).reshape(-1, 3), margin_mm / self.spacing_mm
        low = np.clip(np.floor(index.min(0) - margin + 1e-3), 0, self.shape).astype(int)
        high = np.clip(np.ceil(index.max(0) + margin - 1e-3) + 1, 0, self.shape).astype(int)
        return tuple(slice(a, b) for a, b in zip(low.tolist(), high.tolist(), strict=True))

    def padded(self, voxels: int) -> Grid:
        return Grid.build(np.add(self.shape, 2 * voxels), self.affine[:3, :3], self.to_lps([-voxels] * 3))

    def moved(self, matrix: Array) -> Grid:
        return Grid(self.shape, matrix @ self.affine)

    def matches(self, other: Grid, tolerance_mm: float = 0.05) -> bool:
        return self.shape == other.shape and np.allclose(self.corners_lps_mm, other.corners_lps_mm, atol=tolerance_mm)


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """A series' grid in plain numbers, for records that are stored as JSON."""

    shape: tuple[int, ...]
    affine: list[list[float]]

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.shape, np.array(self.affine))

    @property
    def slice_mm(self) -> float:
        return float(self.grid.spacing_mm.max())


@dataclass(frozen=True, eq=False)
class Volume:
    voxels: Array
    grid: Grid

    @classmethod
    def from_itk(cls, image: sitk.Image) -> Volume:
        steps = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
        return cls(sitk.GetArrayFromImage(image), Grid.build(image.GetSize()[::-1], steps[:, ::-1], image.GetOrigin()))

    def to_itk(self) -> sitk.Image:
        voxels = np.ascontiguousarray(self.voxels)  # SimpleITK would copy a crop one voxel at a time.
        image = sitk.GetImageFromArray(voxels.view(np.uint8) if voxels.dtype == bool else voxels)
        origin, spacing, direction = _itk_geometry(self.grid)
        image.SetOrigin(origin)
        image.SetSpacing(spacing)
        image.SetDirection(direction)
        return image

    def with_voxels(self, voxels: Array) -> Volume:
        return Volume(voxels, self.grid)

    def as_floats(self) -> Volume:
        return Volume(floats(self.voxels), self.grid)

    def on(self, device: Device) -> Volume:
        """On a GPU it can be cropped, resampled linearly, binned and registered."""
        return Volume(on_device(self.voxels, device), self.grid)

    def on_host(self) -> Volume:
        return Volume(on_host(self.voxels), self.grid)

    def crop(self, box: Box) -> Volume:
        return Volume(self.voxels[box], self.grid.crop(box))

    def moved(self, matrix: Array) -> Volume:
        return Volume(self.voxels, self.grid.moved(matrix))

    def upright(self) -> Volume:
        """The same voxels, with the axes reordered and flipped to lie as near to upright as they can."""
        cosines = np.linalg.inv(self.grid.axes) @ self.grid.nearest_upright_axes()
        order, signs = np.abs(cosines).argmax(0), np.rint(cosines.sum(0)).astype(int).tolist()
        shape = [self.grid.shape[axis] for axis in order]
        reordered = Volume(self.voxels.transpose(order), Grid(tuple(shape), self.grid.affine[:, [*order, 3]]))
        flipped = reordered.crop(tuple(slice(None, None, sign) for sign in signs))
        return flipped.with_voxels(np.ascontiguousarray(flipped.voxels))

    def resample(self, grid: Grid, *, nearest: bool = False, outside: float = 0) -> Volume:
        """Sample onto another grid: linearly as float32, or by nearest voxel in the same type."""
        to_index = self.grid.inverse @ grid.affine
        if not nearest and (voxels := on_parallel_grid(self.voxels, to_index, grid.shape, outside)) is not None:
            return Volume(voxels, grid)
        if not isinstance(self.voxels, np.ndarray):
            return Volume(on_any_grid(self.voxels, to_index, grid.shape, outside), grid)
        part = self.crop(self.grid.box_around(grid.corners_lps_mm))
        kind = self.voxels.dtype if nearest else np.dtype(np.float32)
        voxels = _resampled_by_itk(part, grid, nearest, outside) if part.voxels.size else np.full(grid.shape, outside)
        return Volume(voxels.astype(kind, copy=False), grid)

    def binned(self, spacing_mm: float) -> Volume:
        """Average whole blocks of voxels, up to the given spacing, so that resampling does not alias noise."""
        factors = np.clip((1.1 * spacing_mm / self.grid.spacing_mm).astype(int), 1, self.grid.shape)
        if (factors == 1).all():
            return self
        counts = self.grid.shape // factors
        means = [
            (np.arange(side) // factor == np.arange(count)[:, None]) / factor if factor > 1 else None
            for side, factor, count in zip(self.grid.shape, factors, counts, strict=True)
        ]
        grid = Grid.build(counts, self.grid.affine[:3, :3] * factors, self.grid.to_lps((factors - 1) / 2))
        return Volume(weighted(self.voxels, means), grid)


def _resampled_by_itk(volume: Volume, grid: Grid, nearest: bool, outside: float) -> Array:
    image = (volume.as_floats() if volume.voxels.dtype == np.float16 else volume).to_itk()
    origin, spacing, direction = _itk_geometry(grid)
    resampler = sitk.ResampleImageFilter()
    resampler.SetSize(grid.shape[::-1])
    resampler.SetOutputOrigin(origin)
    resampler.SetOutputSpacing(spacing)
    resampler.SetOutputDirection(direction)
    resampler.SetDefaultPixelValue(outside)
    resampler.SetInterpolator(sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear)
    resampler.SetOutputPixelType(image.GetPixelID() if nearest else sitk.sitkFloat32)
    if math.prod(grid.shape) < ITK_THREADS_FROM_VOXELS:
        resampler.SetNumberOfWorkUnits(1)
    return sitk.GetArrayFromImage(resampler.Execute(image))


def _itk_geometry(grid: Grid) -> tuple[list[float], list[float], list[float]]:
    return grid.affine[:3, 3].tolist(), grid.spacing_mm[::-1].tolist(), grid.axes[:, ::-1].ravel().tolist()
