"""NIfTI files in and out."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from bmcad import limits
from bmcad.errors import BmcadError
from bmcad.imaging.volume import Volume

SUFFIXES = (".nii", ".nii.gz")


def read_nifti(path: Path) -> Volume:
    if not path.is_file():
        raise BmcadError(f"{path} is not a file")
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NiftiImageIO")
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        _check(reader.GetSize(), reader.GetNumberOfComponents(), str(path))
        return volume_of(reader.Execute(), str(path))
    except RuntimeError as error:
        raise BmcadError(f"{path} is not a readable NIfTI image") from error


def volume_of(image: sitk.Image, name: str) -> Volume:
    """`name` is what an error calls it."""
    _check(image.GetSize(), image.GetNumberOfComponentsPerPixel(), name)
    volume = Volume.from_itk(image)
    return volume.with_voxels(np.nan_to_num(volume.voxels, copy=False, posinf=0, neginf=0))


def _check(size: tuple[int, ...], values_a_voxel: int, name: str) -> None:
    if len(size) != 3 or values_a_voxel != 1:
        raise BmcadError(f"{name} has the shape {size}; expected one 3D volume of grey values")
    if np.prod(size, dtype=float) > limits.SERIES_VOXELS:
        raise BmcadError(f"{name} has the shape {size}; the limit is {limits.SERIES_VOXELS:,} voxels")


def write_nifti(volume: Volume, path: Path) -> None:
    if not path.name.endswith(SUFFIXES):
        raise BmcadError(f"{path} must end in .nii or .nii.gz")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        sitk.WriteImage(volume.to_itk(), str(path))
    except RuntimeError as error:
        raise BmcadError(f"{path} cannot be written") from error
