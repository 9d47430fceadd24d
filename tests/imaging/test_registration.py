import numpy as np
import pytest

from bmcad.imaging.appearance import Contrast, appearance
from bmcad.imaging.nifti import read_nifti
from bmcad.imaging.registration import register
from bmcad.imaging.volume import apply
from bmcad.segmentation.model import Scan
from bmcad.simulation.head import motion, scan
from tests.support.needs import needs_scans
from tests.support.scans import head
from tests.support.spoilings import averaged, with_mass
from tests.support.tensors import in_tensor


def brain_of(image):
    return Scan.stripped(image).brain


@pytest.fixture(params=["generated", pytest.param("real", marks=needs_scans("glioma"))])
def two_people(request):
    if request.param == "generated":
        return head(1, skull=False), head(2, skull=False)
    folder = request.getfixturevalue("data") / "glioma"
    return [read_nifti(folder / name / "t1c.nii.gz") for name in ("Brats18_CBICA_AVG_1", "Brats18_CBICA_ATD_1")]


def test_a_turned_far_off_head_on_thick_slices_is_recovered_the_same_way_twice(two_people):
    image, move = two_people[0], motion(np.random.default_rng(1), degrees=20, shift_mm=300)
    prior = brain_of(image)
    current = brain_of(scan(image, move=move, spacing_mm=(5, 1, 1), median=np.median(image.voxels[image.voxels > 0])))
    found = register(current, prior)
    points = prior.grid.to_lps(np.argwhere(prior.voxels > 0)[::1000])
    assert found.succeeded
    assert np.linalg.norm(apply(found.matrix @ move, points) - points, axis=1).max() < 1
    assert np.array_equal(register(current, prior).matrix, found.matrix)
    as_on_a_gpu = register(in_tensor(current), in_tensor(prior))
    assert np.abs(apply(as_on_a_gpu.matrix @ np.linalg.inv(found.matrix), points) - points).max() < 0.05


def test_two_people_are_refused(two_people):
    brains = list(map(brain_of, two_people))
    assert not register(*brains).succeeded
    assert not register(*map(in_tensor, brains)).succeeded


@pytest.mark.parametrize("case", ["Brats18_CBICA_APR_1", "Brats18_CBICA_ASW_1"])
@needs_scans("glioma")
def test_the_pixels_tell_before_contrast_from_after(data, case):
    looks = [appearance(brain_of(read_nifti(data / "glioma" / case / name))) for name in ("t1n.nii.gz", "t1c.nii.gz")]
    assert [look.contrast for look in looks] == [Contrast.ABSENT, Contrast.GIVEN]


@needs_scans("bcbm")
def test_on_thick_slices_a_collapsed_mass_is_compared_and_strangers_are_not(data):
    def thick(case, first, mass=False):
        image = read_nifti(data / f"bcbm/train/imagesTr/{case}_0000.nii.gz")
        image = with_mass(image, image.grid.corners_lps_mm.mean(0) + np.array([28, -12, 12]), 58) if mass else image
        return brain_of(averaged(image, 3, first))

    later = thick("BCBM-000-1", 1)
    assert register(later, thick("BCBM-000-0", 0, mass=True)).succeeded
    assert not any(register(later, thick(case, 0)).succeeded for case in ("BCBM-019-0", "BCBM-091-0"))
