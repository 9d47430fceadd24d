import json
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import requests

from bmcad.simulation.pacs import LOOPBACK, free_port
from tests.support.needs import loopback_only, missing, program, until

PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
ROUTING_RULE = Path(__file__).parents[2] / "deploy/orthanc-route.lua"


class Orthanc:
    def __init__(self, folder, route):
        self.port, self.node_port, http = free_port(), free_port(), free_port()
        self.url = f"http://{LOOPBACK}:{http}"
        settings = {
            "DicomAet": "PACS",
            "DicomPort": self.port,
            "HttpPort": http,
            "StorageDirectory": str(folder),
            "IndexDirectory": str(folder),
            "DicomModalities": {"bmcad": ["BMCAD", LOOPBACK, self.node_port]},
            "Plugins": [str(PLUGIN)],
            "LuaScripts": [str(ROUTING_RULE)] if route else [],
            "StableAge": 1,
        }
        folder.mkdir()
        (folder / "orthanc.json").write_text(json.dumps(settings))
        self.process = subprocess.Popen(
            [program("Orthanc", "orthanc"), f"--logfile={folder}/log", folder / "orthanc.json"]
        )
        until(self.is_up, 30)

    def is_up(self):
        with suppress(requests.ConnectionError):
            return requests.get(f"{self.url}/system", timeout=5).ok

    def upload(self, paths):
        for path in paths:
            requests.post(f"{self.url}/instances", path.read_bytes(), timeout=30).raise_for_status()

    def call(self, path, body=None):
        return requests.request("POST" if body else "GET", f"{self.url}/{path}", json=body, timeout=60).json()

    def files(self, modality):
        found = requests.post(
            f"{self.url}/tools/find", json={"Level": "Instance", "Query": {"Modality": modality}}, timeout=30
        )
        return [requests.get(f"{self.url}/instances/{key}/file", timeout=30).content for key in found.json()]


@pytest.fixture
def start_orthanc(tmp_path):
    program("Orthanc", "orthanc")
    if not PLUGIN.exists():
        missing("install Debian's orthanc-dicomweb")
    loopback_only()
    started = []

    def start(route=False):
        started.append(Orthanc(tmp_path / "orthanc", route))
        return started[0]

    yield start
    for orthanc in started:
        orthanc.process.kill()
        orthanc.process.wait()
