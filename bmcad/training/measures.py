"""A model's figures over many scans, with the measures of Cao 2021 and Cho 2021."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import stats

from bmcad.segmentation.model import SMALL_MM3
from bmcad.training.matching import ScanScore, TrueLesion, Voxels

PAST_10_MM = 10.001
SIZE_CLASSES = {
    "under 5 mm": (0, 5),
    "5 to 10 mm": (5, PAST_10_MM),
    "over 10 mm": (PAST_10_MM, np.inf),
    "all": (0, np.inf),
}
VOLUME_CLASSES = {"smaller than a 5 mm ball": (0, SMALL_MM3), "from a 5 mm ball": (SMALL_MM3, np.inf)}
CAO_GROUPS = {"to 10 mm": (0, PAST_10_MM), "over 10 mm": (PAST_10_MM, np.inf)}
CONFIDENCE_EDGES = (0, 0.2, 0.5, 0.8, 0.95, np.inf)
FROC_SCORES = np.arange(0, 16.1, 0.5)
RESAMPLES = 1000
LIMITS_IN_DEVIATIONS = 1.96

type Scores = Sequence[ScanScore]


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _mean(values: Sequence[float]) -> float | None:
    return _ratio(sum(values), len(values))


def _median(values: Sequence[float]) -> float | None:
    return float(np.median(values)) if values else None


def _lesions(scores: Scores, from_mm: float = 0, below_mm: float = np.inf) -> list[TrueLesion]:
    return [one for score in scores for one in score.lesions if from_mm <= one.long_axis_mm < below_mm]


def _false(scores: Scores, from_mm: float = 0, below_mm: float = np.inf) -> int:
    return sum(from_mm <= candidate.long_axis_mm < below_mm for score in scores for candidate in score.false_positives)


def _voxels(scores: Scores, *range_mm: float) -> Voxels:
    return sum((score.voxels(*range_mm) for score in scores), Voxels())


def _distances(scores: Scores, which: int) -> list[float]:
    return [one.surface_distances_mm[which] for one in _lesions(scores) if one.surface_distances_mm]


def _limits_of_agreement(differences: Sequence[float]) -> dict[str, Any] | None:
    """Of Bland and Altman."""
    if len(differences) < 2:
        return None
    bias, spread = float(np.mean(differences)), LIMITS_IN_DEVIATIONS * float(np.std(differences, ddof=1))
    return {"bias": bias, "limits": [bias - spread, bias + spread], "n": len(differences)}


def _agreement(lesions: Sequence[TrueLesion]) -> dict[str, Any]:
    """The model's size less the label's, for the lesions that it found."""
    axes = [one.outlined_mm - one.long_axis_mm for one in lesions if one.outlined_mm is not None]
    volumes = [(one.outlined_mm3, one.volume_mm3) for one in lesions if one.outlined_mm3 is not None]
    return {
        "long_axis_mm": _limits_of_agreement(axes),
        "volume_mm3": _limits_of_agreement([outlined - labelled for outlined, labelled in volumes]),
        "volume_percent": _limits_of_agreement([percent_difference(*pair) for pair in volumes]),
    }


def percent_difference(outlined: float, labelled: float) -> float:
    """Of the mean of the two."""
    return 200 * (outlined - labelled) / (outlined + labelled)


def _roc_area(scores: Scores) -> float | None:
    outside, inside = np.sum([score.histograms for score in scores], axis=0, dtype=float)
    return _ratio(inside @ (np.cumsum(outside) - outside / 2), inside.sum() * outside.sum())


MEASURES: dict[str, Callable[[Scores], float | None]] = {
    "false_positives_per_scan": lambda scores: _false(scores) / len(scores),
    "false_positives_per_scan_from_5_mm": lambda scores: _false(scores, 5) / len(scores),
    "false_detection_rate": lambda scores: _ratio(_false(scores), len(_lesions(scores))),
    "mean_lesion_dice": lambda scores: _mean([one.voxels.dice for one in _lesions(scores)]),
    "mean_lesion_dice_from_5_mm": lambda scores: _mean([one.voxels.dice for one in _lesions(scores, 5)]),
    "median_dice_of_those_found_from_a_5_mm_ball": lambda scores: _median(
        [one.voxels.dice for one in _lesions(scores) if one.found and one.volume_mm3 >= SMALL_MM3]
    ),
    "median_scan_dice": lambda scores: _median([dice for score in scores if (dice := score.dice) is not None]),
    "long_axis_bias_mm": lambda scores: _mean(
        [one.outlined_mm - one.long_axis_mm for one in _lesions(scores) if one.outlined_mm is not None]
    ),
    "median_mean_surface_distance_mm": lambda scores: _median(_distances(scores, 0)),
    "median_95th_percentile_surface_distance_mm": lambda scores: _median(_distances(scores, 1)),
    "voxel_sensitivity": lambda scores: _ratio((total := _voxels(scores)).shared, total.labelled),
    "voxel_precision": lambda scores: _ratio((total := _voxels(scores)).shared, total.outlined),
    "voxel_roc_area": _roc_area,
}


def summarise(scores: Scores) -> dict[str, Any]:
    lesions, samples = _lesions(scores), resampled(scores, lambda score: score.patient)
    return {
        "patients": len({score.patient for score in scores}),
        "scans": len(scores),
        "lesions": len(lesions),
        "sensitivity": {
            name: _proportion([one.found for one in _lesions(scores, *range_mm)])
            for name, range_mm in SIZE_CLASSES.items()
        },
        "sensitivity_by_volume": {
            name: _proportion([one.found for one in lesions if low <= one.volume_mm3 < high])
            for name, (low, high) in VOLUME_CLASSES.items()
        },
        **{name: estimate(measure, scores, samples) for name, measure in MEASURES.items()},
        "agreement": _agreement(lesions),
        "by_long_axis": {name: _group(scores, *range_mm) for name, range_mm in CAO_GROUPS.items()},
        "reliability": _reliability(scores),
        "froc": _froc(scores),
        "cases": [_case(score) for score in scores],
    }


def resampled[T](scores: Sequence[T], patient_of: Callable[[T], str]) -> list[list[T]]:
    """Patients are drawn whole, since one patient's scans are alike."""
    patients: dict[str, list[T]] = {}
    for score in scores:
        patients.setdefault(patient_of(score), []).append(score)
    groups = list(patients.values())
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES if len(groups) > 1 else 0, len(groups)))
    return [[score for index in draw for score in groups[index]] for draw in draws]


