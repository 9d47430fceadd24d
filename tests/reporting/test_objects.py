"""The objects that bmcad writes, from given outlines on real series geometry."""

import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from bmcad.dicom.contours import read_structures
from bmcad.dicom.header import Study
from bmcad.dicom.source import Source
from bmcad.dicom.stack import Stack
from bmcad.imaging.measure import label_map
from bmcad.imaging.places import Place, Region
from bmcad.imaging.volume import Grid, Volume
from bmcad.pipeline.measure import Measurer
from bmcad.rano.model import Assessment, Category, Presence, Response, Sums
from bmcad.reporting.files import write_not_analysed, write_result
from bmcad.reporting.objects.common import Issue
from bmcad.reporting.pictures.images import Images
from bmcad.simulation.series import mr_series
from bmcad.storage.heads import Head
from bmcad.tracking.findings import Findings, LesionFinding
from tests.support.known import MIDLINE, ball
from tests.support.needs import dciodvfy_errors, missing, program, run
from tests.support.scans import PLANES, conclusion, content, enhanced, named, save

BALLS = {1: ((-14, 8, 6), 12), 3: ((15, -12, 7), 7)}
OBLIQUE = Rotation.from_euler("xyz", [20, -12, 9], degrees=True).as_matrix() @ PLANES["axial"]
LAYOUTS = PLANES | {"oblique": OBLIQUE, "mirrored": PLANES["axial"] * (1, 1, -1), "enhanced": PLANES["sagittal"]}
PLACE = Place(Region.PARIETAL, "precuneus")
KINDS = ("seg", "sr", "picture", "rtstruct", "pdf")


def written(folder, layout="axial", balls=BALLS, doubtful=(), redrawn=(), **header):
    grid = Grid.around(np.zeros((1, 3)), (2, 0.9, 0.8), LAYOUTS[layout], margin_mm=30)
    images = mr_series(Volume(np.full(grid.shape, 60, np.uint16), grid), **header)
    instances = save(enhanced(images) if layout == "enhanced" else images, folder / "source")
    source = Source.of(Stack.build(instances))
    level_sets = {number: ball(*one) for number, one in balls.items()}
    measurer = Measurer(source, Volume(np.ones(grid.shape, np.float32), grid), MIDLINE)
    outlines = {number: measurer.measure(level_set, 0.98).outline for number, level_set in level_sets.items()}
    lesions = [
        LesionFinding(n, f"2.25.{n}", Presence.SEEN, s.size, s.centroid_lps_mm, s, (n,), place=PLACE, side=s.side)
        for n, s in outlines.items()
    ]
    lesions = [replace(one, outlined_by_reader=one.number in redrawn) for one in lesions]
    response = Response(Category.PD, Category.PD, "New lesion 3.", "New lesion 3.", target_category=Category.SD)
    assessment = Assessment(response, targets=(1,), new=(3,), diameters=Sums(12, 13, 13)) if balls else Assessment()
    findings = Findings(None, source.label, "given", "given", tuple(lesions), replace(assessment, doubtful=doubtful))
    issue = Issue(Study.read(instances[0].header))
    head = Head(Volume(np.full(grid.shape, 60, np.uint8), grid), Volume(np.ones(grid.shape, bool), grid))
    write_result(folder, issue, source, findings, Images(head, level_sets), KINDS)
    return source, instances


