"""What a report says: the one record behind the SR, the picture, result.json and the console."""

import datetime as dt
from dataclasses import dataclass

from bmcad.imaging.volume import Point
from bmcad.rano.model import Assessment, Presence, Size
from bmcad.tracking.outline import Outline


@dataclass(frozen=True)
class LesionFinding:
    number: int
    tracking_uid: str
    presence: Presence
    size: Size
    site_lps_mm: Point
    """Its centroid or, where it is not seen, its last known place in this exam's coordinates."""
    outline: Outline | None = None
    """The largest, if it has split."""
    outline_keys: tuple[int, ...] = ()
    previous: Size | None = None
    previous_outline_keys: tuple[int, ...] = ()
    merged_into: int | None = None
    retired: tuple[int, ...] = ()
    """Numbers under which it was once reported."""
    outlined_by_reader: bool = False


@dataclass(frozen=True)
class Findings:
    date: dt.date | None
    series: str
    why_this_series: str
    model: str
    lesions: tuple[LesionFinding, ...]
    """Those shown here, and those that the previous exam showed."""
    assessment: Assessment
    previous_date: dt.date | None = None
    previous_exam: int | None = None
    curve: tuple[tuple[dt.date, float], ...] = ()
    """The sum of target diameters at each exam since the baseline."""
    notes: tuple[str, ...] = ()
    quality: tuple[str, ...] = ()
    """What limits this exam, in words."""
    entered: tuple[str, ...] = ()
    """What people have added that images cannot show."""
    metastases_established: bool = False
    may_have_earlier_exams: bool = False
    """Under a record that is like the patient's."""

    @property
    def shown(self) -> list[LesionFinding]:
        return [lesion for lesion in self.lesions if lesion.outline]

    def role(self, lesion: LesionFinding) -> str:
        groups = {"new": self.assessment.new, "equivocal": self.assessment.equivocal, "target": self.assessment.targets}
        return next(
            (role for role, numbers in groups.items() if lesion.number in numbers),
            "gone" if lesion.presence is Presence.ABSENT else "non-target",
        )

    def is_doubtful(self, lesion: LesionFinding) -> bool:
        return lesion.number in self.assessment.doubtful

    def look(self, lesion: LesionFinding) -> str:
        """How it is drawn and named: by its role, but a doubtful non-target never as if it were certain."""
        role = self.role(lesion)
        return "doubtful" if role == "non-target" and self.is_doubtful(lesion) else role
