"""Rigid registration of two normalised brains, which knows when it has failed.

Gauss-Newton steps maximise the correlation between band-passed images, at fixed sample points, so the same pair
always gives the same transform. Band-passing removes what differs between scanners: shading and overall contrast.

Two people's brains also correlate, the more so on thick slices. But they fit each other about as well mirrored as not,
whereas one person's fits its own far better unmirrored. So a doubtful fit is judged against the mirrored one.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bmcad.imaging.volume import Array, Volume, apply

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
TISSUE, VESSELS = 1.4, 2.4
"""Ceilings on brightness, in multiples of the brain's median."""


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
    """One scale of the problem: sample points in the current brain, and the prior to look them up in."""

    def __init__(self, current: Volume, prior: Volume, wanted: Array, allowed: Array) -> None:
        indices = np.argwhere(wanted)
        indices = indices[:: len(indices) // SAMPLES + 1]
        self.points = current.grid.to_lps(indices)
        self.centre = self.points.mean(0) if len(indices) else np.zeros(3)
        self.values = current.voxels[tuple(indices.T)].astype(float)
        slopes = np.stack([slope[tuple(indices.T)] for slope in np.gradient(current.voxels)], 1)
        slopes = slopes @ np.linalg.inv(current.grid.affine[:3, :3])
        self.jacobian = np.hstack([np.cross(self.points - self.centre, slopes), slopes])
        self.prior = np.where(allowed, prior.voxels, np.nan)
        self.to_index = np.linalg.inv(prior.grid.affine)

    def refine(self, matrix: Array, steps: int) -> _Fit:
        similarity = 0.0
        for _ in range(steps):
            found = self._looked_up(matrix)
            seen = np.isfinite(found)
            if (
                seen.sum() < max(MIN_OVERLAP * len(seen), LEAST_SAMPLES)
                or found[seen].std() * self.values[seen].std() == 0
            ):
                return _Fit(matrix, 0.0)
            ours, theirs = self.values[seen] - self.values[seen].mean(), found[seen] - found[seen].mean()
            similarity = _correlation(ours, theirs)
            residual = theirs * (ours.std() / theirs.std() / max(similarity, 0.4)) - ours
            # Lesions and vessels that changed must not pull the fit.
            weighted = self.jacobian[seen] / (1 + (residual / (2 * residual.std() + 1e-9)) ** 2)[:, None]
            step = -np.linalg.lstsq(weighted.T @ self.jacobian[seen], weighted.T @ residual)[0]
            matrix = matrix @ rigid(step[:3], step[3:], self.centre)
            turn_radians, shift_mm = np.abs(step[:3]).max(), np.abs(step[3:]).max()
            if BRAIN_RADIUS_MM * turn_radians + shift_mm < SETTLED_MM:
                break
        return _Fit(matrix, similarity)

    def in_best_half(self, matrix: Array) -> float:
        """The similarity in whichever half of the brain has changed least: a large mass distorts its own."""
        found = self._looked_up(matrix)
        halves = [side * offsets > 0 for offsets in (self.points - self.centre).T for side in (1, -1)]
        seen = (half & np.isfinite(found) for half in halves)
        return max(
            (_correlation(self.values[half], found[half]) for half in seen if half.sum() > LEAST_SAMPLES), default=0
        )

    def _looked_up(self, matrix: Array) -> Array:
        return ndimage.map_coordinates(self.prior, apply(self.to_index @ matrix, self.points).T, order=1, cval=np.nan)


def _correlation(ours: Array, theirs: Array) -> float:
    ours, theirs = ours - ours.mean(), theirs - theirs.mean()
    return float(ours @ theirs / np.sqrt((ours @ ours) * (theirs @ theirs) + 1e-12))


def rigid(rotation_vector: Array, shift_mm: Array, centre_lps_mm: Array) -> Array:
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(rotation_vector).as_matrix()
    matrix[:3, 3] = centre_lps_mm + shift_mm - matrix[:3, :3] @ centre_lps_mm
    return matrix


def _band(brain: Volume, fine: float, broad: float, ceiling: float) -> tuple[Volume, Array]:
    """Detail between two scales, in voxels, and where it does not depend on the mask."""
    inside = ndimage.minimum_filter(brain.voxels > 0.05, 3)
    weights = inside.astype(np.float32)
    voxels = np.minimum(brain.voxels, ceiling) * weights
    low, lower = (
        ndimage.gaussian_filter(voxels, s, truncate=2.5) / (ndimage.gaussian_filter(weights, s, truncate=2.5) + 1e-4)
        for s in (fine, broad)
    )
    return brain.with_voxels(low - lower), inside


def _detail(current: Volume, prior: Volume, fine: float, broad: float, ceiling: float = TISSUE) -> _Level:
    with ThreadPoolExecutor(2) as pool:
        (ours, wanted), (theirs, allowed) = pool.map(lambda one: _band(one, fine, broad, ceiling), (current, prior))
    return _Level(ours, theirs, ndimage.minimum_filter(wanted, 3), allowed)


def _outline(brain: Volume) -> Volume:
    small = brain.binned(4)
    padded = np.pad(np.minimum(small.voxels, 1.2), 6)
    shift = np.eye(4)
    shift[:3, 3] = small.grid.to_lps([-6] * 3) - small.grid.to_lps([0] * 3)
    return Volume(ndimage.gaussian_filter(padded, 1.2), small.grid.moved(shift))


class _Search:
    """From the brains' outlines down to their fine anatomy."""

    def __init__(self, current: Volume, prior: Volume) -> None:
        ours, theirs = _outline(current), _outline(prior)
        wanted = ours.voxels > 0.05
        wanted[::2], wanted[:, ::2] = False, False
        self.outline = _Level(ours, theirs, wanted, np.ones(theirs.voxels.shape, bool))
        self.middle, self.fine = _detail(current, prior, 1.6, 5), _detail(current, prior, 0.7, 2.2)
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
            matrix = self.outline.refine(guess, 30).matrix
            places = apply(matrix, self.outline.points)
            if all(np.abs(places - other).max() > SAME_START_MM for other in followed):
                followed.append(places)
                found = self.fine.refine(self.middle.refine(matrix, 20).matrix, 20)
                best = max(best, found, key=lambda fit: fit.similarity)
            if best.similarity >= SAME_HEAD:
                break
        return best


def register(current: Volume, prior: Volume) -> Registration:
    current, prior = current.binned(2), prior.binned(2)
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
    return Registration(_detail(current, prior, 0.7, 1.4, VESSELS).refine(fit.matrix, 5).matrix, fit.similarity)
