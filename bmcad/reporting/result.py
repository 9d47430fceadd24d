"""An exam's result: what result.json holds, and what the Python API returns."""

import datetime as dt
from dataclasses import dataclass, field, replace
from typing import Any

from bmcad.imaging.places import Region
from bmcad.rano.lesion_course import Change
from bmcad.rano.model import Category, Presence, Sums, Surface, Therapy
from bmcad.reporting import narrative
from bmcad.reporting.lesion_words import location, months_between
from bmcad.reporting.report_text import report_text
from bmcad.storage.encoding import to_json
from bmcad.storage.states import ExamStatus
from bmcad.tracking.course import Course
from bmcad.tracking.decisions import PlanStatus
from bmcad.tracking.exam_facts import Role
from bmcad.tracking.findings import Findings, LesionFinding, PlanFinding
from bmcad.tracking.history import Exam


@dataclass(frozen=True)
class TreatmentResult:
    kind: Therapy
    date: dt.date
    dose_gy: float | None
    fractions: int | None
    status: PlanStatus
    """`planned` while only a plan speaks for it; else `given`."""
    plan: str | None
    """Its label; None where a person entered the treatment."""
    whole_brain: bool


@dataclass(frozen=True)
class SizeAtDate:
    date: dt.date
    long_axis_mm: float


@dataclass(frozen=True)
class LesionResult:
    """A lesion that this exam shows."""

    number: int
    tracking_uid: str
    long_axis_mm: float
    short_axis_mm: float
    volume_mm3: float
    centroid_lps_mm: list[float]
    confidence: float
    role: str
    """`target`, `non-target`, `new`, `equivocal` or `not enhancing`."""
    doubtful: bool
    counted_mm: float | None
    """What a target adds to the sum of diameters."""
    second_look: bool
    side: str
    surface: Surface | None
    image_number: int
    previous_long_axis_mm: float | None
    region: Region | None
    location: str
    change: Change | None
    change_is_uncertain: bool
    start_mm: float | None
    """The long axis at its latest treatment; else when it was first seen, or came back."""
    nadir_mm: float | None
    curve: list[SizeAtDate]
    treatments: list[TreatmentResult]
    months_since_treatment: float | None
    earlier_dose_gy: float | None
    """At the site of a new lesion."""
    earlier_dose_is_partial: bool
    bright_before_contrast: bool | None


@dataclass(frozen=True)
class LesionNotSeen:
    number: int
    tracking_uid: str
    state: Presence
    location: str
    treatments: list[TreatmentResult]


@dataclass(frozen=True)
class ResponseResult:
    diameter: Category
    volume: Category
    reason: str
    volume_reason: str
    unconfirmed: bool
    progression_date: dt.date | None


@dataclass(frozen=True)
class OtherSeries:
    role: Role
    series_uid: str
    series: str


@dataclass(frozen=True)
class ExamResult:
    """Only where `status` is `analyzed` does an empty `lesions` mean that none was found."""

    patient_id: str
    study_uid: str
    study_date: dt.date | None
    status: ExamStatus
    reason: str | None
    """Why it was not analysed."""
    headline: str | None = None
    report_text: str | None = None
    response: ResponseResult | None = None
    lesions: list[LesionResult] = field(default_factory=list)
    lesions_not_seen: list[LesionNotSeen] = field(default_factory=list)
    untreated: list[int] = field(default_factory=list)
    """The numbers of the lesions with no known treatment."""
    plans: list[PlanFinding] = field(default_factory=list)
    sum_of_diameters_mm: Sums | None = None
    sum_of_volumes_mm3: Sums | None = None
    measurable_mm: int | None = None
    baseline_date: dt.date | None = None
    previous_date: dt.date | None = None
    earlier_progression: list[dt.date] = field(default_factory=list)
    entered: list[str] = field(default_factory=list)
    metastases_established: bool = False
    may_have_earlier_exams: bool = False
    series_uid: str | None = None
    series: str | None = None
    why_this_series: str | None = None
    other_series: list[OtherSeries] = field(default_factory=list)
    model: str | None = None
    quality: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    disclaimer: str = narrative.DISCLAIMER

    def to_dict(self) -> dict[str, Any]:
        """As result.json holds it."""
        return to_json(self)


