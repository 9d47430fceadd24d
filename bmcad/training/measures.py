"""A model's output against the labels, by the measures of both papers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cc3d
import numpy as np
from scipy import stats

from bmcad.imaging.measure import measure, on_grid
from bmcad.imaging.volume import Array, Volume, grown
from bmcad.segmentation.candidates import candidates
from bmcad.segmentation.model import Scan, Segmenter
from bmcad.training.cases import LESION
from bmcad.training.packing import SPECK_VOXELS

SIZE_CLASSES = {"under 5 mm": (0, 5), "5 to 10 mm": (5, 10.001), "over 10 mm": (10.001, np.inf), "all": (0, np.inf)}
LOGIT_BINS = np.linspace(-30, 30, 601)
RESAMPLES = 1000


@dataclass(frozen=True)
class TrueLesion:
    long_axis_mm: float
    peak_logit: float
    """Of the strongest candidate that touches it."""
    found: bool
    dice: float


@dataclass(frozen=True)
class FalseSpot:
    long_axis_mm: float
    peak_logit: float
    kept: bool
    centroid_lps_mm: list[float]


@dataclass(frozen=True, eq=False)
class ScanScore:
    name: str
    patient: str
    lesions: list[TrueLesion]
    false_spots: list[FalseSpot]
    voxels: tuple[int, int, int]
    """In both, labelled, predicted."""
    histograms: Array
    """Of the brain's logits, outside and inside lesions."""

    @property
    def dice(self) -> float | None:
        both, labelled, predicted = self.voxels
        return 2 * both / (labelled + predicted) if labelled else None


def score_scan(name: str, patient: str, model: Segmenter, scan: Scan, labels: Volume) -> ScanScore:
    """A candidate that touches no label is false; a lesion that a kept candidate touches is found."""
    logits = model.logits(scan)
    grid = labels.grid
    truth = cc3d.connected_components(cc3d.dust(labels.voxels == LESION, max(round(SPECK_VOXELS / grid.voxel_mm3), 1)))
    statistics = cc3d.statistics(truth)
    sizes = statistics["voxel_counts"]
    peaks, shared, claimed = np.full(len(sizes), -np.inf), np.zeros(len(sizes)), np.zeros(len(sizes))
    false_spots, predicted = [], 0
    for candidate in candidates(logits, scan, model.point):
        box, mask = on_grid(candidate.field, grid)
        overlaps = np.bincount(truth[box][mask], minlength=len(sizes))
        unsure = int(((labels.voxels[box][mask] > 0) & (truth[box][mask] == 0)).sum())
        overlaps[0] = 0
        peaks[overlaps > 0] = np.maximum(peaks[overlaps > 0], candidate.peak_logit)
        if not overlaps.any() and not unsure:
            size = measure(candidate.field)
            centroid = size.centroid_lps_mm.round(1).tolist()
            false_spots.append(FalseSpot(round(size.long_axis_mm, 1), candidate.peak_logit, candidate.kept, centroid))
        if candidate.kept and (overlaps.any() or not unsure):
            predicted += int(mask.sum()) - unsure
            shared += overlaps
            claimed += (mask.sum() - unsure) * overlaps / max(overlaps.sum(), 1)

    lesions = []
    for label in range(1, len(sizes)):
        box = grown(statistics["bounding_boxes"][label], 2, truth.shape)
        size = measure(Volume((truth[box] == label) - np.float32(0.5), grid.crop(box)))
        dice = float(2 * shared[label] / (sizes[label] + claimed[label]))
        lesions.append(TrueLesion(round(size.long_axis_mm, 1), float(peaks[label]), bool(shared[label]), dice))
    brain = scan.brain.resample(logits.grid, nearest=True).voxels > 0
    marks = labels.resample(logits.grid, nearest=True).voxels[brain]
    clipped = logits.voxels[brain].clip(LOGIT_BINS[0], LOGIT_BINS[-1])
    histograms = np.array(
        [np.histogram(clipped[marks == mark], len(LOGIT_BINS) - 1, (-30, 30))[0] for mark in (0, LESION)]
    )
    return ScanScore(
        name, patient, lesions, false_spots, (int(shared.sum()), int(sizes[1:].sum()), predicted), histograms
    )


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _false(scores: Sequence[ScanScore], from_mm: float = 0) -> int:
    return sum(spot.kept and spot.long_axis_mm >= from_mm for score in scores for spot in score.false_spots)


