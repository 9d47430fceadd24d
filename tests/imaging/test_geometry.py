import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bmcad.imaging.measure import label_map, measure
from bmcad.imaging.nifti import read_nifti, write_nifti
from bmcad.imaging.volume import UPRIGHT, Grid, Volume
from tests.support.known import ball

seeds = st.integers(0, 2**31)


def random_grid(seed, half_mm=16, coarsest_mm=1.5):
    rng = np.random.default_rng(seed)
    axes = Rotation.random(None, rng).as_matrix() * rng.choice([-1, 1], 3)
    return Grid.around(rng.uniform(-0.5, 0.5, (1, 3)), rng.uniform(0.45, coarsest_mm, 3), axes, half_mm)


def ellipsoid(grid, radii):
    points = grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))
    return Volume((1 - np.linalg.norm(points / radii, axis=-1)).astype(np.float32), grid)


@given(seeds)
def test_itk_agrees_on_where_each_voxel_is(seed):
    grid = random_grid(seed, 4)
    image = Volume(np.zeros(grid.shape, np.uint8), grid).to_itk()
    assert np.allclose(image.TransformIndexToPhysicalPoint((3, 2, 1)), grid.to_lps([1, 2, 3]))
    assert Volume.from_itk(image).grid.matches(grid)


@given(seeds)
def test_nearest_upright_axes_are_never_mirrored(seed):
    assert ((random_grid(seed).nearest_upright_axes() * UPRIGHT).sum(0) > 0.3).all()


@settings(max_examples=25)
@given(seeds)
def test_axes_are_axial_however_the_lesion_was_scanned(seed):
    found = measure(ellipsoid(random_grid(seed), np.array([8, 5, 12])))
    assert found.long_axis_mm == pytest.approx(16, abs=0.4)
    assert found.short_axis_mm == pytest.approx(10, abs=0.4)
    assert found.volume_mm3 == pytest.approx(4 / 3 * np.pi * 8 * 5 * 12, rel=0.05)
    assert np.abs(found.centroid_lps_mm).max() < 0.2


@pytest.mark.parametrize("spacing_mm", [0.4, 0.7, 1.0, 1.2])
def test_a_5_mm_sphere_reads_5_mm_at_any_pixel_size(spacing_mm):
    assert measure(ball((1.2, -3.3, 0.4), 5, spacing_mm)).long_axis_mm == pytest.approx(5, abs=0.3)


def test_a_lesion_between_two_thick_slices_keeps_a_voxel():
    grid = Grid.build((4, 20, 20), UPRIGHT * (7, 1, 1), (-10, -10, -7))
    assert np.argwhere(label_map([[ball((2, 3, 3.2), 3)]], grid)).tolist() == [[1, 13, 12]]


def test_nifti_keeps_the_grid(tmp_path):
    volume = ellipsoid(random_grid(3), 9)
    write_nifti(volume, tmp_path / "a.nii.gz")
    back = read_nifti(tmp_path / "a.nii.gz")
    assert back.grid.matches(volume.grid)
    assert np.array_equal(back.voxels, volume.voxels)
