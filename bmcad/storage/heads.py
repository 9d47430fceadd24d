"""The box around the brain: what the viewer, pictures and later comparisons need once the images are deleted."""

import threading
import uuid
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from cachetools import LRUCache, cached

from bmcad.errors import DamagedError
from bmcad.imaging.arrays import Device, floats
from bmcad.imaging.places import PlaceMap
from bmcad.imaging.volume import Array, Grid, Volume
from bmcad.storage import durable
from bmcad.storage.encoding import pack
from bmcad.storage.store import Store
from bmcad.tracking.history import Exam

LEVELS_PER_MEDIAN = 63
HEADS_IN_MEMORY = 16
PIXEL_BYTES_IN_MEMORY = 600e6
HIGHEST_LEVEL = np.iinfo(np.uint16).max


@dataclass(frozen=True, eq=False)
class Head:
    levels: Volume
    """Bytes, with the brain's median at LEVELS_PER_MEDIAN."""
    inside: Volume

    @classmethod
    def of(cls, box: Volume, inside: Volume) -> Head:
        """`box` is in the scanner's units, and `inside` is true in the brain."""
        sample = box.voxels[::2, ::2, ::2][inside.voxels[::2, ::2, ::2]]
        levels = box.voxels * (LEVELS_PER_MEDIAN / np.median(sample))
        return cls(box.with_voxels(np.clip(levels + 0.5, 0, 255).astype(np.uint8)), inside)

    @property
    def brain(self) -> Volume:
        """In multiples of its median, and zero outside."""
        return self.brain_on(None)

    def brain_on(self, device: Device) -> Volume:
        levels, inside = (one.on(device).voxels for one in (self.levels, self.inside))
        return self.levels.with_voxels(floats(levels * inside) * (1 / LEVELS_PER_MEDIAN))


@dataclass(frozen=True, eq=False)
class Pixels:
    """What the viewer shows of a series."""

    levels: Volume
    """Upright, and in whole numbers."""
    median: float
    """Of the brain."""

    @classmethod
    def of(cls, image: Volume, head: Head) -> Pixels:
        """The series' own voxels, as far as the head's box reaches. Only values that 16 bits cannot hold are scaled."""
        part = image.crop(image.grid.box_around(head.levels.grid.corners_lps_mm))
        highest = float(part.voxels.max())
        is_whole = highest <= HIGHEST_LEVEL and not np.modf(part.voxels[len(part.voxels) // 2])[0].any()
        scale = np.float32(1 if is_whole else HIGHEST_LEVEL / highest)
        whole_numbers = np.empty(part.grid.shape, np.uint16)
        for index, plane in enumerate(part.voxels):  # A copy in floats would be as large as the series.
            whole_numbers[index] = (plane * scale).clip(0)
        levels = part.with_voxels(whole_numbers).upright()
        sparse = head.inside.crop((slice(None, None, 3),) * 3)
        return cls(levels, float(scale * np.median(part.resample(sparse.grid).voxels[sparse.voxels])))


def save_pixels(store: Store, study_uid: str, pixels: Pixels) -> str:
    return save_volume(store, study_uid, "head", pixels.levels, median=np.array(pixels.median))


def save_head(store: Store, study_uid: str, head: Head) -> str:
    """Returns the file's name. Noise leaves compression only a third to gain, at the cost of a whole registration."""
    return save_volume(store, study_uid, "head", head.levels, inside=np.packbits(head.inside.voxels))


def save_places(store: Store, study_uid: str, places: PlaceMap) -> str:
    return save_volume(store, study_uid, "head", places.places, left_mm=places.left_mm.voxels.astype(np.float16))


def save_volume(store: Store, study_uid: str, kind: str, volume: Volume, **more: Array) -> str:
    folder, name = store.study_folder(study_uid), f"{kind}-{uuid.uuid4().hex}.npz"
    durable.make_folder(folder)
    durable.write_file(folder / name, pack(np.savez, voxels=volume.voxels, affine=volume.grid.affine, **more))
    return name


def load_head(store: Store, exam: Exam, file: str | None = None) -> Head:
    """That of the analysed series, or another `file` of the exam's."""
    assert exam.facts
    return load_head_file(store, exam.study_uid, file or exam.facts.head_file)


def load_head_file(store: Store, study_uid: str, file: str) -> Head:
    return _head_at(store.study_folder(study_uid) / file)


def load_pixels(store: Store, exam: Exam, file: str) -> Pixels:
    """From the exam's file of its own pixels, or from any of its heads."""
    assert exam.facts
    if file == exam.facts.pixels_file:
        return _pixels_at(store.study_folder(exam.study_uid) / file)
    return Pixels(load_head(store, exam, file).levels, LEVELS_PER_MEDIAN)


def load_places(store: Store, study_uid: str, file: str) -> PlaceMap:
    places, more = _read(store.study_folder(study_uid) / file)
    return PlaceMap(places, places.with_voxels(more["left_mm"].astype(np.float32)))


def load_volume(store: Store, study_uid: str, file: str) -> Volume:
    return _read(store.study_folder(study_uid) / file)[0]


@lru_cache(maxsize=HEADS_IN_MEMORY)
def _head_at(path: Path) -> Head:
    """A file is never rewritten under its name."""
    levels, more = _read(path)
    inside = np.unpackbits(more["inside"], count=levels.voxels.size).reshape(levels.grid.shape)
    return Head(levels, levels.with_voxels(inside.view(bool)))


@cached(LRUCache(PIXEL_BYTES_IN_MEMORY, lambda pixels: pixels.levels.voxels.nbytes), condition=threading.Condition())
def _pixels_at(path: Path) -> Pixels:
    levels, more = _read(path)
    return Pixels(levels, float(more["median"]))


def _read(path: Path) -> tuple[Volume, dict[str, Array]]:
    try:
        with np.load(path) as archive:
            arrays = dict(archive)
        return Volume(arrays["voxels"], Grid(arrays["voxels"].shape, arrays["affine"])), arrays
    except (FileNotFoundError, zipfile.BadZipFile, EOFError, ValueError, KeyError) as error:
        raise DamagedError("a stored head is damaged; `bmcad status` names its job") from error
