"""A brain's map of places, from the network that was trained on an atlas."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn import functional

from bmcad.imaging.arrays import on_host
from bmcad.imaging.places import NAMES, PlaceMap
from bmcad.imaging.volume import Grid, Volume
from bmcad.segmentation.networks.place_net import SHAPE, SPACING_MM, PlaceNet

WEIGHTS = Path(__file__).parent / "weights" / "places.safetensors"


def framed(brain: Volume) -> Volume:
    """An upright, normalised brain on the network's grid, around its own centre."""
    small = brain.binned(SPACING_MM)
    centre = small.grid.centre_of(small.voxels > 0)
    steps = brain.grid.axes * SPACING_MM
    return small.resample(Grid.build(SHAPE, steps, centre - steps @ (np.subtract(SHAPE, 1) / 2)))


class Locator:
    def __init__(self, device: torch.device) -> None:
        self.device, self.network = device, PlaceNet(len(NAMES))
        self.network.load_state_dict(load_file(WEIGHTS))
        self.network.to(device, memory_format=torch.channels_last_3d).eval()  # type: ignore[call-overload]

    @torch.inference_mode()
    def __call__(self, brain: Volume) -> PlaceMap:
        """The brain and its mirror image are both read, so that neither side is favoured."""
        small = framed(brain)
        image = torch.from_numpy(small.voxels).to(self.device)[None, None]
        logits, left_mm = self.network(torch.cat([image, image.flip(-1)]))
        logits, left_mm = logits[:1] + logits[1:].flip(-1), (left_mm[:1] - left_mm[1:].flip(-1)) / 2
        logits, left_mm = (functional.interpolate(one, SHAPE, mode="trilinear") for one in (logits, left_mm))
        places = on_host(logits[0].permute(1, 2, 3, 0).argmax(-1).byte())
        return PlaceMap(small.with_voxels(places), small.with_voxels(on_host(left_mm[0, 0])))
