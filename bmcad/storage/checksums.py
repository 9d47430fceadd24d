"""Each stored file holds its own checksum, so that it is written in one step, and a backup has it too.

A DICOM file has a SHA-256 in its preamble, which the standard leaves free. NumPy archives and PNGs have CRCs.
"""

import hashlib
import io
import zipfile
from pathlib import Path

from bmcad.storage import durable

PREAMBLE_BYTES = 128
MARK = b"bmcad sha256 "
UNDEFINED_LENGTH = 0xFFFFFFFF


def write_dicom(path: Path, content: bytes) -> None:
    body = memoryview(content)[PREAMBLE_BYTES:]
    durable.write_file(path, _preamble(body), body)


def is_intact(path: Path) -> bool:
    try:
        return holds_its_checksum(path.suffix, path.read_bytes())
    except FileNotFoundError:
        return False


def holds_its_checksum(suffix: str, content: bytes) -> bool:
    if suffix == ".dcm" and content.startswith(MARK):
        return content[:PREAMBLE_BYTES] == _preamble(memoryview(content)[PREAMBLE_BYTES:])
    try:
        return {".dcm": _is_whole_dicom, ".npz": _is_whole_archive, ".png": _is_whole_picture}[suffix](content)
    except Exception:  # Each reader has its own errors for a damaged file.
        return False


def _preamble(body: memoryview) -> bytes:
    return (MARK + hashlib.sha256(body).hexdigest().encode()).ljust(PREAMBLE_BYTES, b"\0")


def _is_whole_dicom(content: bytes) -> bool:
    """A file from format 0001 or 0002 has no checksum. It can only be seen to be cut short."""
    import pydicom  # `status` needs none of the readers.

    dataset = pydicom.dcmread(io.BytesIO(content))
    *_, last = dataset.elements()
    is_whole = not last.is_raw or last.length in (len(last.value or b""), UNDEFINED_LENGTH)  # type: ignore[union-attr]
    return is_whole and any(key in dataset for key in ("PixelData", "ContentSequence", "RTROIObservationsSequence"))


def _is_whole_archive(content: bytes) -> bool:
    return zipfile.ZipFile(io.BytesIO(content)).testzip() is None


def _is_whole_picture(content: bytes) -> bool:
    from PIL import Image

    Image.open(io.BytesIO(content)).verify()
    return True
