"""An archive on loopback whose answers a test decides."""

from contextlib import ExitStack

import pytest
from pydicom import uid
from pynetdicom import AE, _config, evt
from sqlalchemy import select

from bmcad.admin.queue import retry_sending
from bmcad.service.deliveries import deliver
from bmcad.simulation.pacs import LOOPBACK
from bmcad.storage.tables import DeliveryRow
from tests.support.known import CONFIG

BOTH = (uid.SegmentationStorage, uid.Comprehensive3DSRStorage)


@pytest.fixture
def archive(monkeypatch):
    def start(classes=BOTH, answer=lambda event: 0, handlers=()):
        """Returns its port, and the list of what it is offered."""
        ae, offered = AE("PACS"), []
        for sop_class in classes:
            ae.add_supported_context(sop_class, uid.ImplicitVRLittleEndian)
        on_store = (evt.EVT_C_STORE, lambda event: (offered.append(event.dataset), answer(event))[1])
        stack.callback(ae.shutdown)
        return ae.start_server((LOOPBACK, 0), block=False, evt_handlers=[on_store, *handlers]).server_address[
            1
        ], offered

    monkeypatch.setattr(_config, "UNRESTRICTED_STORAGE_SERVICE", False)
    with ExitStack() as stack:
        yield start


def deliveries(store):
    with store.read() as session:
        rows = session.scalars(select(DeliveryRow).order_by(DeliveryRow.id))
        return [(one.kind, one.error if one.error and one.state != "given up" else one.state) for one in rows]


def attempt(store, port=1, **settings):
    retry_sending(store)
    deliver(store, "BMCAD", CONFIG.destinations[0].model_copy(update={"port": port, "timeout_seconds": 60} | settings))
    return deliveries(store)
