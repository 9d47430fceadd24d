"""Rigid registration of two normalised brains, which knows when it has failed.

Gauss-Newton steps maximise the correlation between band-passed images, at fixed sample points, so the same pair
always gives the same transform. Band-passing removes what differs between scanners: shading and overall contrast.

Two people's brains also correlate, the more so on thick slices. But they fit each other about as well mirrored as not,
whereas one person's fits its own far better unmirrored. So a doubtful fit is judged against the mirrored one.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bmcad.imaging.arrays import beside, floats, library, on_host
from bmcad.imaging.filters import eroded, smoothed, smoothed_within
from bmcad.imaging.interpolation import at_indices
from bmcad.imaging.volume import Array, Volume, apply
from bmcad.threads import side_by_side

BEYOND_DOUBT = 0.7
"""No two people's brains reach this similarity, nor does a brain with its own mirror image, unless it is symmetric."""
SAME_HEAD = 0.58
LEAST_IN_BEST_HALF = 0.35
OVER_THE_MIRRORED = 0.12
"""Under SAME_HEAD, half of the brain must reach the first, and beat the mirrored fit by the second."""
MIN_OVERLAP = 0.5
SAMPLES = 120_000
LEAST_SAMPLES = 100
RESTART_DEGREES = 25
SAME_START_MM = 2
BRAIN_RADIUS_MM = 70
SETTLED_MM = 0.02
"""The fit ends once a step moves no point of the brain further."""
TISSUE, VESSELS, OUTLINE_CEILING = 1.4, 2.4, 1.2
"""Ceilings on brightness, in multiples of the brain's median."""
LEAST_SIGNAL = 0.05
LEAST_GAIN = 0.4
"""A poor fit's contrast is matched as if its similarity were this high."""
OUTLYING_DEVIATIONS = 2
WORKING_MM, OUTLINE_MM = 2, 4
OUTLINE_MARGIN_VOXELS, OUTLINE_BLUR_VOXELS = 6, 1.2
MIDDLE_BAND, FINE_BAND, VESSEL_BAND = (1.6, 5), (0.7, 2.2), (0.7, 1.4)
"""Each is the detail between two Gaussians, in voxels."""
OUTLINE_STEPS, DETAIL_STEPS, VESSEL_STEPS = 30, 20, 5


@dataclass(frozen=True, eq=False)
class Registration:
    matrix: Array
    """From the current exam's patient coordinates to the prior's."""
    similarity: float
    """The correlation of fine anatomy, away from the brain's outline, which all heads share."""
    succeeded: bool = True
    is_mirrored: bool = False
    """It failed, and would have succeeded with left and right swapped."""


@dataclass(frozen=True, eq=False)
class _Fit:
    matrix: Array
    similarity: float


