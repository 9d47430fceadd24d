"""The operating point and the meaning of confidence, from validation patients alone."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import optimize

from bmcad.imaging.volume import UPRIGHT, Grid, Volume
from bmcad.segmentation.model import OperatingPoint, Scan
from bmcad.simulation.lesions import places
from bmcad.training.cases import LESION, Case
from bmcad.training.lesions import paint_lesion
from bmcad.training.mimics import paint_ghosts
from bmcad.training.scanner import Acquisition, vary_contrast
from bmcad.training.scoring import ScanScore

VARIANTS = 6
SIMULATED_PER_SCAN = 6
GHOSTS = 3
POSTERIOR_FOSSA = ((0.1, 0.55, 0.3), (0.3, 0.85, 0.7))
FALSE_POSITIVES_PER_SCAN = 0.2
MIN_KEEP_LOGIT = 2.0
ASSUMED_LESIONS_PER_SCAN = 2


def variants(case: Case, seed: int) -> Iterator[tuple[Scan, Volume]]:
    """The case as it is, then with simulated lesions as other scanners would show it, three with thick slices."""
    grid = Grid.build(case.image.shape, UPRIGHT, np.zeros(3))
    for variant in range(VARIANTS):
        image, labels = case.image.astype(np.float32), case.labels.copy()
        if variant:
            rng = np.random.default_rng([seed, variant])
            centres = grid.to_index(places(Volume(image, grid), labels > 0, SIMULATED_PER_SCAN, rng))
            image, acquisition = vary_contrast(rng, image), Acquisition.draw(rng, image.shape, thick=variant > 2)
            shares = sum(paint_lesion(rng, image, centre, ()) for centre in centres)
            labels[np.asarray(shares) > 0.5] = LESION
            for _ in range(GHOSTS * acquisition.thick):
                paint_ghosts(rng, image, rng.uniform(*POSTERIOR_FOSSA) * image.shape)
            image = acquisition.scan(rng, image)
        yield Scan.stripped(Volume(image, grid)), Volume(labels, grid)


def operating_point(scores: Sequence[ScanScore]) -> OperatingPoint:
    """The lowest threshold that meets the false-positive budget, and a logistic fit of truth to peak logit."""
    false = np.sort([spot.peak_logit for score in scores for spot in score.false_spots])[::-1]
    true = np.array([one.peak_logit for score in scores for one in score.lesions if np.isfinite(one.peak_logit)])
    allowed = int(FALSE_POSITIVES_PER_SCAN * len(scores))
    keep = max(float(np.ceil(10 * false[allowed] + 1e-6) / 10) if len(false) > allowed else 0, MIN_KEEP_LOGIT)
    if not len(true) or not len(false):
        return OperatingPoint(keep_logit=keep, confidence_intercept=-keep)
    true_weight = ASSUMED_LESIONS_PER_SCAN * len(scores) / len(true)

    def cost(line: Sequence[float]) -> float:
        slope, intercept = line
        misfit = (
            true_weight * np.logaddexp(0, -slope * true - intercept).sum()
            + np.logaddexp(0, slope * false + intercept).sum()
        )
        return float(misfit + slope**2)

    slope, intercept = optimize.minimize(cost, [1, -keep], bounds=[(0.05, None), (None, None)]).x.round(3).tolist()
    return OperatingPoint(keep_logit=keep, confidence_slope=slope, confidence_intercept=intercept)
