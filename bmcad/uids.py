"""UIDs that are the same each time."""

import uuid


def derived_uid(instance_uid: str, part: object) -> str:
    """For one part or form of an instance."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, f'{instance_uid} {part}').int}"
