"""Whether non-target lesions have grown."""

from collections.abc import Sequence

from bmcad.rano.certainty import is_measured
from bmcad.rano.criteria import Criteria, grew_unequivocally
from bmcad.rano.model import TimePoint
from bmcad.rano.targets import masses


def grown_non_targets(time_points: Sequence[TimePoint], lesions: Sequence[int], criteria: Criteria) -> list[int]:
    """Those that, at the last time point, have grown enough from their own smallest since the first."""
    *earlier, current = time_points

    def smallest_mm(lesion: int) -> float | None:
        measured = (one for one in earlier if lesion in one.observations and is_measured(one, lesion))
        return min((one.of(lesion).size.long_axis_mm for one in measured), default=None)

    grown = []
    for mass, members in masses(current, lesions).items():
        before_mm = [size for lesion in members if (size := smallest_mm(lesion)) is not None]
        is_comparable = mass in lesions and len(before_mm) == len(members)
        if is_comparable and grew_unequivocally(sum(before_mm), current.of(mass).size.long_axis_mm, criteria):
            grown.append(mass)
    return grown
