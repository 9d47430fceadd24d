"""Labelled scans on disk: folders of NIfTI in the BraTS or nnU-Net layout, or DICOM with SEG or RTSTRUCT."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from bmcad.errors import BmcadError
from bmcad.imaging.nifti import NiftiFile
from bmcad.imaging.volume import Array, Volume
from bmcad.segmentation.labels import NO_LABEL, lesion_labels, why_no_lesion
from bmcad.segmentation.marks import LESION, UNSURE
from bmcad.training.contoured import contoured_series
from bmcad.training.labelled import LabelledScan

IMAGE = re.compile(r"(.*?)[-_.]?t1[-_]?(?:c|ce|gd|post)\.nii(?:\.gz)?", re.IGNORECASE)
MASK = re.compile(r"(.*?)[-_.]?(?:seg|mask|labels?)\.nii(?:\.gz)?", re.IGNORECASE)
NAMED_VISIT = re.compile(
    r"[-_](baseline|bl|(fu|follow-?up|tp|ses-?|visit)[-_]?\d*|(19|20)\d\d-?\d\d-?\d\d)$", re.IGNORECASE
)
NUMBERED_VISIT = re.compile(r"(?<=\d)[-_]\d{1,3}$")
MIN_ENHANCING_SHARE = 0.1


def find_scans(folder: Path, structures: str | None = None) -> list[LabelledScan]:
    if not folder.is_dir():
        raise BmcadError(f"{folder} is not a folder")
    readers, labels = _nnunet(folder) if (folder / "dataset.json").exists() else (dict(_brats(folder)), ())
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
        yield name, partial(_read, name, image, masks[0], partial(_brats_labels, modern=prefix.startswith("BraTS-")))


def _brats_labels(mask: Array, modern: bool) -> Array:
    """Necrosis and enhancement, or all of a binary mask. Label 4 was enhancement until 2021, and is now a cavity."""
    present = set(np.unique(mask).tolist()) - {0}
    if present <= {1} or present == {255}:
        return (mask > 0) * LESION
    enhancing = mask == (3 if modern or 3 in present else 4)
    core = enhancing | (mask == 1)
    return core * (LESION if enhancing.sum() >= MIN_ENHANCING_SHARE * core.sum() else UNSURE)


def _nnunet(folder: Path) -> tuple[dict[str, Reader], tuple[tuple[str, str | None], ...]]:
    """The cases, and the verdict on each label."""
    try:
        description = json.loads((folder / "dataset.json").read_bytes())
        channels, labels = description["channel_names"], dict(description["labels"])
    except (ValueError, KeyError, TypeError) as error:
        raise BmcadError(f"{folder / 'dataset.json'} is not an nnU-Net v2 description: {error}") from error
    wanted = [key for key, name in channels.items() if len(channels) == 1 or IMAGE.fullmatch(f"{name}.nii")]
    if len(wanted) != 1:
        raise BmcadError(f"{folder / 'dataset.json'} has the channels {list(channels.values())}; name one of them T1c")
    lesions = lesion_labels(labels)
    if not lesions:
        raise BmcadError(f"none of the labels in {folder / 'dataset.json'} ({', '.join(labels)}) is a lesion")
    kinds = dict.fromkeys(lesions, LESION) | ({"ignore": UNSURE} if "ignore" in labels else {})

    def relabel(mask: Array) -> Array:
        return np.select([np.isin(mask, labels[name]) for name in kinds], list(kinds.values()))

    readers: dict[str, Reader] = {}
    for mask in sorted((folder / "labelsTr").glob("[!.]*.nii*")):
        name, suffix = mask.name.split(".nii")
        image = folder / "imagesTr" / f"{name}_{int(wanted[0]):04}.nii{suffix}"
        readers[name] = partial(_read, name, image, mask, relabel)
    left = {name: why_no_lesion(name) or "not the lesion itself" for name in labels if name not in lesions}
    return readers, tuple((name, left.get(name)) for name in labels if name not in NO_LABEL)


def _read(name: str, image_path: Path, mask_path: Path, relabel: Callable[[Array], Array]) -> tuple[Volume, Volume]:
    image_file, mask_file = NiftiFile(image_path), NiftiFile(mask_path)
    image, mask = image_file.volume(), mask_file.volume()
    if not mask_file.lies_on(image_file):
        shapes = f"{mask.grid.shape} against {image.grid.shape}"
        difference = shapes if mask.grid.shape != image.grid.shape else "its origin, spacing or direction differs"
        raise BmcadError(f"case {name}: the mask is not on the image's grid ({difference}); resample it to the image")
    return image, image.with_voxels(relabel(np.rint(mask.voxels).astype(np.int16)).astype(np.uint8))
