"""Send what is due in the outbox."""

import logging

import pydicom
from pydicom.errors import InvalidDicomError

from bmcad.config import Destination
from bmcad.errors import BmcadError
from bmcad.network.send import send
from bmcad.storage import outbox
from bmcad.storage.outbox import Delivery
from bmcad.storage.store import Store

log = logging.getLogger(__name__)


def deliver(store: Store, own_title: str, destination: Destination) -> None:
    """Each object goes as it was stored, so a retry has the same UIDs."""
    while True:
        with store.read() as transaction:
            due = outbox.due(transaction, destination.name)
        if not due:
            return
        waiting, objects = [], []
        for delivery in due:
            path = store.study_folder(delivery.study_uid) / delivery.folder / f"{delivery.kind}.dcm"
            try:
                objects.append(pydicom.dcmread(path))
                waiting.append(delivery)
            except OSError, InvalidDicomError:
                _settle(store, destination, delivery, "its stored file cannot be read; restore it from a backup")
        try:
            for error in send(own_title, destination, objects) if objects else ():
                _settle(store, destination, waiting.pop(0), error)
        except BmcadError as error:
            for delivery in waiting:
                _settle(store, destination, delivery, str(error))
            return


def _settle(store: Store, destination: Destination, delivery: Delivery, error: str | None) -> None:
    with store.write() as transaction:
        outbox.record(transaction, delivery.id, error, destination.retry_seconds)
    what = f"Report {delivery.report_id}, {delivery.kind} to {destination.name}"
    if error is None:
        log.info("%s: stored", what)
    elif error != delivery.error:
        log.warning("%s: not stored, will retry: %s", what, error)
