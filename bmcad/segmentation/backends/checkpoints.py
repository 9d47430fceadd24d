"""What models that others trained have in common. Loading one never runs code from its files."""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bmcad.errors import BmcadError
from bmcad.imaging.volume import Volume
from bmcad.segmentation.extras import extra
from bmcad.segmentation.model import Scan
from bmcad.segmentation.networks.detector import OUTSIDE


def read_checkpoint(path: Path) -> Any:
    """Tensors, plain values, and the numpy numbers that training logs leave in checkpoints; nothing else."""
    scalar, array = np.float32(0).__reduce__()[0], np.zeros(0).__reduce__()[0]
    numpy_1 = [(scalar, "numpy.core.multiarray.scalar"), (array, "numpy.core.multiarray._reconstruct")]
    dtypes = {type(np.dtype(code)) for code in "?bBhiIlLefd"}
    try:
        with torch.serialization.safe_globals([scalar, array, np.dtype, np.ndarray, *dtypes, *numpy_1]):  # type: ignore[list-item]
            return torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError, ValueError) as error:
        raise BmcadError(f"{path} is not a checkpoint of plain weights, so it is not loaded") from error


def load_state(network: torch.nn.Module, checkpoint: Any, key: str, path: Path) -> None:
    try:
        network.load_state_dict(
            {re.sub(r"^(module\.|_orig_mod\.)+", "", name): value for name, value in checkpoint[key].items()}
        )
    except (KeyError, TypeError, AttributeError, IndexError, RuntimeError) as error:
        raise BmcadError(f"{path} does not hold the expected network's weights under {key!r}") from error


def in_windows(network: Any, image: Tensor, window: tuple[int, ...], device: torch.device) -> Tensor:
    """Logits from windows that overlap by half, blended with Gaussian weights."""
    infer = extra("monai.inferers").sliding_window_inference
    with torch.inference_mode():
        return infer(image[None, None], window, 1, network, 0.5, "gaussian", sw_device=device, device="cpu")[0]


def within_brain(logits: Volume, scan: Scan) -> Volume:
    voxels = logits.resample(scan.brain.grid, outside=OUTSIDE).voxels
    return scan.brain.with_voxels(np.where(scan.brain.voxels > 0, voxels, np.float32(OUTSIDE)))
