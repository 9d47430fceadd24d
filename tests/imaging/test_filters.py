"""The filters and the interpolation against SciPy and ITK, in arrays and in the tensors that a GPU would hold."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bmcad.imaging import filters
from bmcad.imaging.arrays import on_host
from bmcad.imaging.boxes import row_ends
from bmcad.imaging.volume import Grid, Volume
from tests.support.tensors import as_tensor

seeds = st.integers(0, 10_000)
in_both = pytest.mark.parametrize("held", [np.asarray, as_tensor])


def noise(rng):
    steps = Rotation.random(None, rng).as_matrix() * rng.uniform(0.5, 3, 3)
    grid = Grid.build(rng.integers(1, 40, 3), steps, rng.uniform(-50, 50, 3))
    return Volume(rng.random(grid.shape, np.float32), grid)


@in_both
@given(seed=seeds, is_parallel=st.booleans())
def test_resampling_gives_what_itk_gives(held, seed, is_parallel):
    rng = np.random.default_rng(seed)
    image = noise(rng)
    parallel = image.grid.axes[:, rng.permutation(3)] * rng.choice([-1, 1], 3)
    axes = parallel if is_parallel else Rotation.random(None, rng).as_matrix()
    grid = Grid.around(image.grid.corners_lps_mm, rng.uniform(1, 3, 3), axes, margin_mm=rng.uniform(0, 4))
    reference = Volume(np.zeros(grid.shape, np.float32), grid).to_itk()
    expected = sitk.GetArrayFromImage(sitk.Resample(image.to_itk(), reference, defaultPixelValue=-1))
    found = on_host(image.with_voxels(held(image.voxels)).resample(grid, outside=-1).voxels)
    # A sample on the very edge may fall either way.
    assert np.count_nonzero(np.abs(found - expected) > 1e-3) <= 1


def test_a_resampled_crop_is_exact_and_shares_no_memory():
    image = noise(np.random.default_rng(1))
    same = image.resample(image.grid).voxels
    assert np.array_equal(same, image.voxels)
    assert not np.shares_memory(same, image.voxels)


@in_both
@given(seed=seeds)
def test_binning_gives_what_itk_gives(held, seed):
    image = noise(np.random.default_rng(seed))
    found = image.with_voxels(held(image.voxels)).binned(3)
    factors = np.rint(found.grid.spacing_mm / image.grid.spacing_mm).astype(int)
    expected = Volume.from_itk(sitk.BinShrink(image.to_itk(), factors[::-1].tolist()))
    assert found.grid.matches(expected.grid, 1e-4)
    assert np.allclose(on_host(found.voxels), expected.voxels, atol=1e-5)


@in_both
@given(seed=seeds)
def test_filters_give_what_scipy_gives(held, seed):
    rng = np.random.default_rng(seed)
    voxels, sigmas, sides = noise(rng).voxels, rng.choice([0, 0.7, 5], 3), rng.choice([1, 3, 7], 3)
    blurred = ndimage.gaussian_filter(voxels, sigmas, truncate=filters.GAUSSIAN_REACH)
    assert np.allclose(on_host(filters.smoothed(held(voxels), sigmas)), blurred, atol=1e-5)
    assert np.allclose(
        on_host(filters.local_mean(held(voxels), sides)), ndimage.uniform_filter(voxels, sides), atol=1e-5
    )
    solid, sparse = voxels > 0.01, voxels > 0.99
    assert np.array_equal(on_host(filters.eroded(held(solid), sides)), ndimage.minimum_filter(solid, sides))
    assert np.array_equal(on_host(filters.dilated(held(sparse), sides)), ndimage.maximum_filter(sparse, sides))


def test_a_volume_that_is_shared_among_threads_is_filtered_the_same():
    voxels = np.random.default_rng(0).random((130, 130, 130), np.float32)
    assert voxels.size >= filters.WORTH_THREADS_VOXELS
    assert np.allclose(filters.local_mean(voxels, 3), ndimage.uniform_filter(voxels, 3), atol=1e-5)


@given(seed=seeds)
def test_the_ends_of_its_rows_reach_as_far_as_a_mask(seed):
    rng = np.random.default_rng(seed)
    mask, direction = rng.random((6, 7, 20)) > 0.8, rng.normal(size=3)
    assert (row_ends(mask) @ direction).max() == pytest.approx((np.argwhere(mask) @ direction).max())
