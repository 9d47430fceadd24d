"""Associations with other DICOM nodes: bounded in time, and with TLS where the config asks for it."""

import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pynetdicom import AE, _config, build_context, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext

from bmcad.config import Peer, Tls
from bmcad.errors import BmcadError
from bmcad.network.patches import keep_answers_for_the_caller_while, make_prompt

VERIFICATION = "1.2.840.10008.1.1"
PDU_BYTES = 1 << 20

# pynetdicom's log quotes identifiers and data sets, at every level.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False


class PeerError(BmcadError):
    """Another node cannot be reached, or said no."""


def tls_context(tls: Tls, *, server: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        if tls.ca:
            context.load_verify_locations(tls.ca)
            context.verify_mode = ssl.CERT_REQUIRED
        elif not server:
            context.load_default_certs()
        if tls.certificate:
            context.load_cert_chain(tls.certificate, tls.key, password="")
    except OSError as error:
        files = ", ".join(str(path) for path in (tls.certificate, tls.key, tls.ca) if path)
        raise BmcadError(f"the TLS files {files} cannot be used: {error.strerror or error}") from error
    return context


@contextmanager
def associate(
    own_title: str,
    peer: Peer,
    contexts: list[PresentationContext],
    handlers: Sequence[Any] = (),
    roles: Sequence[Any] = (),
) -> Iterator[Association]:
    ae = AE(own_title)
    ae.connection_timeout = ae.acse_timeout = ae.dimse_timeout = ae.network_timeout = peer.timeout_seconds
    connected: list[evt.Event] = []
    place = f"{peer.ae_title} at {peer.host}:{peer.port}"
    try:
        association = ae.associate(
            peer.host,
            peer.port,
            contexts,
            peer.ae_title,
            PDU_BYTES,
            list(roles),
            tls_args=(tls_context(peer.tls, server=False), peer.host) if peer.tls else None,
            evt_handlers=[(evt.EVT_CONN_OPEN, make_prompt), (evt.EVT_CONN_OPEN, connected.append), *handlers],
        )
    except OSError as error:
        raise PeerError(f"{place} cannot be reached: {error.strerror or error}; check its host") from error
    if association.is_rejected:
        raise PeerError(f"{place} rejected the association; check its AE title, and that it knows {own_title}")
    if association.rejected_contexts and not association.accepted_contexts:
        names = ", ".join(context.abstract_syntax.name for context in contexts if context.abstract_syntax)
        raise PeerError(f"{place} does not accept {names}")
    if not association.is_established:
        advice = "check its host and port, and that it is running" + (", and the certificates" if peer.tls else "")
        raise PeerError(f"{place} {'did not answer' if connected else 'cannot be reached'}; {advice}")
    try:
        with keep_answers_for_the_caller_while(association):
            yield association
    except BaseException:
        association.abort()
        raise
    association.release()


def echo(own_title: str, peer: Peer) -> None:
    with associate(own_title, peer, [build_context(VERIFICATION)]) as association:
        if association.send_c_echo().get("Status") != 0:
            raise PeerError(f"{peer.ae_title} accepted the association, but did not answer the C-ECHO")
