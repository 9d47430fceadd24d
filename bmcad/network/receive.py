"""The DICOM server."""

import ipaddress
import logging
import ssl
import zlib
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import AE, PYNETDICOM_IMPLEMENTATION_UID, _config, evt
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from bmcad import limits
from bmcad.config import Node
from bmcad.dicom.encoding import encoded_group
from bmcad.dicom.header import dataset_of, is_own, number, text
from bmcad.dicom.pixels import SYNTAXES
from bmcad.errors import BmcadError
from bmcad.network.commitment import PUSH_MODEL
from bmcad.network.patches import adopt_server, make_prompt, refuse_syntaxes, serve_promptly
from bmcad.network.peers import PDU_BYTES, VERIFICATION, tls_context
from bmcad.storage.checksums import PREAMBLE_BYTES
from bmcad.storage.turned_away import Notice, Outcome

log = logging.getLogger(__name__)

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
IDLE_SECONDS = 300
HANDSHAKE_SECONDS = 15
LONGEST_TEXT = 64
OWN_RESULT = "it is bmcad's own result"
NOT_USED = "bmcad has no use for this class"

type Keep = Callable[[Dataset, bytes], str | None]
"""Puts an object on disk, given its header and its file. Else it returns why the object is not wanted, or raises."""


class RefusedError(BmcadError):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Receiver:
    keep: Keep
    sop_classes: Collection[str]
    """Any other is accepted and dropped, since a refusal would end the transfer."""
    note: Callable[[Notice], None]

    def on_store(self, event: evt.Event) -> Any:
        try:
            is_wanted = event.request.AffectedSOPClassUID in self.sop_classes
            why_dropped = self.keep(_checked_header(event), _as_file(event)) if is_wanted else NOT_USED
        except RefusedError as error:
            return self._refuse(event, error.status, str(error))
        except BmcadError as error:
            return self._refuse(event, OUT_OF_RESOURCES, str(error))
        except Exception as error:  # Whatever went wrong, the sender must try again.
            cause = getattr(error, "strerror", type(error).__name__)
            return self._refuse(event, OUT_OF_RESOURCES, f"it could not be stored: {cause}")
        if why_dropped:
            self.note(_notice(event, "dropped", why_dropped))
        return SUCCESS

    def _refuse(self, event: evt.Event, status: int, reason: str) -> Dataset:
        log.warning("Refused an image: %s", reason)
        self.note(_notice(event, "refused", reason))
        return dataset_of(Status=status, ErrorComment=reason[:LONGEST_TEXT])

    def on_request(self, event: evt.Event) -> None:
        """pynetdicom takes the first syntax that is proposed, so put the best one first."""
        for context in event.assoc.requestor.requested_contexts:
            context.transfer_syntax.sort(key=lambda one: SYNTAXES.index(one) if one in SYNTAXES else len(SYNTAXES))
            # The sender then transcodes.
            if context.abstract_syntax in self.sop_classes and not set(context.transfer_syntax) & set(SYNTAXES):
                refuse_syntaxes(context)

    def on_packet(self, event: evt.Event) -> None:
        message = event.assoc.dimse.message
        if message and message.data_set and message.data_set.tell() > limits.OBJECT_BYTES:
            reason = f"it is over the limit of {limits.OBJECT_BYTES} bytes"
            log.warning("Cut off a transfer: %s", reason)
            self.note(Notice("refused", "an object", reason, _caller(event)))
            event.assoc.dul.socket.close()  # type: ignore[union-attr]

    def on_rejection(self, event: evt.Event) -> None:
        is_known = event.assoc.requestor.ae_title in event.assoc.ae.require_calling_aet
        self.reject(_caller(event), f"over {limits.ASSOCIATIONS} at once" if is_known else "not in allowed_callers")

    def reject(self, caller: str, reason: str) -> None:
        log.warning("Rejected %r: %s", caller, reason)
        self.note(Notice("rejected", "an association", reason, caller))


def _caller(event: evt.Event) -> str:
    peer = event.assoc.requestor if event.assoc.is_acceptor else event.assoc.acceptor
    return f"{peer.ae_title} at {peer.address}"


def _notice(event: evt.Event, outcome: Outcome, reason: str) -> Notice:
    header = Dataset()
    # An object that is not wanted is not worth inflating, and a malformed one may raise anything.
    if event.context.transfer_syntax != uid.DeflatedExplicitVRLittleEndian:
        with suppress(Exception):
            header = event.dataset
    keys = ("StudyInstanceUID", "PatientID", "AccessionNumber", "PatientName")
    names = (text(header, key)[:LONGEST_TEXT] for key in keys)
    reason = OWN_RESULT if reason == NOT_USED and is_own(header) else reason
    return Notice(outcome, uid.UID(event.request.AffectedSOPClassUID or "").name, reason, _caller(event), *names)


