"""Seeded fuzzing of the parsers that bmcad wrote. Each gives a result or a BmcadError, and never a traceback."""

import copy
import json
from contextlib import suppress
from functools import cache
from types import SimpleNamespace

import nibabel
import numpy as np
import pydicom
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.dataelem import RawDataElement

from bmcad.dicom.classify import classify
from bmcad.dicom.contours import DrawnOn, read_structures
from bmcad.dicom.files import read_instance
from bmcad.dicom.header import Study, dataset_of
from bmcad.dicom.rejections import rejected_images
from bmcad.dicom.series_words import Verdict, read_description
from bmcad.dicom.source import Source
from bmcad.dicom.stack import Stack
from bmcad.errors import BmcadError
from bmcad.imaging.nifti import NiftiFile
from bmcad.imaging.volume import UPRIGHT, Grid, Volume
from bmcad.network.commitment import Answer
from bmcad.network.query import may_be_of_the_head
from bmcad.network.stow_reply import status_in
from bmcad.pipeline.read_radiotherapy import is_radiotherapy, read_radiotherapy
from bmcad.pipeline.series import Series
from bmcad.segmentation.labels import lesion_labels
from bmcad.simulation.series import mr_series
from tests.service.test_dicomweb import as_xml, listed
from tests.service.test_sent_again import rejection_note
from tests.support.contours import ball_contours, segmentation, structure_set
from tests.support.radiotherapy import Planning
from tests.support.scans import enhanced

fuzz = settings(max_examples=200, suppress_health_check=list(HealthCheck))
GRID = Grid.build((10, 16, 16), UPRIGHT * (2, 1, 1), (-8, -8, -10))
BALL = np.linalg.norm(GRID.to_lps(np.moveaxis(np.indices(GRID.shape), 0, -1)), axis=-1) < 5
WORDS = [
    "T1",
    "t2",
    "+C",
    "pre",
    "post",
    "w/o",
    "FS",
    "gad",
    "ND",
    "GTV",
    "-",
    "_",
    "\\",
    " ",
    "%",
    "(",
    "ß",
    "\0",
    "12",
]
phrases = st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=12).map("".join)
odd_values = st.binary(max_size=12) | st.sampled_from(
    [
        b"",
        b"0",
        b"-1",
        b"nan",
        b"1e308",
        b"1e-30",
        b"99999999",
        b"0\\0",
        b"0\\0\\0",
        b"1e30\\0\\1e30",
        b"0\\0\\0\\0\\0\\0",
        b"\xff\xff",
    ]
)
spoilings = st.lists(st.tuples(st.integers(0, 10**6), st.none() | odd_values), min_size=1, max_size=4)
patches = st.lists(st.tuples(st.integers(0, 10**6), st.binary(min_size=1, max_size=4)), min_size=1, max_size=4)


@cache
def clean(kind):
    padding = {"PixelPaddingValue": 0, "RescaleSlope": 2, "RescaleIntercept": 0, "AcquisitionTime": "0900"}
    images = mr_series(Volume(BALL * 99, GRID), **padding)
    for image in images:
        image["PixelPaddingValue"].VR = "US"
    if kind in ("BINARY", "FRACTIONAL", "LABELMAP"):
        return [segmentation(images, BALL.astype(np.uint8), kind, ["GTV"])]
    return {
        "classic": images,
        "enhanced": enhanced(images),
        "rtstruct": [structure_set(images[0], ("GTV", "GTV", ball_contours(np.zeros(3), 5, 3)))],
        "note": [rejection_note(images[:2])],
    }[kind]


def spoiled(dataset, changes):
    """Some elements, at any depth, are taken out or get another value."""
    dataset = copy.deepcopy(dataset)

    def places(parent):
        for element in parent:
            yield parent, element
            for child in element.value if element.VR == "SQ" else ():
                yield from places(child)

    every = list(places(dataset))
    for place, value in changes:
        parent, element = every[place % len(every)]
        parent.pop(element.tag, None)
        if value is not None and element.VR != "SQ":
            value += b" " * (len(value) % 2)
            parent._dict[element.tag] = RawDataElement(element.tag, "OB", len(value), value, 0, False, True)
    return dataset


