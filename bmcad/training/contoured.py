"""DICOM MR series that someone has contoured, with a SEG or an RTSTRUCT."""

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from pydicom import uid

from bmcad.dicom.contours import CONTOUR_CLASSES, read_structures, referenced_series
from bmcad.dicom.files import Instance, group_by, read_instance
from bmcad.dicom.header import text
from bmcad.dicom.source import MANUFACTURER
from bmcad.dicom.stack import Stack
from bmcad.errors import BmcadError
from bmcad.imaging.volume import Volume
from bmcad.segmentation.labels import NOT_LESION
from bmcad.training.cases import LESION

LESION_NAMES = r"gtv|met(?![a-z]{2})|metasta|lesion|tumou?r|neoplasm|necro|enhanc"


def contoured_series(
    folder: Path, structures: str | None
) -> Iterator[tuple[str, str, Callable[[], tuple[Volume, Volume]]]]:
    """Each as (name, patient, reader). bmcad's own unverified results are never taken for labels."""
    try:
        wanted = re.compile(structures or f"^(?!.*({NOT_LESION})).*({LESION_NAMES})", re.IGNORECASE)
    except re.error as error:
        raise BmcadError(f"--structures is not a regular expression: {error}") from error
    instances = [found for path in sorted(folder.rglob("*")) if path.is_file() and (found := read_instance(path))]
    series = group_by((instance for instance in instances if instance.is_mr), "SeriesInstanceUID")
    drawn: dict[str, list[Instance]] = {}
    for instance in instances:
        header = instance.header
        if uid.UID(text(header, "SOPClassUID")) in CONTOUR_CLASSES and text(header, "Manufacturer") != MANUFACTURER:
            series_uid = referenced_series(header)
            if series_uid not in series:
                raise BmcadError(
                    f"case {instance.path.relative_to(folder)} was drawn on a series that is not MR in {folder}"
                )
            drawn.setdefault(series_uid, []).append(instance)
    for series_uid, contours in drawn.items():
        name = str(contours[0].path.relative_to(folder))
        patient = hashlib.sha256(text(contours[0].header, "PatientID").encode()).hexdigest()
        yield name, patient, partial(_read, name, series[series_uid], contours, wanted)


def _read(
    name: str, images: list[Instance], contours: list[Instance], wanted: re.Pattern[str]
) -> tuple[Volume, Volume]:
    try:
        image = Stack.build(images).load()
        found = [structure for instance in contours for structure in read_structures(instance.path, image.grid, wanted)]
    except BmcadError as error:
        raise BmcadError(f"case {name}: {error}") from error
    if not found:
        raise BmcadError(f"case {name}: no structure is named like a lesion; name them with --structures")
    labels = found[0]
    for mask in found[1:]:
        labels |= mask
    return image, image.with_voxels((labels * LESION).astype("u1"))