def result_of(exam: Exam, course: Course) -> ExamResult:
    result = ExamResult(exam.external_id, exam.study_uid, exam.date, ExamStatus(exam.status), exam.reason)
    if exam.facts is None:
        return result
    findings = course.findings[exam.id]
    assessment = findings.assessment
    return replace(
        result,
        headline=narrative.headline(findings),
        response=_response(findings),
        lesions=[_lesion(findings, lesion) for lesion in findings.shown],
        lesions_not_seen=[
            LesionNotSeen(one.number, one.tracking_uid, one.presence, location(one), _treatments(one))
            for one in findings.lesions
            if not one.outline
        ],
        report_text=report_text(findings),
        untreated=[lesion.number for lesion in findings.untreated],
        plans=list(findings.plans),
        sum_of_diameters_mm=assessment.diameters,
        sum_of_volumes_mm3=assessment.volumes,
        measurable_mm=assessment.measurable_mm,
        baseline_date=assessment.baseline_date,
        previous_date=findings.previous_date,
        earlier_progression=list(assessment.earlier_progression),
        entered=list(findings.entered),
        metastases_established=findings.metastases_established,
        may_have_earlier_exams=findings.may_have_earlier_exams,
        series_uid=exam.facts.series_uid,
        series=findings.series,
        why_this_series=findings.why_this_series,
        other_series=[OtherSeries(one.role, one.series_uid, one.label) for one in exam.facts.aligned_series],
        model=findings.model,
        quality=list(findings.quality),
        notes=[*findings.notes, *assessment.notes, *narrative.plan_problems(findings)],
        caveats=narrative.caveats(findings),
    )


def _response(findings: Findings) -> ResponseResult | None:
    response = findings.assessment.response
    if response is None:
        return None
    return ResponseResult(
        diameter=response.diameter,
        volume=response.volume,
        reason=response.reason,
        volume_reason=response.volume_reason,
        unconfirmed=response.unconfirmed,
        progression_date=response.progression_date,
    )


def _lesion(findings: Findings, lesion: LesionFinding) -> LesionResult:
    assert lesion.outline
    course, past, dose = lesion.course, findings.past_treatments(lesion), lesion.earlier_dose
    return LesionResult(
        number=lesion.number,
        tracking_uid=lesion.tracking_uid,
        long_axis_mm=lesion.size.long_axis_mm,
        short_axis_mm=lesion.size.short_axis_mm,
        volume_mm3=lesion.size.volume_mm3,
        centroid_lps_mm=list(lesion.site_lps_mm),
        confidence=lesion.outline.confidence,
        role=findings.role(lesion),
        doubtful=findings.is_doubtful(lesion),
        counted_mm=findings.assessment.counted_mm.get(lesion.number),
        second_look=lesion.presence is Presence.FAINT,
        side=lesion.side,
        surface=lesion.outline.surface,
        image_number=lesion.outline.image_number,
        previous_long_axis_mm=lesion.previous.long_axis_mm if lesion.previous else None,
        region=lesion.place.region if lesion.place else None,
        location=location(lesion),
        change=lesion.change,
        change_is_uncertain=bool(course and course.is_uncertain),
        start_mm=course.start_mm if course else None,
        nadir_mm=course.nadir_mm if course else None,
        curve=[SizeAtDate(*one) for one in course.curve] if course else [],
        treatments=_treatments(lesion),
        months_since_treatment=months_between(past[-1].date, findings.date) if past and findings.date else None,
        earlier_dose_gy=dose.gy if dose else None,
        earlier_dose_is_partial=bool(dose and dose.is_partial),
        bright_before_contrast=lesion.outline.bright_before_contrast,
    )


def _treatments(lesion: LesionFinding) -> list[TreatmentResult]:
    return [
        TreatmentResult(
            kind=one.therapy,
            date=one.date,
            dose_gy=one.dose_gy,
            fractions=one.fractions,
            status=PlanStatus.GIVEN if one.is_given else PlanStatus.PLANNED,
            plan=one.plan,
            whole_brain=one.lesion is None and one.therapy is Therapy.RADIOTHERAPY,
        )
        for one in lesion.treatments
    ]
