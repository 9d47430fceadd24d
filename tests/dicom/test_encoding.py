"""What bmcad writes straight to bytes, against pydicom and pynetdicom."""

import io

import pydicom
from highdicom.color import CIELabColor
from pydicom import Dataset, uid
from pynetdicom.dimse_messages import C_STORE_RSP
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import encode
from pytest import approx

from bmcad.dicom.encoding import sequence_element
from bmcad.dicom.header import Study, dataset_of
from bmcad.network import patches
from bmcad.reporting.objects.common import Issue
from bmcad.reporting.objects.seg import cielab
from bmcad.reporting.pictures.canvas import ROLE_COLOURS


def test_a_sequence_has_the_bytes_that_pydicom_gives_it():
    inner = {"UID": "1.2.3", "TextValue": "odd", "GraphicData": [1.5, 2.0], "DimensionIndexValues": [1, 70_000]}
    outer = {"SegmentNumber": 3, "DimensionIndexPointer": "PixelData", "PixelSpacing": ["1", "0.5"], "ROIName": ""}
    expected = dataset_of(ContentSequence=[dataset_of(**outer, ContentSequence=[dataset_of(**inner), Dataset()])])
    element = sequence_element("ContentSequence", [{**outer, "ContentSequence": [inner, {}], "Modality": None}])
    assert encode(expected, False, True)[12:] == element.value


def written(**sequences):
    study, file = Study.read(dataset_of(StudyInstanceUID="2.25.1")), io.BytesIO()
    Issue(study).build("sr", uid.Comprehensive3DSRStorage, "", **sequences).save_as(file, enforce_file_format=True)
    return pydicom.dcmread(io.BytesIO(file.getvalue()))


def test_utf_8_is_declared_for_text_deep_in_a_sequence_and_only_then():
    read = written(ContentSequence=[{"ContentSequence": [{"TextValue": "Größe\N{NO-BREAK SPACE}山"}]}])
    assert read.ContentSequence[0].ContentSequence[0].TextValue == "Größe\N{NO-BREAK SPACE}山"
    assert "SpecificCharacterSet" not in written(ContentSequence=[{"TextValue": "size"}])


def test_a_contour_too_long_for_its_vr_is_written_whole():
    (item,) = written(
        ContourSequence=[{"ContourData": ["-123.456"] * 9000, "ContourGeometricType": "POINT"}]
    ).ContourSequence
    assert item.ContourGeometricType == "POINT"
    assert item["ContourData"].value.count(b"-123.456") == 9000


def test_an_images_success_is_worded_as_pynetdicom_words_it():
    response, message = C_STORE(), C_STORE_RSP()
    response.MessageIDBeingRespondedTo, response.Status = 513, 0
    response.AffectedSOPClassUID, response.AffectedSOPInstanceUID = uid.MRImageStorage, "2.25.17"
    message.primitive_to_message(response)
    assert patches._success(response) == encode(message.command_set, True, True)


def test_colours_are_highdicoms():
    for colour in ROLE_COLOURS.values():
        assert cielab(colour) == approx(list(CIELabColor.from_rgb(*colour).value), abs=10)
