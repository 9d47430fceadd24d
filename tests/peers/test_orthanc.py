import io
import json

import pydicom
import pytest

from bmcad import analyze
from bmcad.simulation.pacs import LOOPBACK
from bmcad.simulation.series import mr_series
from tests.support.needs import PROTEAS, dciodvfy_errors, needs_scans, until
from tests.support.node import destination
from tests.support.scans import LARGE, NEW, SHRUNK, conclusion, exam, named, report_on, save, volume


def read(files):
    return sorted(
        (pydicom.dcmread(io.BytesIO(content)) for content in files), key=lambda one: (one.StudyDate, one.SeriesNumber)
    )


def essence(result):
    """Tracking UIDs are random, so two runs differ in those alone."""
    return [{key: value for key, value in one.items() if key != "tracking_uid"} for one in result["lesions"]], result[
        "response"
    ]


@needs_scans(PROTEAS)
def test_orthanc_routes_three_real_exams_and_gets_what_analyze_gives(start_orthanc, start_node, real, tmp_path):
    orthanc = start_orthanc(route=True)
    node = start_node(destination(orthanc.port), port=orthanc.node_port, quiet_seconds=4)
    for count, date in enumerate(sorted((real / "proteas-p01").iterdir()), 1):
        orthanc.upload(date.rglob("*.dcm"))
        until(lambda count=count: len(orthanc.files("SR")) == count)
    node.settle()
    segs, reports = read(orthanc.files("SEG")), read(orthanc.files("SR"))
    assert [one.StudyDate for one in segs] == [one.StudyDate for one in reports] == ["20200107", "20200214", "20200520"]
    assert len({seg.SegmentSequence[0].TrackingUID for seg in segs}) == 1
    first_lines = [named(report, "Finding")[0].TextValue.partition(" left")[0] for report in reports]
    assert first_lines == ["Lesion 1: target,", "Lesion 1: target,", "Lesion 2: new,"]
    assert [len(named(report, "Current Response")) for report in reports] == [0, 1, 1]
    for content in (content for modality in ("SEG", "SR", "OT") for content in orthanc.files(modality)):
        (tmp_path / "object.dcm").write_bytes(content)
        assert dciodvfy_errors(tmp_path / "object.dcm") == []

    node.command("export", "--out", tmp_path / "node.json")
    by_node = json.loads((tmp_path / "node.json").read_text())[0]["exams"]
    by_analyze = [result.to_dict() for result in analyze(real / "proteas-p01")]
    assert list(map(essence, by_node)) == list(map(essence, by_analyze))


@pytest.mark.parametrize("retrieve", ["get", "move"])
def test_priors_are_fetched_before_the_report(start_orthanc, start_node, pacs, tmp_path, retrieve):
    orthanc = start_orthanc()
    priors = exam(LARGE, PatientID="P") + exam(SHRUNK, PatientID="P", date="20260301", moved=1)
    before_contrast = {"SeriesDescription": "T1 PRE", "StudyInstanceUID": priors[0].StudyInstanceUID}
    priors += mr_series(volume((), contrast=False, step_mm=4), PatientID="P", **before_contrast)
    latest = exam(SHRUNK, NEW, PatientID="P", date="20260601", moved=2)
    others = [
        *exam(PatientID="P", SeriesDescription="AX T2", StudyInstanceUID=priors[0].StudyInstanceUID)[:2],
        *exam(PatientID="P", StudyDescription="MR lumbar spine", date="20250101")[:2],
        *exam(PatientID="P", date="20270101")[:2],
        *exam(PatientID="PQ", date="20250101")[:2],
    ]
    orthanc.upload(instance.path for instance in save(priors + latest + others, tmp_path / "all"))
    archive = f'[archive]\nae_title = "PACS"\nhost = "{LOOPBACK}"\nport = {orthanc.port}\nretrieve = "{retrieve}"\n'
    node = start_node(destination(pacs.port, 'objects = ["sr"]') + archive, port=orthanc.node_port)
    pacs.send(node.peer, latest)
    report = report_on(pacs, latest)
    node.settle()
    assert len(pacs.objects) == 3
    assert len(list(node.data.rglob("images/*.dcm"))) == len(priors + latest)
    node.command("export", "--out", tmp_path / "node.json")
    (fetched,) = json.loads((tmp_path / "node.json").read_text())[0]["exams"][0]["other_series"]
    assert fetched["role"] == "pre-contrast T1"
    assert "PD (progressive disease)" in conclusion(report)
    if retrieve == "get":
        save(priors + latest, tmp_path / "sent")
        when_all_are_sent = analyze(tmp_path / "sent")[-1]
        assert conclusion(report) == when_all_are_sent.headline
        assert named(report, "Reason")[0].TextValue == when_all_are_sent.response.reason


def test_dicomweb_gets_its_chosen_kinds_and_a_dead_archive_is_admitted(start_orthanc, start_node, pacs):
    orthanc = start_orthanc()
    web = f'[[destinations]]\nname = "web"\nurl = "{orthanc.url}/dicom-web"\nobjects = ["sr", "rtstruct"]\n'
    node = start_node(web + f'[archive]\nae_title = "GONE"\nhost = "{LOOPBACK}"\nport = {orthanc.node_port}\n')
    pacs.send(node.peer, exam(LARGE))
    (report,) = read(until(lambda: orthanc.files("SR")))
    assert [len(orthanc.files(modality)) for modality in ("RTSTRUCT", "SEG")] == [1, 0]
    assert "archive did not supply" in named(report, "Reason")[0].TextValue
    checked = node.command("check").stdout
    assert "ok    destination web" in checked
    assert "FAIL  archive" in checked


def test_orthanc_commits_both_ways_and_shows_an_amended_report_beside_the_first(start_orthanc, start_node, tmp_path):
    orthanc = start_orthanc()
    node = start_node(destination(orthanc.port, "storage_commitment = true"), port=orthanc.node_port)
    orthanc.upload(one.path for one in save(mr_series(volume((LARGE, NEW), step_mm=4)), tmp_path / "in"))
    sent = orthanc.call("modalities/bmcad/store", {"Resources": orthanc.call("studies"), "StorageCommitment": True})
    commitment = f"storage-commitment/{sent['StorageCommitmentTransactionUID']}"
    until(lambda: orthanc.call(commitment)["Status"] != "Pending")
    assert (orthanc.call(commitment)["Status"], len(orthanc.call(commitment)["Success"])) == (
        "Success",
        sent["InstancesCount"],
    )

    node.settle()
    node.command("decide", "reject", "GENERATED-1", 2)
    node.command("decide", "send", "GENERATED-1")
    node.settle()
    (state,) = until(lambda: not (status := node.status())["destinations"][0]["uncommitted"] and status)["destinations"]
    assert state["error"] is None
    first, amended = read(orthanc.files("SR"))
    assert f"replaces the report {first.SOPInstanceUID}. Removed: lesion 2." in named(amended, "Comment")[0].TextValue
    (study,) = orthanc.call("studies")
    titles = [
        one["MainDicomTags"]["SeriesDescription"].split(":")[0] for one in orthanc.call(f"studies/{study}/series")
    ]
    assert {"bmcad RANO-BM", "bmcad RANO-BM v2", "bmcad lesions v2", "bmcad summary v2"} < set(titles)
