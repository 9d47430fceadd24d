"""3D convolution for inference."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

# The transforms of Winograd's F(4, 3), as in Lavin and Gray 2016: four outputs from six products, in place of twelve.
TILE, PRODUCTS = 4, 6
OF_INPUTS = torch.tensor([
    [4, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1],
]).float()  # fmt: skip
OF_KERNEL = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
TO_OUTPUTS = torch.tensor([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]).float()
IN_EVERY_OUTPUT = 1
"""The product that carries the bias."""
TILES_AT_ONCE = 4
"""So that they stay in the cache."""
LEAST_CHANNELS, LEAST_SLICES = 32, 16
"""With less, the transforms cost more than they save."""


def convolve(
    features: Tensor, kernel: Tensor, bias: Tensor | None, stride: Sequence[int], padding: Sequence[int]
) -> Tensor:
    """For one small fp32 map, torch passes over oneDNN for code that is several times slower."""
    if features.is_cpu and torch.backends.mkldnn.is_available():
        return torch.mkldnn_convolution(features, kernel, bias, padding, stride, [1] * len(stride), 1)
    return (functional.conv3d if kernel.ndim == 5 else functional.conv2d)(features, kernel, bias, stride, padding)


class Convolution(nn.Module):
    """Stands in for a trained layer that has no groups or dilation, on one image at a time."""

    def __init__(self, layer: nn.Conv3d) -> None:
        super().__init__()
        self.weight, self.bias, self.stride = layer.weight, layer.bias, layer.stride
        self.padding = [side // 2 for side in layer.kernel_size] if isinstance(layer.padding, str) else layer.padding
        is_plain = (*layer.kernel_size, *self.stride, *self.padding) == (3, 3, 3, 1, 1, 1, 1, 1, 1)
        self.suits_winograd = is_plain and layer.in_channels >= LEAST_CHANNELS
        self._plane_kernels: list[Tensor] = []

    def forward(self, features: Tensor) -> Tensor:
        """In fp32 a CPU is bound by its multiplications. bf16 has too few digits for the transforms."""
        is_bound = features.is_cpu and features.dtype == torch.float32 and features.shape[2] >= LEAST_SLICES
        if is_bound and self.suits_winograd:
            return self._by_winograd(features)
        return convolve(features, self.weight, self.bias, self.stride, self.padding)

    def _by_winograd(self, features: Tensor) -> Tensor:
        """Along the slices. Within them, each product is an ordinary 2D convolution."""
        if not self._plane_kernels:
            kernels = torch.einsum("pz,oizyx->poiyx", OF_KERNEL, self.weight)
            self._plane_kernels = [one.contiguous(memory_format=torch.channels_last) for one in kernels]
        _, channels, count, rows, columns = features.shape
        slices = features.squeeze(0).permute(1, 2, 3, 0).reshape(count, -1)
        result = features.new_empty(count, rows * columns * len(self.weight))
        for start in range(0, count, TILE * TILES_AT_ONCE):
            stop = min(start + TILE * TILES_AT_ONCE, count)
            tiles, low, high = -((start - stop) // TILE), max(start - 1, 0), min(stop + 1, count)
            of_inputs, to_outputs = _transforms(tiles)
            # The columns that are left out would meet only padding.
            mixed = of_inputs[:, low - start + 1 : high - start + 1] @ slices[low:high]
            planes = mixed.view(PRODUCTS, tiles, rows, columns, channels).permute(0, 1, 4, 2, 3)
            products = [
                convolve(planes[index], kernel, self.bias if index == IN_EVERY_OUTPUT else None, (1, 1), (1, 1))
                for index, kernel in enumerate(self._plane_kernels)
            ]
            stacked = torch.cat([one.permute(0, 2, 3, 1).reshape(tiles, -1) for one in products])
            torch.mm(to_outputs[: stop - start], stacked, out=result[start:stop])
        return result.view(1, count, rows, columns, -1).permute(0, 4, 1, 2, 3)


@cache
def _transforms(tiles: int) -> tuple[Tensor, Tensor]:
    """For neighbouring tiles together. Products are ordered by their kind, and then by their tile."""
    of_inputs, to_outputs = torch.zeros(PRODUCTS, tiles, TILE * tiles + 2), torch.zeros(tiles, TILE, PRODUCTS, tiles)
    for tile in range(tiles):
        of_inputs[:, tile, TILE * tile : TILE * tile + PRODUCTS] = OF_INPUTS
        to_outputs[tile, :, :, tile] = TO_OUTPUTS
    return of_inputs.flatten(0, 1), to_outputs.reshape(TILE * tiles, -1)
