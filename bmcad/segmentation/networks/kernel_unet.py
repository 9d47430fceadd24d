"""The asymmetric U-Net of Cao 2021, and the five networks that it was compared with."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from bmcad.segmentation.networks.detector import LOGIT_GAIN

type Kernel = Sequence[int]


def _pair(inputs: int, outputs: int, kernel: Kernel, dropout: float = 0) -> nn.Sequential:
    """Two convolutions. The paper has no batch norm; without it, its 500 epochs would be needed."""
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        conv = nn.Conv3d(channels, outputs, tuple(kernel), padding="same", bias=False)  # type: ignore[arg-type]
        nn.init.xavier_normal_(conv.weight)
        layers += [conv, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True)]
    layers.insert(3, nn.Dropout(dropout))
    return nn.Sequential(*layers)


class KernelUNet(nn.Module):
    """One encoder arm for each (kernel, channels), which meet only in the skips and the one decoder.

    Kernels are (slice, row, column), so the paper's 1 x 1 x 3 is (3, 1, 1).
    """

    def __init__(self, arms: Sequence[tuple[Kernel, int]], depth: int = 4, dropout: float = 0.3) -> None:
        super().__init__()
        self.arms = nn.ModuleList(
            nn.ModuleList(
                _pair(width << (level - 1) if level else 1, width << level, kernel, dropout) for level in range(depth)
            )
            for kernel, width in arms
        )
        widths = [sum(width for _, width in arms) << level for level in reversed(range(depth - 1))]
        self.ups = nn.ModuleList(nn.ConvTranspose3d(2 * width, width, 2, 2) for width in widths)
        self.decoders = nn.ModuleList(_pair(2 * width, width, (3, 3, 3)) for width in widths)
        self.head = nn.Conv3d(widths[-1], 1, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        nn.init.constant_(self.head.bias, -1.0)  # type: ignore[arg-type]

    def forward(self, image: Tensor, position: Tensor | None = None) -> Tensor:
        """These networks are not told where in the brain they look."""
        levels: list[list[Tensor]] = [[] for _ in range(len(self.ups) + 1)]
        for arm in self.arms:
            features = image - 1
            for level, block in enumerate(arm):  # type: ignore[arg-type,var-annotated]
                features = block(functional.max_pool3d(features, 2) if level else features)
                levels[level].append(features)
        features = torch.cat(levels.pop(), 1)
        for up, decoder in zip(self.ups, self.decoders, strict=True):
            features = decoder(torch.cat([up(features), *levels.pop()], 1))
        return LOGIT_GAIN * self.head(features).float()
