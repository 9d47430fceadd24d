"""The 1 mm box around the brain: what pictures and later comparisons need once the images are deleted."""

import io
import uuid
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from bmcad.errors import DamagedError
from bmcad.imaging.volume import Volume
from bmcad.storage import durable
from bmcad.storage.encoding import pack, unpack_volume
from bmcad.storage.store import Store
from bmcad.tracking.history import Exam

LEVELS_PER_MEDIAN = 63
HEADS_IN_MEMORY = 16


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
        return self.levels.with_voxels(self.levels.voxels * self.inside.voxels * np.float32(1 / LEVELS_PER_MEDIAN))


def save_head(store: Store, study_uid: str, head: Head) -> str:
    """Returns the file's name. Noise leaves compression only a third to gain, at the cost of a whole registration."""
    folder, name = store.study_folder(study_uid), f"head-{uuid.uuid4().hex}.npz"
    inside = np.packbits(head.inside.voxels)
    durable.make_folder(folder)
    content = pack(np.savez, voxels=head.levels.voxels, affine=head.levels.grid.affine, inside=inside)
    durable.write_file(folder / name, content)
    return name


def load_head(store: Store, exam: Exam, file: str | None = None) -> Head:
    """That of the analysed series, or the `file` of a series that is aligned with it."""
    assert exam.facts
    try:
        return _read(store.study_folder(exam.study_uid) / (file or exam.facts.head_file))
    except (FileNotFoundError, zipfile.BadZipFile, EOFError, ValueError, KeyError) as error:
        raise DamagedError(f"the stored head of exam {exam.id} is damaged; `bmcad status` names its job") from error


@lru_cache(maxsize=HEADS_IN_MEMORY)
def _read(path: Path) -> Head:
    """A file is never rewritten under its name."""
    content = path.read_bytes()
    levels = unpack_volume(content)
    with np.load(io.BytesIO(content)) as arrays:
        inside = np.unpackbits(arrays["inside"], count=levels.voxels.size).reshape(levels.grid.shape)
    return Head(levels, levels.with_voxels(inside.view(bool)))
