"""The weights in deepbet's package. They are TorchScript archives, which torch has no public way to read."""

import pickle
from collections import OrderedDict
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, override
from zipfile import Path as ZipPath
from zipfile import ZipFile

import torch
from torch import Tensor


def archive(network: str) -> Path:
    # Importing deepbet would bring in pandas and nibabel, for nothing but this path.
    return Path(str(distribution("deepbet").locate_file(f"data/models/{network}.pt")))


def weights(network: str) -> dict[str, Tensor]:
    """As `state_dict` names them."""
    with ZipFile(archive(network)) as zipped:
        (folder,) = ZipPath(zipped).iterdir()
        with (folder / "data.pkl").open("rb") as modules:
            return dict(_tensors(_Modules(modules, folder / "data").load()))


def _view(values: Tensor, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: Any) -> Tensor:
    return values.as_strided(shape, strides, offset)


class _Modules(pickle.Unpickler):
    """Reads each module as a plain record of its attributes, and runs none of the archive's code."""

    def __init__(self, modules: IO[bytes], storages: ZipPath) -> None:
        super().__init__(modules)
        self.storages = storages

    @override
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("__torch__"):
            return SimpleNamespace
        return {"_rebuild_tensor_v2": _view, "FloatStorage": torch.float32, "OrderedDict": OrderedDict}[name]

    @override
    def persistent_load(self, storage: tuple[str, torch.dtype, str, str, int]) -> Tensor:
        _, dtype, key, _, _ = storage
        return torch.frombuffer(bytearray((self.storages / key).read_bytes()), dtype=dtype)


def _tensors(module: SimpleNamespace, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    for name, value in vars(module).items():
        if isinstance(value, Tensor):
            yield prefix + name, value
        elif isinstance(value, SimpleNamespace):
            yield from _tensors(value, f"{prefix}{name}.")
