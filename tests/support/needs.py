"""What a test needs from outside. Where a program is absent the test skips, except in CI."""

import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

PROTEAS, PROTEAS_MORE = "dicom/proteas-p01.zip", "dicom/proteas-p01-more.zip"
REMIND, VENDORS = "dicom/remind-022.zip", "dicom/vendors.zip"


def missing(message):
    (pytest.fail if os.environ.get("BMCAD_REQUIRE_ALL") else pytest.skip)(message)


def public_scans():
    return Path(os.environ.get("BMCAD_TEST_DATA", "public-scans"))


def needs_scans(*parts):
    """A mark for a test that reads those parts of the public scans."""
    absent = ", ".join(part for part in parts if not (public_scans() / part).exists())
    return pytest.mark.skipif(bool(absent), reason=f"BMCAD_TEST_DATA has no {absent}; see docs/data.md")


def program(name, package):
    """Debian's own: pynetdicom installs programs with DCMTK's names."""
    found = [path for folder in ("/usr/bin", "/usr/sbin") if (path := Path(folder, name)).exists()]
    if not found:
        missing(f"install Debian's {package}")
    return str(found[0])


def loopback_only():
    if any(name.startswith(("e", "w", "docker", "br")) and name != "erspan0" for _, name in socket.if_nameindex()):
        missing("Orthanc listens on every interface; run through tests/isolated, as `make test` does")


def run(*command):
    done = subprocess.run(
        [str(part) for part in command], capture_output=True, text=True, errors="replace", timeout=280
    )
    done.output = done.stdout + done.stderr
    return done


def dciodvfy_errors(path):
    return [line for line in run(program("dciodvfy", "dicom3tools"), path).output.splitlines() if "Error" in line]


def until(condition, seconds=120):
    """For state in another process, which offers no event to wait on. It asks ever less often, to spare the cores."""
    started = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, "timed out"
        time.sleep(min(0.05 + waited / 20, 0.5))
    return value
