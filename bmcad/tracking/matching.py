"""Whether two outlines, in exams that have been aligned, are in the same place."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from bmcad.imaging.volume import Array, apply
from bmcad.tracking.findings import Outline

SLACK_MM = 3.0
MASS_EFFECT = 0.25
MASS_REACH_MM = 30
MAX_SHIFT_MM = 8


@dataclass(frozen=True, eq=False)
class Site:
    """An outline, reduced to the ellipsoid with the same centre and spread."""

    centre: Array
    covariance: Array

    @classmethod
    def of(cls, spot: Outline) -> Site:
        return cls(np.array(spot.centroid_lps_mm), np.array(spot.covariance_mm2))

    def moved(self, matrix: Array) -> Site:
        turn = matrix[:3, :3]
        return Site(apply(matrix, self.centre), turn @ self.covariance @ turn.T)


class Distances:
    """Between each of some sites (rows) and each of some others (columns), with each one's radius along that line."""

    def __init__(self, rows: Sequence[Site], columns: Sequence[Site]) -> None:
        (a, a_spread), (b, b_spread) = _arrays(rows), _arrays(columns)
        offsets = b[None] - a[:, None] + 1e-6
        self.apart = np.linalg.norm(offsets, axis=2)
        lines = offsets / self.apart[..., None]
        self.row_radius = np.sqrt(5 / np.einsum("rci,rij,rcj->rc", lines, np.linalg.inv(a_spread), lines))
        self.column_radius = np.sqrt(5 / np.einsum("rci,cij,rcj->rc", lines, np.linalg.inv(b_spread), lines))


def _arrays(sites: Sequence[Site]) -> tuple[Array, Array]:
    centres, spreads = [site.centre for site in sites], [site.covariance for site in sites]
    return np.reshape(centres, (-1, 3)), np.reshape(spreads, (-1, 3, 3)) + 0.01 * np.eye(3)


def shift_allowance_mm(sites: Sequence[Site], masses: Sequence[Site]) -> Array:
    """How far a mass nearby, or its oedema, may have pushed each site."""
    between = Distances(sites, masses)
    pushes = MASS_EFFECT * 2 * between.column_radius * (between.column_radius > 7.5)
    near = between.apart < between.column_radius + MASS_REACH_MM
    return np.minimum(np.max(pushes * near, axis=1, initial=0), MAX_SHIFT_MM)


def match(rows: Sequence[Site], columns: Sequence[Site], slack_mm: Array | float = SLACK_MM) -> dict[int, int]:
    """Pair rows with columns, one to one: as many as lie within reach, and then the nearest and most alike."""
    between = Distances(rows, columns)
    reach = np.maximum(between.row_radius, between.column_radius) + np.reshape(slack_mm, (-1, 1))
    allowed = between.apart <= reach
    cost = between.apart + 0.5 * np.abs(between.row_radius - between.column_radius)
    # An unpaired site costs little more than a far pair, so a good pair is never broken up to make two poor ones.
    pairs = zip(*linear_sum_assignment(np.where(allowed, cost - 2 * reach, 0)), strict=True)
    return {int(row): int(column) for row, column in pairs if allowed[row, column]}
