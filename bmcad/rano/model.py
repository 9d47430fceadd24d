"""What the assessment reads, and what it concludes. Lesions are known by number and exams by key."""

import datetime as dt
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Category(StrEnum):
    CR = "CR"
    PR = "PR"
    SD = "SD"
    PD = "PD"
    NE = "NE"


class Progression(StrEnum):
    LOCAL = "local"
    """Known lesions have grown."""
    DISTANT = "distant"
    """There are new ones."""
    CLINICAL = "clinical"


class Presence(StrEnum):
    SEEN = "seen"
    FAINT = "faint"
    """Found only by a second look, with a lower threshold, where the lesion was known to be."""
    MERGED = "merged"
    ABSENT = "absent"
    NOT_IMAGED = "not imaged"


class Surface(StrEnum):
    """What a lesion lies against."""

    DURA = "dura"
    FALX = "falx"
    VENTRICLE = "ventricle"


class Steroids(StrEnum):
    NONE = "none"
    SAME_OR_LESS = "same-or-less"
    MORE = "more"


class ClinicalState(StrEnum):
    STABLE_OR_BETTER = "stable-or-better"
    WORSE = "worse"


class Therapy(StrEnum):
    RADIOTHERAPY = "radiotherapy"
    RESECTION = "resection"
    SYSTEMIC = "systemic"
    IMMUNOTHERAPY = "immunotherapy"


@dataclass(frozen=True)
class Size:
    long_axis_mm: float = 0
    short_axis_mm: float = 0
    volume_mm3: float = 0
    slices: int = 0

    def __add__(self, other: Size) -> Size:
        return Size(
            round(self.long_axis_mm + other.long_axis_mm, 1),
            max(self.short_axis_mm, other.short_axis_mm),
            self.volume_mm3 + other.volume_mm3,
            max(self.slices, other.slices),
        )


class Cause(StrEnum):
    SLICES = "thicker slices"
    CONTRAST = "weaker enhancement"
    NOISE = "noise or motion"
    BLUR = "blur or motion"
    GHOSTS = "ghosting"
    NO_SIGNAL = "loss of signal"
    OUTLINE = "a smaller outline"
    """The images are sound and show the lesion unchanged, but the model outlined less of it."""
    FADED = "faint enhancement with no outline"

    @property
    def is_in_the_images(self) -> bool:
        """And not in the model's outline."""
        return self not in (Cause.OUTLINE, Cause.FADED)


@dataclass(frozen=True)
class Limit:
    """One of two exams shows a lesion's site less well than the other."""

    cause: Cause
    poorer: int
    better: int
    could_hide_mm: float = math.inf
    """How much of a long axis the poorer exam may have lost by it."""

    @property
    def could_add(self) -> bool:
        """The ghost of a lesion passes for another, or for a part of it."""
        return self.cause is Cause.GHOSTS


@dataclass(frozen=True)
class Observation:
    """One lesion at one exam."""

    presence: Presence = Presence.ABSENT
    size: Size = Size()
    confidence: float = 1
    merged_into: int | None = None
    in_retrospect: Size | None = None
    """At a first observation: what a second look found at this place in the previous exam."""
    was_hidden: bool = False
    """At a first observation: the previous exam's coverage or slices could not have shown it."""
    surface: Surface | None = None
    limits: tuple[Limit, ...] = ()
    """Between this exam and earlier ones, whichever is the poorer."""

    @property
    def dural(self) -> bool:
        return self.surface in (Surface.DURA, Surface.FALX)

    @property
    def shown(self) -> bool:
        return self.presence in (Presence.SEEN, Presence.FAINT)


@dataclass(frozen=True)
class TimePoint:
    key: int
    date: dt.date
    slice_mm: float
    observations: Mapping[int, Observation]
    partial: bool = False
    """Part of the brain lies outside the images."""
    limits: tuple[Limit, ...] = ()
    """Those that hold for the whole brain."""

    def of(self, lesion: int) -> Observation:
        return self.observations.get(lesion, Observation())


@dataclass(frozen=True)
class Treatment:
    therapy: Therapy
    date: dt.date
    lesion: int | None = None
    """None for the whole brain or the whole patient."""
    until: dt.date | None = None
    dose_gy: float | None = None
    fractions: int | None = None
    plan: str | None = None
    """The label of the plan that it was read from; None if a person entered it."""
    is_given: bool = True
    """False while only a plan speaks for it."""


@dataclass(frozen=True)
class Knowledge:
    """What people have entered, and plans have said. Images show none of it."""

    confirmed_lesions: frozenset[int] = frozenset()
    confirmed_progression: frozenset[int] = frozenset()
    baselines: frozenset[int] = frozenset()
    targets: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    steroids: Mapping[int, Steroids] = field(default_factory=dict)
    clinical: Mapping[int, ClinicalState] = field(default_factory=dict)
    treatments: tuple[Treatment, ...] = ()
    metastases: bool = False
    unplaced_radiotherapy: tuple[dt.date, ...] = ()
    """The dates of plans that may have treated any lesion."""


@dataclass(frozen=True)
class Sums:
    current: float
    baseline: float
    nadir: float


@dataclass(frozen=True)
class Response:
    diameter: Category
    volume: Category
    reason: str
    volume_reason: str
    unconfirmed: bool = False
    """A CR or PR that has not yet lasted four weeks."""
    progression_date: dt.date | None = None
    progression: tuple[Progression, ...] = ()
    target_category: Category | None = None
    non_target_category: Category | None = None
    limited_by: tuple[Cause, ...] = ()
    """The causes that kept the images from supporting the category that their outlines gave."""


@dataclass(frozen=True)
class Assessment:
    response: Response | None = None
    baseline_date: dt.date | None = None
    is_baseline: bool = False
    measurable_mm: int | None = None
    targets: tuple[int, ...] = ()
    new: tuple[int, ...] = ()
    equivocal: tuple[int, ...] = ()
    doubtful: tuple[int, ...] = ()
    """The lesions shown that neither the model nor a reader is sure of."""
    counted_mm: Mapping[int, float] = field(default_factory=dict)
    """The long axis that each target counts as in the sum."""
    diameters: Sums | None = None
    volumes: Sums | None = None
    earlier_progression: tuple[dt.date, ...] = ()
    notes: tuple[str, ...] = ()


def naming(lesions: Iterable[int]) -> str:
    """'lesion 2', or 'lesions 2, 3 and 5'."""
    *first, last = sorted(lesions)
    return f"lesions {', '.join(map(str, first))} and {last}" if first else f"lesion {last}"
