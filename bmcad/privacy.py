"""Libraries quote header values in their warnings and logs, and those may name a patient."""

import logging
import warnings

QUOTING_LIBRARIES = ("pynetdicom", "pydicom", "highdicom", "nibabel", "urllib3")


def ignore_header_warnings() -> None:
    warnings.filterwarnings("ignore", module=r"(pydicom|highdicom|pynetdicom)(\.|$)")


def silence_libraries() -> None:
    """For bmcad's own processes. A program that imports bmcad keeps its settings."""
    ignore_header_warnings()
    for name in QUOTING_LIBRARIES:
        logging.getLogger(name).propagate = False
        logging.getLogger(name).addHandler(logging.NullHandler())
