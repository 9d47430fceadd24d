"""Storage Commitment, push model: its two messages, in both directions."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from pydicom import Dataset, uid
from pynetdicom import build_context, build_role, evt
from pynetdicom.association import Association

from bmcad.config import Peer
from bmcad.dicom.header import dataset_of, items, number, text
from bmcad.network.patches import keep_answers_for_the_caller_while
from bmcad.network.peers import PeerError, associate
from bmcad.network.statuses import PROCESSING_FAILURE

PUSH_MODEL, PUSH_MODEL_INSTANCE = uid.UID("1.2.840.10008.1.20.1"), uid.UID("1.2.840.10008.1.20.1.1")
REQUEST = 1
ALL_COMMITTED, SOME_FAILED = 1, 2
LINGER_SECONDS = 2
"""How long an association is kept open for an answer that may come on it."""

type Reference = tuple[str, str]
"""A SOP class and an instance."""


@dataclass(frozen=True)
class Answer:
    committed: Sequence[Reference]
    failed: Mapping[Reference, int]
    """With the reason's code."""

    @classmethod
    def read(cls, information: Dataset) -> Answer:
        failures = items(information, "FailedSOPSequence")
        failed = {_reference(one): int(number(one, "FailureReason") or PROCESSING_FAILURE) for one in failures}
        return cls([one for one in references_in(information) if one not in failed], failed)


def references_in(information: Dataset) -> list[Reference]:
    return [_reference(one) for one in items(information, "ReferencedSOPSequence")]


def ask(own_title: str, peer: Peer, references: Sequence[Reference], take: Callable[[Answer], None]) -> None:
    """`take` gets the answer if it comes on this association. Else the peer calls the node with it."""
    request = dataset_of(TransactionUID=uid.generate_uid(None), ReferencedSOPSequence=list(map(_item, references)))
    answered = threading.Event()

    def on_answer(event: evt.Event) -> tuple[int, None]:
        take(Answer.read(event.event_information))
        # The association must outlast the response to this.
        event.assoc.bind(evt.EVT_PDU_SENT, lambda _: answered.set())
        return 0, None

    with associate(own_title, peer, [build_context(PUSH_MODEL)], [(evt.EVT_N_EVENT_REPORT, on_answer)]) as link:
        status = link.send_n_action(request, REQUEST, PUSH_MODEL, PUSH_MODEL_INSTANCE)[0].get("Status")
        if status != 0:
            raise PeerError(f"it answered the request for commitment with {_stated(status)}")
        answered.wait(LINGER_SECONDS)


def call_back(own_title: str, peer: Peer, transaction_uid: str, answer: Answer) -> None:
    roles = [build_role(PUSH_MODEL, scp_role=True)]
    with associate(own_title, peer, [build_context(PUSH_MODEL)], roles=roles) as link:
        send_answer(link, transaction_uid, answer)


def send_answer(link: Association, transaction_uid: str, answer: Answer) -> None:
    information = dataset_of(TransactionUID=transaction_uid)
    if answer.committed:
        information.ReferencedSOPSequence = list(map(_item, answer.committed))
    if answer.failed:
        information.FailedSOPSequence = [_item(one, FailureReason=code) for one, code in answer.failed.items()]
    kind = SOME_FAILED if answer.failed else ALL_COMMITTED
    try:
        with keep_answers_for_the_caller_while(link):
            status = link.send_n_event_report(information, kind, PUSH_MODEL, PUSH_MODEL_INSTANCE)[0].get("Status")
    except (RuntimeError, ValueError) as error:
        raise PeerError("its association has ended, or does not allow the answer") from error
    if status != 0:
        raise PeerError(f"it took the answer with {_stated(status)}")


def _reference(item: Dataset) -> Reference:
    return text(item, "ReferencedSOPClassUID"), text(item, "ReferencedSOPInstanceUID")


def _item(reference: Reference, **more: int) -> Dataset:
    return dataset_of(ReferencedSOPClassUID=reference[0], ReferencedSOPInstanceUID=reference[1], **more)


def _stated(status: int | None) -> str:
    return "no status" if status is None else f"0x{status:04X}"
