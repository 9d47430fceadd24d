"""Libraries that only some models need."""

import importlib
from types import ModuleType

import torch

from bmcad.errors import BmcadError


def extra(module: str) -> ModuleType:
    # MONAI 1.6 decorates two classes with this as it is imported, and torch has dropped it. bmcad uses neither class.
    vars(torch.jit).setdefault("interface", lambda decorated: decorated)
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise BmcadError(
            "this model needs bmcad's `models` extra; in a checkout, run: pip install '.[models]'"
        ) from error
