"""What a STOW-RS server's reply says of one instance. It is read by tag, as JSON or as XML."""

import json
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from bmcad.network.statuses import PROCESSING_FAILURE

STORED_LIST, FAILED_LIST, INSTANCE_UID, FAILURE_REASON = "00081199", "00081198", "00081155", "00081197"

type Listed = dict[str, list[dict[str, str]]]
"""By the tag of each of the two lists: its items, as values by tag."""


def status_in(reply: bytes, instance_uid: str) -> int | None:
    """Zero where it is listed as stored, the reason's code where as failed, and None where it is not listed."""
    try:
        listed = _from_xml(reply) if reply.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<") else _from_json(reply)
    except ValueError, LookupError, RecursionError, ElementTree.ParseError:
        return None
    for failed in listed[FAILED_LIST]:
        # A server that could not read the instance cannot name it, and only one was sent.
        if failed.get(INSTANCE_UID, "") in (instance_uid, ""):
            reason = failed.get(FAILURE_REASON, "")
            return (int(reason) if reason.isdecimal() and len(reason) <= 5 else 0) or PROCESSING_FAILURE
    return 0 if any(one.get(INSTANCE_UID) == instance_uid for one in listed[STORED_LIST]) else None


def _from_json(reply: bytes) -> Listed:
    def values(dataset: Any, tag: str) -> Iterator[Any]:
        element = dataset.get(tag) if isinstance(dataset, dict) else None
        value = element.get("Value") if isinstance(element, dict) else None
        yield from value if isinstance(value, list) else ()

    def plain(item: Any) -> dict[str, str]:
        return {tag: _trimmed(str(value)) for tag in (INSTANCE_UID, FAILURE_REASON) for value in values(item, tag)}

    parsed = json.loads(reply)
    datasets = parsed if isinstance(parsed, list) else [parsed]
    return {tag: [plain(item) for one in datasets for item in values(one, tag)] for tag in (STORED_LIST, FAILED_LIST)}


def _from_xml(reply: bytes) -> Listed:
    def plain(item: ElementTree.Element) -> dict[str, str]:
        return {
            one.get("tag", ""): _trimmed(one.findtext("{*}Value", "")) for one in item.iterfind("{*}DicomAttribute")
        }

    root = ElementTree.fromstring(reply.lstrip())
    return {
        tag: [plain(item) for item in root.iterfind(f"{{*}}DicomAttribute[@tag='{tag}']/{{*}}Item")]
        for tag in (STORED_LIST, FAILED_LIST)
    }


def _trimmed(value: str) -> str:
    return value.strip("\0 \t\r\n")
