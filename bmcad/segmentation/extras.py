"""Libraries that only some models need."""

import importlib
from types import ModuleType

from bmcad.errors import BmcadError


def extra(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise BmcadError(
            "this model needs bmcad's `models` extra; in a checkout, run: pip install '.[models]'"
        ) from error
