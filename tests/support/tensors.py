"""Voxels as a GPU holds them. Without one, the same code runs on tensors in the host's memory."""

import torch

from bmcad.segmentation.device import pick_device


def as_tensor(array):
    return torch.as_tensor(array, device=pick_device())


def in_tensor(volume):
    return volume.with_voxels(as_tensor(volume.voxels))