def _roc_area(scores: Sequence[ScanScore]) -> float | None:
    outside, inside = np.sum([score.histograms for score in scores], axis=0, dtype=float)
    return _ratio(inside @ (np.cumsum(outside) - outside / 2), inside.sum() * outside.sum())


def _mean_lesion_dice(scores: Sequence[ScanScore]) -> float | None:
    dices = [lesion.dice for score in scores for lesion in score.lesions]
    return _ratio(sum(dices), len(dices))


def _median_scan_dice(scores: Sequence[ScanScore]) -> float | None:
    dices = [score.dice for score in scores if score.dice is not None]
    return float(np.median(dices)) if dices else None


MEASURES: dict[str, Callable[[Sequence[ScanScore]], float | None]] = {
    "false_positives_per_scan": lambda scores: _false(scores) / len(scores),
    "false_positives_per_scan_from_5_mm": lambda scores: _false(scores, 5) / len(scores),
    "false_detection_rate": lambda scores: _ratio(_false(scores), sum(len(s.lesions) for s in scores)),
    "mean_lesion_dice": _mean_lesion_dice,
    "median_scan_dice": _median_scan_dice,
    "voxel_sensitivity": lambda scores: _ratio(sum(s.voxels[0] for s in scores), sum(s.voxels[1] for s in scores)),
    "voxel_precision": lambda scores: _ratio(sum(s.voxels[0] for s in scores), sum(s.voxels[2] for s in scores)),
    "voxel_roc_area": _roc_area,
}


def summarise(scores: Sequence[ScanScore]) -> dict[str, Any]:
    """Each measure with a 95 % interval: Wilson's for sensitivity, else by resampling patients."""
    lesions = [lesion for score in scores for lesion in score.lesions]
    patients: dict[str, list[ScanScore]] = {}
    for score in scores:
        patients.setdefault(score.patient, []).append(score)
    groups = list(patients.values())
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES if len(groups) > 1 else 0, len(groups)))
    samples = [[score for index in draw for score in groups[index]] for draw in draws]

    summary: dict[str, Any] = {
        "patients": len(groups),
        "scans": len(scores),
        "lesions": len(lesions),
        "sensitivity": {},
    }
    for name, (low, high) in SIZE_CLASSES.items():
        found = [lesion.found for lesion in lesions if low <= lesion.long_axis_mm < high]
        interval = list(stats.binomtest(sum(found), len(found)).proportion_ci(method="wilson")) if found else None
        summary["sensitivity"][name] = {
            "value": _ratio(sum(found), len(found)),
            "ci95": interval,
            "found": sum(found),
            "n": len(found),
        }
    for name, measured in MEASURES.items():
        spread = [value for sample in samples if (value := measured(sample)) is not None]
        summary[name] = {
            "value": measured(scores),
            "ci95": np.percentile(spread, [2.5, 97.5]).tolist() if spread else None,
        }

    true_peaks = np.array([lesion.peak_logit for lesion in lesions])
    false_peaks = np.array([spot.peak_logit for score in scores for spot in score.false_spots])
    summary["froc"] = [
        {
            "peak_logit": level,
            "sensitivity": _ratio(int((true_peaks >= level).sum()), len(true_peaks)),
            "false_positives_per_scan": int((false_peaks >= level).sum()) / len(scores),
        }
        for level in np.arange(0, 16.1, 0.5).tolist()
    ]
    summary["cases"] = [
        {
            "name": score.name,
            "dice": score.dice,
            "lesions": [
                {"long_axis_mm": one.long_axis_mm, "found": one.found, "dice": one.dice} for one in score.lesions
            ],
            "false_positives": [vars(spot) for spot in score.false_spots if spot.kept],
        }
        for score in scores
    ]
    return summary
