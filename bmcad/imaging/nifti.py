"""NIfTI files in and out. The sform places an image where it has one, and else the qform."""

import zlib
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import SimpleITK as sitk
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from bmcad import limits
from bmcad.errors import BmcadError
from bmcad.imaging.volume import Array, Grid, Volume

SUFFIXES = (".nii", ".nii.gz")
FLIP_RAS_AND_LPS = np.diag([-1, -1, 1, 1])
REVERSE_AXES = [2, 1, 0, 3]
MM_PER_UNIT_CODE = {1: 1000, 3: 0.001}
"""Metres and microns. Any other is taken for millimetres."""
SPATIAL_UNIT_BITS = 0b111
SMALLEST_VOXEL_MM3 = 1e-6
UNREADABLE = (ImageFileError, HeaderDataError, OSError, EOFError, ValueError, OverflowError, KeyError, zlib.error)


class NiftiFile:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise BmcadError(f"{path} is not a file")
        self.path = path
        try:
            self.image: Any = nibabel.load(path, mmap=False)
        except UNREADABLE as error:
            raise BmcadError(f"{path} is not a readable NIfTI image") from error
        if not isinstance(self.image, nibabel.Nifti1Pair):
            raise BmcadError(f"{path} is not a NIfTI image, so nothing says where its left is")
        shape = self.image.shape
        is_grey = self.image.get_data_dtype().kind in "iuf"
        _check(shape[:3] if set(shape[3:]) <= {1} else shape, is_grey, str(path))

    def volume(self) -> Volume:
        try:
            voxels = np.asanyarray(self.image.dataobj).reshape(self.image.shape[:3], order="F").T
        except UNREADABLE as error:
            raise BmcadError(f"{self.path} is not a readable NIfTI image: it is cut short or corrupt") from error
        kind = np.float32 if voxels.dtype.kind == "f" else voxels.dtype.newbyteorder("=")
        return _usable(Volume(voxels.astype(kind), self._grid(self.image.affine)), str(self.path))

    def lies_on(self, other: NiftiFile) -> bool:
        """Tools keep one of a file's two transforms, so either may be the one that two files share."""
        return any(own.matches(theirs) for own in self._grids() for theirs in other._grids())

    def write_mask(self, labels: Array, path: Path) -> None:
        """With this file's own header, so that the two lie together in any reader."""
        kind = nibabel.Nifti2Image if isinstance(self.image.header, nibabel.Nifti2Header) else nibabel.Nifti1Image
        mask = kind(labels.T, None, self.image.header)
        mask.set_data_dtype(labels.dtype)
        mask.header.extensions.clear()
        mask.header.set_intent("label")
        mask.header["cal_min"], mask.header["cal_max"] = 0, labels.max()
        _save(mask, path)

    def _grids(self) -> list[Grid]:
        header = self.image.header
        return [self._grid(self.image.affine), *([self._grid(header.get_qform())] if header["qform_code"] else [])]

    def _grid(self, affine: Array) -> Grid:
        scale = MM_PER_UNIT_CODE.get(int(self.image.header["xyzt_units"]) & SPATIAL_UNIT_BITS, 1)
        to_lps = np.diag([scale] * 3 + [1]) @ FLIP_RAS_AND_LPS @ affine
        return Grid(self.image.shape[2::-1], to_lps[:, REVERSE_AXES])


def read_nifti(path: Path) -> Volume:
    return NiftiFile(path).volume()


def write_nifti(volume: Volume, path: Path) -> None:
    voxels = volume.voxels.view(np.uint8) if volume.voxels.dtype == bool else volume.voxels
    affine = FLIP_RAS_AND_LPS @ volume.grid.affine[:, REVERSE_AXES]
    image = nibabel.Nifti1Image(voxels.T, affine, dtype=voxels.dtype)
    image.set_sform(affine, "scanner")
    image.set_qform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    _save(image, path)


def volume_of(image: sitk.Image, name: str) -> Volume:
    """`name` is what an error calls it."""
    _check(image.GetSize(), image.GetNumberOfComponentsPerPixel() == 1, name)
    return _usable(Volume.from_itk(image), name)


def _check(size: tuple[int, ...], is_grey: bool, name: str) -> None:
    if len(size) != 3 or min(size) < 1 or not is_grey:
        raise BmcadError(f"{name} has the shape {size}; expected one 3D volume of grey values")
    if np.prod(size, dtype=float) > limits.SERIES_VOXELS:
        raise BmcadError(f"{name} has the shape {size}; the limit is {limits.SERIES_VOXELS:,} voxels")


def _usable(volume: Volume, name: str) -> Volume:
    grid = volume.grid
    if not np.isfinite(grid.affine).all() or grid.voxel_mm3 < SMALLEST_VOXEL_MM3:
        raise BmcadError(f"{name} has no usable voxel size or orientation in its header")
    if (span_mm := (grid.spacing_mm * grid.shape).max()) > limits.FIELD_OF_VIEW_MM:
        raise BmcadError(f"{name} spans {span_mm:.0f} mm; the limit is {limits.FIELD_OF_VIEW_MM} mm")
    return volume.with_voxels(np.nan_to_num(volume.voxels, copy=False, posinf=0, neginf=0))


def _save(image: Any, path: Path) -> None:
    if not path.name.endswith(SUFFIXES):
        raise BmcadError(f"{path} must end in .nii or .nii.gz")
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(image, path)
