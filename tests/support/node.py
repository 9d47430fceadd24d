"""`bmcad serve` as its own process, driven from outside."""

import os
import signal
import socket
import subprocess
import sys
import uuid
from contextlib import closing, suppress
from pathlib import Path

from bmcad.admin.status import is_working, node_status
from bmcad.config import Peer, load_config
from bmcad.simulation.pacs import LOOPBACK, free_port
from bmcad.storage.store import Store
from tests.support.needs import run, until

BMCAD = [sys.executable, "-m", "bmcad"]


def destination(port, more=""):
    peer = f'ae_title = "PACS"\nhost = "{LOOPBACK}"\nport = {port}'
    return f'[[destinations]]\nname = "pacs"\n{peer}\nretry_seconds = 0.2\n{more}\n'


class NodeProcess:
    def __init__(self, folder, sections="", *, port=None, **node):
        self.folder, self.port = folder, port or free_port()
        self.data, self.config, self.log = folder / "data", folder / "bmcad.toml", folder / "node.log"
        self.peer = Peer(ae_title="BMCAD", host=LOOPBACK, port=self.port)
        keys = {
            "port": self.port,
            "data_dir": '"data"',
            "allowed_callers": '["PACS"]',
            "quiet_seconds": 0.7,
            "min_free_gb": 0,
        }
        self.config.write_text(
            "[node]\n" + "".join(f"{key} = {value}\n" for key, value in (keys | node).items()) + sections
        )
        self.process = None

    def start(self):
        """Returns when the node tells systemd that it is ready."""
        name = f"bmcad-{uuid.uuid4()}"
        self.systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.systemd.bind(f"\0{name}")
        self.systemd.settimeout(0.5)
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*BMCAD, "serve", "--config", self.config],
                stdout=log,
                stderr=log,
                env=os.environ | {"NOTIFY_SOCKET": f"@{name}"},
                start_new_session=True,
            )
        assert until(self.notice) == b"READY=1"
        return self

    def notice(self):
        with suppress(TimeoutError):
            return self.systemd.recv(100)
        assert self.process.poll() is None, self.log.read_text()
        return None

    def close(self):
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.systemd.close()

    def worker_pid(self):
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        for pid in (pid for task in tasks for pid in task.read_text().split()):
            with suppress(OSError):
                if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes():
                    return int(pid)
        return None

    def status(self):
        with closing(Store(self.data)) as store:
            return node_status(store, load_config(self.config))

    def settle(self, seconds=120):
        """Wait until nothing is arriving, queued, due to be reported or still to be sent."""

        def idle():
            status = self.status()
            return not is_working(status) and status

        return until(idle, seconds)

    def command(self, *arguments):
        return run(*BMCAD, *arguments, "--config", self.config)
