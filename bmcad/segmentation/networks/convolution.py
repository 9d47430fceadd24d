"""3D convolution for inference."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolve(
    features: Tensor, kernel: Tensor, bias: Tensor | None, stride: Sequence[int], padding: Sequence[int]
) -> Tensor:
    """For one small fp32 map, torch passes over oneDNN for code that is several times slower."""
    if features.is_cpu and torch.backends.mkldnn.is_available():
        return torch.mkldnn_convolution(features, kernel, bias, padding, stride, (1, 1, 1), 1)
    return functional.conv3d(features, kernel, bias, stride, padding)


class Convolution(nn.Module):
    """Stands in for a trained layer that has no groups or dilation."""

    def __init__(self, layer: nn.Conv3d) -> None:
        super().__init__()
        self.weight, self.bias, self.stride = layer.weight, layer.bias, layer.stride
        self.padding = [side // 2 for side in layer.kernel_size] if isinstance(layer.padding, str) else layer.padding

    def forward(self, features: Tensor) -> Tensor:
        return convolve(features, self.weight, self.bias, self.stride, self.padding)
