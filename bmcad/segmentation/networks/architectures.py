"""The networks of each kind of model, by name. Building one needs only torch, or for the 2D U-Net MONAI too."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from bmcad.segmentation.networks.dense_unet import DenseUNet
from bmcad.segmentation.networks.detector import Detector, Refiner
from bmcad.segmentation.networks.kernel_unet import KernelUNet


def _plain_unet() -> KernelUNet:
    return KernelUNet([((3, 3, 3), 16)], dropout=0)


class TwoStep(nn.Module):
    """The detector proposes candidates. The refiner and a U-Net at full resolution score and outline each."""

    def __init__(self) -> None:
        super().__init__()
        self.detector, self.refiner, self.unet = Detector(), Refiner(), _plain_unet()

    def forward(self, image: Tensor, position: Tensor) -> Tensor:
        """A channel for each network. They learn from the same patches, since drawing those is the slow part."""
        return torch.cat([network(image, position) for network in self.children()], 1)


class Cascade(nn.Module):
    """Cho 2021: a 3D U-Net finds lesions, and a 2D U-Net outlines each."""

    def __init__(self) -> None:
        super().__init__()
        self.finder, self.outliner = _plain_unet(), DenseUNet()


ARCHITECTURES: dict[str, Callable[..., nn.Module]] = {
    "two-step": TwoStep,
    "detector": Detector,
    "kernel-unet": KernelUNet,
    "cascade": Cascade,
    "brain-mask": DenseUNet,
}


def build_network(architecture: str, arguments: Mapping[str, Any]) -> nn.Module:
    return ARCHITECTURES[architecture](**arguments)
