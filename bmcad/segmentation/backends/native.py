"""Runs the default model, or a single 3D network such as Cao's, over a brain."""

from pathlib import Path

import torch

from bmcad.imaging.boxes import whole
from bmcad.imaging.volume import Volume
from bmcad.segmentation.inference import BrainImage, Runner
from bmcad.segmentation.model import Scan
from bmcad.segmentation.networks.architectures import TwoStep
from bmcad.segmentation.scoring import Scorer
from bmcad.segmentation.stored import Card, model_name, read_network


class NativeModel:
    """A single network scores its own proposals."""

    def __init__(self, folder: Path, card: Card, device: torch.device) -> None:
        network = read_network(folder)
        self.name, self.point = model_name(folder, card), card.point
        parts = [network.detector, network.refiner, network.unet] if isinstance(network, TwoStep) else [network]
        self.proposer, *scorers = (Runner(part, device) for part in parts)
        self.scorer = Scorer(scorers or [self.proposer])

    def logits(self, scan: Scan) -> Volume:
        brain = BrainImage(scan.brain.voxels)
        quick = self.proposer.logits(brain, whole(brain.voxels.shape))
        return scan.brain.with_voxels(self.scorer.rescored(brain, quick))