@pytest.mark.parametrize("layout", LAYOUTS)
def test_masks_and_lines_land_on_the_lesion_in_the_source(tmp_path, layout):
    source, instances = written(tmp_path, layout)
    headers = {instance.header.SOPInstanceUID: instance.header for instance in instances}

    def to_patient(reference, columns_and_rows):
        header = position = orientation = measures = headers[reference.ReferencedSOPInstanceUID]
        if layout == "enhanced":
            groups = header.PerFrameFunctionalGroupsSequence[reference.ReferencedFrameNumber - 1]
            position, orientation, measures = (
                groups.PlanePositionSequence[0],
                groups.PlaneOrientationSequence[0],
                groups.PixelMeasuresSequence[0],
            )
        steps = np.reshape(orientation.ImageOrientationPatient, (2, 3)) * np.array(measures.PixelSpacing)[::-1, None]
        return position.ImagePositionPatient + columns_and_rows @ steps

    seg, report = pydicom.dcmread(tmp_path / "seg.dcm"), pydicom.dcmread(tmp_path / "sr.dcm")
    assert (seg.SegmentationType, seg.Rows, seg.Columns) == ("BINARY", *source.shape[1:])
    assert [(one.SegmentNumber, one.SegmentLabel, one.TrackingUID) for one in seg.SegmentSequence] == [
        (1, "Lesion 1", "2.25.1"),
        (2, "Lesion 3", "2.25.3"),
    ]
    assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == source.series_uid
    points = {1: [], 2: []}
    for groups, pixels in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True):
        reference = groups.DerivationImageSequence[0].SourceImageSequence[0]
        assert np.allclose(
            to_patient(reference, np.zeros(2)), groups.PlanePositionSequence[0].ImagePositionPatient, atol=0.01
        )
        points[groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber] += list(
            to_patient(reference, np.argwhere(pixels)[:, ::-1])
        )
    for found, line, (centre, _) in zip(points.values(), named(report, "Long Axis"), BALLS.values(), strict=True):
        assert np.abs(np.mean(found, 0) - centre).max() < 0.4
        drawn = line.ContentSequence[0]
        ends = to_patient(
            drawn.ContentSequence[0].ReferencedSOPSequence[0], np.reshape(drawn.GraphicData, (2, 2)) - 0.5
        )
        assert np.linalg.norm(ends.mean(0) - centre) < 1.5
    expected = label_map([[ball(*one)] for one in BALLS.values()], source.grid) > 0
    for kind in ("seg", "rtstruct"):
        assert np.array_equal(
            np.any([one.mask_on(source.grid) for one in read_structures(tmp_path / f"{kind}.dcm")], 0), expected
        )


def test_a_doubtful_contour_is_named_so_for_the_planner(tmp_path):
    written(tmp_path, balls={1: BALLS[1], 2: BALLS[3]}, doubtful=(2,))
    assert "DOUBTFUL" in pydicom.dcmread(tmp_path / "rtstruct.dcm").StructureSetROISequence[1].ROIName


def test_a_readers_outline_is_not_called_automatic(tmp_path):
    written(tmp_path, redrawn=(3,))
    seg, rtstruct = (pydicom.dcmread(tmp_path / f"{kind}.dcm") for kind in ("seg", "rtstruct"))
    assert [one.SegmentAlgorithmType for one in seg.SegmentSequence] == ["AUTOMATIC", "SEMIAUTOMATIC"]
    assert [one.ROIGenerationAlgorithm for one in rtstruct.StructureSetROISequence] == ["AUTOMATIC", "SEMIAUTOMATIC"]


ODD_HEADERS = [
    {},
    dict.fromkeys(
        [
            "PatientBirthDate",
            "PatientSex",
            "AccessionNumber",
            "StudyID",
            "StudyTime",
            "SliceThickness",
            "StudyDate",
            "FrameOfReferenceUID",
        ]
    ),
    {"PatientSex": "U", "PatientBirthDate": "***", "StudyTime": "25:99", "PatientID": "***"},
    {"PatientSex": "0000", "SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Åsa", "IssuerOfPatientID": "A"},
]