def estimate[T](
    measure: Callable[[Sequence[T]], float | None], scores: Sequence[T], samples: Sequence[Sequence[T]]
) -> dict[str, Any]:
    spread = [value for sample in samples if (value := measure(sample)) is not None]
    return {"value": measure(scores), "ci95": np.percentile(spread, [2.5, 97.5]).tolist() if spread else None}


def _proportion(found: Sequence[bool]) -> dict[str, Any]:
    interval = list(stats.binomtest(sum(found), len(found)).proportion_ci(method="wilson")) if found else None
    return {"value": _mean(found), "ci95": interval, "found": sum(found), "n": len(found)}


def _group(scores: Scores, *range_mm: float) -> dict[str, Any]:
    lesions, false, voxels = _lesions(scores, *range_mm), _false(scores, *range_mm), _voxels(scores, *range_mm)
    return {
        "lesions": len(lesions),
        "found": sum(one.found for one in lesions),
        "false": false,
        "false_detection_rate": _ratio(false, len(lesions)),
        "voxel_dice": voxels.dice if lesions else None,
        "voxel_sensitivity": _ratio(voxels.shared, voxels.labelled),
        "voxel_precision": _ratio(voxels.shared, voxels.outlined),
    }


def _reliability(scores: Scores) -> list[dict[str, Any]]:
    """For bands of confidence, the share of outlined spots that are lesions, whether or not they were kept."""
    candidates = [candidate for score in scores for candidate in score.candidates if candidate.peak_logit > 0]
    bands = (
        [candidate for candidate in candidates if low <= candidate.confidence < high]
        for low, high in pairwise(CONFIDENCE_EDGES)
    )
    return [
        {
            "confidence": _mean([candidate.confidence for candidate in band]),
            **_proportion([candidate.is_lesion for candidate in band]),
        }
        for band in bands
        if band
    ]


def _froc(scores: Scores) -> list[dict[str, Any]]:
    true = [one.score for one in _lesions(scores)]
    false = np.array([candidate.score for score in scores for candidate in score.candidates if not candidate.is_lesion])
    return [
        {
            "score": level,
            "sensitivity": _mean([score >= level for score in true]),
            "false_positives_per_scan": int((false >= level).sum()) / len(scores),
        }
        for level in FROC_SCORES.tolist()
    ]


def _case(score: ScanScore) -> dict[str, Any]:
    def attributes(one: object, *names: str) -> dict[str, Any]:
        return {name: getattr(one, name) for name in ("long_axis_mm", "volume_mm3", "centroid_lps_mm", *names)}

    return {
        "name": score.name,
        "dice": score.dice,
        "lesions": [
            attributes(one, "found", "outlined_mm", "outlined_mm3") | {"dice": one.voxels.dice} for one in score.lesions
        ],
        "false_positives": [attributes(candidate, "peak_logit", "confidence") for candidate in score.false_positives],
    }
