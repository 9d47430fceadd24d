"""Results on their way to a DIMSE destination."""

import socket
import threading

import pytest
from pydicom import uid

from bmcad.admin.queue import give_up
from bmcad.admin.status import node_status
from bmcad.errors import BmcadError
from bmcad.simulation.pacs import LOOPBACK, free_port
from tests.support.archive import BOTH, attempt
from tests.support.known import CONFIG, A
from tests.support.needs import dciodvfy_errors, program, run
from tests.support.scans import named

ALL_SENT = [("seg", "sent"), ("sr", "sent")]


@pytest.fixture(autouse=True)
def patient(patient_with_a_report):
    return patient_with_a_report


def test_a_pacs_that_is_down_or_silent_gets_the_same_objects_in_order_later(patient, store, archive):
    assert "cannot be reached" in attempt(store, free_port())[0][1]
    with socket.create_server((LOOPBACK, 0)) as silent:
        assert "did not answer" in attempt(store, silent.getsockname()[1], timeout_seconds=1)[0][1]
    first = patient.reports[0]
    patient.decide(lambda reader: reader.reject(2))
    port, received = archive()
    assert attempt(store, port) == ALL_SENT * 2
    assert [one.SOPInstanceUID for one in received] == [
        one["sop_instance_uid"] for report in (first, *patient.reports) for one in report.objects.values()
    ]
    attempt(store, port)
    assert len(received) == 4


def test_a_pacs_that_takes_no_seg_still_gets_the_sr(store, archive):
    (_, seg), sr = attempt(store, archive(classes=BOTH[1:])[0])
    assert "does not accept Segmentation" in seg
    assert sr == ("sr", "sent")


@pytest.mark.parametrize("status", [0xB000, 0xB007, 0x0001, 0x0107, 0x0116, 0x0111])
def test_a_warning_or_a_duplicate_is_stored(store, archive, status):
    assert attempt(store, archive(answer=lambda event: status)[0]) == ALL_SENT


@pytest.mark.parametrize("stall", ["hang", "abort"])
def test_a_pacs_that_stalls_on_seg_alone_gets_every_sr_before_the_next_seg(patient, store, archive, stall):
    def answer(event):
        if event.dataset.Modality == "SEG":
            event.assoc.abort() if stall == "abort" else over.wait(60)
        return 0

    over = threading.Event()
    patient.add(0, (A, 15), PatientID="SECOND")
    patient.report()
    port, offered = archive(answer=answer)
    outcomes = attempt(store, port, timeout_seconds=3, retry_seconds=100)
    over.set()
    assert outcomes == [("seg", "it gave no status"), ("sr", "sent")] * 2
    assert [one.Modality for one in offered] == ["SEG", "SR", "SR", "SEG"]


@pytest.mark.parametrize("sop_class", [uid.ComprehensiveSRStorage, uid.EnhancedSRStorage])
def test_a_pacs_gets_the_class_of_sr_that_it_takes(patient, store, archive, tmp_path, sop_class):
    patient.decide(lambda reader: reader.reject(2))
    port, offered = archive(classes=[uid.SegmentationStorage, sop_class])
    assert attempt(store, port) == ALL_SENT * 2
    first, amended = (one for one in offered if one.SOPClassUID == sop_class)
    before = amended.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert (before.ReferencedSOPClassUID, before.ReferencedSOPInstanceUID) == (sop_class, first.SOPInstanceUID)
    assert first.SOPInstanceUID in named(amended, "Comment")[0].TextValue
    amended.save_as(tmp_path / "sr.dcm", implicit_vr=True, little_endian=True, enforce_file_format=True)
    assert dciodvfy_errors(tmp_path / "sr.dcm") == []
    assert run(program("dsrdump", "dcmtk"), tmp_path / "sr.dcm").returncode == 0


def test_giving_a_delivery_up_lets_its_amendment_go(patient, store, archive):
    refused = patient.reports[0].objects["sr"]["sop_instance_uid"]
    patient.decide(lambda reader: reader.reject(2))
    port, _ = archive(answer=lambda event: 0xC000 * (event.dataset.SOPInstanceUID == refused))
    assert [state for kind, state in attempt(store, port) if kind == "sr"] == ["it answered 0xC000", "pending"]
    (stuck,) = node_status(store, CONFIG)["destinations"][0]["stuck"]
    give_up(store, [stuck["delivery"]], None, "admin")
    assert [state for kind, state in attempt(store, port) if kind == "sr"] == ["given up", "sent"]
    with pytest.raises(BmcadError, match="no such delivery"):
        give_up(store, [], "pacs", "admin")
    give_up(store, [], "pacs", "admin", undo=True)
    assert attempt(store, archive()[0]) == ALL_SENT * 2
