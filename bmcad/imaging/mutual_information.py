"""Rigid fits between images of different kinds, by SimpleITK's mutual information."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from bmcad.imaging.volume import Array, Volume, apply

HISTOGRAM_BINS = 32
SEED = 1
FIRST_STEP_MM = 2
LAST_STEP_MM = 0.03
LEVER_MM = 35
"""How far a turn of one radian moves a typical point of the brain, along any one axis."""
MAX_STEPS = 60


def most_mutual_information(
    fixed: Volume, region: Volume, moving: Volume, start: Array, smoothing_mm: Sequence[float], samples: int
) -> tuple[Array, float] | None:
    """From the fixed image's patient coordinates to the moving one's, and the information that they then share."""
    centre = fixed.grid.corners_lps_mm.mean(0)
    transform = sitk.Euler3DTransform(centre.tolist(), 0, 0, 0, (apply(start, centre) - centre).tolist())
    transform.SetMatrix(start[:3, :3].ravel().tolist(), 1e-6)
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(HISTOGRAM_BINS)
    method.SetMetricFixedMask(region.to_itk())
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(samples / np.count_nonzero(region.voxels), 1), SEED)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(
        FIRST_STEP_MM, LAST_STEP_MM, MAX_STEPS, gradientMagnitudeTolerance=0
    )
    method.SetOptimizerScales([LEVER_MM**2] * 3 + [1] * 3)
    method.SetShrinkFactorsPerLevel([1] * len(smoothing_mm))
    method.SetSmoothingSigmasPerLevel(smoothing_mm)
    method.SetInitialTransform(transform, inPlace=True)
    try:
        method.Execute(*(sitk.Cast(one.to_itk(), sitk.sitkFloat32) for one in (fixed, moving)))
    except RuntimeError:  # The two do not overlap, or one is blank.
        return None
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.reshape(transform.GetMatrix(), (3, 3)), transform.TransformPoint((0, 0, 0))
    return matrix, -method.GetMetricValue()


def edge_agreement(fixed: Volume, within: Array, moving: Volume, matrix: Array) -> float:
    """How nearly edges run the same way in both, whichever side is brighter: the mean of a squared cosine."""
    ours, theirs = (
        np.stack([slope[within] for slope in map(np.asarray, np.gradient(voxels))])
        for voxels in (fixed.voxels.astype(np.float32), moving.resample(fixed.grid.moved(matrix)).voxels)
    )
    strengths = np.linalg.norm(ours, axis=0) * np.linalg.norm(theirs, axis=0) + 1e-9
    return float((((ours * theirs).sum(0) / strengths) ** 2 * strengths).sum() / strengths.sum())
