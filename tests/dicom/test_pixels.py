"""The Image Pixel module and the transfer syntaxes, as scanners and archives use them."""

import imagecodecs
import numpy as np
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from bmcad.dicom.files import read_instance
from bmcad.dicom.pixels import HIGH_THROUGHPUT
from bmcad.dicom.stack import Stack
from bmcad.errors import CorruptError
from bmcad.imaging.volume import UPRIGHT, Grid, Volume
from bmcad.simulation.series import mr_series
from tests.support.needs import program, run
from tests.support.scans import save

CORNERS = np.hypot(*(np.indices((32, 32)) - 15.5)) > 16
CLEAN = (500 + 400 * np.sin(np.indices((10, 32, 32)).sum(0) / 5)).astype(np.uint16) * ~CORNERS


def images(cells=CLEAN, **header):
    made = mr_series(Volume(CLEAN, Grid.build(CLEAN.shape, UPRIGHT, (0, 0, 0))))
    for image, own in zip(made, cells, strict=True):
        image.update({"PixelData": own.tobytes(), "PixelRepresentation": int(own.dtype.kind == "i")} | header)
    return made


def loaded(made, folder):
    return Stack.build(save(made, folder)).load().voxels


@pytest.mark.parametrize(
    ("padding", "vr", "declared", "limit"),
    [(-2000, "SS", -2000, None), (-32768, "SS", -32768, None), (-2000, "US", 63536, None), (-1500, "SS", -2000, -1000)],
)
def test_declared_padding_is_no_signal(tmp_path, padding, vr, declared, limit):
    made = images(np.where(CORNERS, padding, CLEAN.astype(int)).astype(np.int16))
    for image in made:
        image.add_new("PixelPaddingValue", vr, declared)
        if limit:
            image.add_new("PixelPaddingRangeLimit", vr, limit)
    assert np.array_equal(loaded(made, tmp_path), CLEAN)


def test_bright_padding_is_no_signal(tmp_path):
    made = images(np.where(CORNERS, 65535, CLEAN).astype(np.uint16))
    for image in made:
        image.add_new("PixelPaddingValue", "US", 65535)
    assert np.array_equal(loaded(made, tmp_path), CLEAN)


@pytest.mark.parametrize(
    ("cells", "header"),
    [
        (CLEAN | 0xA000, {"BitsStored": 12, "HighBit": 11}),
        (CLEAN << 4 | 5, {"BitsStored": 12, "HighBit": 15}),
        (4095 - CLEAN, {"BitsStored": 12, "HighBit": 11, "PhotometricInterpretation": "MONOCHROME1"}),
        (CLEAN.astype("u4"), {"BitsAllocated": 32, "BitsStored": 32, "HighBit": 31}),
        ((CLEAN.astype("i2") - 1024) & 0x0FFF, {"BitsStored": 12, "HighBit": 11, "RescaleIntercept": 1024}),
        (CLEAN * 4, {"RescaleSlope": 0.25}),
    ],
    ids=["overlay bits", "high bit", "inverted", "32 bits", "signed 12 bits", "slope"],
)
def test_any_layout_of_the_cells_gives_the_same_signal(tmp_path, cells, header):
    assert np.array_equal(loaded(images(cells, **header), tmp_path), CLEAN)


def encapsulated(syntax, encode):
    made = images()
    for image, pixels in zip(made, CLEAN, strict=True):
        image.PixelData, image.file_meta.TransferSyntaxUID = encapsulate([encode(pixels)]), syntax
        image["PixelData"].VR, image["PixelData"].is_undefined_length = "OB", True
    return made


@pytest.mark.parametrize("syntax", HIGH_THROUGHPUT)
def test_high_throughput_jpeg_2000_is_decoded(tmp_path, syntax):
    made = encapsulated(syntax, lambda pixels: imagecodecs.htj2k_encode(pixels, reversible=True))
    assert np.array_equal(loaded(made, tmp_path), CLEAN)


@pytest.mark.parametrize(("option", "bits"), [("+ee", 12), ("+eb", 8)])
def test_lossy_jpeg_is_decoded_as_dcmtk_decodes_it(tmp_path, option, bits):
    path = save(images(BitsStored=12, HighBit=11)[:1], tmp_path)[0].path
    run(program("dcmcjpeg", "dcmtk"), option, "+q", 98, path, path)
    run(program("dcmdjpeg", "dcmtk"), path, tmp_path / "plain")
    ours, theirs = read_instance(path), read_instance(tmp_path / "plain")
    assert ours.header.BitsStored == bits
    assert np.abs(ours.pixels().astype(int) - theirs.pixels()).max() <= 1
    assert np.corrcoef(ours.pixels().ravel(), CLEAN[0].ravel())[0, 1] > 0.999


def test_a_syntax_that_is_not_decoded_is_named(tmp_path):
    with pytest.raises(CorruptError, match="does not decode: MPEG2"):
        loaded(encapsulated(uid.MPEG2MPML, np.ndarray.tobytes), tmp_path)


@pytest.mark.parametrize(("slope", "dtype"), [(1, np.uint16), (0.5, np.float32)])
def test_a_series_is_held_in_16_bits_unless_one_image_needs_more(tmp_path, slope, dtype):
    grid = Grid.build((10, 8, 8), UPRIGHT, (0, 0, 0))
    images = mr_series(Volume(np.random.default_rng(0).integers(0, 65_535, grid.shape), grid))
    expected = np.stack([image.pixel_array for image in images]).astype(float)
    images[5].RescaleSlope, images[5].RescaleIntercept = slope, 0
    expected[5] *= slope
    voxels = loaded(images, tmp_path)
    assert voxels.dtype == dtype
    assert np.array_equal(voxels, expected)
