"""Whether two outlines, in exams that have been aligned, are in the same place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.optimize import linear_sum_assignment

from bmcad.imaging.volume import Array, Point, apply

SLACK_MM = 3.0
MASS_FROM_MM = 15
MASS_EFFECT = 0.25
"""A mass may push its neighbours by this much of its diameter."""
MASS_REACH_MM = 30
MAX_SHIFT_MM = 8
SIZE_MISMATCH_WEIGHT = 0.5
SQUARED_RADIUS_PER_VARIANCE = 5
"""That of a solid ellipsoid."""
LEAST_VARIANCE_MM2 = 0.01
NUDGE_MM = 1e-6
"""Gives two outlines with one centre a line between them."""


class Placed(Protocol):
    @property
    def centroid_lps_mm(self) -> Point: ...

    @property
    def covariance_mm2(self) -> tuple[Point, Point, Point]: ...


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """An outline, reduced to its centre and spread."""

    centre: Array
    covariance: Array

    @classmethod
    def of(cls, outline: Placed) -> Ellipsoid:
        return cls(np.array(outline.centroid_lps_mm), np.array(outline.covariance_mm2))

    def moved(self, matrix: Array) -> Ellipsoid:
        turn = matrix[:3, :3]
        return Ellipsoid(apply(matrix, self.centre), turn @ self.covariance @ turn.T)


class Distances:
    """In mm, from each of some ellipsoids (rows) to each of some others (columns), and their radii along that line."""

    def __init__(self, rows: Sequence[Ellipsoid], columns: Sequence[Ellipsoid]) -> None:
        (row_centres, row_inverses), (column_centres, column_inverses) = _arrays(rows), _arrays(columns)
        offsets = column_centres[None] - row_centres[:, None] + NUDGE_MM
        self.apart = np.linalg.norm(offsets, axis=2)
        lines = offsets / self.apart[..., None]
        row_variances = 1 / np.einsum("rci,rij,rcj->rc", lines, row_inverses, lines)
        column_variances = 1 / np.einsum("rci,cij,rcj->rc", lines, column_inverses, lines)
        self.row_radius = np.sqrt(SQUARED_RADIUS_PER_VARIANCE * row_variances)
        self.column_radius = np.sqrt(SQUARED_RADIUS_PER_VARIANCE * column_variances)

    @property
    def larger_radius(self) -> Array:
        return np.maximum(self.row_radius, self.column_radius)


def _arrays(ellipsoids: Sequence[Ellipsoid]) -> tuple[Array, Array]:
    """Their centres, and the inverses of their covariances."""
    centres = np.reshape([one.centre for one in ellipsoids], (-1, 3))
    covariances = np.reshape([one.covariance for one in ellipsoids], (-1, 3, 3))
    return centres, np.linalg.inv(covariances + LEAST_VARIANCE_MM2 * np.eye(3))


def shift_allowance_mm(lesions: Sequence[Ellipsoid], masses: Sequence[Ellipsoid]) -> Array:
    """How far a mass nearby, or its oedema, may have pushed each lesion."""
    between = Distances(lesions, masses)
    diameters_mm = 2 * between.column_radius
    pushes = (diameters_mm > MASS_FROM_MM) & (between.apart < between.column_radius + MASS_REACH_MM)
    return np.minimum(np.max(MASS_EFFECT * diameters_mm * pushes, axis=1, initial=0), MAX_SHIFT_MM)


def match(
    rows: Sequence[Ellipsoid],
    columns: Sequence[Ellipsoid],
    slack_mm: Array | float = SLACK_MM,
    barred: Sequence[tuple[int, int]] = (),
) -> dict[int, int]:
    """Pair rows with columns, one to one: as many as lie within reach, and then the nearest and most alike."""
    between = Distances(rows, columns)
    reach = between.larger_radius + np.reshape(slack_mm, (-1, 1))
    allowed = between.apart <= reach
    for pair in barred:
        allowed[pair] = False
    cost = between.apart + SIZE_MISMATCH_WEIGHT * np.abs(between.row_radius - between.column_radius)
    # An unpaired outline costs little more than a far pair, so a good pair is never broken up to make two poor ones.
    pairs = zip(*linear_sum_assignment(np.where(allowed, cost - 2 * reach, 0)), strict=True)
    return {int(row): int(column) for row, column in pairs if allowed[row, column]}


def paired[Row, Column](rows: Mapping[Row, Placed], columns: Mapping[Column, Placed]) -> dict[Row, Column]:
    """Match two sets of outlines of one exam, by their keys."""
    row_keys, column_keys = list(rows), list(columns)
    pairs = match(list(map(Ellipsoid.of, rows.values())), list(map(Ellipsoid.of, columns.values())))
    return {row_keys[row]: column_keys[column] for row, column in pairs.items()}
