"""What a report says: the one record behind the SR, the picture, result.json and the console."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property

from bmcad.imaging.places import Place
from bmcad.imaging.volume import Point
from bmcad.rano.lesion_course import Change, LesionCourse
from bmcad.rano.model import Assessment, Presence, Size, Treatment
from bmcad.tracking.decisions import PlanStatus
from bmcad.tracking.outline import Outline
from bmcad.tracking.plans import EarlierDose

MOST_URGENT_FIRST = (
    "new",
    "reappeared",
    "growing",
    "equivocal",
    "target",
    "non-target",
    "doubtful",
    "not enhancing",
    "gone",
)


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
    place: Place | None = None
    side: str = ""
    """These two are as when it was first outlined, so that it keeps its name."""
    course: LesionCourse | None = None
    treatments: tuple[Treatment, ...] = ()
    """Up to the next exam, by date. Those from this exam's date on are still to come."""
    earlier_dose: EarlierDose | None = None
    """At the site of a new lesion."""
    counts: bool = True
    """False for a spot that is as bright before contrast."""

    @property
    def change(self) -> Change | None:
        return self.course.change if self.course else None

    @property
    def is_gone(self) -> bool:
        return self.presence is Presence.ABSENT


@dataclass(frozen=True)
class PlanFinding:
    number: int
    label: str
    status: PlanStatus
    date: dt.date | None
    fractions: int | None
    fractions_recorded: int
    lesions: tuple[int, ...]
    is_of_the_whole_brain: bool
    isocentres_lps_mm: tuple[Point, ...]
    """In this exam's coordinates."""
    aligned_by: str | None
    problem: str | None


@dataclass(frozen=True)
class SumOfTargets:
    date: dt.date
    mm: float
    baseline_date: dt.date | None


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
    curve: tuple[SumOfTargets, ...] = ()
    """At each date of the whole course."""
    plans: tuple[PlanFinding, ...] = ()
    """Those that count, up to the next exam."""
    notes: tuple[str, ...] = ()
    quality: tuple[str, ...] = ()
    """What limits this exam, in words."""
    entered: tuple[str, ...] = ()
    """What people have added that images cannot show."""
    not_entered: tuple[str, ...] = ()
    """Which of steroids and clinical state nobody has added."""
    metastases_established: bool = False
    may_have_earlier_exams: bool = False
    """In an archive that did not supply them, or under a record that is like the patient's."""

    @property
    def shown(self) -> list[LesionFinding]:
        return [lesion for lesion in self.lesions if lesion.outline]

    @cached_property
    def by_urgency(self) -> list[LesionFinding]:
        """What has become worse comes first; within each kind, the largest."""
        return sorted(
            self.lesions,
            key=lambda one: (MOST_URGENT_FIRST.index(self.emphasis(one)), -one.size.long_axis_mm, one.number),
        )

    @cached_property
    def untreated(self) -> list[LesionFinding]:
        return [lesion for lesion in self.shown if lesion.counts and not lesion.treatments]

    def past_treatments(self, lesion: LesionFinding) -> list[Treatment]:
        return [one for one in lesion.treatments if self.date and one.date < self.date]

    def role(self, lesion: LesionFinding) -> str:
        if lesion.outline and not lesion.counts:
            return "not enhancing"
        groups = {"new": self.assessment.new, "equivocal": self.assessment.equivocal, "target": self.assessment.targets}
        return next(
            (role for role, numbers in groups.items() if lesion.number in numbers),
            "gone" if lesion.is_gone else "non-target",
        )

    def is_doubtful(self, lesion: LesionFinding) -> bool:
        return lesion.number in self.assessment.doubtful

    def look(self, lesion: LesionFinding) -> str:
        """How it is drawn and named: by its role, but a doubtful non-target never as if it were certain."""
        role = self.role(lesion)
        return "doubtful" if role == "non-target" and self.is_doubtful(lesion) else role

    def emphasis(self, lesion: LesionFinding) -> str:
        """Its colour and its rank: as it looks, unless a lesion that is beyond doubt has grown or come back."""
        look = self.look(lesion)
        is_worse = lesion.change in (Change.GROWING, Change.REAPPEARED) and not self.is_doubtful(lesion)
        return str(lesion.change) if is_worse and look in ("target", "non-target") else look
