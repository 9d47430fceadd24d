"""Labelled scans on disk: folders of NIfTI in the BraTS or nnU-Net layout, or DICOM with SEG or RTSTRUCT."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from bmcad.cohort.image_table import read_image_table
from bmcad.cohort.sheet import DateOrder
from bmcad.dicom.files import unpack
from bmcad.errors import BmcadError
from bmcad.imaging.volume import Array, Volume
from bmcad.segmentation.labels import NO_LABEL, lesion_labels, why_no_lesion
from bmcad.segmentation.masks import (
    NNUNET_DESCRIPTION,
    brats_marks,
    nnunet_marks,
    read_description,
    read_pair,
    read_with_mask,
)
from bmcad.training.contoured import contoured_series
from bmcad.training.labelled import LabelledScan, in_case

IMAGE = re.compile(r"(.*?)[-_.]?t1[-_]?(?:c|ce|gd|post)\.nii(?:\.gz)?", re.IGNORECASE)
MASK = re.compile(r"(.*?)[-_.]?(?:seg|mask|labels?)\.nii(?:\.gz)?", re.IGNORECASE)
NAMED_VISIT = re.compile(
    r"[-_](baseline|bl|(fu|follow-?up|tp|ses-?|visit)[-_]?\d*|(19|20)\d\d-?\d\d-?\d\d)$", re.IGNORECASE
)
NUMBERED_VISIT = re.compile(r"(?<=\d)[-_]\d{1,3}$")


def find_scans(folder: Path, structures: str | None = None) -> list[LabelledScan]:
    if not folder.is_dir():
        raise BmcadError(f"{folder} is not a folder")
    readers, labels = _nnunet(folder) if (folder / NNUNET_DESCRIPTION).exists() else (dict(_brats(folder)), ())
    patients = _patients(list(readers))
    scans = [LabelledScan(name, patients[name], read, labels) for name, read in readers.items()]
    scans = scans or list(contoured_series(folder, structures))
    if not scans:
        raise BmcadError(
            f"{folder} holds no labelled scans: expected *t1c.nii.gz beside *seg.nii.gz, "
            "an nnU-Net data set, or DICOM MR with a SEG or RTSTRUCT"
        )
    return scans


def _patients(names: Sequence[str]) -> dict[str, str]:
    """A case's name without its visit. A trailing number is a visit unless that would leave one patient."""
    named = {name: NAMED_VISIT.sub("", name) for name in names}
    numbered = {name: NUMBERED_VISIT.sub("", patient) for name, patient in named.items()}
    return numbered if len(set(numbered.values())) > 1 else named


type Reader = Callable[[], tuple[Volume, Volume]]


def _brats(folder: Path) -> Iterator[tuple[str, Reader]]:
    images = [(path, match[1]) for path in sorted(folder.rglob("*.nii*")) if (match := IMAGE.fullmatch(path.name))]
    for image, prefix in images:
        if image.name.startswith("."):
            continue
        parts = image.parent.relative_to(folder).parts
        name = "-".join((*parts, prefix) if prefix and prefix not in parts[-1:] else parts) or folder.name
        masks = [path for path in sorted(image.parent.iterdir()) if (m := MASK.fullmatch(path.name)) and m[1] == prefix]
        if len(masks) != 1:
            raise BmcadError(f"case {name} has {len(masks)} masks beside {image.name}; expected one, named *seg.nii.gz")
        yield name, partial(_read, name, image, masks[0], partial(brats_marks, modern=prefix.startswith("BraTS-")))


def _nnunet(folder: Path) -> tuple[dict[str, Reader], tuple[tuple[str, str | None], ...]]:
    """The cases, and the verdict on each label."""
    channels, labels = read_description(folder / NNUNET_DESCRIPTION)
    wanted = [key for key, name in channels.items() if len(channels) == 1 or IMAGE.fullmatch(f"{name}.nii")]
    if len(wanted) != 1:
        raise BmcadError(f"{folder / 'dataset.json'} has the channels {list(channels.values())}; name one of them T1c")
    lesions = lesion_labels(labels)
    readers: dict[str, Reader] = {}
    for mask in sorted((folder / "labelsTr").glob("[!.]*.nii*")):
        name, suffix = mask.name.split(".nii")
        image = folder / "imagesTr" / f"{name}_{int(wanted[0]):04}.nii{suffix}"
        readers[name] = partial(_read, name, image, mask, partial(nnunet_marks, labels=labels))
    left = {name: why_no_lesion(name) or "not the lesion itself" for name in labels if name not in lesions}
    return readers, tuple((name, left.get(name)) for name in labels if name not in NO_LABEL)


def _read(name: str, image_path: Path, mask_path: Path, relabel: Callable[[Array], Array]) -> tuple[Volume, Volume]:
    with in_case(name):
        image, mask = read_pair(image_path, mask_path)
    return image, image.with_voxels(relabel(mask).astype(np.uint8))


def scans_in_table(table: Path, labels: Sequence[int], date_order: DateOrder | None) -> list[LabelledScan]:
    """As `analyze` reads it, with a mask in each row."""
    scans = []
    for row in read_image_table(table, date_order):
        if row.mask is None:
            raise BmcadError(f"{table}, row {row.number}: it has no mask to score against")
        name = f"{row.patient_id} {row.date}"
        scans.append(
            LabelledScan(name, row.patient_id, partial(_read_row, name, row.image, row.mask, labels), date=row.date)
        )
    return scans


def _read_row(name: str, image_path: Path, mask_path: Path, labels: Sequence[int]) -> tuple[Volume, Volume]:
    with in_case(name):
        return read_with_mask(image_path, mask_path, labels)[:2]


def unzipped(path: Path, scratch: Path) -> Path:
    """The folder that holds all of a zip file's content."""
    files = [file for file in unpack(path, scratch) if "__MACOSX" not in file.parts]
    if not files:
        raise BmcadError(f"{path} is empty")
    return Path(os.path.commonpath([file.parent for file in files]))
