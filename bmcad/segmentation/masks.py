"""A mask that someone else made, as a NIfTI file: which of its labels are lesion."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cc3d
import numpy as np

from bmcad.errors import BmcadError
from bmcad.imaging.nifti import NiftiFile
from bmcad.imaging.volume import Array, Volume
from bmcad.segmentation.labels import lesion_labels
from bmcad.segmentation.marks import LESION, UNSURE

NECROSIS, OEDEMA, ENHANCING, OLD_ENHANCING = 1, 2, 3, 4
"""BraTS's labels. Label 4 was enhancement until 2021, and is now a cavity."""
MIN_ENHANCING_SHARE = 0.1
NNUNET_DESCRIPTION = "dataset.json"


def read_pair(image_path: Path, mask_path: Path) -> tuple[Volume, Array]:
    """The image, and the mask's labels on its grid."""
    image_file, mask_file = NiftiFile(image_path), NiftiFile(mask_path)
    image, mask = image_file.volume(), mask_file.volume()
    if not mask_file.lies_on(image_file):
        shapes = f"{mask.grid.shape} against {image.grid.shape}"
        difference = shapes if mask.grid.shape != image.grid.shape else "its origin, spacing or direction differs"
        raise BmcadError(f"the mask is not on the image's grid ({difference}); resample it to the image")
    return image, np.rint(mask.voxels).astype(np.int32)


def read_with_mask(image_path: Path, mask_path: Path, lesions: Sequence[int] = ()) -> tuple[Volume, Volume, str]:
    """The image, its marks (0, LESION or UNSURE), and in words the labels that were taken for lesion."""
    image, mask = read_pair(image_path, mask_path)
    description = mask_path.parent.parent / NNUNET_DESCRIPTION
    if not lesions and mask_path.parent.name.startswith("labelsT") and description.exists():
        marks = nnunet_marks(mask, read_description(description)[1])
    else:
        marks = np.isin(mask, lesions) * LESION if lesions else _evident_marks(mask, mask_path.name)
    taken = np.unique(mask[marks == LESION]).tolist()
    words = f"label{'s' * (len(taken) > 1)} {', '.join(map(str, taken))}" if taken else "no label"
    return image, image.with_voxels(marks.astype(np.uint8)), words


def brats_marks(mask: Array, modern: bool = False) -> Array:
    """Necrosis and enhancement, or all of a binary mask."""
    present = _labels_in(mask)
    if present <= {1} or present == {255}:
        return (mask > 0) * LESION
    enhancing = mask == (ENHANCING if modern or ENHANCING in present else OLD_ENHANCING)
    core = enhancing | (mask == NECROSIS)
    return core * (LESION if enhancing.sum() >= MIN_ENHANCING_SHARE * core.sum() else UNSURE)


def read_description(path: Path) -> tuple[dict[str, str], dict[str, Any]]:
    """The channels and the labels of an nnU-Net data set."""
    try:
        description = json.loads(path.read_bytes())
        channels, labels = dict(description["channel_names"]), dict(description["labels"])
    except (ValueError, KeyError, TypeError) as error:
        raise BmcadError(f"{path} is not an nnU-Net v2 description: {error}") from error
    if not lesion_labels(labels):
        raise BmcadError(f"none of the labels in {path} ({', '.join(labels)}) is a lesion")
    return channels, labels


def nnunet_marks(mask: Array, labels: Mapping[str, Any]) -> Array:
    kinds = dict.fromkeys(lesion_labels(labels), LESION) | ({"ignore": UNSURE} if "ignore" in labels else {})
    return np.select([np.isin(mask, labels[name]) for name in kinds], list(kinds.values()))


def _evident_marks(mask: Array, name: str) -> Array:
    """Labels may number the lesions, or name the parts of each. Only the second kind touch each other."""
    present = _labels_in(mask)
    if len(present) <= 1 and OEDEMA not in present:
        return (mask > 0) * LESION
    parts, whole = (cc3d.connected_components(one, return_N=True)[1] for one in (mask, mask > 0))
    if len(present) == parts == whole > 1 or present in ({NECROSIS, ENHANCING}, {NECROSIS, OLD_ENHANCING}):
        return (mask > 0) * LESION
    if parts > whole and present <= {NECROSIS, OEDEMA, ENHANCING, OLD_ENHANCING} and max(present) > OEDEMA:
        return brats_marks(mask)
    listed = ", ".join(map(str, sorted(present)[:10]))
    raise BmcadError(f"{name} has the labels {listed}, and not all may be lesion; name those that are with --labels")


def _labels_in(mask: Array) -> set[int]:
    return set(np.unique(mask[mask != 0]).tolist())
