"""All that bmcad changes inside pynetdicom. These are private names, so its version is pinned narrowly."""

import select
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import AssociationSocket, ThreadedAssociationServer

from bmcad import limits

POLL_SECONDS = 0.001
READ_BYTES = 1 << 20


class _PromptSocket(AssociationSocket):
    @property
    def ready(self) -> bool:
        """pynetdicom sleeps between looks at the socket. Waiting on the socket instead ends as soon as data comes."""
        if super().ready:
            return True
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
