import copy

import numpy as np
import pydicom
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydicom import uid

from bmcad.dicom.classify import classify
from bmcad.dicom.files import read_instance
from bmcad.dicom.header import Study
from bmcad.dicom.source import Source
from bmcad.dicom.stack import Stack
from bmcad.errors import BmcadError, CorruptError, IncompleteError, UnsuitableError
from bmcad.imaging.nifti import read_nifti
from bmcad.imaging.volume import Grid, Volume
from bmcad.simulation.series import mr_series
from tests.support.needs import VENDORS, needs_scans, program, run
from tests.support.scans import PLANES, enhanced, save

VOXELS = np.random.default_rng(0).integers(0, 4000, (14, 40, 48)).astype(np.uint16)


def source(axes=PLANES["axial"]):
    return Volume(VOXELS, Grid.build(VOXELS.shape, axes * (3, 0.9, 0.8), (5, -7, 11)))


def assert_same(images, folder, original=None):
    original = original or source()
    loaded = Stack.build(save(images, folder)).load()
    assert np.array_equal(loaded.resample(original.grid, nearest=True).voxels, original.voxels)


def copied(image, **changes):
    image = copy.deepcopy(image)
    image.update({"SOPInstanceUID": uid.generate_uid()} | changes)
    return image


@pytest.mark.parametrize("flips", [(1, 1, 1), (-1, 1, 1), (1, -1, 1), (1, 1, -1)])
@pytest.mark.parametrize("plane", PLANES)
def test_geometry_comes_from_positions_and_orientation_alone(tmp_path, plane, flips):
    original = source(PLANES[plane] * flips)
    images = mr_series(original)
    for number, image in enumerate(reversed(images)):
        image.InstanceNumber, image.SliceThickness = number, 1
    assert_same(images, tmp_path, original)


def test_enhanced_frames_in_any_order(tmp_path):
    assert_same(enhanced(mr_series(source())), tmp_path)


def test_a_repeated_slice_and_a_cosine_off_by_a_millionth(tmp_path):
    images = mr_series(source())
    images[3].ImageOrientationPatient[1] = 1e-6
    assert_same([*images, copied(images[5])], tmp_path)


def test_of_two_echoes_the_first_is_used(tmp_path):
    images = mr_series(source())
    assert_same([*images, *(copied(one, EchoTime=20, PixelData=bytes(len(one.PixelData))) for one in images)], tmp_path)


def test_of_two_repeats_the_last_is_used(tmp_path):
    images = mr_series(source(), AcquisitionNumber=2)
    earlier = [
        copied(one, AcquisitionNumber=1, InstanceNumber=99, PixelData=bytes(len(one.PixelData))) for one in images
    ]
    assert_same(images + earlier, tmp_path)


def test_a_reference_picture_in_another_plane_is_left_out(tmp_path):
    images = mr_series(source())
    assert_same([copied(images[0], ImageOrientationPatient=[0, 1, 0, 0, 0, -1]), *images], tmp_path)


