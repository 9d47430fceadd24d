"""Rigid registration of two normalised brains, which knows when it has failed.

Gauss-Newton steps maximise the correlation between band-passed images, at fixed sample points, so the same pair
always gives the same transform. Band-passing removes what differs between scanners: shading and overall contrast.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bmcad.imaging.volume import Array, Volume, apply

SAME_HEAD = 0.42
MIN_OVERLAP = 0.5
SAMPLES = 120_000
RESTART_DEGREES = 25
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

    @property
    def succeeded(self) -> bool:
        return self.similarity >= SAME_HEAD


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

    def refine(self, matrix: Array, steps: int) -> Registration:
        similarity = 0.0
        for _ in range(steps):
            places = apply(self.to_index @ matrix, self.points).T
            found = ndimage.map_coordinates(self.prior, places, order=1, cval=np.nan)
            seen = np.isfinite(found)
            if seen.sum() < max(MIN_OVERLAP * len(seen), 100) or found[seen].std() * self.values[seen].std() == 0:
                return Registration(matrix, 0.0)
            ours, theirs = self.values[seen] - self.values[seen].mean(), found[seen] - found[seen].mean()
            similarity = float(ours @ theirs / np.sqrt((ours @ ours) * (theirs @ theirs)))
            residual = theirs * (ours.std() / theirs.std() / max(similarity, 0.4)) - ours
            # Lesions and vessels that changed must not pull the fit.
            weighted = self.jacobian[seen] / (1 + (residual / (2 * residual.std() + 1e-9)) ** 2)[:, None]
            step = -np.linalg.lstsq(weighted.T @ self.jacobian[seen], weighted.T @ residual)[0]
            matrix = matrix @ rigid(step[:3], step[3:], self.centre)
            turn_radians, shift_mm = np.abs(step[:3]).max(), np.abs(step[3:]).max()
            if BRAIN_RADIUS_MM * turn_radians + shift_mm < SETTLED_MM:
                break
        return Registration(matrix, similarity)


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


def register(current: Volume, prior: Volume) -> Registration:
    current, prior = current.binned(2), prior.binned(2)
    ours, theirs = _outline(current), _outline(prior)
    wanted = ours.voxels > 0.05
    wanted[::2], wanted[:, ::2] = False, False
    outline = _Level(ours, theirs, wanted, np.ones(theirs.voxels.shape, bool))
    middle, fine = _detail(current, prior, 1.6, 5), _detail(current, prior, 0.7, 2.2)
    start, end = (v.grid.to_lps(ndimage.center_of_mass(v.voxels)) for v in (ours, theirs))

    # Slices are planned on the anatomy, so the turn between the two grids is a good second guess.
    planned = Rotation.from_matrix(prior.grid.axes @ np.linalg.inv(current.grid.axes)).as_rotvec()
    turns = [np.zeros(3), planned, *np.radians(RESTART_DEGREES) * np.vstack([np.eye(3), -np.eye(3)])]
    best = Registration(np.eye(4), 0.0)
    for turn in turns:
        matrix = outline.refine(rigid(turn, end - start, start), 30).matrix
        found = fine.refine(middle.refine(matrix, 20).matrix, 20)
        best = max(best, found, key=lambda registration: registration.similarity)
        if best.succeeded:
            # Vessels sharpen the fit, but they vary with the dose of contrast, so they have no say in the verdict.
            return replace(best, matrix=_detail(current, prior, 0.7, 1.4, VESSELS).refine(best.matrix, 5).matrix)
    return best
