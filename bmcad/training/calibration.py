"""The operating point and the meaning of confidence, from the real lesions of validation patients."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import optimize, special

from bmcad.errors import BmcadError
from bmcad.imaging.boxes import Array
from bmcad.segmentation.model import OperatingPoint, size_evidence
from bmcad.segmentation.stored import CARD, read_card, save_card
from bmcad.training.matching import JudgedCandidate, ScanScore

FALSE_POSITIVES_PER_SCAN = 0.4
KEEP_LOGITS = (2.0, 8.0)
"""A threshold outside these comes from too few scans, or from real lesions that their labels leave out."""
LEFT_OUT_SHARE = 0.02
"""Of real lesions, the share taken to have no label. Without it, one such lesion would lower every confidence."""
USUAL_FIT = np.array([0.6, 0.5, -3.0])
"""The confidence's weights on peak and size, and its intercept, where a few scans say little."""
USUAL_SPREAD = np.array([0.3, 0.5, 2.0])
LEAST_SLOPE = 0.1
MOST_SIZE_WEIGHT = 2.0


def operating_point(scores: Sequence[ScanScore], false_per_scan: float = FALSE_POSITIVES_PER_SCAN) -> OperatingPoint:
    """A logistic fit of truth to peak and size, and the lowest threshold that meets the budget of false positives."""
    candidates = [candidate for score in scores for candidate in score.candidates if candidate.peak_logit > 0]
    point = _fitted(candidates)
    false = sorted(
        (point.score(one.peak_logit, one.volume_mm3) for one in candidates if not one.is_lesion), reverse=True
    )
    allowed = int(false_per_scan * len(scores))
    above_the_rest = (math.floor(10 * false[allowed]) + 1) / 10 if len(false) > allowed else 0
    return point.model_copy(update={"keep_logit": float(np.clip(above_the_rest, *KEEP_LOGITS))})


def check_can_calibrate(model: Path, out: Path) -> None:
    if not (model / CARD).exists():
        raise BmcadError("only a model that bmcad trained has a threshold to choose")
    if out.exists():
        raise BmcadError(f"{out} exists; choose a new folder for the model")


def save_with_point(model: Path, point: OperatingPoint, out: Path) -> None:
    """The same weights. The name gains the threshold, so that reports and comparisons tell the two apart."""
    card = read_card(model)
    name = f"{card.name.partition(' at ')[0]} at {point.keep_logit:g}"
    shutil.copytree(model, out, ignore=shutil.ignore_patterns("work", "test.json"), copy_function=shutil.copyfile)
    save_card(out, card.model_copy(update={"name": name, "point": point}))


def _fitted(candidates: Sequence[JudgedCandidate]) -> OperatingPoint:
    evidence = np.array(
        [(candidate.peak_logit, size_evidence(candidate.volume_mm3), 1) for candidate in candidates]
    ).reshape(-1, 3)
    labelled = np.array([candidate.is_lesion for candidate in candidates], bool)

    def cost(guess: Array) -> float:
        slope, size_weight, intercept = guess
        weights = np.array([slope, slope * size_weight, intercept])
        chance = (1 - LEFT_OUT_SHARE) * special.expit(evidence @ weights)
        misfit = -np.log(np.where(labelled, chance, 1 - chance)).sum()
        return float(misfit + (((weights - USUAL_FIT) / USUAL_SPREAD) ** 2).sum() / 2)

    bounds = [(LEAST_SLOPE, None), (0, MOST_SIZE_WEIGHT), (None, None)]
    slope, size_weight, intercept = optimize.minimize(cost, USUAL_FIT, bounds=bounds).x.round(3).tolist()
    return OperatingPoint(size_weight=size_weight, confidence_slope=slope, confidence_intercept=intercept)
