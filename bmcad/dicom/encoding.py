"""Elements, written straight to bytes, in Little Endian.

A report has some hundreds of elements for each lesion, and pydicom takes twenty times as long to build and write them.
"""

import struct
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.tag import ItemTag, Tag
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

NUMBER_FORMATS = {"US": "H", "UL": "L", "FL": "f", "FD": "d"}
LONGEST_SHORT_VALUE = 0xFFFE
"""The bytes that a 16-bit length can announce."""

type Item = Mapping[str, Any]
"""Values by keyword. A sequence is a list of items, and None leaves its element out."""


def sequence_element(keyword: str, items: Iterable[Item]) -> RawDataElement:
    """With explicit VRs, and its text in UTF-8."""
    content = _sequence(items)
    return RawDataElement(Tag(keyword), "SQ", len(content), content, 0, is_implicit_VR=False, is_little_endian=True)


def encoded_group(length_keyword: str, item: Item, is_implicit: bool = False) -> bytes:
    """A command or a file's meta information, which begins with its own length."""
    content = _encoded(item, is_implicit)
    return _element(length_keyword, len(content), is_implicit) + content


def _encoded(item: Item, is_implicit: bool = False) -> bytes:
    return b"".join([_element(keyword, item[keyword], is_implicit) for keyword in _in_order(*item)])


def _sequence(items: Iterable[Item]) -> bytes:
    contents = map(_encoded, items)
    return b"".join([_tag_bytes(ItemTag) + len(content).to_bytes(4, "little") + content for content in contents])


def _element(keyword: str, value: Any, is_implicit: bool) -> bytes:
    if value is None:
        return b""
    tag, vr = _entry(keyword)
    content = _sequence(value) if vr == "SQ" else _values(vr, value if isinstance(value, list) else [value])
    if is_implicit:
        return tag + struct.pack("<L", len(content)) + content
    if vr in EXPLICIT_VR_LENGTH_32:
        return tag + struct.pack("<2sxxL", vr.encode(), len(content)) + content
    if len(content) > LONGEST_SHORT_VALUE:  # PS3.5, 6.2.2
        return tag + struct.pack("<2sxxL", b"UN", len(content)) + content
    return tag + struct.pack("<2sH", vr.encode(), len(content)) + content


def _values(vr: str, values: list[Any]) -> bytes:
    if vr in NUMBER_FORMATS:
        return struct.pack(f"<{len(values)}{NUMBER_FORMATS[vr]}", *values)
    if vr == "OB":
        return b"".join(values)
    if vr == "AT":
        return b"".join(map(_tag_bytes, values))
    text = "\\".join(map(str, values)).encode()
    return text + (b"\0" if vr == "UI" else b" ") * (len(text) % 2)


@cache
def _in_order(*keywords: str) -> list[str]:
    return sorted(keywords, key=Tag)


@cache
def _entry(keyword: str) -> tuple[bytes, str]:
    return _tag_bytes(keyword), dictionary_VR(keyword)


@cache
def _tag_bytes(name: str | int) -> bytes:
    return struct.pack("<HH", Tag(name).group, Tag(name).element)
