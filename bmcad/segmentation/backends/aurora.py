"""AURORA's `t1c-o` checkpoint (Buchner 2023), with its own preprocessing."""

from pathlib import Path

import numpy as np
import torch

from bmcad.imaging.volume import Grid, Volume
from bmcad.segmentation.backends.checkpoints import in_windows, load_state, read_checkpoint, within_brain
from bmcad.segmentation.extras import extra
from bmcad.segmentation.model import OperatingPoint, Scan

ATLAS_SHAPE = (155, 240, 240)
WINDOW = (192, 192, 32)


def aurora_network() -> torch.nn.Module:
    return extra("monai.networks.nets").BasicUNet(3, 1, 2, (32, 32, 64, 128, 256, 32), act="mish", dropout=0.1)


def _to_ras(upright: torch.Tensor) -> torch.Tensor:
    """AURORA never reorients a file. Its authors' atlas and examples have axes that run right, anterior, superior."""
    return upright.flip(1, 2).permute(2, 1, 0)


def _from_ras(array: torch.Tensor) -> torch.Tensor:
    return array.permute(2, 1, 0).flip(1, 2)


class AuroraModel:
    point = OperatingPoint()

    def __init__(self, path: Path, device: torch.device) -> None:
        checkpoint = read_checkpoint(path)
        self.name, self.device, self.network = f"AURORA {path.stem}", device, aurora_network()
        load_state(self.network, checkpoint, "model_state", path)
        self.network.to(device).eval()

    def logits(self, scan: Scan) -> Volume:
        """The percentiles depend on the SRI24 atlas's box, so the brain is centred in that, though not turned."""
        brain = scan.brain.grid
        shape = np.maximum(ATLAS_SHAPE, brain.shape)
        grid = Grid.build(shape, brain.affine[:3, :3], brain.to_lps((brain.shape - shape) // 2))
        voxels = scan.head.resample(grid).voxels * (scan.mask.resample(grid).voxels > 0.5)
        low, high = np.percentile(voxels, [0.5, 99.5])
        image = torch.from_numpy(np.clip((voxels - low) / (high - low), 0, 1).astype(np.float32))
        logits = _from_ras(in_windows(self.network, _to_ras(image), WINDOW, self.device)[1])
        return within_brain(Volume(logits.contiguous().numpy(), grid), scan)
