"""Storage commitment: what the node commits to for its callers, and what it asks of its destinations."""

import logging
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydicom.filereader import read_file_meta_info
from pynetdicom import evt
from pynetdicom.association import Association

from bmcad import limits
from bmcad.config import Config, Destination
from bmcad.dicom.header import text
from bmcad.errors import BmcadError
from bmcad.network import commitment, statuses
from bmcad.network.commitment import Answer, Reference
from bmcad.network.peers import PeerError
from bmcad.service.routes import KEPT_CLASSES
from bmcad.storage import checksums, commitments, jobs, outbox, turned_away
from bmcad.storage.commitments import Commitment
from bmcad.storage.store import Store, opaque
from bmcad.storage.turned_away import Notice

log = logging.getLogger(__name__)

INVALID_ARGUMENT, NO_SUCH_ACTION, RESOURCE_LIMITATION = 0x0115, 0x0123, 0x0213
RELEASE_SECONDS = 0.5
"""A caller that wants its answer on a new association releases this one at once."""
ANSWER_SECONDS = 10
GIVE_UP_SECONDS = 86400


def ask_for_commitment(store: Store, own_title: str, destination: Destination) -> None:
    with store.read() as transaction:
        if not outbox.has_uncommitted_due(transaction, destination.name):
            return
    with store.write() as transaction:
        asked = outbox.take_uncommitted(transaction, destination.name)
    references = [reference for own in asked.values() for reference in own]
    try:
        commitment.ask(own_title, destination, references, lambda one: _take(store, [destination], one))
    except BmcadError as error:
        log.warning("%s was not asked for commitment: %s", destination.name, error)
        with store.write() as transaction:
            for key in asked:
                outbox.record_failure(
                    transaction, key, f"stored, but not committed: {error}", destination.retry_seconds
                )


def _take(store: Store, destinations: Sequence[Destination], answer: Answer) -> None:
    errors = {uid: f"it did not commit to the object (0x{code:04X})" for (_, uid), code in answer.failed.items()}
    with store.write() as transaction:
        for destination in destinations:
            outbox.record_commitment(transaction, destination, {uid for _, uid in answer.committed}, errors)


class Commitments:
    """The node's side of the associations that others open."""

    def __init__(self, store: Store, config: Config) -> None:
        self.store, self.config = store, config
        self.handlers: list[Any] = [(evt.EVT_N_ACTION, self._on_request), (evt.EVT_N_EVENT_REPORT, self._on_answer)]

    def answer_those_due(self) -> None:
        while True:
            with self.store.read() as transaction:
                if (due := commitments.next_due(transaction)) is None:
                    return
            self._answer(due)

    def _on_answer(self, event: evt.Event) -> tuple[int, None]:
        theirs = [one for one in self.config.destinations if one.ae_title == event.assoc.requestor.ae_title]
        _take(self.store, theirs, Answer.read(event.event_information))
        return 0, None

    def _on_request(self, event: evt.Event) -> tuple[int, None]:
        if event.action_type != commitment.REQUEST:
            return NO_SUCH_ACTION, None
        request = event.action_information
        transaction_uid, references = text(request, "TransactionUID"), commitment.references_in(request)
        if not transaction_uid or not references:
            return INVALID_ARGUMENT, None
        with self.store.write() as transaction:
            if len(references) > limits.IMAGES_PER_STUDY or commitments.count(transaction) >= limits.COMMITMENTS:
                return RESOURCE_LIMITATION, None
            asked = commitments.add(transaction, event.assoc.requestor.ae_title, transaction_uid, references)
        first_try = threading.Timer(RELEASE_SECONDS, self._answer, (asked, event.assoc))
        first_try.daemon = True
        first_try.start()
        return 0, None

    def _answer(self, asked: Commitment, own_association: Association | None = None) -> None:
        with self.store.write() as transaction:
            commitments.put_off(transaction, asked.id)
        try:
            self._send(asked, self._verdict(asked.instances), own_association)
        except BmcadError as error:
            log.warning("%r did not get its storage commitment: %s", asked.caller, error)
            if self.config.address_of(asked.caller) and time.time() - asked.asked_at < GIVE_UP_SECONDS:
                return
            with self.store.write() as transaction:
                turned_away.add(
                    transaction, {Notice("dropped", "a request for commitment", str(error), asked.caller): 1}
                )
        with self.store.write() as transaction:
            commitments.remove(transaction, asked.id)

    def _send(self, asked: Commitment, answer: Answer, own_association: Association | None) -> None:
        """A new association comes first: on the caller's own, the answer could cross its next request."""
        try:
            if (peer := self.config.address_of(asked.caller)) is None:
                raise PeerError("its address is not known; add it under [[commitment_callers]]")
            commitment.call_back(self.config.node.ae_title, peer, asked.transaction_uid, answer)
        except PeerError:
            if not (own_association and own_association.is_established):
                raise
            own_association.dimse_timeout = ANSWER_SECONDS
            commitment.send_answer(own_association, asked.transaction_uid, answer)

    def _verdict(self, references: Sequence[Reference]) -> Answer:
        """Only what lies on disk and matches its checksum. What the node dropped is not committed to."""
        files = self._files({opaque(uid) for class_uid, uid in references if class_uid in KEPT_CLASSES})
        failures = {one: _failure(one[0], files.get(opaque(one[1]))) for one in references}
        failed = {one: code for one, code in failures.items() if code}
        return Answer([one for one in failures if one not in failed], failed)

    def _files(self, names: set[str]) -> dict[str, Path]:
        """A request does not name its study, which is nearly always one of the latest."""
        with self.store.read() as transaction:
            studies = jobs.with_images(transaction)
        found: dict[str, Path] = {}
        for study_uid in studies:
            if len(found) == len(names):
                break
            for folder in (self.store.images_folder(study_uid), self.store.study_folder(study_uid)):
                found |= {name: path for path in folder.glob("*.dcm") if (name := path.stem.split("-")[-1]) in names}
        return found


def _failure(class_uid: str, path: Path | None) -> int | None:
    if class_uid not in KEPT_CLASSES:
        return statuses.CLASS_NOT_SUPPORTED
    if path is None:
        return statuses.NO_SUCH_INSTANCE
    if not checksums.is_intact(path):
        return statuses.PROCESSING_FAILURE
    return None if read_file_meta_info(path).MediaStorageSOPClassUID == class_uid else statuses.CLASS_CONFLICT
