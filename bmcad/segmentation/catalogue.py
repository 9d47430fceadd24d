"""From a model's name or path to a model that runs."""

from pathlib import Path

import torch

from bmcad.errors import BmcadError
from bmcad.segmentation.backends.aurora import AuroraModel
from bmcad.segmentation.backends.cascade import BRAIN_MASK, CascadeModel
from bmcad.segmentation.backends.native import NativeModel
from bmcad.segmentation.backends.nnunet import PLANS, NnUNetModel
from bmcad.segmentation.model import Segmenter
from bmcad.segmentation.stored import CARD, read_card

SHIPPED = Path(__file__).parent / "weights"


def model_folder(name: str) -> Path:
    shipped = {card.parent.name: card.parent for card in SHIPPED.glob(f"*/{CARD}")}
    path = shipped.get(name, Path(name))
    if name == "cascade" and not path.exists():
        raise BmcadError("the cascade is not shipped; make it with: bmcad train DATA --recipe cascade --out cascade")
    if not path.exists():
        raise BmcadError(f"there is no model {name!r}; give a path, or one of: {', '.join(sorted(shipped))}")
    return path


def load_model(name: str, device: torch.device) -> Segmenter:
    path = model_folder(name)
    if path.is_file():
        return AuroraModel(path, device)
    if (path / PLANS).exists():
        return NnUNetModel(path, device)
    if not (path / CARD).exists():
        raise BmcadError(f"{path} holds no {CARD}; if its training stopped early, run the same `bmcad train` again")
    card = read_card(path)
    if card.architecture == BRAIN_MASK:
        raise BmcadError(f"the model {card.name!r} does not describe a network that finds lesions")
    return (CascadeModel if card.architecture == "cascade" else NativeModel)(path, card, device)
