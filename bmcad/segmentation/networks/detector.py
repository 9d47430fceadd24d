"""Two 3D U-Nets that work at half resolution, and know where in the brain they are looking."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

LOGIT_GAIN = 4.0
RESIDUAL_START = 0.3
"""Each residual block starts as a small change to its input."""
CEILING = 4.0
"""The brightest input, in multiples of the brain's median."""
OUTSIDE = -20.0
"""The logit of whatever is not brain."""
SIDE_STEP = 8
"""Each side of an input is a multiple of this."""
POSITION_STEP = 4
"""The voxels from one sample of the position channels to the next."""


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm3d(outputs), nn.ReLU(inplace=True)
    )


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


class _Skipped(nn.Sequential):
    """Layers whose input is added to their output."""

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = _conv(width, width), _conv(width, width)[:-1]
        nn.init.constant_(self.second.get_parameter("1.weight"), RESIDUAL_START)

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu_(self.second(self.first(features)) + features)


class _FoldedUNet(nn.Module):
    """Maps a normalised brain to a logit a voxel.

    No layer works at full resolution, where a CPU spends most of a U-Net's time: the stem folds each block of
    2 x 2 x 2 voxels into channels, and the head unfolds them again.
    """

    encode_fine: nn.Module
    encode_middle: nn.Module
    context: nn.Module
    decode_middle: nn.Module
    decode_fine: nn.Module

    def __init__(self, fine: int, middle: int, coarse: int) -> None:
        super().__init__()
        self.stem = nn.Conv3d(1, fine, 4, 2, 1)
        self.to_middle = _conv(fine, middle, 2)
        self.place = nn.Sequential(nn.Conv3d(3, 32, 1), nn.ReLU(), nn.Conv3d(32, middle, 1))
        self.to_coarse = _conv(middle, coarse, 2)
        self.from_coarse = nn.Conv3d(coarse, middle, 1)
        self.from_middle = nn.Conv3d(middle, fine, 1)
        self.head = nn.Conv3d(fine, 8, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        nn.init.constant_(self.head.bias, -1.0)  # type: ignore[arg-type]

    def forward(self, image: Tensor, position: Tensor) -> Tensor:
        """`image` is (n, 1, z, y, x) and `position` (n, 3, z, y, x), with its sides divided by POSITION_STEP."""
        fine = self.encode_fine(torch.relu_(self.stem(image - 1)))
        middle = self.encode_middle(self.to_middle(fine) + self.place(position))
        coarse = self.context(self.to_coarse(middle))
        middle = self.decode_middle(_doubled(self.from_coarse(coarse)).add_(middle))
        blocks = self.head(self.decode_fine(_doubled(self.from_middle(middle)).add_(fine)))
        n, _, z, y, x = blocks.shape
        logits = blocks.reshape(n, 2, 2, 2, z, y, x).permute(0, 4, 1, 5, 2, 6, 3).reshape(n, 1, 2 * z, 2 * y, 2 * x)
        return LOGIT_GAIN * logits.float()


class Detector(_FoldedUNet):
    """Light enough to run over a whole brain."""

    def __init__(self, widths: Sequence[int] = (32, 64, 96)) -> None:
        super().__init__(*widths)
        fine, middle, coarse = widths
        self.encode_fine = _conv(fine, fine)
        self.encode_middle = _conv(middle, middle)
        self.context = _Skipped(_conv(coarse, coarse), _conv(coarse, coarse))
        self.decode_middle = _conv(middle, middle)
        self.decode_fine = nn.Sequential(_conv(fine, fine), _conv(fine, fine))


class Refiner(_FoldedUNet):
    """Wider and deeper, for a box around each candidate."""

    def __init__(self, widths: Sequence[int] = (48, 96, 128)) -> None:
        super().__init__(*widths)
        fine, middle, coarse = widths
        self.encode_fine = nn.Sequential(_Residual(fine), _Residual(fine))
        self.encode_middle = nn.Sequential(_Residual(middle), _Residual(middle))
        self.context = nn.Sequential(_Residual(coarse), _Residual(coarse))
        self.decode_middle = nn.Sequential(_Residual(middle))
        self.decode_fine = nn.Sequential(_Residual(fine))


def position_channels(indices: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Height, depth and distance from the midline, for voxel indices (..., 3) in a brain that spans low to high."""
    relative = (2 * indices - low - high) / (high - low)
    return torch.stack([relative[..., 0], relative[..., 1], 2 * relative[..., 2].abs() - 1])
