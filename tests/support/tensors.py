"""Voxels as a GPU holds them. Without one, the same code runs on tensors in the host's memory."""

import torch

from bmcad.imaging import volume
from bmcad.segmentation.device import pick_device


def as_tensor(array):
    return torch.as_tensor(array, device=pick_device())


def in_tensor(image):
    return image.with_voxels(as_tensor(image.voxels))


def as_on_a_gpu(monkeypatch):
    """Volumes that go to the device become tensors, which NumPy may not read until they are brought back."""

    def refuse(*_):
        raise TypeError("NumPy cannot read a GPU's tensor")

    monkeypatch.setattr(volume, "on_device", lambda array, device: as_tensor(array.copy()) if device else array)
    monkeypatch.setattr(torch.Tensor, "__array__", refuse)
