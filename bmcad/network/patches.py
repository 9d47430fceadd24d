"""All that bmcad changes inside pynetdicom. These are private names, so its version is pinned narrowly."""

import select
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from queue import Queue
from typing import Any

from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.pdu_primitives import P_DATA
from pynetdicom.presentation import PresentationContext
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import AssociationSocket, ThreadedAssociationServer

from bmcad import limits
from bmcad.dicom.encoding import encoded_group

POLL_SECONDS = 0.001
REQUEST_SECONDS = 0.01
READ_BYTES = 1 << 20
C_STORE_RESPONSE, NO_DATA_SET, LAST_OF_A_COMMAND = 0x8001, 0x0101, b"\x03"
LONGEST_SUCCESS_BYTES = 256


class _PromptSocket(AssociationSocket):
    is_our_turn = False
    """A whole message has come, and nothing has been sent since."""

    @property
    def ready(self) -> bool:
        """pynetdicom sleeps between looks at the socket and at what is to be sent. This waits on what is due."""
        if super().ready:
            return True
        if self.is_our_turn:
            _await_item(self.assoc.dul.to_provider_queue, POLL_SECONDS)
            return False
        try:
            select.select([self.socket or -1], [], [], POLL_SECONDS)
        except OSError, ValueError:  # It has been closed.
            time.sleep(POLL_SECONDS)
        return False

    def recv(self, nr_bytes: int) -> bytearray:
        """pynetdicom reads 4 kB at a time, and as much as the peer announces. A short read ends the association."""
        received = bytearray()
        while self.socket and len(received) < nr_bytes <= limits.OBJECT_BYTES:
            if not (part := self.socket.recv(min(nr_bytes - len(received), READ_BYTES))):
                break
            received += part
        return received


def make_prompt(event: evt.Event) -> None:
    """A handler for EVT_CONN_OPEN."""
    provider = event.assoc.dul
    assert provider.socket and provider.socket.socket
    # Without this, each small message waits for the other side's delayed acknowledgement.
    provider.socket.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    provider.socket.__class__, provider._run_loop_delay = _PromptSocket, 0
    event.assoc.bind(evt.EVT_DIMSE_RECV, _set_turn, [True])
    event.assoc.bind(evt.EVT_PDU_SENT, _set_turn, [False])


def serve_promptly(event: evt.Event) -> None:
    """A server's handler for EVT_CONN_OPEN."""
    messages = event.assoc.dimse
    take, give = messages.get_msg, messages.send_msg

    def awaited(block: bool = False) -> Any:
        """pynetdicom's thread would find a request only after its next sleep."""
        _await_item(messages.msg_queue, REQUEST_SECONDS)
        return take(block)

    def answer(primitive: Any, context_id: int) -> None:
        """pynetdicom takes as long to word an image's success as the disk takes to sync it."""
        is_success = isinstance(primitive, C_STORE) and primitive.Status == 0
        if is_success and not 0 < messages.maximum_pdu_size < LONGEST_SUCCESS_BYTES:
            packet = P_DATA()
            packet.presentation_data_value_list.append((context_id, LAST_OF_A_COMMAND + _success(primitive)))
            event.assoc.dul.send_pdu(packet)
        else:
            give(primitive, context_id)

    messages.get_msg, messages.send_msg = awaited, answer  # type: ignore[method-assign]


def _success(response: C_STORE) -> bytes:
    command = {
        "AffectedSOPClassUID": response.AffectedSOPClassUID,
        "CommandField": C_STORE_RESPONSE,
        "MessageIDBeingRespondedTo": response.MessageIDBeingRespondedTo,
        "CommandDataSetType": NO_DATA_SET,
        "Status": 0,
        "AffectedSOPInstanceUID": response.AffectedSOPInstanceUID,
    }
    return encoded_group("CommandGroupLength", command, is_implicit=True)


def _set_turn(event: evt.Event, is_ours: bool) -> None:
    if isinstance(prompt := event.assoc.dul.socket, _PromptSocket):
        prompt.is_our_turn = is_ours


def _await_item(queue: Queue[Any], seconds: float) -> None:
    """It is left in the queue."""
    with queue.not_empty:
        queue.not_empty.wait_for(lambda: queue.queue, seconds)


@contextmanager
def keep_answers_for_the_caller_while(association: Association) -> Iterator[None]:
    """pynetdicom's own thread polls the same queue. On a busy machine it can take an answer, and drop it."""
    take = association.dimse.get_msg
    association.dimse.get_msg = lambda block=False: take(True) if block else (None, None)  # type: ignore[method-assign]
    try:
        yield
    finally:
        association.dimse.get_msg = take  # type: ignore[method-assign]


def adopt_server(ae: AE, server: ThreadedAssociationServer) -> None:
    """`make_server` does not list its server with the AE, though shutting either down expects to find it there."""
    ae._servers.append(server)


def refuse_syntaxes(context: PresentationContext) -> None:
    """Where pynetdicom takes any storage class it takes any syntax too. For Verification it takes only its own."""
    context.abstract_syntax = Verification
