"""DICOM files on disk: finding them, and reading their headers and pixels."""

import math
import os
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.filereader import read_dataset, read_partial

from bmcad import limits
from bmcad.dicom.header import is_own, number, text
from bmcad.dicom.pixels import SYNTAXES, own_bits, stored_values
from bmcad.errors import BmcadError, CorruptError
from bmcad.imaging.volume import Array

MR_CLASSES = (uid.MRImageStorage, uid.EnhancedMRImageStorage, uid.LegacyConvertedEnhancedMRImageStorage)
IMAGE_PIXEL_GROUP = 0x0028
LAST_GROUP_READ = 0x0040
"""Of a classic MR image. The vendors' own groups lie after it, and are most of a header."""
PIXEL_DATA_OPENINGS = {
    uid.ImplicitVRLittleEndian: b"\xe0\x7f\x10\x00",
    uid.ExplicitVRLittleEndian: b"\xe0\x7f\x10\x00OW\x00\x00",
}


@dataclass(frozen=True, eq=False)
class Instance:
    path: Path
    header: Dataset
    header_ends_at: int

    @cached_property
    def is_mr(self) -> bool:
        """And not one of bmcad's own series."""
        return text(self.header, "SOPClassUID") in MR_CLASSES and not is_own(self.header)

    def pixels(self) -> Array:
        """The stored values, as (frames, rows, columns)."""
        image = f"image {number(self.header, 'InstanceNumber') or 0:.0f}"
        syntax = uid.UID(text(self.header.file_meta, "TransferSyntaxUID") or uid.ImplicitVRLittleEndian)
        if syntax not in SYNTAXES:
            name = syntax.name if syntax.is_valid else "one that is malformed"
            raise CorruptError(
                f"{image} has a transfer syntax that bmcad does not decode: {name}; export it uncompressed"
            )
        try:
            if (cells := self._last_cells(syntax)) is not None:
                return own_bits(cells, self.header, is_in_place=True)
            dataset = self._whole()
            dataset.file_meta.TransferSyntaxUID = syntax
            return stored_values(dataset, syntax)
        except MemoryError, FileNotFoundError, PermissionError:
            raise
        except Exception as error:  # Each decoder has its own errors, and their text may quote the header.
            raise CorruptError(f"{image} cannot be decoded: its pixels are cut short or corrupt") from error

    def _last_cells(self, syntax: uid.UID) -> Array | None:
        """Nearly every scanner ends a file with one plain frame. Then what lies before that need not be parsed."""
        layout = [number(self.header, key) for key in ("BitsAllocated", "SamplesPerPixel", "NumberOfFrames")]
        if syntax not in PIXEL_DATA_OPENINGS or layout not in ([16, 1, None], [16, 1, 1]):
            return None
        shape = (1, int(number(self.header, "Rows") or 0), int(number(self.header, "Columns") or 0))
        length = 2 * math.prod(shape)
        opening = PIXEL_DATA_OPENINGS[syntax] + length.to_bytes(4, "little")
        with self.path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - length - len(opening), self.header_ends_at))
            return np.frombuffer(file.read(), "<u2").reshape(shape) if file.read(len(opening)) == opening else None

    def _whole(self) -> Dataset:
        """Some vendors' headers take longer to parse than the pixels to decode, so they are not parsed again."""
        if self.header.file_meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
            return pydicom.dcmread(self.path, force=True)
        is_implicit, is_little_endian = self.header.original_encoding
        with self.path.open("rb") as file:
            file.seek(self.header_ends_at)
            dataset = read_dataset(file, bool(is_implicit), bool(is_little_endian), at_top_level=False)
        dataset.update(self.header.group_dataset(IMAGE_PIXEL_GROUP))
        dataset.file_meta = self.header.file_meta
        return dataset


def read_instance(path: Path) -> Instance | None:
    """None where the file is not a DICOM object of some study."""
    with path.open("rb") as file:
        start = file.read(132)
        if start[128:] != b"DICM" and start[:2] not in (b"\x08\x00", b"\x02\x00"):
            return None
        file.seek(0)
        try:
            header = read_partial(file, lambda tag, *_: tag >> 16 > LAST_GROUP_READ, force=True)
            if text(header, "SOPClassUID") != uid.MRImageStorage or "NumberOfFrames" in header:
                file.seek(0)
                header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        except Exception:  # A malformed file may raise anything.
            return None
        return Instance(path, header, file.tell()) if text(header, "StudyInstanceUID") else None


def find_files(paths: Iterable[Path], scratch: Path, leave_out: Path | None = None) -> Iterator[Path]:
    """Every file in or under the paths, but for the folder `leave_out` inside one. Zips are unpacked into `scratch`."""
    for path in paths:
        if not path.exists():
            raise BmcadError(f"{path} does not exist")
        is_inside = leave_out is not None and path.resolve() in leave_out.resolve().parents
        left_out = path / leave_out.resolve().relative_to(path.resolve()) if leave_out and is_inside else None
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file() and not (left_out and file.is_relative_to(left_out)):
                yield from unpack(file, scratch) if file.suffix.lower() == ".zip" else [file]


def unpack(path: Path, scratch: Path) -> Iterator[Path]:
    folder = scratch / str(len(list(scratch.iterdir())))
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.ZIP_BYTES:
                raise BmcadError(f"{path} unpacks to over {limits.ZIP_BYTES >> 30} GiB; unpack it and pass the folder")
            archive.extractall(folder)
    except (zipfile.BadZipFile, zipfile.zlib.error, EOFError, RuntimeError) as error:  # type: ignore[attr-defined]
        raise BmcadError(f"{path} is not a readable zip file: {error}") from error
    return (file for file in sorted(folder.rglob("*")) if file.is_file())


def group_by(instances: Iterable[Instance], keyword: str) -> dict[str, list[Instance]]:
    groups: dict[str, list[Instance]] = {}
    for instance in instances:
        groups.setdefault(text(instance.header, keyword), []).append(instance)
    return groups
