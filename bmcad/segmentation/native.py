"""Models that bmcad trained: a folder with `weights.safetensors` and `model.json`."""

import hashlib
from pathlib import Path
from typing import Any, Literal

import cc3d
import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save_file
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from bmcad.errors import BmcadError
from bmcad.imaging.volume import Array, Volume, bounding_box
from bmcad.segmentation.candidates import OUTSIDE
from bmcad.segmentation.device import uses_bf16
from bmcad.segmentation.kernel_unet import KernelUNet
from bmcad.segmentation.model import OperatingPoint, Scan
from bmcad.segmentation.network import Detector, position_channels

CARD, WEIGHTS = "model.json", "weights.safetensors"
ARCHITECTURES: dict[str, type[nn.Module]] = {"detector": Detector, "kernel-unet": KernelUNet}
CONTEXT_VOXELS = 20


class Card(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    architecture: Literal["detector", "kernel-unet"]
    arguments: dict[str, Any] = {}
    preprocessing: Literal["brain-masked, 1 mm, divided by the median, clipped to 0-4"] = (
        "brain-masked, 1 mm, divided by the median, clipped to 0-4"
    )
    point: OperatingPoint = OperatingPoint()
    training: dict[str, Any] = {}

    def build(self) -> nn.Module:
        return ARCHITECTURES[self.architecture](**self.arguments)


def save_model(folder: Path, card: Card, network: nn.Module) -> None:
    save_file({name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}, folder / WEIGHTS)
    (folder / CARD).write_text(card.model_dump_json(indent=2) + "\n")


def read_model(folder: Path) -> tuple[Card, nn.Module]:
    try:
        card = Card.model_validate_json((folder / CARD).read_bytes())
        network = card.build()
        network.load_state_dict(load((folder / WEIGHTS).read_bytes()))
    except (OSError, ValidationError, SafetensorError, RuntimeError, TypeError) as error:
        raise BmcadError(f"the model in {folder} cannot be loaded: {error}") from error
    return card, network


class NativeModel:
    def __init__(self, folder: Path, device: torch.device) -> None:
        card, network = read_model(folder)
        self.name = f"{card.name} {hashlib.sha256((folder / WEIGHTS).read_bytes()).hexdigest()[:8]}"
        self.point, self.device = card.point, device
        self.dtype = torch.bfloat16 if uses_bf16(device) else torch.float32
        self.network = _fused(network.eval()).to(device, self.dtype, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    def logits(self, scan: Scan) -> Volume:
        """One pass over the brain; then a mirrored pass, averaged in, wherever the first saw anything."""
        image = scan.brain.voxels
        extent = bounding_box(image > 0)
        logits = self._run(image, extent, tuple(slice(0, n) for n in image.shape), mirrored=False)
        logits[image == 0] = OUTSIDE
        regions = cc3d.statistics(cc3d.connected_components(logits > self.point.second_look_logit))["bounding_boxes"][
            1:
        ]
        boxes = [_padded(box, CONTEXT_VOXELS) for box in regions]
        if sum(np.prod([part.stop - part.start for part in box]) for box in boxes) > image.size:
            logits = (logits + self._run(image, extent, tuple(slice(0, n) for n in image.shape), mirrored=True)) / 2
        else:
            first = logits.copy()
            for region, box in zip(regions, boxes, strict=True):
                core = _clipped(_padded(region, 3), image.shape)
                logits[core] = (first[core] + self._run(image, extent, box, mirrored=True)[_within(core, box)]) / 2
        logits[image == 0] = OUTSIDE
        return scan.brain.with_voxels(logits)

    @torch.inference_mode()
    def _run(self, image: Array, extent: tuple[slice, ...], box: tuple[slice, ...], mirrored: bool) -> Array:
        """The logits in a box, which may reach past the image."""
        sides = [part.stop - part.start for part in box]
        crop = torch.zeros([-(-side // 8) * 8 for side in sides], dtype=self.dtype, device=self.device)
        inside = _clipped(box, image.shape)
        crop[_within(inside, box)] = torch.from_numpy(image[inside]).to(crop)
        centres = [torch.arange(2, n, 4) + part.start for n, part in zip(crop.shape, box, strict=True)]
        low, high = torch.tensor([(part.start, part.stop - 1) for part in extent]).T
        position = position_channels(torch.stack(torch.meshgrid(centres, indexing="ij"), -1), low, high).to(crop)

        def turned(tensor: Tensor) -> Tensor:
            return tensor.flip(-1) if mirrored else tensor

        inputs = (
            turned(tensor).to(memory_format=torch.channels_last_3d) for tensor in (crop[None, None], position[None])
        )
        return turned(self.network(*inputs))[0, 0, : sides[0], : sides[1], : sides[2]].cpu().numpy()


def _fused(network: nn.Module) -> nn.Module:
    for block in network.modules():
        if isinstance(block, nn.Sequential):
            for index in range(len(block) - 1):
                conv, norm = block[index], block[index + 1]
                if isinstance(conv, nn.Conv3d) and isinstance(norm, nn.BatchNorm3d):
                    block[index], block[index + 1] = fuse_conv_bn_eval(conv, norm), nn.Identity()
    return network


def _padded(box: tuple[slice, ...], margin: int) -> tuple[slice, ...]:
    return tuple(slice(int(part.start) - margin, int(part.stop) + margin) for part in box)


def _clipped(box: tuple[slice, ...], shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(max(part.start, 0), min(part.stop, n)) for part, n in zip(box, shape, strict=True))


def _within(inner: tuple[slice, ...], outer: tuple[slice, ...]) -> tuple[slice, ...]:
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))
