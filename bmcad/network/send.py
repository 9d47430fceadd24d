"""Store objects at a destination, by DIMSE or DICOMweb. Each object has its own outcome."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import build_context

from bmcad.config import Destination
from bmcad.network.peers import PeerError, associate, echo

STORED = {0x0000, 0xB000, 0xB006, 0xB007}


def send(own_title: str, destination: Destination, objects: Sequence[Dataset]) -> Iterator[str | None]:
    """For each object in turn, None once it is stored, else why it was not. Raises where nothing more can be sent."""
    return _stow(destination, objects) if destination.url else _c_store(own_title, destination, objects)


def ping(own_title: str, destination: Destination) -> None:
    if not destination.url:
        return echo(own_title, destination)
    try:
        _web_client(destination).search_for_studies(limit=1, search_filters={"StudyInstanceUID": "2.25.1"})
    except OSError as error:
        raise PeerError(_web_failure(error)) from error
    return None


def _c_store(own_title: str, destination: Destination, objects: Sequence[Dataset]) -> Iterator[str | None]:
    syntaxes = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
    contexts = [build_context(sop_class, list(syntaxes)) for sop_class in {one.SOPClassUID for one in objects}]
    with associate(own_title, destination, contexts) as association:
        accepted = {context.abstract_syntax for context in association.accepted_contexts}
        for dataset in objects:
            if dataset.SOPClassUID not in accepted:
                yield f"it does not accept {dataset.SOPClassUID.name}; take that kind out of its `objects`"
            elif not association.is_established:
                raise PeerError("it ended the association early")
            elif (status := association.send_c_store(dataset).get("Status")) is None:
                yield "it gave no status"
            else:
                yield None if status in STORED else f"it answered 0x{status:04X}"


def _stow(destination: Destination, objects: Sequence[Dataset]) -> Iterator[str | None]:
    client = _web_client(destination)
    for dataset in objects:
        try:
            answer = client.store_instances([dataset])
        except (OSError, ValueError) as error:
            if getattr(error, "response", None) is None:
                raise PeerError(_web_failure(error)) from error
            yield _web_failure(error)
        else:
            yield "it refused the object" if answer.get("FailedSOPSequence") else None


def _web_client(destination: Destination) -> Any:
    import requests  # These two are slow to import, and most sites use neither.
    from dicomweb_client import DICOMwebClient

    session, tls = requests.Session(), destination.tls
    session.trust_env, session.max_redirects = False, 0
    if tls and tls.ca:
        session.verify = str(tls.ca)
    if tls and tls.certificate:
        session.cert = (str(tls.certificate), str(tls.key or tls.certificate))
    headers = {"Authorization": destination.authorization.get_secret_value()} if destination.authorization else None
    client = DICOMwebClient(
        str(destination.url).rstrip("/"), session, headers=headers, timeout=destination.timeout_seconds
    )
    client.set_http_retry_params(retry=False)
    return client


def _web_failure(error: Exception) -> str:
    response = getattr(error, "response", None)
    if response is not None:
        return f"it answered HTTP {response.status_code}; check its url and authorization"
    return f"it cannot be reached ({type(error).__name__}); check its url, and that it is running"
