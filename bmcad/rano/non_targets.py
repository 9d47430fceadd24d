"""Whether non-target lesions have progressed."""

from collections.abc import Sequence

from bmcad.rano.criteria import Criteria, reaches
from bmcad.rano.model import TimePoint
from bmcad.rano.targets import is_measured, masses


def progressed_non_targets(time_points: Sequence[TimePoint], lesions: Sequence[int], criteria: Criteria) -> list[int]:
    """Those that, at the last time point, have grown unequivocally from their own smallest since the first."""

    def smallest(lesion: int) -> float | None:
        shown = next(
            (index for index, time_point in enumerate(time_points) if lesion in time_point.observations),
            len(time_points),
        )
        sizes = [v.of(lesion).size.long_axis_mm for v in time_points[shown:-1] if is_measured(v, lesion)]
        return min(sizes, default=None)

    current, progressed = time_points[-1], []
    for mass, members in masses(current, lesions).items():
        before = [size for lesion in members if (size := smallest(lesion)) is not None]
        if mass not in lesions or len(before) < len(members):
            continue
        rise = current.of(mass).size.long_axis_mm - sum(before)
        if reaches(rise, max(criteria.non_target_rise_mm, sum(before) * criteria.non_target_rise_percent / 100)):
            progressed.append(mass)
    return progressed