def _as_file(event: evt.Event) -> bytes:
    """pynetdicom's own way takes as long as syncing the file does."""
    meta = encoded_group(
        "FileMetaInformationGroupLength",
        {
            "FileMetaInformationVersion": b"\0\1",
            "MediaStorageSOPClassUID": event.request.AffectedSOPClassUID,
            "MediaStorageSOPInstanceUID": event.request.AffectedSOPInstanceUID,  # type: ignore[union-attr]
            "TransferSyntaxUID": event.context.transfer_syntax,
            "ImplementationClassUID": PYNETDICOM_IMPLEMENTATION_UID,
        },
    )
    return bytes(PREAMBLE_BYTES) + b"DICM" + meta + event.encoded_dataset(include_meta=False)


def _checked_header(event: evt.Event) -> Dataset:
    too_large = RefusedError(CANNOT_UNDERSTAND, "its decoded size is over the limit")
    try:
        if event.context.transfer_syntax == uid.DeflatedExplicitVRLittleEndian:
            inflater, size, rest = zlib.decompressobj(-zlib.MAX_WBITS), 0, event.encoded_dataset(include_meta=False)
            while chunk := inflater.decompress(rest, 1 << 24):
                size, rest = size + len(chunk), inflater.unconsumed_tail
                if size > limits.OBJECT_BYTES:
                    raise too_large
        header = event.dataset
    except RefusedError:
        raise
    except Exception as error:  # A malformed data set may raise anything.
        raise RefusedError(CANNOT_UNDERSTAND, "it is not a readable DICOM data set") from error
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID"):
        if not text(header, keyword):
            raise RefusedError(CANNOT_UNDERSTAND, f"it has no {keyword}")
    rows, columns, frames = (number(header, keyword) or 1 for keyword in ("Rows", "Columns", "NumberOfFrames"))
    if rows * columns * frames > limits.OBJECT_PIXELS:
        raise too_large
    return header


def listen(
    node: Node, callers: list[str], receiver: Receiver, commitment_handlers: Sequence[Any] = ()
) -> ThreadedAssociationServer:
    context = tls_context(node.tls, server=True) if node.tls else None

    class Handler(RequestHandler):
        def handle(self) -> None:
            # The handshake runs on the connection's own thread, so that a silent caller delays nobody else.
            try:
                self.request.settimeout(HANDSHAKE_SECONDS)
                if context:
                    self.request = context.wrap_socket(self.request, server_side=True)
                self.request.settimeout(IDLE_SECONDS)
            except (ssl.SSLError, OSError) as error:
                receiver.reject(self.client_address[0], f"TLS failed: {error}")
                return
            super().handle()

    class Server(ThreadedAssociationServer):
        request_queue_size = 2 * limits.ASSOCIATIONS
        daemon_threads = True

        def verify_request(self, request: Any, client_address: Any) -> bool:
            address = ipaddress.ip_address(client_address[0])
            address = getattr(address, "ipv4_mapped", None) or address
            allowed = not node.allowed_addresses or any(address in network for network in node.allowed_addresses)
            if not allowed:
                receiver.reject(str(address), "not in allowed_addresses")
                request.close()
            return allowed

    _config.UNRESTRICTED_STORAGE_SERVICE = True
    ae = AE(node.ae_title)
    ae.add_supported_context(VERIFICATION)
    ae.add_supported_context(PUSH_MODEL, scu_role=True, scp_role=True)
    ae.require_calling_aet = callers
    ae.maximum_associations, ae.maximum_pdu_size = limits.ASSOCIATIONS, PDU_BYTES
    ae.network_timeout, ae.acse_timeout = IDLE_SECONDS, HANDSHAKE_SECONDS
    handlers: list[Any] = [
        (evt.EVT_CONN_OPEN, make_prompt),
        (evt.EVT_CONN_OPEN, serve_promptly),
        (evt.EVT_REQUESTED, receiver.on_request),
        (evt.EVT_REJECTED, receiver.on_rejection),
        (evt.EVT_PDU_RECV, receiver.on_packet),
        (evt.EVT_C_STORE, receiver.on_store),
        *commitment_handlers,
    ]
    try:
        server = ae.make_server(
            (node.host, node.port), evt_handlers=handlers, server_class=Server, request_handler=Handler
        )
    except OSError as error:
        raise BmcadError(
            f"cannot listen on {node.host}:{node.port}: {error.strerror}; change node.host or node.port"
        ) from error
    adopt_server(ae, server)
    return server
