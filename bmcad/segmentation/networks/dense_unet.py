"""The cascade's 2D U-Net, whose encoder is DenseNet201."""

import re

import torch
from torch import Tensor, nn
from torch.nn import functional

from bmcad.errors import BmcadError
from bmcad.imaging.boxes import Box, grown, sides
from bmcad.segmentation.device import autocast
from bmcad.segmentation.extras import extra

IMAGENET = "timm/densenet201.tv_in1k"
SKIPS = {"relu0": 64, "denseblock1": 256, "denseblock2": 512, "denseblock3": 1792}
WIDTHS = (128, 96, 64, 32, 16)
SIDE = 128
SLICES_AT_ONCE = 16
CROP_MARGIN_SHARE = 0.15
CROP_MARGIN_VOXELS = 4


class DenseUNet(nn.Module):
    """Maps slices (n, 1, SIDE, SIDE) with values from 0 to 1 to a logit a pixel."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = extra("monai.networks.nets").DenseNet201(spatial_dims=2, in_channels=3, out_channels=1).features
        skips = [*reversed(SKIPS.values()), 1]
        self.narrow = nn.Conv2d(1920, WIDTHS[0], 1)
        self.skips = nn.ModuleList(nn.Conv2d(skip, width, 1) for skip, width in zip(skips, WIDTHS, strict=True))
        self.decoders = nn.ModuleList(
            nn.Sequential(nn.Conv2d(below + width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU())
            for below, width in zip((WIDTHS[0], *WIDTHS), WIDTHS, strict=False)
        )
        self.head = nn.Conv2d(WIDTHS[-1], 1, 1)

    def forward(self, slices: Tensor) -> Tensor:
        levels = [4 * slices - 1]
        features = levels[0].expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
        for name, layer in self.encoder.named_children():
            features = layer(features)
            if name in SKIPS:
                levels.append(features)
        features = self.narrow(features.relu())
        for skip, decoder in zip(self.skips, self.decoders, strict=True):
            features = decoder(torch.cat([functional.interpolate(features, scale_factor=2.0), skip(levels.pop())], 1))
        return 4 * self.head(features).float()

    def start_from_imagenet(self) -> None:
        try:
            path = extra("huggingface_hub").hf_hub_download(IMAGENET, "model.safetensors")
        except OSError as error:
            raise BmcadError(f"the ImageNet weights ({IMAGENET}) cannot be downloaded: {error}") from error
        self.encoder.load_state_dict(
            {
                re.sub(r"(denselayer\d+)", r"\1.layers", name.removeprefix("features.")): weights
                for name, weights in extra("safetensors.torch").load_file(path).items()
                if name.startswith("features.")
            }
        )

    @torch.inference_mode()
    def outline(self, stack: Tensor) -> Tensor:
        """Logits for a stack of slices (n, rows, columns) of any size."""
        device = self.head.weight.device
        with autocast(device):
            logits = [self(resized(part.to(device))).cpu() for part in stack.split(SLICES_AT_ONCE)]
        return resized(torch.cat(logits)[:, 0], tuple(stack.shape[1:]))[:, 0]


def resized(stack: Tensor, shape: tuple[int, ...] = (SIDE, SIDE)) -> Tensor:
    return functional.interpolate(stack[:, None].float(), shape, mode="bilinear", antialias=True)


def crop_around(box: Box, shape: tuple[int, ...]) -> Box:
    """What the outliner sees of a lesion: a square with a margin, on its slices and one more each side."""
    reach = (0.5 + CROP_MARGIN_SHARE) * max(sides(box)[1:]) + CROP_MARGIN_VOXELS
    centres = [(part.start + part.stop) / 2 for part in box[1:]]
    square = (slice(round(centre - reach), round(centre + reach)) for centre in centres)
    return grown((slice(box[0].start - 1, box[0].stop + 1), *square), 0, shape)
