"""From one frame of reference to another, through registration objects."""

from collections.abc import Iterable

import numpy as np

from bmcad.imaging.volume import Array
from bmcad.radiotherapy.objects import SpatialRegistration


def reachable_from(frame_uid: str, registrations: Iterable[SpatialRegistration]) -> dict[str, Array]:
    """By frame: the transform to it, by the fewest steps. The latest registration of a pair is given last."""
    steps: dict[tuple[str, str], Array] = {}
    for registration in registrations:
        for source, matrix in registration.matrices.items():
            steps[source, registration.frame_uid] = np.array(matrix)
            steps[registration.frame_uid, source] = np.linalg.inv(matrix)
    reached, waiting = {frame_uid: np.eye(4)}, [frame_uid]
    for frame in waiting:
        for (start, end), step in steps.items():
            if start == frame and end not in reached:
                reached[end] = step @ reached[frame]
                waiting.append(end)
    return reached if frame_uid else {}
