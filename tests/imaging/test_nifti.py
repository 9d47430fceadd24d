"""NIfTI as common tools write it, and intensities as they leave them."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from bmcad.errors import BmcadError, UnsuitableError
from bmcad.imaging.nifti import NiftiFile, read_nifti
from bmcad.imaging.zero_level import with_true_zero
from tests.support.scans import head, volume

VOXELS = np.random.default_rng(0).integers(1, 900, (6, 7, 8)).astype(np.int16)
SCANNER = np.array([[-1.0, 0, 0, 30], [0, 0, 2, -5], [0, 1.5, 0, 9], [0, 0, 0, 1]])
ALIGNED = np.array([[-1.0, 0.1, 0, 40], [0, 0, 2, -25], [0, 1.5, 0.2, 14], [0, 0, 0, 1]])


def written(path, sform=None, qform=None, voxels=VOXELS, kind=nibabel.Nifti1Image, unit="mm", order="<"):
    image = kind(voxels, None, kind.header_class(endianness=order))
    image.set_qform(qform, 0 if qform is None else "scanner")
    image.set_sform(sform, 0 if sform is None else "aligned")
    image.header.set_xyzt_units(unit)
    image.header.set_data_dtype(np.uint16)  # nibabel then scales the values, as dcm2niix and SPM may.
    nibabel.save(image, path)
    return path


@pytest.mark.parametrize(
    ("options", "affine"),
    [
        ({"sform": ALIGNED, "qform": SCANNER}, ALIGNED),
        ({"sform": ALIGNED}, ALIGNED),
        ({"qform": SCANNER}, SCANNER),
        ({"qform": SCANNER, "voxels": VOXELS[..., None]}, SCANNER),
        ({"qform": SCANNER, "voxels": VOXELS + 0.001}, SCANNER),
        ({"qform": SCANNER, "order": ">"}, SCANNER),
        ({"sform": ALIGNED, "kind": nibabel.Nifti2Image}, ALIGNED),
        ({"qform": np.diag([1e-3] * 3 + [1]) @ SCANNER, "unit": "meter"}, SCANNER),
    ],
    ids=["both", "sheared", "qform", "4D", "scaled", "big-endian", "NIfTI-2", "metres"],
)
def test_the_image_is_placed_and_its_mask_has_its_header(tmp_path, options, affine):
    file = NiftiFile(written(tmp_path / "in.nii.gz", **options))
    image = file.volume()
    assert np.allclose(image.voxels.T, VOXELS, atol=0.02)
    assert np.allclose(image.grid.to_lps([3, 2, 1]), (affine @ [1, 2, 3, 1])[:3] * [-1, -1, 1], atol=1e-3)
    file.write_mask((image.voxels > 450.5).astype(np.uint8), tmp_path / "mask.nii")
    source, mask = (nibabel.load(tmp_path / name) for name in ("in.nii.gz", "mask.nii"))
    assert np.array_equal(mask.get_fdata(), VOXELS > 450)
    for key in ("sform_code", "qform_code", "srow_x", "srow_y", "srow_z", "quatern_b", "qoffset_x", "xyzt_units"):
        assert np.array_equal(mask.header[key], source.header[key])


def test_a_mask_that_itk_wrote_for_an_image_with_two_transforms_lies_on_it(tmp_path):
    path = written(tmp_path / "in.nii", ALIGNED, SCANNER)
    sitk.WriteImage(sitk.ReadImage(path) > 450, tmp_path / "mask.nii")
    assert NiftiFile(tmp_path / "mask.nii").lies_on(NiftiFile(path))


def test_what_is_no_single_volume_says_so(tmp_path):
    with pytest.raises(BmcadError, match="expected one 3D volume"):
        read_nifti(written(tmp_path / "series.nii", SCANNER, voxels=np.stack([VOXELS] * 2, -1)))
    path = written(tmp_path / "cut.nii.gz", SCANNER)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(BmcadError, match="not a readable NIfTI"):
        read_nifti(path)


def z_scored(voxels, within):
    return (voxels - voxels[within].mean()) / voxels[within].std()


def padded(voxels):
    return np.where(np.indices(voxels.shape)[1:].sum(0) < 30, -2000, voxels)


@pytest.mark.parametrize("skull", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda voxels: z_scored(voxels, voxels >= 0),
        lambda voxels: z_scored(voxels, voxels > 200),
        lambda voxels: 2 * voxels / voxels.max() - 1,
        lambda voxels: voxels + 32768,
        padded,
    ],
    ids=["z-score", "z-score by the tissue", "minus one to one", "offset", "padding"],
)
def test_an_offset_or_padding_is_undone(skull, change):
    image = volume() if skull else head(1, skull=False)
    clean = image.voxels.astype(np.float32)
    restored, tissue = with_true_zero(image.with_voxels(change(clean))).voxels, clean > 200
    assert np.allclose(
        restored[tissue] / np.median(restored[tissue]), clean[tissue] / np.median(clean[tissue]), atol=0.01
    )


def test_a_z_score_inside_the_mask_is_refused_by_name():
    image = head(1, skull=False)
    inside = image.voxels > 0
    with pytest.raises(UnsuitableError, match="normalised inside a mask"):
        with_true_zero(image.with_voxels(z_scored(image.voxels, inside) * inside))
