"""Where networks run, and in what precision."""

import os
from pathlib import Path

import torch

from bmcad.errors import BmcadError

NVIDIA_DRIVER = Path("/sys/module/nvidia")


def pick_device(name: str = "auto") -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise BmcadError(f'the device is {name!r}; choose "auto", "cpu" or "cuda"')
    if name == "cuda" and not torch.cuda.is_available():
        raise BmcadError('the device is "cuda", but torch sees no GPU; install its driver or choose "auto"')
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def uses_bf16(device: torch.device) -> bool:
    """Emulated bf16 is several times slower than fp32, so only native support counts."""
    if os.environ.get("BMCAD_FP32") == "1":
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def precision(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if uses_bf16(device) else torch.float32


def autocast(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bf16(device))


def describe(device: torch.device) -> str:
    name = f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "cpu"
    return f"{name} in {'bf16' if uses_bf16(device) else 'fp32'}"


def why_not_the_gpu(name: str, driver: Path = NVIDIA_DRIVER) -> str | None:
    """Where "auto" has fallen back to the CPU on a machine that has a GPU."""
    if name != "auto" or torch.cuda.is_available() or not driver.exists():
        return None
    return "there is an NVIDIA driver, but torch sees no GPU; load nvidia-uvm, check the unit's gpu.conf, and restart"
