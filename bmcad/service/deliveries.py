"""Send what is due in the outbox."""

import io
import logging
from contextlib import suppress

import pydicom

from bmcad.config import Destination
from bmcad.errors import BmcadError
from bmcad.network.send import NotStored, Stored, send
from bmcad.reporting.objects.series import SERIES_KINDS, instances_in
from bmcad.service.commitments import ask_for_commitment
from bmcad.storage import checksums, damage, outbox
from bmcad.storage.outbox import Delivery
from bmcad.storage.store import Store

log = logging.getLogger(__name__)


def deliver(store: Store, own_title: str, destination: Destination) -> None:
    """Each object goes as it was stored, so a retry has the same UIDs."""
    stalling_kinds: set[str] = set()
    while True:
        with store.read() as transaction:
            due = outbox.due(transaction, destination.name, last_kinds=stalling_kinds)
        if not due:
            break
        # A series may be large, so it goes alone.
        due = due[:1] if due[0].kind in SERIES_KINDS else [one for one in due if one.kind not in SERIES_KINDS]
        objects = {
            delivery: instances_in(stored) for delivery in due if (stored := _load(store, destination, delivery))
        }
        waiting = list(objects)
        try:
            for outcome in send(own_title, destination, list(objects.values())) if objects else ():
                delivery = waiting.pop(0)
                _settle(store, destination, delivery, outcome)
                if isinstance(outcome, NotStored) and outcome.has_stalled:
                    stalling_kinds.add(delivery.kind)
        except BmcadError as error:
            for delivery in waiting:
                _settle(store, destination, delivery, NotStored(str(error)))
            break
    if destination.storage_commitment:
        ask_for_commitment(store, own_title, destination)


def _load(store: Store, destination: Destination, delivery: Delivery) -> pydicom.Dataset | None:
    path, content = store.study_folder(delivery.study_uid) / delivery.folder / f"{delivery.kind}.dcm", b""
    with suppress(OSError):
        content = path.read_bytes()
    if checksums.holds_its_checksum(path.suffix, content):
        dataset = pydicom.dcmread(io.BytesIO(content))
        dataset.preamble = None  # The checksum holds for the stored file alone.
        return dataset
    _settle(store, destination, delivery, NotStored("its stored file is damaged, and is being written again"))
    damage.audit(store, delivery.study_uid)
    return None


def _settle(store: Store, destination: Destination, delivery: Delivery, outcome: Stored | NotStored) -> None:
    what = f"Report {delivery.report_id}, {delivery.kind} to {destination.name}"
    with store.write() as transaction:
        if isinstance(outcome, Stored):
            uncommitted = outcome.instance_uids if destination.storage_commitment else []
            outbox.record_stored(transaction, delivery.id, outcome.class_uid, uncommitted)
        else:
            outbox.record_failure(transaction, delivery.id, outcome.reason, destination.retry_seconds)
    if isinstance(outcome, Stored):
        log.info("%s: stored", what)
    elif outcome.reason != delivery.error:
        log.warning("%s: not stored, will retry: %s", what, outcome.reason)
