"""Rigid alignment of two series of one study, which may differ in weighting. It knows when it has failed."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from bmcad.imaging.volume import Array, Grid, Volume

WORKING_MM = 2
MARGIN_VOXELS = 3
"""Around the brain, so that its outline takes part."""
HISTOGRAM_BINS = 32
SAMPLES = 12_000
SEED = 1
SMOOTHING_MM = (4, 0)
FIRST_STEP_MM = 2
LAST_STEP_MM = 0.03
LEVER_MM = 35
"""How far a turn of one radian moves a typical point of the brain, along any one axis."""
MAX_STEPS = 60
SAME_ANATOMY = 0.55
"""The squared cosine between the two images' gradients. Two people's heads reach 0.5, and one person's 0.7."""


def align_series(head: Volume, inside: Volume, other: Volume) -> Array | None:
    """From the head's patient coordinates to the other series'. `inside` is true in the head's brain."""
    fixed, moving = head.binned(WORKING_MM), other.binned(WORKING_MM)
    brain = inside.resample(fixed.grid, nearest=True)
    region = brain.with_voxels(ndimage.maximum_filter(brain.voxels, 2 * MARGIN_VOXELS + 1))
    centre = _centre(fixed.grid)
    # The scanner's coordinates hold unless the patient was taken out between the two.
    for shift in (np.zeros(3), _centre(moving.grid) - centre):
        matrix = _most_mutual_information(fixed, region, moving, centre, shift)
        if matrix is not None and _agreement(fixed, brain, moving, matrix) >= SAME_ANATOMY:
            return matrix
    return None


def _centre(grid: Grid) -> Array:
    return grid.corners_lps_mm.mean(0)


def _most_mutual_information(
    fixed: Volume, region: Volume, moving: Volume, centre: Array, shift: Array
) -> Array | None:
    transform = sitk.Euler3DTransform(centre.tolist(), 0, 0, 0, shift.tolist())
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(HISTOGRAM_BINS)
    method.SetMetricFixedMask(region.to_itk())
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(SAMPLES / np.count_nonzero(region.voxels), 1), SEED)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(
        FIRST_STEP_MM, LAST_STEP_MM, MAX_STEPS, gradientMagnitudeTolerance=0
    )
    method.SetOptimizerScales([LEVER_MM**2] * 3 + [1] * 3)
    method.SetShrinkFactorsPerLevel([1] * len(SMOOTHING_MM))
    method.SetSmoothingSigmasPerLevel(SMOOTHING_MM)
    method.SetInitialTransform(transform, inPlace=True)
    try:
        method.Execute(*(sitk.Cast(one.to_itk(), sitk.sitkFloat32) for one in (fixed, moving)))
    except RuntimeError:  # The two do not overlap, or one is blank.
        return None
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.reshape(transform.GetMatrix(), (3, 3)), transform.TransformPoint((0, 0, 0))
    return matrix


def _agreement(fixed: Volume, brain: Volume, moving: Volume, matrix: Array) -> float:
    """How nearly edges run the same way in both, whichever side is brighter."""
    # The brain's outline, which all heads share, is left out.
    deep = ndimage.minimum_filter(brain.voxels, 2 * MARGIN_VOXELS + 1)
    ours, theirs = (
        np.stack([slope[deep] for slope in np.gradient(voxels)])
        for voxels in (fixed.voxels.astype(np.float32), moving.resample(fixed.grid.moved(matrix)).voxels)
    )
    strengths = np.linalg.norm(ours, axis=0) * np.linalg.norm(theirs, axis=0) + 1e-9
    return float((((ours * theirs).sum(0) / strengths) ** 2 * strengths).sum() / strengths.sum())
