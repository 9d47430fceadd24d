"""Voxels lie in NumPy arrays or, on a GPU, in torch tensors. The same code works on both."""

from typing import TYPE_CHECKING, Any

import array_api_compat
import numpy as np
from numpy.typing import ArrayLike

from bmcad.imaging.boxes import Array

if TYPE_CHECKING:
    import torch

type Device = torch.device | None


def library(array: Array) -> Any:
    """NumPy or torch, whichever holds the array, under the names of the array API standard."""
    return array_api_compat.array_namespace(array)


def on_device(array: Array, device: Device) -> Any:
    """From the host. On a CPU, NumPy and SimpleITK are the quicker."""
    if device is None or device.type == "cpu":
        return array
    import torch

    return torch.as_tensor(np.ascontiguousarray(array), device=device)


def on_host(array: Any) -> Array:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def floats(array: Array, copy: bool = False) -> Array:
    xp = library(array)
    return xp.astype(array, xp.float32, copy=copy)


def beside(array: Array, values: ArrayLike) -> Array:
    """The values as float32, where the array lies."""
    return library(array).asarray(np.ascontiguousarray(values, np.float32), device=array.device)
