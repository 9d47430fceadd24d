"""Which build of torch is installed, with the real pip and an index on disk."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from bmcad.segmentation.device import NVIDIA_DRIVER

CHECKOUT = Path(__file__).parent.parent
VERSION = (CHECKOUT / "constraints.txt").read_text().split()[0].removeprefix("torch==") + "+cpu"


@pytest.mark.parametrize(
    ("has_driver", "is_reached", "is_installed"), [(False, True, True), (False, False, False), (True, True, False)]
)
def test_the_cpu_build_is_taken_without_a_driver_where_it_is_reached(tmp_path, has_driver, is_reached, is_installed):
    if NVIDIA_DRIVER.exists() and not has_driver:
        pytest.skip("this machine has an NVIDIA driver")
    (tmp_path / "torch").mkdir()
    wheel = tmp_path / "torch" / f"torch-{VERSION}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(
            f"torch-{VERSION}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {VERSION}"
        )
        archive.writestr(f"torch-{VERSION}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr(f"torch-{VERSION}.dist-info/RECORD", "")
    if is_reached:
        (tmp_path / "torch" / "index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    if has_driver:
        (tmp_path / "nvidia-smi").touch(0o755)
    settings = {
        "PATH": f"{tmp_path}:/usr/bin:/bin",
        "TORCH_CPU_INDEX": tmp_path.as_uri(),
        "PIP_TARGET": str(tmp_path / "installed"),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    }
    command = [CHECKOUT / "deploy" / "torch-for-this-machine", Path(sys.executable).with_name("pip"), "torch"]
    done = subprocess.run(command, env=settings, capture_output=True, text=True, check=True)
    assert (tmp_path / "installed" / f"torch-{VERSION}.dist-info").exists() == is_installed
    assert ("3 GB of CUDA" in done.stderr) == (not is_reached)
