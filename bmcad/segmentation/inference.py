"""A trained 3D network, made quick, and run on any box of a brain."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from bmcad.imaging.boxes import Array, Box, bounding_box, padded_crop, sides, whole
from bmcad.segmentation.device import precision
from bmcad.segmentation.networks.convolution import Convolution
from bmcad.segmentation.networks.detector import POSITION_STEP, SIDE_STEP, position_channels


@dataclass(frozen=True, eq=False)
class BrainImage:
    """A normalised brain at 1 mm, which is zero outside."""

    voxels: Array

    @cached_property
    def extent(self) -> Tensor:
        """The first and the last index that the brain reaches along each axis."""
        return torch.tensor([(part.start, part.stop - 1) for part in bounding_box(self.voxels > 0)]).T


class Runner:
    def __init__(self, network: nn.Module, device: torch.device) -> None:
        self.device, self.dtype = device, precision(device)
        self.network = _fused(network).to(device, self.dtype, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    @torch.inference_mode()
    def logits(self, brain: BrainImage, box: Box, mirrored: bool = False) -> Array:
        """The box may reach past the image. `mirrored` shows the network left for right."""
        padded = tuple(slice(part.start, part.stop + (part.start - part.stop) % SIDE_STEP) for part in box)
        image = torch.from_numpy(padded_crop(brain.voxels, padded))[None]
        centres = [torch.arange(part.start + POSITION_STEP // 2, part.stop, POSITION_STEP) for part in padded]
        position = position_channels(torch.stack(torch.meshgrid(centres, indexing="ij"), -1), *brain.extent)

        def turned(tensor: Tensor) -> Tensor:
            return tensor.flip(-1) if mirrored else tensor

        inputs = (
            turned(tensor[None].to(self.device, self.dtype)).to(memory_format=torch.channels_last_3d)
            for tensor in (image, position)
        )
        return turned(self.network(*inputs))[0, 0][whole(sides(box))].cpu().numpy()


def _fused(network: nn.Module) -> nn.Module:
    """With each batch norm folded into the convolution before it."""
    for block in network.eval().modules():
        if isinstance(block, nn.Sequential):
            for index in range(len(block) - 1):
                conv, norm = block[index], block[index + 1]
                if isinstance(conv, nn.Conv3d) and isinstance(norm, nn.BatchNorm3d):
                    block[index], block[index + 1] = fuse_conv_bn_eval(conv, norm), nn.Identity()
    for name, layer in list(network.named_modules()):
        # An even kernel needs uneven padding, which only torch's own layer does.
        if isinstance(layer, nn.Conv3d) and (layer.padding != "same" or all(side % 2 for side in layer.kernel_size)):
            network.set_submodule(name, Convolution(layer))
    return network
