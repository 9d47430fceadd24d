"""Runs the default detector, or one of Cao's networks, over a whole brain."""

from pathlib import Path

import cc3d
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from bmcad.errors import BmcadError
from bmcad.imaging.volume import Array, Volume, bounding_box
from bmcad.segmentation.candidates import OUTSIDE
from bmcad.segmentation.convolution import Convolution
from bmcad.segmentation.device import precision
from bmcad.segmentation.kernel_unet import KernelUNet
from bmcad.segmentation.model import Scan
from bmcad.segmentation.network import Detector, position_channels
from bmcad.segmentation.stored import Card, model_name, read_model

ARCHITECTURES: dict[str, type[nn.Module]] = {"detector": Detector, "kernel-unet": KernelUNet}
CONTEXT_VOXELS = 20


def build_network(card: Card) -> nn.Module:
    try:
        return ARCHITECTURES[card.architecture](**card.arguments)
    except (KeyError, TypeError, ValueError) as error:
        raise BmcadError(f"the model {card.name!r} does not describe a network that finds lesions") from error


class NativeModel:
    def __init__(self, folder: Path, card: Card, device: torch.device) -> None:
        network = read_model(folder, build_network(card))
        self.name, self.point, self.device = model_name(folder, card), card.point, device
        self.network, self.dtype = for_inference(network, device), precision(device)

    def logits(self, scan: Scan) -> Volume:
        """One pass over the brain; then a mirrored pass, averaged in, wherever the first saw anything."""
        image = scan.brain.voxels
        extent = bounding_box(image > 0)
        logits = self._run(image, extent, tuple(slice(0, n) for n in image.shape), mirrored=False)
        logits[image == 0] = OUTSIDE
        seen = cc3d.connected_components(logits > self.point.second_look_logit)
        regions = cc3d.statistics(seen)["bounding_boxes"][1:]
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


def for_inference(network: nn.Module, device: torch.device) -> nn.Module:
    """Batch norm folded into the convolutions, channels last, in the device's fastest precision."""
    for block in network.eval().modules():
        if isinstance(block, nn.Sequential):
            for index in range(len(block) - 1):
                conv, norm = block[index], block[index + 1]
                if isinstance(conv, nn.Conv3d) and isinstance(norm, nn.BatchNorm3d):
                    block[index], block[index + 1] = fuse_conv_bn_eval(conv, norm), nn.Identity()
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Conv3d) and not isinstance(layer.padding, str):
            network.set_submodule(name, Convolution(layer, layer.padding))
    return network.to(device, precision(device), memory_format=torch.channels_last_3d)  # type: ignore[call-overload]


def _padded(box: tuple[slice, ...], margin: int) -> tuple[slice, ...]:
    return tuple(slice(int(part.start) - margin, int(part.stop) + margin) for part in box)


def _clipped(box: tuple[slice, ...], shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(max(part.start, 0), min(part.stop, n)) for part, n in zip(box, shape, strict=True))


def _within(inner: tuple[slice, ...], outer: tuple[slice, ...]) -> tuple[slice, ...]:
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))
