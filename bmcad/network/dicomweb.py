"""STOW-RS, one instance to a request."""

import io
import secrets
import time
from typing import Any

import requests
from pydicom import Dataset

from bmcad.config import Destination
from bmcad.network.peers import PeerError
from bmcad.network.stow_reply import status_in

ACCEPT = "application/dicom+json, application/dicom+xml;q=0.5"
LONGEST_REPLY_BYTES = 1 << 20
NO_CONTENT, CONFLICT = 204, 409


class RefusalError(PeerError):
    """The server answered, but not about the instance."""


class WebArchive:
    def __init__(self, destination: Destination) -> None:
        self.destination, self.session, tls = destination, requests.Session(), destination.tls
        self.session.trust_env = False
        self.session.headers["Accept"] = ACCEPT
        if tls and tls.ca:
            self.session.verify = str(tls.ca)
        if tls and tls.certificate:
            self.session.cert = (str(tls.certificate), str(tls.key or tls.certificate))
        if destination.authorization:
            self.session.headers["Authorization"] = destination.authorization.get_secret_value()

    def store(self, dataset: Dataset) -> int:
        """The status, as C-STORE has it."""
        boundary, file = secrets.token_hex(16), io.BytesIO()
        dataset.save_as(file, enforce_file_format=True)
        parts = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode(), f"\r\n--{boundary}--\r\n".encode()
        kind = f'multipart/related; type="application/dicom"; boundary={boundary}'
        code, reply = self._request("POST", data=file.getvalue().join(parts), headers={"Content-Type": kind})
        status = status_in(reply, dataset.SOPInstanceUID)
        if status or (status == 0 and (_is_success(code) or code == CONFLICT)):
            return status
        raise RefusalError(_unexpected(code, "a reply that does not list the object"))

    def ping(self) -> None:
        code, reply = self._request("GET", params={"StudyInstanceUID": "2.25.1", "limit": 1})
        if not _is_success(code) or not (code == NO_CONTENT or reply.strip()[:1] in (b"", b"[")):
            raise RefusalError(_unexpected(code, "a page that is not DICOMweb"))

    def _request(self, method: str, **arguments: Any) -> tuple[int, bytes]:
        url, seconds = f"{str(self.destination.url).rstrip('/')}/studies", self.destination.timeout_seconds
        reply = b""
        try:
            with self.session.request(
                method, url, timeout=seconds, allow_redirects=False, stream=True, **arguments
            ) as response:
                deadline = time.monotonic() + seconds
                for chunk in response.iter_content(1 << 12):
                    reply += chunk
                    if len(reply) > LONGEST_REPLY_BYTES or time.monotonic() > deadline:
                        raise RefusalError("its reply does not end")
                return response.status_code, reply
        except requests.ReadTimeout as error:
            raise RefusalError(f"it did not answer within {seconds:g} s") from error
        except (OSError, ValueError) as error:
            raise PeerError(
                f"it cannot be reached ({type(error).__name__}); check its url, and that it is running"
            ) from error


def _is_success(code: int) -> bool:
    return 200 <= code < 300


def _unexpected(code: int, what: str) -> str:
    return f"it answered HTTP {code}{f' with {what}' if _is_success(code) else ''}; check its url and authorization"
