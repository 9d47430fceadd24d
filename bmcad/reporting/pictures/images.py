"""The pixels behind a report."""

from collections.abc import Mapping
from dataclasses import dataclass

from bmcad.imaging.volume import Array, Volume
from bmcad.storage.heads import Head


@dataclass(frozen=True, eq=False)
class Images:
    head: Head
    level_sets: Mapping[int, Volume]
    """By outline, for this exam and the prior."""
    prior: Head | None = None
    to_prior: Array | None = None