@pytest.mark.parametrize(("layout", "header"), [("enhanced", {}), *(("oblique", one) for one in ODD_HEADERS)])
def test_objects_are_valid_in_the_source_study_and_never_look_signed(tmp_path, layout, header):
    _, (first, *_) = written(tmp_path, layout, **header)
    for kind in KINDS:
        dataset = pydicom.dcmread(tmp_path / f"{kind}.dcm")
        for keyword in ("StudyInstanceUID", "PatientID", "PatientName", "IssuerOfPatientID"):
            assert dataset.get(keyword) == first.header.get(keyword)
        assert "automatic, unverified, research use" in dataset.SeriesDescription
        assert dataset.ContributingEquipmentSequence[0].ManufacturerModelName == "bmcad"
    report = pydicom.dcmread(tmp_path / "sr.dcm")
    images, seg = report.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
    assert first.header.SOPInstanceUID in [one.ReferencedSOPInstanceUID for one in images.ReferencedSOPSequence]
    assert seg.SeriesInstanceUID == pydicom.dcmread(tmp_path / "seg.dcm").SeriesInstanceUID
    assert (report.VerificationFlag, report.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")
    assert any("not a medical device" in item.TextValue for item in named(report, "Comment"))
    assert [error for kind in KINDS for error in dciodvfy_errors(tmp_path / f"{kind}.dcm")] == []


def test_no_lesion_gives_a_report_that_says_so_and_no_seg(tmp_path):
    written(tmp_path, balls={})
    assert not (tmp_path / "seg.dcm").exists()
    assert "no enhancing lesion found" in conclusion(pydicom.dcmread(tmp_path / "sr.dcm"))
    assert dciodvfy_errors(tmp_path / "sr.dcm") == []


def test_an_amended_not_analysed_report_is_valid(tmp_path):
    study = Study.read(written(tmp_path)[1][0].header)
    first = write_not_analysed(tmp_path / "first", Issue(study), "no contrast")
    write_not_analysed(tmp_path, Issue(study, 2, first["sr"]), "slices are missing")
    report = pydicom.dcmread(tmp_path / "sr.dcm")
    replaced = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert replaced.ReferencedSOPInstanceUID == first["sr"]["sop_instance_uid"]
    assert dciodvfy_errors(tmp_path / "sr.dcm") == []


def test_the_picture_is_the_secondary_capture_and_holds_forty_lesions(tmp_path):
    written(
        tmp_path, balls={n + 1: ((10 * (n % 5) - 20, 10 * (n // 5 % 4) - 15, 14 * (n // 20)), 6) for n in range(40)}
    )
    picture = np.asarray(Image.open(tmp_path / "summary.png"))
    assert np.array_equal(pydicom.dcmread(tmp_path / "picture.dcm").pixel_array, picture)
    assert picture.shape[0] < 1.5 * picture.shape[1]


def test_other_toolkits_read_the_objects(tmp_path):
    written(tmp_path)
    report = tmp_path / "sr.dcm"
    assert next(
        item for item in content(pydicom.dcmread(report)) if item.ValueType == "TEXT" and "RANO" in item.TextValue
    )
    page = run(program("dsr2html", "dcmtk"), report)
    assert (page.returncode, page.stderr) == (0, "")
    assert (
        page.stdout.index("progressive disease")
        < page.stdout.index("New lesion 3.")
        < page.stdout.index("Lesion 1: target, right precuneus, image")
    )
    entities = run(program("dcentvfy", "dicom3tools"), *tmp_path.rglob("*.dcm"))
    assert "Error" not in entities.output
    reader = Path(sys.executable).parent / "tid1500reader"
    assert run(reader, "--inputDICOM", report, "--outputMetadata", tmp_path / "read.json").returncode == 0
    assert "2.25.3" in (tmp_path / "read.json").read_text()


def test_the_site_and_side_are_coded(tmp_path):
    written(tmp_path)
    region = pydicom.dcmread(tmp_path / "seg.dcm").SegmentSequence[0].AnatomicRegionSequence[0]
    assert (region.CodeMeaning, region.AnatomicRegionModifierSequence[0].CodeMeaning) == ("Parietal lobe", "Right")
    site = named(pydicom.dcmread(tmp_path / "sr.dcm"), "Finding Site")[0]
    assert [one.ConceptCodeSequence[0].CodeMeaning for one in (site, *site.ContentSequence)] == [
        "Parietal lobe",
        "Right",
    ]


def test_pixelmed_accepts_the_template(tmp_path):
    jar = Path("/usr/share/java/pixelmed.jar")
    if not jar.exists():
        missing("install Debian's libpixelmed-java")
    written(tmp_path)
    limits = [f"-Djdk.xml.xpath{name}Limit=0" for name in ("TotalOp", "ExprOp", "ExprGrp")]
    output = run(
        program("java", "default-jre-headless"),
        *limits,
        "-cp",
        jar,
        "com.pixelmed.validate.DicomSRValidator",
        tmp_path / "sr.dcm",
    ).output
    assert "Root Template Validation Complete" in output
    errors = [line for line in output.splitlines() if line.startswith("Error")]
    # It holds each lesion's length group (1.8.1 and 1.8.3), which is TID 1501, to the template of the volume group.
    assert [line for line in errors if not re.match(r"Error: Template 1411 .*: within 1\.8\.[13]:", line)] == []
