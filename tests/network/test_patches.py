"""Each fails once pynetdicom no longer uses the private name that bmcad changes."""

import socket
import threading
import time
from contextlib import closing

import numpy as np
import pytest
from pynetdicom import build_context, dul
from pynetdicom.dimse_primitives import C_ECHO

from bmcad import limits
from bmcad.config import Node, Peer
from bmcad.imaging.volume import Grid, Volume
from bmcad.network import patches
from bmcad.network.peers import VERIFICATION, associate
from bmcad.network.receive import Receiver, listen
from bmcad.simulation.pacs import LOOPBACK, Pacs, free_port
from bmcad.simulation.series import mr_series
from tests.support.needs import until


@pytest.fixture
def association(pacs):
    peer = Peer(ae_title="PACS", host=LOOPBACK, port=pacs.port, timeout_seconds=10)
    with associate("BMCAD", peer, [build_context(VERIFICATION)]) as opened:
        yield opened


def test_a_connection_waits_on_its_socket_and_never_sleeps(association, monkeypatch):
    pauses = []

    class Clock:
        @staticmethod
        def sleep(seconds):
            if threading.current_thread() is association.dul:
                pauses.append(seconds)
            time.sleep(seconds)

    monkeypatch.setattr(dul, "time", Clock)
    until(lambda: len(pauses) > 3, seconds=10)
    assert set(pauses) == {0}


def test_pdus_are_read_through_the_prompt_socket(association, monkeypatch):
    readers, receive = [], patches._PromptSocket.recv
    monkeypatch.setattr(patches._PromptSocket, "recv", lambda self, size: readers.append(self) or receive(self, size))
    assert association.send_c_echo().Status == 0
    assert readers.count(association.dul.socket) == 2  # The PDU's header, and its body.
    assert association.dul.socket.recv(limits.OBJECT_BYTES + 1) == b""


def test_an_answer_is_kept_for_a_caller_that_is_slow_to_collect_it(association):
    request = C_ECHO()
    request.MessageID, request.AffectedSOPClassUID = 7, VERIFICATION
    association.dimse.send_msg(request, 1)
    until(association.dimse.msg_queue.qsize, seconds=10)
    assert association.dimse.get_msg() == (None, None)
    assert association.dimse.get_msg(block=True)[1].MessageIDBeingRespondedTo == 7


def test_shutting_the_ae_down_frees_the_servers_port():
    node = Node(port=free_port())
    server = listen(node, ["PACS"], Receiver(print, (), print))
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    server.ae.shutdown()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((LOOPBACK, node.port))


def test_a_server_words_an_images_success_itself(monkeypatch):
    worded, word = [], patches._success
    monkeypatch.setattr(patches, "_success", lambda response: worded.append(response.Status) or word(response))
    node, (image,) = Node(port=free_port()), mr_series(Volume(np.ones((1, 8, 8)), Grid((1, 8, 8), np.eye(4))))
    server = listen(node, ["PACS"], Receiver(lambda *_: None, [image.SOPClassUID], print))
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    with closing(Pacs()) as pacs:
        assert pacs.send(Peer(ae_title="BMCAD", host=LOOPBACK, port=node.port), [image]) == worded == [0]
    server.ae.shutdown()