def written(dataset, changes, path):
    """Implicit VR makes a reader take each odd value for what the dictionary says that it is."""
    dataset = spoiled(dataset, changes)
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    dataset.preamble = bytes(128)
    with suppress(Exception):  # pydicom will not write every spoiling.
        pydicom.dcmwrite(path, dataset, implicit_vr=True, little_endian=True, force_encoding=False)
    return read_instance(path) if path.exists() else None


def patched(content, changes, within):
    content = bytearray(content)
    for place, patch in changes:
        content[place % within : place % within + len(patch)] = patch
    return bytes(content)


@fuzz
@given(phrases)
def test_words(words):
    classify(dataset_of(SeriesDescription=words))
    may_be_of_the_head(words)
    assert lesion_labels({"background": 0, words: 1}) <= {words}
    assert read_description(f"T1 {words}").verdict in (Verdict.POST, Verdict.PRE, Verdict.UNDECIDED)


@pytest.mark.parametrize("kind", ["classic", "enhanced"])
@fuzz
@given(spoilings, st.booleans())
def test_image_headers(tmp_path, kind, changes, everywhere):
    images = enumerate(clean(kind))
    instances = [written(one, changes * (everywhere or not n), tmp_path / f"{n}.dcm") for n, one in images]
    if instances := list(filter(None, instances)):
        assert Study.read(instances[0].header).identity.likeness is not None
        series = Series.of(instances, ())
        with suppress(BmcadError):
            series.stack = Stack.build(series.instances)
            assert np.isfinite(series.stack.load().voxels).all()
            assert Source.of(series.stack).fingerprint
        assert series.preference(None) == series.preference(None)


@pytest.mark.parametrize("kind", ["rtstruct", "BINARY", "FRACTIONAL", "LABELMAP", "note"])
@fuzz
@given(spoilings)
def test_contours_and_notes(tmp_path, kind, changes):
    if instance := written(clean(kind)[0], changes, tmp_path / "it.dcm"):
        DrawnOn.read(instance.header), rejected_images([instance.header]), Answer.read(instance.header)
        with suppress(BmcadError):
            assert all(one.mask_on(GRID).shape == GRID.shape for one in read_structures(instance.path))


@fuzz
@given(st.sampled_from(["plan", "dose", "record", "registration", "structures"]), spoilings)
def test_radiotherapy_objects(tmp_path, kind, changes):
    if instance := written(radiotherapy()[kind], changes, tmp_path / "it.dcm"):
        found = read_radiotherapy(
            SimpleNamespace(study_folder=lambda _: tmp_path), list(filter(is_radiotherapy, [instance]))
        )
        assert len(found.objects) + len(found.problems) == is_radiotherapy(instance)


@cache
def radiotherapy():
    planning = Planning("20260112", PatientID="FUZZ")
    plan, structures = planning.plan(None, {1: 20}), clean("rtstruct")[0]
    dose, record = planning.dose(plan, ((0, 0, 0), 10, 20)), planning.record(plan, "20260113")
    return {
        "plan": plan,
        "dose": dose,
        "record": record,
        "registration": planning.registration("2.25.9"),
        "structures": structures,
    }


@fuzz
@given(patches)
def test_nifti_headers(tmp_path, changes):
    content = nibabel.Nifti1Image(BALL.astype(np.int16), np.diag([2.0, 1, 1, 1])).to_bytes()
    (tmp_path / "in.nii").write_bytes(patched(content, changes, within=348))
    with suppress(BmcadError):
        file = NiftiFile(tmp_path / "in.nii")
        image = file.volume()
        assert np.isfinite(image.voxels).all()
        assert file.lies_on(file)
        file.write_mask((image.voxels > 0).astype(np.uint8), tmp_path / "out.nii")


KEYS = st.sampled_from(["00081199", "00081198", "00081155", "00081197", "Value"])
SCALARS = st.none() | st.integers() | st.floats() | st.text(max_size=3) | st.just("1.2")
replies = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3))


@fuzz
@given(replies, patches, st.sampled_from([as_xml("1.2"), as_xml("1.2", "00081198"), json.dumps(listed("1.2", 272))]))
def test_stow_replies(reply, changes, usual):
    for content in (json.dumps(reply).encode(), patched(usual.encode(), changes, len(usual))):
        assert status_in(content, "1.2") != 0 or b"00081199" in content