@pytest.mark.parametrize("lacking", ["ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "Rows"])
def test_an_instance_with_no_place_is_left_out(tmp_path, lacking):
    images = mr_series(source())
    stray = copied(images[0], PixelData=images[1].PixelData)
    delattr(stray, lacking)
    assert_same([stray, *images], tmp_path)
    with pytest.raises(CorruptError, match="no image has a valid position"):
        Stack.build(save([stray], tmp_path / "alone"))


@pytest.mark.parametrize(
    ("wanted", "others"),
    [("W", ["F", "IP", "OP"]), ("WATER", ["FAT"]), ("IN_PHASE", ["OUT_PHASE", "FAT"]), ("M", ["P"])],
)
def test_of_dixon_images_in_one_series_the_water_is_used(tmp_path, wanted, others):
    images = mr_series(source(), ImageType=["DERIVED", "PRIMARY", "DIXON", wanted])
    rest = [
        copied(one, ImageType=["DERIVED", "PRIMARY", "DIXON", kind], InstanceNumber=99, PixelData=images[0].PixelData)
        for kind in others
        for one in images
    ]
    assert_same(images + rest, tmp_path)


def test_fat_images_alone_are_refused(tmp_path):
    with pytest.raises(UnsuitableError, match="only fat"):
        Stack.build(save(mr_series(source(), ImageType=["DERIVED", "PRIMARY", "F", "F"]), tmp_path))


def test_two_different_images_in_one_place_are_refused(tmp_path):
    images = mr_series(source())
    with pytest.raises(IncompleteError, match="two different images"):
        Stack.build(save([*images, copied(images[5], PixelData=images[6].PixelData)], tmp_path)).load()


def test_a_gap_is_refused(tmp_path):
    images = mr_series(source())
    with pytest.raises(IncompleteError, match=r"gap of 6\.0 mm"):
        Stack.build(save(images[:2] + images[3:], tmp_path))


def test_half_of_an_interleaved_series_is_refused(tmp_path):
    doubled = Volume(np.concatenate([VOXELS, VOXELS]), Grid((28, 40, 48), source().grid.affine))
    with pytest.raises(IncompleteError, match="every other slice"):
        Stack.build(save(mr_series(doubled)[::2], tmp_path))


def test_a_series_past_the_size_limit_is_refused_before_it_is_decoded(tmp_path):
    images = [copied(one, Rows=60000, Columns=60000) for one in mr_series(source())]
    with pytest.raises(UnsuitableError, match="the limit is"):
        Stack.build(save(images, tmp_path))


@pytest.mark.parametrize(
    "command", ["dcmcjpeg +e1", "dcmcjpls", "dcmcrle", "dcmconv +td", "dcmconv +tb", "dcmconv +ti -F"]
)
def test_other_encodings_give_the_same_volume_and_a_cut_file_fails(tmp_path, command):
    name, *options = command.split()
    paths = [instance.path for instance in save(mr_series(source()), tmp_path)]
    for path in paths:
        assert run(program(name, "dcmtk"), *options, path, path).returncode == 0
    assert np.array_equal(Stack.build([read_instance(path) for path in paths]).load().voxels[::-1], VOXELS[::-1])
    paths[4].write_bytes(paths[4].read_bytes()[:-900])
    with pytest.raises((CorruptError, IncompleteError)):
        Stack.build(list(filter(None, map(read_instance, paths)))).load()


def test_a_well_formed_file_with_a_truncated_stream_fails(tmp_path):
    images = mr_series(source())
    for image in images:
        image.compress(uid.JPEGLSLossless)
    stream = next(pydicom.encaps.generate_frames(images[4].PixelData))
    images[4].PixelData = pydicom.encaps.encapsulate([stream[: len(stream) // 2]])
    with pytest.raises(CorruptError, match="image 5 cannot be decoded"):
        Stack.build(save(images, tmp_path)).load()


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.integers(132, 1500), st.binary(min_size=1, max_size=4)), min_size=1, max_size=5),
    st.booleans(),
)
def test_malformed_files_give_a_reason_and_never_a_crash(tmp_path, damage, everywhere):
    if not (clean := sorted(tmp_path.glob("clean/*"))):
        clean = [instance.path for instance in save(mr_series(source()), tmp_path / "clean")]
    instances = []
    for number, path in enumerate(clean):
        content = bytearray(path.read_bytes())
        for place, patch in damage if everywhere or number == 4 else ():
            content[place : place + len(patch)] = patch
        (tmp_path / path.name).write_bytes(content)
        instances += filter(None, [read_instance(tmp_path / path.name)])
    for instance in instances:
        assert Study.read(instance.header).uid
        assert classify(instance.header).reason
    try:
        stack = Stack.build(instances)
        assert stack.load().voxels.shape == Source.of(stack).shape
    except BmcadError as error:
        assert str(error)


VENDOR_SERIES = [
    "uih-t1",
    "ge-t1",
    "philips-t1",
    "siemens-3d-scout",
    "siemens-t1-jpeg2000",
    "siemens-t1-jpeg-lossless",
    "siemens-t1-enhanced",
    "siemens-two-echoes-enhanced",
]


@pytest.mark.parametrize("name", VENDOR_SERIES)
@needs_scans(VENDORS)
def test_vendors_geometry_agrees_with_dcm2niix(real, tmp_path, name):
    folder = real / "vendors" / name
    ours = Stack.build([read_instance(path) for path in folder.iterdir()]).load()
    if "jpeg" in name:  # dcm2niix cannot read a frame that is stored in several fragments.
        for path in folder.iterdir():
            dataset = pydicom.dcmread(path)
            dataset.decompress()
            dataset.save_as(tmp_path / path.name)
        folder = tmp_path
    run(program("dcm2niix", "dcm2niix"), "-o", tmp_path, "-f", "out", folder)
    theirs = read_nifti(min(tmp_path.glob("*.nii")))
    apart = np.linalg.norm(ours.grid.corners_lps_mm[:, None] - theirs.grid.corners_lps_mm, axis=2)
    assert sorted(ours.grid.shape) == sorted(theirs.grid.shape)
    assert apart.min(1).max() < 0.1
    assert np.allclose(theirs.resample(ours.grid, nearest=True).voxels, ours.voxels)
