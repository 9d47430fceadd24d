"""A small U-Net that names each voxel of a whole brain, and says how far left of the midline it lies."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

SHAPE = (48, 64, 48)
SPACING_MM = 3.3
CEILING = 1.4
"""In multiples of the brain's median. Enhancement says nothing of the place."""
WIDTHS = (8, 24, 48, 64, 64)
HEAD_WIDTH = 32
HALF_WIDTH_MM = SPACING_MM * SHAPE[2] / 2


def _layer(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Module:
    convolution = nn.Conv3d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.GroupNorm(4, outputs), nn.ReLU())


def coordinates(shape: tuple[int, ...] = SHAPE) -> Tensor:
    """From -1 to 1 along each array axis."""
    return torch.stack(torch.meshgrid(*((2 * torch.arange(n) + 1) / n - 1 for n in shape), indexing="ij"))


class PlaceNet(nn.Module):
    def __init__(self, places: int) -> None:
        super().__init__()
        _, half, *deeper = WIDTHS
        self.first = _layer(5, WIDTHS[0])
        self.down = nn.ModuleList(_layer(a, b, stride=2) for a, b in pairwise(WIDTHS))
        self.middle = _layer(WIDTHS[-1], WIDTHS[-1])
        self.up = nn.ModuleList([_layer(deeper[2] + deeper[1], deeper[1]), _layer(deeper[1] + deeper[0], deeper[0])])
        self.join = nn.Sequential(_layer(deeper[0] + half + 3, HEAD_WIDTH, kernel=1), _layer(HEAD_WIDTH, HEAD_WIDTH))
        self.head = nn.Conv3d(HEAD_WIDTH, places + 1, 1)

    def forward(self, brain: Tensor) -> tuple[Tensor, Tensor]:
        """The places' logits and the millimetres to the left, at half the input's resolution."""
        where = coordinates().to(brain.device).expand(len(brain), -1, -1, -1, -1)
        levels = [self.first(torch.cat([brain.clamp(max=CEILING), brain.clamp(max=0.25) * 4, where], 1))]
        for layer in self.down:
            levels.append(layer(levels[-1]))
        features = self.middle(levels.pop())
        for layer in self.up:
            features = layer(_joined(features, levels.pop()))
        where = functional.avg_pool3d(where, 2)
        outputs = self.head(
            self.join(_joined(features, torch.cat([levels.pop(), where.to(features.dtype)], 1)))
        ).float()
        return outputs[:, :-1], HALF_WIDTH_MM * (where[:, 2:] + outputs[:, -1:] / 10)


def _joined(coarse: Tensor, fine: Tensor) -> Tensor:
    return torch.cat([functional.interpolate(coarse, scale_factor=2.0), fine], 1)
