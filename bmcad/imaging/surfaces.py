"""Whether a lesion lies on the dura, on the falx or at a ventricle, judged by what surrounds it."""

from functools import cached_property

import cc3d
import numpy as np
from scipy import ndimage, optimize

from bmcad.imaging.boxes import Array
from bmcad.imaging.volume import Grid, Volume
from bmcad.rano.model import Surface

SHELL_MM = 2
MASK_SLACK_MM = 2
"""How far past a dural lesion's base the brain mask may run."""
BASED_SHARE = 0.3
"""Of the shell around a lesion. A half-dome has a third of it beyond its base; a ball that touches, a tenth."""
TOUCHING_SHARE = 0.08
COARSE_MM = 2
FLUID_BELOW = 0.55
VENTRICLE_FROM_MM3 = 800
CENTRAL = 0.55
"""The lateral and third ventricles lie within this share of the way from the brain's centre to its edge."""
CALLOSUM = 0.45
"""The falx lies outside this share."""
FALX_FROM_MM = -5
"""Its lowest height over the brain's centre. Below lie the brainstem and the vermis."""
NEAR_MIDLINE_MM = 15
SYMMETRY_SAMPLES = 8000


class Surroundings:
    def __init__(self, brain: Volume, imaged: Grid) -> None:
        """`brain` is upright, in multiples of its median, and zero outside. `imaged` is the scan's grid."""
        self.brain, self.imaged = brain, imaged
        sparse = brain.grid.to_lps(4 * np.argwhere(brain.voxels[::4, ::4, ::4] > 0))
        self.centre, self.axes = sparse.mean(0), brain.grid.axes
        self.radii_mm = np.ptp(sparse @ self.axes, axis=0) / 2

    def surface_of(self, level_set: Volume) -> Surface | None:
        grid = Grid.around(level_set.grid.corners_lps_mm, 1, self.axes, margin_mm=SHELL_MM + MASK_SLACK_MM)
        outside = level_set.resample(grid, outside=-1).voxels <= 0
        if outside.all():
            return None
        distance_mm = ndimage.distance_transform_edt(outside)
        shell, far_shell = ((gap < distance_mm) & (distance_mm <= gap + SHELL_MM) for gap in (0, MASK_SLACK_MM))
        points, far_points = (grid.to_lps(np.argwhere(part)) for part in (shell, far_shell))
        past_the_mask = self.brain.resample(grid, nearest=True).voxels[far_shell] == 0
        if (past_the_mask & self.imaged.contains(far_points)).mean() >= BASED_SHARE:
            return Surface.DURA
        if self._beyond_the_falx(points) >= BASED_SHARE:
            return Surface.FALX
        if self._way_out(points).min() < CENTRAL:
            touching = self._ventricles.resample(grid).voxels[shell] > 0.5
            return Surface.VENTRICLE if touching.mean() >= TOUCHING_SHARE else None
        return None

    def _way_out(self, points: Array) -> Array:
        """0 at the brain's centre, and about 1 at its edge."""
        return np.linalg.norm((points - self.centre) @ self.axes / self.radii_mm, axis=-1)

    def _beyond_the_falx(self, points: Array) -> float:
        """The share of the points that lie on the falx or across it."""
        height_mm, _, left_mm = ((points - self.centre) @ self.axes).T
        beside = (height_mm > FALX_FROM_MM) & (self._way_out(points) > CALLOSUM)
        if not beside.any() or np.abs(left_mm).min() > NEAR_MIDLINE_MM:
            return 0
        normal, offset_mm = self._midplane
        across_mm = (points - self.centre) @ normal - offset_mm
        return float((beside & (across_mm * np.sign(across_mm.mean()) < 0.5)).mean())

    @cached_property
    def _coarse(self) -> Volume:
        return self.brain.binned(COARSE_MM)

    @cached_property
    def _midplane(self) -> tuple[Array, float]:
        """The plane about which the brain is most nearly symmetric: its normal, and its offset from the centre."""
        coarse = self._coarse
        inside = np.argwhere(coarse.voxels > 0)
        points = coarse.grid.to_lps(np.random.default_rng(0).choice(inside, SYMMETRY_SAMPLES)) - self.centre

        def plane(tilts_and_offset: Array) -> tuple[Array, float]:
            normal = self.axes @ [*tilts_and_offset[:2], 1]
            return normal / np.linalg.norm(normal), tilts_and_offset[2]

        def asymmetry(guess: Array, image: Array, points: Array) -> Array:
            normal, offset_mm = plane(guess)
            mirrored = points - 2 * np.outer(points @ normal - offset_mm, normal)
            here, there = (coarse.grid.to_index(side + self.centre).T for side in (points, mirrored))
            return ndimage.map_coordinates(image, here, order=1) - ndimage.map_coordinates(image, there, order=1)

        guess = np.zeros(3)
        # First the whole brain's shape; then the detail beside the midline, which a mass far from it does not move.
        for blur_voxels, reach_mm in ((2, np.inf), (0.7, NEAR_MIDLINE_MM)):
            image = ndimage.gaussian_filter(coarse.voxels, blur_voxels, output=np.float64)
            near = points[np.abs(points @ plane(guess)[0] - guess[2]) < reach_mm]
            guess = optimize.least_squares(asymmetry, guess, x_scale=[0.02, 0.02, 1], ftol=1e-3, args=(image, near)).x
        return plane(guess)

    @cached_property
    def _ventricles(self) -> Volume:
        coarse = self._coarse
        fluid = (coarse.voxels > 0) & (coarse.voxels < FLUID_BELOW)
        fluid[fluid] = self._way_out(coarse.grid.to_lps(np.argwhere(fluid))) < CENTRAL
        # Sulci and fissures are too narrow to survive the opening.
        wide = cc3d.dust(ndimage.binary_opening(fluid, np.ones((2, 2, 2))), VENTRICLE_FROM_MM3 / coarse.grid.voxel_mm3)
        return coarse.with_voxels(ndimage.binary_dilation(wide, mask=fluid))
