"""Facts as they are stored: dataclasses as JSON, volumes as NumPy archives."""

import io
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from bmcad.imaging.volume import Grid, Volume


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def to_json(value: Any) -> dict[str, Any]:
    return _adapter(value.__class__).dump_python(value, mode="json")


def from_json[T](kind: type[T], stored: dict[str, Any] | None) -> T:
    return _adapter(kind).validate_python(stored)  # type: ignore[arg-type]


def pack_level_set(level_set: Volume) -> bytes:
    return pack(np.savez_compressed, voxels=level_set.voxels.astype(np.float32), affine=level_set.grid.affine)


def unpack_volume(content: bytes) -> Volume:
    with np.load(io.BytesIO(content)) as arrays:
        voxels = arrays["voxels"]
        return Volume(voxels, Grid(voxels.shape, arrays["affine"]))


def pack(save: Callable[..., None], **arrays: Any) -> bytes:
    buffer = io.BytesIO()
    save(buffer, **arrays)
    return buffer.getvalue()
