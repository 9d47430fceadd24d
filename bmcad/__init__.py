"""A DICOM node that segments brain metastases and reports their RANO-BM response.

The names in `__all__` are the Python API. Each is imported on first use, so that importing bmcad is quick.
"""

import importlib
from typing import TYPE_CHECKING

from bmcad.errors import BmcadError, UnsuitableError

if TYPE_CHECKING:
    from bmcad.api.analysis import analyze
    from bmcad.api.segmentation import Segmentation, SegmentedLesion, Segmenter, segment
    from bmcad.reporting.result import ExamResult, LesionResult

__version__ = "0.1.0"
__all__ = [
    "BmcadError",
    "ExamResult",
    "LesionResult",
    "Segmentation",
    "SegmentedLesion",
    "Segmenter",
    "UnsuitableError",
    "analyze",
    "segment",
]

_HOMES = {
    "api.analysis": ("analyze",),
    "api.segmentation": ("Segmentation", "SegmentedLesion", "Segmenter", "segment"),
    "reporting.result": ("ExamResult", "LesionResult"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"bmcad.{home}"), name)
        raise AttributeError(f"module 'bmcad' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
