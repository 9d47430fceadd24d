"""A small PACS on loopback, which sends studies and keeps whatever it is sent."""

import socket
import threading
from collections.abc import Callable, Iterable
from typing import Any

from pydicom import Dataset
from pynetdicom import AE, AllStoragePresentationContexts, build_context, evt

from bmcad.config import Peer
from bmcad.errors import BmcadError
from bmcad.network.patches import make_prompt
from bmcad.network.peers import PDU_BYTES, VERIFICATION, associate

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return probe.getsockname()[1]


class Pacs:
    title = "PACS"

    def __init__(self, port: int = 0) -> None:
        self.objects: list[Dataset] = []
        self.arrived = threading.Condition()
        ae = AE(self.title)
        ae.supported_contexts = [*AllStoragePresentationContexts, build_context(VERIFICATION)]
        ae.maximum_pdu_size = PDU_BYTES
        handlers: list[Any] = [(evt.EVT_CONN_OPEN, make_prompt), (evt.EVT_C_STORE, self.keep)]
        server = ae.start_server((LOOPBACK, port), block=False, evt_handlers=handlers)
        assert server is not None
        self.port: int = server.server_address[1]
        self.close = ae.shutdown

    def keep(self, event: evt.Event) -> int:
        dataset = event.dataset
        dataset.file_meta = event.file_meta
        with self.arrived:
            self.objects.append(dataset)
            self.arrived.notify_all()
        return 0

    def send(self, node: Peer, images: Iterable[Dataset]) -> list[int | None]:
        """The status that each image got."""
        images = list(images)
        contexts = [
            build_context(*pair) for pair in {(one.SOPClassUID, one.file_meta.TransferSyntaxUID) for one in images}
        ]
        with associate(self.title, node, contexts) as association:
            return [association.send_c_store(image).get("Status") for image in images]

    def wait_for(self, wanted: Callable[[Dataset], bool], count: int = 1, seconds: float = 240) -> list[Dataset]:
        with self.arrived:
            if not self.arrived.wait_for(lambda: sum(map(wanted, self.objects)) >= count, seconds):
                raise BmcadError(f"the node sent no result within {seconds:g} s")
            return list(filter(wanted, self.objects))
