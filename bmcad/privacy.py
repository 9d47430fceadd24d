"""Libraries quote header values in their warnings and logs, and those may name a patient."""

import logging
import traceback
import warnings
from pathlib import Path

QUOTING_LIBRARIES = ("pynetdicom", "pydicom", "nibabel", "urllib3")


def ignore_header_warnings() -> None:
    warnings.filterwarnings("ignore", module=r"(pydicom|pynetdicom)(\.|$)")


def silence_libraries() -> None:
    """For bmcad's own processes. A program that imports bmcad keeps its settings."""
    ignore_header_warnings()
    for name in QUOTING_LIBRARIES:
        logging.getLogger(name).propagate = False
        logging.getLogger(name).addHandler(logging.NullHandler())


def describe(error: BaseException) -> str:
    """An unexpected error's type and place. Its text is left out, since it may quote a header."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if "bmcad" in Path(frame.filename).parts][-2:]
    places = dict.fromkeys(f"{Path(frame.filename).name}:{frame.lineno}" for frame in (*own, *frames[-1:]))
    return f"{type(error).__name__} at {' > '.join(places)}"
