"""The C-STORE and C-ECHO server."""

import ipaddress
import logging
import ssl
import zlib
from collections.abc import Callable, Collection
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import AE, _config, evt
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from bmcad import limits
from bmcad.config import Node
from bmcad.dicom.header import number, text
from bmcad.dicom.pixels import SYNTAXES
from bmcad.errors import BmcadError
from bmcad.network.patches import adopt_server, make_prompt
from bmcad.network.peers import PDU_BYTES, VERIFICATION, tls_context

log = logging.getLogger(__name__)

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
IDLE_SECONDS = 300
HANDSHAKE_SECONDS = 15

type Keep = Callable[[Dataset, bytes], None]
"""Puts an object on disk, given its header and its file, or raises."""


class RefusedError(BmcadError):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def store_handler(keep: Keep, sop_classes: Collection[str]) -> Callable[[evt.Event], Any]:
    def handle(event: evt.Event) -> Any:
        if event.request.AffectedSOPClassUID not in sop_classes:
            return SUCCESS  # Accepted and dropped: a refusal would end the transfer.
        try:
            keep(_checked_header(event), event.encoded_dataset())
        except RefusedError as error:
            return _refuse(error.status, str(error))
        except BmcadError as error:
            return _refuse(OUT_OF_RESOURCES, str(error))
        except Exception as error:  # Whatever went wrong, the sender must try again.
            return _refuse(
                OUT_OF_RESOURCES, f"it could not be stored: {getattr(error, 'strerror', type(error).__name__)}"
            )
        return SUCCESS

    return handle


def _refuse(status: int, reason: str) -> Dataset:
    log.warning("Refused an image: %s", reason)
    answer = Dataset()
    answer.Status, answer.ErrorComment = status, reason[:64]
    return answer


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
    if rows * columns * frames > 4 * limits.SERIES_VOXELS:
        raise too_large
    return header


def _prefer_lossless(event: evt.Event) -> None:
    """pynetdicom takes the first syntax that is proposed for any storage class, so put the best one first."""
    for context in event.assoc.requestor.requested_contexts:
        context.transfer_syntax.sort(key=lambda one: SYNTAXES.index(one) if one in SYNTAXES else len(SYNTAXES))


def _limit_object_size(event: evt.Event) -> None:
    message = event.assoc.dimse.message
    if message and message.data_set and message.data_set.tell() > limits.OBJECT_BYTES:
        log.warning("Cut off a transfer: an object is over the limit of %d bytes", limits.OBJECT_BYTES)
        event.assoc.dul.socket.close()  # type: ignore[union-attr]


def _log_rejection(event: evt.Event) -> None:
    requestor = event.assoc.requestor
    log.warning("Rejected %r at %s: not in allowed_callers, or too many at once", requestor.ae_title, requestor.address)


def listen(node: Node, callers: list[str], keep: Keep, sop_classes: Collection[str]) -> ThreadedAssociationServer:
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
                log.warning("TLS with %s failed: %s", self.client_address[0], error)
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
                log.warning("Rejected %s: not in allowed_addresses", address)
                request.close()
            return allowed

    _config.UNRESTRICTED_STORAGE_SERVICE = True
    ae = AE(node.ae_title)
    ae.add_supported_context(VERIFICATION)
    ae.require_calling_aet = callers
    ae.maximum_associations, ae.maximum_pdu_size = limits.ASSOCIATIONS, PDU_BYTES
    ae.network_timeout, ae.acse_timeout = IDLE_SECONDS, HANDSHAKE_SECONDS
    handlers: list[Any] = [
        (evt.EVT_CONN_OPEN, make_prompt),
        (evt.EVT_REQUESTED, _prefer_lossless),
        (evt.EVT_REJECTED, _log_rejection),
        (evt.EVT_PDU_RECV, _limit_object_size),
        (evt.EVT_C_STORE, store_handler(keep, sop_classes)),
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
