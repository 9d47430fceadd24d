"""From a model's name or path to a model that runs."""

from pathlib import Path

import torch

from bmcad.errors import BmcadError
from bmcad.segmentation.aurora import AuroraModel
from bmcad.segmentation.model import Segmenter
from bmcad.segmentation.native import CARD, NativeModel
from bmcad.segmentation.nnunet import PLANS, NnUNetModel

SHIPPED = Path(__file__).parent / "weights"


def model_folder(name: str) -> Path:
    shipped = {card.parent.name: card.parent for card in SHIPPED.glob(f"*/{CARD}")}
    path = shipped.get(name, Path(name))
    if not path.exists():
        raise BmcadError(f"there is no model {name!r}; give a path, or one of: {', '.join(sorted(shipped))}")
    return path


def load_model(name: str, device: torch.device) -> Segmenter:
    path = model_folder(name)
    if path.is_file():
        return AuroraModel(path, device)
    return NnUNetModel(path, device) if (path / PLANS).exists() else NativeModel(path, device)
