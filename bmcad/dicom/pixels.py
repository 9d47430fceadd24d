"""From an image's Pixel Data to signal: the transfer syntaxes, and the Image Pixel module."""

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels import pixel_array

from bmcad.dicom.header import number, text
from bmcad.imaging.volume import Array

SYNTAXES = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.RLELossless,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.JPEG2000,
    uid.HTJ2K,
    uid.JPEGLSNearLossless,
    uid.JPEGExtended12Bit,
    uid.JPEGBaseline8Bit,
]
"""Those that bmcad decodes, the lossless ones first."""
JPEG_FAMILY = {*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes}
HIGH_THROUGHPUT = (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)
END_OF_IMAGE = b"\xff\xd9"


def stored_values(dataset: Dataset, syntax: uid.UID) -> Array:
    """As (frames, rows, columns). It raises whatever the decoder does."""
    count = int(number(dataset, "NumberOfFrames") or 1)
    streams = list(generate_frames(dataset.PixelData, number_of_frames=count)) if syntax in JPEG_FAMILY else []
    # Decoders fill in what is missing from a cut stream without complaint, or crash on it.
    if any(END_OF_IMAGE not in stream[-16:] for stream in streams):
        raise EOFError
    if syntax in (uid.JPEGExtended12Bit, *HIGH_THROUGHPUT):  # GDCM decodes neither.
        decode = imagecodecs.jpeg2k_decode if syntax in HIGH_THROUGHPUT else imagecodecs.jpeg8_decode
        cells = np.stack([decode(stream) for stream in streams])
    else:
        cells = pixel_array(dataset, correct_unused_bits=False)
    cells = cells.reshape(count, dataset.Rows, dataset.Columns)
    return own_bits(cells, dataset, is_in_place=not streams)


def own_bits(cells: Array, header: Dataset, is_in_place: bool) -> Array:
    """A cell's other bits may hold anything. Only uncompressed values lie where High Bit says."""
    width, is_signed = 8 * cells.itemsize, number(header, "PixelRepresentation") == 1
    stored = min(int(number(header, "BitsStored") or width), width)
    high_bit = int(number(header, "HighBit") or 0)
    above = width - 1 - high_bit if is_in_place and stored <= high_bit < width else width - stored
    cells = cells.astype(f"{'i' if is_signed else 'u'}{cells.itemsize}", copy=False)
    return cells if stored == width else (cells << above) >> (width - stored)


def signal(stored: Array, header: Dataset, slope: float, intercept: float) -> Array:
    """One frame, with more signal brighter, and none where the header declares padding."""
    values = stored
    if text(header, "PhotometricInterpretation") == "MONOCHROME1":
        highest = 2 ** int(number(header, "BitsStored") or 16) - 1
        values = (-1 if stored.dtype.kind == "i" else highest) - stored.astype(np.float32)
    if (slope, intercept) != (1, 0):
        values = values * np.float32(slope) + np.float32(intercept)
    declared = [number(header, keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    if declared[0] is None:
        return values
    # Scanners write these signed or unsigned, whatever the pixels are.
    ends = np.array([end for end in declared if end is not None], np.int64).astype(stored.dtype)
    return np.where((stored >= ends.min()) & (stored <= ends.max()), min(intercept, 0), values)
