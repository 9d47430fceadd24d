"""The node's listener and spool, with no worker behind them."""

import threading
from contextlib import ExitStack

import numpy as np
import pytest

from bmcad.config import Config, Node, Peer
from bmcad.imaging.volume import UPRIGHT, Grid, Volume
from bmcad.network.receive import listen
from bmcad.service.commitments import Commitments
from bmcad.service.intake import Intake
from bmcad.simulation.pacs import LOOPBACK, free_port
from bmcad.simulation.series import mr_series

VOXELS = np.random.default_rng(0).integers(0, 999, (3, 64, 64))


def images(**header):
    return mr_series(Volume(VOXELS, Grid.build(VOXELS.shape, UPRIGHT, (0, 0, 0))), **header)


@pytest.fixture
def receiver(store):
    def start(sections=None, **settings):
        node = Node(**{"port": free_port(), "min_free_gb": 0} | settings)
        intake = Intake(store, node)
        intake.commitments = Commitments(store, Config(node=node, **sections or {}))
        server = listen(node, ["PACS"], intake.receiver, intake.commitments.handlers)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        stack.callback(server.ae.shutdown)
        return Peer(ae_title="BMCAD", host=LOOPBACK, port=node.port, timeout_seconds=10), intake

    with ExitStack() as stack:
        yield start