class _Level:
    """One scale of the problem: sample points in the current brain, and the prior to look them up in.

    Whatever has a value for each point lies where the brains do, with the points along its last axis.
    """

    def __init__(self, current: Volume, prior: Volume, wanted: Array, allowed: Array) -> None:
        self.xp = xp = library(wanted)
        indices = xp.stack(xp.nonzero(wanted[1:-1, 1:-1, 1:-1])) + 1
        z, y, x = indices = indices[:, :: indices.shape[1] // SAMPLES + 1]
        voxels, steps_mm = current.voxels, current.grid.affine[:3, :3]
        mean_index = on_host(floats(indices).sum(1)) / max(len(z), 1)
        self.centre = current.grid.to_lps(mean_index)
        self.offsets_mm = beside(voxels, steps_mm) @ (floats(indices) - beside(voxels, mean_index[:, None]))
        self.values = voxels[z, y, x]
        rises = [voxels[z + a, y + b, x + c] - voxels[z - a, y - b, x - c] for a, b, c in np.eye(3, dtype=int).tolist()]
        slopes = beside(voxels, np.linalg.inv(steps_mm).T / 2) @ xp.stack(rises)
        self.jacobian = xp.concat([xp.linalg.cross(self.offsets_mm, slopes, axis=0), slopes])
        self.prior = prior.with_voxels(xp.where(allowed, prior.voxels, np.nan))

    def refine(self, matrix: Array, steps: int) -> _Fit:
        similarity = 0.0
        for _ in range(steps):
            found = self._looked_up(matrix)
            seen = self.xp.isfinite(found)
            if (count := int(seen.sum())) < max(MIN_OVERLAP * len(seen), LEAST_SAMPLES):
                return _Fit(matrix, 0.0)
            ours, theirs = _centred(self.values, seen), _centred(found, seen)
            if not (our_norm := _norm(ours)) * (their_norm := _norm(theirs)):
                return _Fit(matrix, 0.0)
            similarity = _correlation(ours, theirs)
            residual = theirs * (our_norm / their_norm / max(similarity, LEAST_GAIN)) - ours
            # Lesions and vessels that changed must not pull the fit.
            outlying = OUTLYING_DEVIATIONS * _norm(residual) / math.sqrt(count) + 1e-9
            weighted = self.jacobian * (seen / (1 + (residual / outlying) ** 2))
            curvature, slope = (on_host(weighted @ one).astype(float) for one in (self.jacobian.T, residual))
            step = -np.linalg.lstsq(curvature, slope)[0]
            matrix = matrix @ rigid(step[:3], step[3:], self.centre)
            turn_radians, shift_mm = np.abs(step[:3]).max(), np.abs(step[3:]).max()
            if BRAIN_RADIUS_MM * turn_radians + shift_mm < SETTLED_MM:
                break
        return _Fit(matrix, similarity)

    def in_best_half(self, matrix: Array) -> float:
        """The similarity in whichever half of the brain has changed least: a large mass distorts its own."""
        found = self._looked_up(matrix)
        halves = [(side * offsets > 0) & self.xp.isfinite(found) for offsets in self.offsets_mm for side in (1, -1)]
        seen = (half for half in halves if half.sum() > LEAST_SAMPLES)
        return max((_correlation(_centred(self.values, half), _centred(found, half)) for half in seen), default=0)

    def places(self, matrix: Array) -> Array:
        """Of the sample points, once the matrix has moved them."""
        turn, centre = (beside(self.values, one) for one in (matrix[:3, :3], apply(matrix, self.centre)[:, None]))
        return turn @ self.offsets_mm + centre

    def _looked_up(self, matrix: Array) -> Array:
        return at_indices(self.prior.voxels, list(self.places(self.prior.grid.inverse @ matrix)), outside=np.nan)


def _centred(values: Array, seen: Array) -> Array:
    """About the mean of those that are seen. The others are zero."""
    values = library(values).where(seen, values, 0.0)
    return (values - float(values.sum()) / int(seen.sum())) * seen


def _norm(values: Array) -> float:
    return math.sqrt((values * values).sum())


def _correlation(ours: Array, theirs: Array) -> float:
    """Of centred values."""
    return float((ours * theirs).sum()) / (_norm(ours) * _norm(theirs) + 1e-6)


def rigid(rotation_vector: Array, shift_mm: Array, centre_lps_mm: Array) -> Array:
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(rotation_vector).as_matrix()
    matrix[:3, 3] = centre_lps_mm + shift_mm - matrix[:3, :3] @ centre_lps_mm
    return matrix


def _band(brain: Volume, fine: float, broad: float, ceiling: float) -> tuple[Volume, Array]:
    """Detail between two scales, in voxels, and where it does not depend on the mask."""
    inside = eroded(brain.voxels > LEAST_SIGNAL, 3)
    voxels = brain.voxels.clip(max=ceiling) * inside
    return brain.with_voxels(smoothed_within(voxels, inside, fine) - smoothed_within(voxels, inside, broad)), inside


def _detail(current: Volume, prior: Volume, fine: float, broad: float, ceiling: float = TISSUE) -> _Level:
    (ours, wanted), (theirs, allowed) = side_by_side(lambda one: _band(one, fine, broad, ceiling), (current, prior))
    return _Level(ours, theirs, eroded(wanted, 3), allowed)


def _outline(brain: Volume) -> Volume:
    """It has so few voxels that a GPU would only slow it down."""
    small = brain.binned(OUTLINE_MM).on_host()
    padded = np.pad(np.minimum(small.voxels, OUTLINE_CEILING), OUTLINE_MARGIN_VOXELS)
    return Volume(smoothed(padded, OUTLINE_BLUR_VOXELS), small.grid.padded(OUTLINE_MARGIN_VOXELS))


class _Search:
    """From the brains' outlines down to their fine anatomy."""

    def __init__(self, current: Volume, prior: Volume) -> None:
        ours, theirs = _outline(current), _outline(prior)
        wanted = ours.voxels > LEAST_SIGNAL
        wanted[::2], wanted[:, ::2] = False, False
        self.outline = _Level(ours, theirs, wanted, np.ones(theirs.voxels.shape, bool))
        self.middle, self.fine = _detail(current, prior, *MIDDLE_BAND), _detail(current, prior, *FINE_BAND)
        self.start, self.end = (one.grid.to_lps(ndimage.center_of_mass(one.voxels)) for one in (ours, theirs))
        # Slices are planned on the anatomy, so the turn between the two grids is a good second guess.
        planned = Rotation.from_matrix(prior.grid.axes @ np.linalg.inv(current.grid.axes)).as_rotvec()
        self.turns = [np.zeros(3), planned, *np.radians(RESTART_DEGREES) * np.vstack([np.eye(3), -np.eye(3)])]
        leftwards = current.grid.axes[:, 2]
        self.mirror = np.eye(4)
        self.mirror[:3] -= 2 * np.outer(leftwards, [*leftwards, -leftwards @ self.start])

    def guesses(self) -> list[Array]:
        return [rigid(turn, self.end - self.start, self.start) for turn in self.turns]

    def mirrored_guesses(self, matrix: Array) -> list[Array]:
        return [matrix @ rigid(turn, np.zeros(3), self.start) @ self.mirror for turn in self.turns]

    def best(self, guesses: list[Array]) -> _Fit:
        """Guesses that lead the outlines to the same place are followed further only once."""
        best = _Fit(guesses[0], 0.0)
        followed: list[Array] = []
        for guess in guesses:
            matrix = self.outline.refine(guess, OUTLINE_STEPS).matrix
            places = self.outline.places(matrix)
            if all(np.abs(places - other).max() > SAME_START_MM for other in followed):
                followed.append(places)
                found = self.fine.refine(self.middle.refine(matrix, DETAIL_STEPS).matrix, DETAIL_STEPS)
                best = max(best, found, key=lambda fit: fit.similarity)
            if best.similarity >= SAME_HEAD:
                break
        return best


def register(current: Volume, prior: Volume) -> Registration:
    """It runs where the brains lie."""
    current, prior = current.binned(WORKING_MM), prior.binned(WORKING_MM)
    search = _Search(current, prior)
    fit = search.best(search.guesses())
    if fit.similarity < BEYOND_DOUBT:
        mirrored = search.best(search.mirrored_guesses(fit.matrix))
        in_best_half, in_mirrored_half = (search.fine.in_best_half(one.matrix) for one in (fit, mirrored))
        if in_mirrored_half >= in_best_half + OVER_THE_MIRRORED:
            return Registration(
                fit.matrix, fit.similarity, succeeded=False, is_mirrored=mirrored.similarity >= SAME_HEAD
            )
        beats_the_mirrored = in_best_half >= max(in_mirrored_half + OVER_THE_MIRRORED, LEAST_IN_BEST_HALF)
        if fit.similarity < SAME_HEAD and not beats_the_mirrored:
            return Registration(fit.matrix, fit.similarity, succeeded=False)
    # Vessels sharpen the fit, but they vary with the dose of contrast, so they have no say in the verdict.
    return Registration(
        _detail(current, prior, *VESSEL_BAND, VESSELS).refine(fit.matrix, VESSEL_STEPS).matrix, fit.similarity
    )
