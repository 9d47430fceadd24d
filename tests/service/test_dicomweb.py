"""STOW-RS, against servers that answer as those in the field do."""

import io
import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pydicom
import pytest
from pydicom import uid

from bmcad.config import Destination
from bmcad.network.peers import PeerError
from bmcad.network.send import ping
from bmcad.simulation.pacs import LOOPBACK
from bmcad.storage.store import Store
from tests.support.archive import attempt
from tests.support.known import A, KnownPatient

JSON, XML = "application/dicom+json; charset=utf-8", "application/dicom+xml"
SIGN_IN = 200, "text/html", "<!doctype html><form>Sign in<br></form>"


def listed(instance, reason=None):
    item = {"00081155": {"vr": "UI", "Value": [instance]}, "00081190": {"vr": "UR"}}
    if reason is None:
        return {"00081199": {"vr": "SQ", "Value": [item]}, "00081198": {"vr": "SQ"}}
    return {"00081198": {"vr": "SQ", "Value": [item | {"00081197": {"vr": "US", "Value": [reason]}}]}}


def as_xml(instance, tag="00081199", namespace=""):
    item = f'<DicomAttribute tag="00081155" vr="UI"><Value number="1">{instance}</Value></DicomAttribute>'
    empty = '<DicomAttribute tag="00081190" vr="UR"><Value number="1"/></DicomAttribute>'
    return (
        f'<?xml version="1.0" encoding="UTF-8"?><NativeDicomModel {namespace}>{empty}'
        f'<DicomAttribute tag="{tag}" vr="SQ"><Item number="1">{item}{empty}</Item></DicomAttribute></NativeDicomModel>'
    )


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        boundary = self.headers.get_boundary().encode()
        _, part, _ = self.rfile.read(int(self.headers["Content-Length"])).split(b"--" + boundary)
        self.reply(*self.server.answer(pydicom.dcmread(io.BytesIO(part.split(b"\r\n\r\n", 1)[1][:-2]))))

    def do_GET(self):
        self.reply(*SIGN_IN)

    def reply(self, code, kind, body):
        self.send_response(code)
        self.send_header("Content-Type", kind)
        self.send_header("Location", "/login")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def server():
    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as running:
        running.url = f"http://{LOOPBACK}:{running.server_port}/dicom-web"
        threading.Thread(target=running.serve_forever, args=(0.02,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    with closing(Store(tmp_path_factory.mktemp("web"), create=True)) as store:
        patient = KnownPatient(store)
        patient.add(0, (A, 15))
        patient.report()
        yield store


@pytest.fixture
def outcomes(server, reported):
    def send(answer):
        server.answer = answer
        with reported.write() as session:
            session.connection().exec_driver_sql("UPDATE deliveries SET state = 'pending'")
        return [outcome for _, outcome in attempt(reported, url=server.url)]

    return send


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (lambda it: (200, JSON, listed(it)), "sent"),
        (lambda it: (202, JSON, [listed(it)]), "sent"),
        (lambda it: (200, XML, as_xml(it)), "sent"),
        (
            lambda it: (
                200,
                "text/plain",
                as_xml(it, namespace='xmlns="http://dicom.nema.org/PS3.19/models/NativeDICOM"'),
            ),
            "sent",
        ),
        (lambda it: (409, JSON, listed(it, 45070)), "sent"),
        (lambda it: (409, JSON, listed(it, 273)), "sent"),
        (lambda it: (202, JSON, listed(it, 43264)), "it answered 0xA900"),
        (lambda it: (200, JSON, listed(it, 0)), "it answered 0x0110"),
        (lambda it: (202, XML, as_xml(it, tag="00081198")), "it answered 0x0110"),
        (lambda it: SIGN_IN, "does not list the object"),
        (lambda it: (200, JSON, ""), "does not list the object"),
        (lambda it: (200, JSON, listed("2.25.7")), "does not list the object"),
        (lambda it: (409, "text/plain", "Conflict"), "HTTP 409"),
        (lambda it: (302, "text/plain", ""), "HTTP 302"),
        (lambda it: (500, JSON, listed(it)), "HTTP 500"),
        (lambda it: (200, JSON, " " * (1 << 21)), "does not end"),
    ],
)
def test_an_object_is_stored_only_where_the_reply_lists_it(outcomes, reply, outcome):
    assert [outcome in one for one in outcomes(lambda dataset: reply(dataset.SOPInstanceUID))] == [True, True]


def test_a_server_that_refuses_the_class_of_sr_gets_a_plainer_one(outcomes):
    def answer(dataset):
        is_taken = dataset.Modality == "SEG" or dataset.SOPClassUID == uid.EnhancedSRStorage
        return (
            (200, JSON, listed(dataset.SOPInstanceUID))
            if is_taken
            else (409, JSON, listed(dataset.SOPInstanceUID, 290))
        )

    assert outcomes(answer) == ["sent", "sent"]


def test_a_sign_in_page_fails_the_check(server):
    with pytest.raises(PeerError, match="not DICOMweb"):
        ping("BMCAD", Destination(name="web", url=server.url))
