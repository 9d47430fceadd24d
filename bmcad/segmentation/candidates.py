"""From a map of logits to separate lesions, and to the weaker spots that a second look may need."""

from collections.abc import Iterator
from dataclasses import dataclass

import cc3d
import numpy as np
from scipy import ndimage

from bmcad.imaging.volume import Volume, grown
from bmcad.segmentation.model import OperatingPoint, Scan, Segmenter

MIN_VOLUME_MM3 = 3
OUTSIDE = -20.0
FIELD_LIMIT = 12.0


@dataclass(frozen=True, eq=False)
class Candidate:
    field: Volume
    """A small crop that is positive inside this candidate alone."""
    peak_logit: float
    confidence: float
    kept: bool


def detect(model: Segmenter, scan: Scan) -> list[Candidate]:
    """Every candidate, the strongest first."""
    return candidates(model.logits(scan), model.point)


def candidates(logits: Volume, point: OperatingPoint) -> list[Candidate]:
    outlined = list(_components(logits, 0))
    weak_level = point.second_look_logit - 1.5
    weak = [
        (field, peak) for field, peak in _components(logits, weak_level, below=0) if peak >= point.second_look_logit
    ]
    found = [
        Candidate(field, peak, point.confidence(peak), peak >= point.keep_logit) for field, peak in outlined + weak
    ]
    return sorted(found, key=lambda candidate: -candidate.peak_logit)


def _components(logits: Volume, level: float, below: float = np.inf) -> Iterator[tuple[Volume, float]]:
    labels = cc3d.connected_components(logits.voxels > level)
    statistics = cc3d.statistics(labels)
    for label, (count, box) in enumerate(zip(statistics["voxel_counts"], statistics["bounding_boxes"], strict=True)):
        if label == 0 or count * logits.grid.voxel_mm3 < MIN_VOLUME_MM3:
            continue
        box = grown(box, 2, labels.shape)
        crop, own = logits.crop(box), labels[box] == label
        if (peak := float(crop.voxels[own].max())) < below:
            field = np.clip(crop.voxels - level, -FIELD_LIMIT, FIELD_LIMIT)
            field[~own & (field > 0)] = -1
            field[ndimage.binary_fill_holes(own) & ~own] = 1  # A lesion includes the necrosis that it encloses.
            yield crop.with_voxels(field), peak
