"""DICOM MR series that someone has contoured, with a SEG or an RTSTRUCT."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from bmcad.dicom.classify import classify
from bmcad.dicom.contours import CONTOUR_CLASSES, DrawnOn, Structure, possible_targets, read_structures
from bmcad.dicom.files import Instance, group_by, read_instance
from bmcad.dicom.header import Study, is_own, text
from bmcad.dicom.stack import Stack
from bmcad.errors import BmcadError
from bmcad.imaging.volume import Volume
from bmcad.segmentation.labels import names_a_lesion, why_no_lesion
from bmcad.segmentation.marks import LESION
from bmcad.training.labelled import LabelledScan, in_case

WIDEST_LESION_MM = 100


def contoured_series(folder: Path, structures: str | None) -> Iterator[LabelledScan]:
    """bmcad's own unverified results are never taken for labels."""
    try:
        wanted = re.compile(structures, re.IGNORECASE) if structures else None
    except re.error as error:
        raise BmcadError(f"--structures is not a regular expression: {error}") from error
    instances = [found for path in sorted(folder.rglob("*")) if path.is_file() and (found := read_instance(path))]
    series = group_by((instance for instance in instances if instance.is_mr), "SeriesInstanceUID")
    drawn: dict[str, list[Instance]] = {}
    for instance in instances:
        header = instance.header
        if text(header, "SOPClassUID") in CONTOUR_CLASSES and not is_own(header):
            drawn.setdefault(_source_of(instance, series, folder), []).append(instance)
    for series_uid, contours in drawn.items():
        name = str(contours[0].path.relative_to(folder))
        patient = hashlib.sha256(text(contours[0].header, "PatientID").encode()).hexdigest()
        with in_case(name):
            verdicts = list(_verdicts(contours, wanted))
        listed = tuple((structure.name, reason) for structure, reason in verdicts)
        date = Study.read(series[series_uid][0].header).date
        yield LabelledScan(name, patient, partial(_read, name, series[series_uid], contours, wanted), listed, date)


def _source_of(contours: Instance, series: dict[str, list[Instance]], folder: Path) -> str:
    """The series that it names; else the one whose images it names; else the one T1 in its frame of reference."""
    drawn_on = DrawnOn.read(contours.header)
    fitting = [uid for uid in drawn_on.series_uids if uid in series]
    for keyword, uids in (("SOPInstanceUID", drawn_on.image_uids), ("FrameOfReferenceUID", drawn_on.frame_uids)):
        fitting = fitting or [uid for uid, images in series.items() if text(images[0].header, keyword) in uids]
    if len(fitting) > 1:
        fitting = [uid for uid in fitting if classify(series[uid][0].header).is_likely] or fitting
    case = f"case {contours.path.relative_to(folder)}"
    if not fitting:
        raise BmcadError(f"{case} was drawn on a series that is not MR in {folder}")
    if len(fitting) > 1:
        raise BmcadError(f"{case} fits {len(fitting)} series in {folder}; leave only the one that it was drawn on")
    return fitting[0]


def _verdicts(contours: Sequence[Instance], wanted: re.Pattern[str] | None) -> Iterator[tuple[Structure, str | None]]:
    """Each structure with the reason why it is left, or None if it is taken for a lesion."""
    for instance in contours:
        structures = read_structures(instance.path)
        possible = possible_targets(structures)
        yield from ((one, _why_left(one, wanted, one in possible)) for one in structures)


def _why_left(structure: Structure, wanted: re.Pattern[str] | None, may_be_a_target: bool) -> str | None:
    """Planning systems often type every target PTV, so among possible targets the name decides."""
    name, kind, contours = structure.name, structure.kind, structure.contours
    if contours == []:
        return "no closed contour"
    if wanted:
        says = f"{name} {kind}" if contours is None or kind == "GTV" else name
        return None if wanted.search(name) or wanted.search(says) else "not matched by --structures"
    if reason := why_no_lesion(name):
        return reason
    if contours is None:
        return None if names_a_lesion(name) or names_a_lesion(kind) else "not named like a lesion"
    if not may_be_a_target:
        return f"its type is {kind}"
    if max(np.ptp(points, axis=0).max() for points in contours) > WIDEST_LESION_MM:
        return f"over {WIDEST_LESION_MM} mm across"
    return None if names_a_lesion(name) or kind == "GTV" else "not named like a lesion"


def _read(
    name: str, images: list[Instance], contours: list[Instance], wanted: re.Pattern[str] | None
) -> tuple[Volume, Volume]:
    with in_case(name):
        image = Stack.build(images).load().as_floats()
        verdicts = list(_verdicts(contours, wanted))
        taken = [structure for structure, reason in verdicts if reason is None]
        if not taken:
            raise BmcadError("no structure is named like a lesion; name them with --structures")
        labels = np.zeros(image.grid.shape, np.uint8)
        for structure in taken:
            mask = structure.mask_on(image.grid)
            if structure.contours and not mask.any():
                raise BmcadError(f"the structure {structure.name!r} lies outside the images")
            labels[mask] = LESION
    return image, image.with_voxels(labels)
