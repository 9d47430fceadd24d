"""What a report says: the one record behind the SR, the picture, result.json and the console."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

from bmcad.rano.model import Assessment, Presence, Size, Surface

type Point = tuple[float, float, float]


@dataclass(frozen=True)
class Outline:
    """One outline in one exam, in that exam's patient coordinates."""

    size: Size
    centroid_lps_mm: Point
    covariance_mm2: tuple[Point, Point, Point]
    long_axis_lps_mm: tuple[Point, Point]
    short_axis_lps_mm: tuple[Point, Point]
    confidence: float
    kept: bool
    """False for a weak spot, which counts only where a lesion is already known."""
    image_number: int
    side: str
    surface: Surface | None = None


@dataclass(frozen=True)
class LesionFinding:
    number: int
    tracking_uid: str
    presence: Presence
    size: Size
    site_lps_mm: Point
    """Its centroid or, where it is not seen, its last known place in this exam's coordinates."""
    spot: Outline | None = None
    """Its outline; the largest, if it has split."""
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
    curve: tuple[tuple[dt.date, float], ...] = ()
    """The sum of target diameters at each exam since the baseline."""
    notes: tuple[str, ...] = ()
    entered: tuple[str, ...] = ()
    """What people have added that images cannot show."""
    metastases_established: bool = False

    @property
    def shown(self) -> list[LesionFinding]:
        return [lesion for lesion in self.lesions if lesion.spot]

    def role(self, lesion: LesionFinding) -> str:
        groups = {"new": self.assessment.new, "equivocal": self.assessment.equivocal, "target": self.assessment.targets}
        return next(
            (role for role, numbers in groups.items() if lesion.number in numbers),
            "gone" if lesion.presence is Presence.ABSENT else "non-target",
        )

    def as_result(self) -> dict[str, Any]:
        """The part of result.json that an analysed study fills."""
        assessment, response = self.assessment, self.assessment.response
        return {
            "series": self.series,
            "why_this_series": self.why_this_series,
            "model": self.model,
            "lesions": [
                {
                    "number": lesion.number,
                    "tracking_uid": lesion.tracking_uid,
                    "long_axis_mm": lesion.size.long_axis_mm,
                    "short_axis_mm": lesion.size.short_axis_mm,
                    "volume_mm3": lesion.size.volume_mm3,
                    "centroid_lps_mm": list(lesion.site_lps_mm),
                    "confidence": lesion.spot.confidence,
                    "role": self.role(lesion),
                    "second_look": lesion.presence is Presence.FAINT,
                    "side": lesion.spot.side,
                    "surface": lesion.spot.surface and lesion.spot.surface.value,
                    "image_number": lesion.spot.image_number,
                    "previous_long_axis_mm": lesion.previous.long_axis_mm if lesion.previous else None,
                }
                for lesion in self.lesions
                if lesion.spot
            ],
            "lesions_not_seen": [
                {"number": lesion.number, "tracking_uid": lesion.tracking_uid, "state": lesion.presence.value}
                for lesion in self.lesions
                if not lesion.spot
            ],
            "response": response
            and {
                "diameter": response.diameter.value,
                "volume": response.volume.value,
                "reason": response.reason,
                "volume_reason": response.volume_reason,
                "unconfirmed": response.unconfirmed,
                "progression_date": _iso(response.progression_date),
            },
            "baseline_date": _iso(assessment.baseline_date),
            "previous_date": _iso(self.previous_date),
            "sum_of_diameters_mm": assessment.diameters and vars(assessment.diameters),
            "sum_of_volumes_mm3": assessment.volumes and vars(assessment.volumes),
            "notes": [*self.notes, *assessment.notes],
        }


def _iso(date: dt.date | None) -> str | None:
    return date.isoformat() if date else None
