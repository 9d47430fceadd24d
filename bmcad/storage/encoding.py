"""Exam facts as they are stored: dataclasses as JSON, volumes as NumPy archives."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from bmcad.imaging.volume import Grid, Volume
from bmcad.tracking.findings import Point

LEVELS_PER_MEDIAN = 63


@dataclass(frozen=True)
class ExamFacts:
    series_uid: str
    series: str
    sequence: str
    why_this_series: str
    fingerprint: str
    model: str
    partial: bool
    shape: tuple[int, ...]
    affine: list[list[float]]
    midline: tuple[Point, Point]
    """The brain's centre, and the direction of the patient's left."""
    head_file: str
    remeasured_by: tuple[str, ...] = ()
    """The later models that have outlined its stored head, in order."""

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.shape, np.array(self.affine))

    @property
    def slice_mm(self) -> float:
        return float(self.grid.spacing_mm.max())


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def to_json(value: Any) -> dict[str, Any]:
    return _adapter(value.__class__).dump_python(value, mode="json")


def from_json[T](kind: type[T], stored: dict[str, Any] | None) -> T:
    return _adapter(kind).validate_python(stored)  # type: ignore[arg-type]


def pack_volume(level_set: Volume) -> bytes:
    return _pack(np.savez_compressed, voxels=level_set.voxels.astype(np.float32), affine=level_set.grid.affine)


def unpack_volume(content: bytes) -> Volume:
    with np.load(io.BytesIO(content)) as arrays:
        voxels = arrays["voxels"]
        return Volume(voxels, Grid(voxels.shape, arrays["affine"]))


@dataclass(frozen=True, eq=False)
class Head:
    """The 1 mm box around the brain: what pictures and later comparisons need once the images are deleted."""

    levels: Volume
    """Bytes, with the brain's median at LEVELS_PER_MEDIAN."""
    inside: Volume

    @classmethod
    def of(cls, box: Volume, brain: Volume) -> Head:
        voxels, inside = box.voxels, brain.voxels > 0
        scale = LEVELS_PER_MEDIAN / np.median(voxels[::2, ::2, ::2][inside[::2, ::2, ::2]])
        return cls(brain.with_voxels(np.clip(voxels * scale + 0.5, 0, 255).astype(np.uint8)), brain.with_voxels(inside))

    @classmethod
    def unpack(cls, content: bytes) -> Head:
        levels = unpack_volume(content)
        with np.load(io.BytesIO(content)) as arrays:
            inside = np.unpackbits(arrays["inside"], count=levels.voxels.size).reshape(levels.grid.shape)
        return cls(levels, levels.with_voxels(inside.view(bool)))

    def pack(self) -> bytes:
        """Not compressed: noise leaves only a third to gain, at the cost of a whole registration."""
        inside = np.packbits(self.inside.voxels)
        return _pack(np.savez, voxels=self.levels.voxels, affine=self.levels.grid.affine, inside=inside)

    @property
    def brain(self) -> Volume:
        return self.levels.with_voxels(self.levels.voxels * self.inside.voxels * np.float32(1 / LEVELS_PER_MEDIAN))


def _pack(save: Callable[..., None], **arrays: Any) -> bytes:
    buffer = io.BytesIO()
    save(buffer, **arrays)
    return buffer.getvalue()
