import socket
from contextlib import ExitStack

import pytest
from pydicom import uid
from pynetdicom import AE, _config, evt
from sqlalchemy import select

from bmcad.admin.queue import retry_sending
from bmcad.service.deliveries import deliver
from bmcad.simulation.pacs import LOOPBACK, free_port
from bmcad.storage.tables import DeliveryRow
from tests.support.known import CONFIG, A, B, KnownPatient

BOTH = (uid.SegmentationStorage, uid.Comprehensive3DSRStorage)


@pytest.fixture
def patient(store):
    patient = KnownPatient(store)
    patient.add(0, (A, 15), (B, 8))
    patient.report()
    return patient


@pytest.fixture
def archive(monkeypatch):
    def start(classes=BOTH, answer=lambda event: 0):
        ae, received = AE("PACS"), []
        for sop_class in classes:
            ae.add_supported_context(sop_class, uid.ImplicitVRLittleEndian)
        handler = (evt.EVT_C_STORE, lambda event: (received.append(event.dataset.SOPInstanceUID), answer(event))[1])
        stack.callback(ae.shutdown)
        return ae.start_server((LOOPBACK, 0), block=False, evt_handlers=[handler]).server_address[1], received

    monkeypatch.setattr(_config, "UNRESTRICTED_STORAGE_SERVICE", False)
    with ExitStack() as stack:
        yield start


def attempt(store, port, timeout_seconds=60):
    retry_sending(store)
    changes = {"port": port, "timeout_seconds": timeout_seconds}
    deliver(store, "BMCAD", CONFIG.destinations[0].model_copy(update=changes))
    with store.read() as session:
        return [
            (one.kind, one.error or one.state) for one in session.scalars(select(DeliveryRow).order_by(DeliveryRow.id))
        ]


def test_a_pacs_that_is_down_or_silent_gets_the_same_objects_in_order_later(patient, store, archive):
    assert "cannot be reached" in attempt(store, free_port())[0][1]
    with socket.create_server((LOOPBACK, 0)) as silent:
        assert "did not answer" in attempt(store, silent.getsockname()[1], timeout_seconds=1)[0][1]
    first = patient.reports[0]
    patient.decide(lambda reader: reader.reject(2))
    port, received = archive()
    assert attempt(store, port) == [("seg", "sent"), ("sr", "sent")] * 2
    assert received == [
        one["sop_instance_uid"] for report in (first, *patient.reports) for one in report.objects.values()
    ]
    attempt(store, port)
    assert len(received) == 4


def test_a_pacs_that_takes_no_seg_still_gets_the_sr(patient, store, archive):
    (_, seg), sr = attempt(store, archive(classes=BOTH[1:])[0])
    assert "does not accept Segmentation" in seg
    assert sr == ("sr", "sent")


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (lambda event: 0xB000, "sent"),
        (lambda event: 0xA700, "it answered 0xA700"),
        (lambda event: event.assoc.abort(), "it gave no status"),
    ],
)
def test_a_warning_is_stored_and_no_status_is_not(patient, store, archive, answer, outcome):
    assert attempt(store, archive(answer=answer)[0])[0] == ("seg", outcome)
