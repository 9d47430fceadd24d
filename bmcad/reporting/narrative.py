"""Findings in words, the same wherever they are shown."""

from itertools import groupby

from bmcad.dicom.header import Study
from bmcad.rano.criteria import MODIFIED_MEASURABLE_MM
from bmcad.rano.lesion_course import Change
from bmcad.rano.model import Category, naming
from bmcad.reporting.lesion_words import short_location
from bmcad.reporting.words import number_of, person
from bmcad.tracking.exam_facts import GIVEN_OUTLINES
from bmcad.tracking.findings import Findings, LesionFinding

DISCLAIMER = (
    "Automatic and unverified. For research use only: bmcad is not a medical device, and this is not a signed report."
)
SHORT_DISCLAIMER = "automatic, unverified, research use"
NOT_ASSESSED = "Not assessed: leptomeningeal spread, the skull, haemorrhage, T2/FLAIR."
MEASURED_MISSES = {"default 84eac546": "in testing it missed most metastases under 5 mm and a fifth of the larger"}
"""By a model's name, which changes with its weights and its threshold. The figures are in docs/model.md."""
CATEGORY_NAMES = {
    Category.CR: "complete response",
    Category.PR: "partial response",
    Category.SD: "stable disease",
    Category.PD: "progressive disease",
    Category.NE: "not evaluable",
}

PLACES_IN_A_HEADLINE, NUMBERS_IN_A_HEADLINE = 2, 8
"""For each kind of lesion that is worse."""


def patient_line(study: Study) -> str:
    name = person(study.patient_name)
    born = f", born {study.identity.birth_date}" if study.identity.birth_date else ""
    return f"{name}, ID {study.identity.patient_id or 'none'}{born}. Exam of {study.date or 'unknown date'}"


def count(findings: Findings) -> str:
    enhancing = [lesion for lesion in findings.shown if lesion.counts]
    if not enhancing:
        return "no enhancing lesion found"
    doubtful = sum(map(findings.is_doubtful, enhancing))
    return number_of(len(enhancing), "enhancing lesion") + (f", {doubtful} doubtful" if doubtful else "")


def worse(findings: Findings) -> dict[str, list[LesionFinding]]:
    """The new, reappeared and growing lesions, where there are any."""
    by_kind = groupby(findings.by_urgency, findings.emphasis)
    return {kind: list(lesions) for kind, lesions in by_kind if kind in Change and Change(kind).is_worse}


def headline(findings: Findings) -> str:
    parts = [verdict(findings), *(_named(kind, lesions) for kind, lesions in worse(findings).items())]
    if findings.assessment.equivocal:
        parts.append(f"equivocal {naming(findings.assessment.equivocal)}")
    if bright := [one.number for one in findings.shown if not (one.counts or one.previous_outline_keys)]:
        parts.append(f"{naming(bright)} as bright before contrast, and not counted")
    if findings.may_have_earlier_exams:
        parts.append("there may be earlier exams")
    return "; ".join(parts)


def _named(kind: str, lesions: list[LesionFinding]) -> str:
    if len(lesions) > NUMBERS_IN_A_HEADLINE:
        return number_of(len(lesions), f"{kind} lesion")
    places = ", ".join(short_location(lesion) for lesion in sorted(lesions, key=lambda lesion: lesion.number))
    where = f" ({places})" if places and len(lesions) <= PLACES_IN_A_HEADLINE else ""
    return f"{kind} {naming(lesion.number for lesion in lesions)}{where}"


def verdict(findings: Findings) -> str:
    assessment, response = findings.assessment, findings.assessment.response
    if response is None:
        return f"{'Baseline' if assessment.is_baseline else 'No comparison'}: {count(findings)}"
    words = (
        "non-CR/non-PD"
        if response.diameter is Category.SD and response.target_category is None
        else CATEGORY_NAMES[response.diameter]
    )
    limited = f": {', '.join(response.limited_by)}" if response.limited_by else ""
    unconfirmed = ", unconfirmed" if response.unconfirmed else ""
    condition = (
        "" if findings.metastases_established or response.diameter is Category.NE else ", if these are metastases"
    )
    return f"{criteria_name(findings)}: {response.diameter} ({words}{unconfirmed}{limited}){condition}"


def criteria_name(findings: Findings) -> str:
    return "Modified RANO-BM" if findings.assessment.measurable_mm == MODIFIED_MEASURABLE_MM else "RANO-BM"


def reasons(findings: Findings) -> list[str]:
    response = findings.assessment.response
    stated = [response.reason] if response else []
    if response and findings.assessment.volumes and not findings.assessment.is_baseline:
        stated.append(f"By volume: {response.volume}. {response.volume_reason}")
    return [*stated, *findings.quality, *findings.notes, *findings.assessment.notes, *plan_problems(findings)]


def plan_problems(findings: Findings) -> list[str]:
    return [
        f"The radiotherapy plan {plan.label!r} of {plan.date or 'unknown date'} may have treated lesions "
        f"that are not marked as treated: {plan.problem}."
        for plan in findings.plans
        if plan.problem
    ]


def comparison(findings: Findings) -> list[str]:
    assessment, lines = findings.assessment, []
    if findings.previous_date:
        lines.append(f"Compared with the exam of {findings.previous_date}.")
    if assessment.baseline_date:
        which = "This exam is the baseline" if assessment.is_baseline else f"The baseline is {assessment.baseline_date}"
        lines.append(f"{which}; lesions are measurable from {assessment.measurable_mm} mm.")
    if assessment.earlier_progression:
        lines.append(f"Earlier PD: {', '.join(map(str, assessment.earlier_progression))}.")
    return [*lines, f"Analysed {findings.series}."]


def caveats(findings: Findings) -> list[str]:
    """Two lines: on the exam, and on the model."""
    return [f"{_what_was_entered(findings)} {NOT_ASSESSED}", on_the_model(findings.model)]


def _what_was_entered(findings: Findings) -> str:
    if not findings.entered:
        return "Imaging only: steroids and clinical state are not known."
    unknown = f" Not known: {', '.join(findings.not_entered)}." if findings.not_entered else ""
    return f"Entered by a reader: {'; '.join(findings.entered)}.{unknown}"


def on_the_model(model: str) -> str:
    if model == GIVEN_OUTLINES:
        return "The outlines were given, and no model looked for other lesions."
    misses = MEASURED_MISSES.get(model, "it may miss metastases, above all small ones")
    return f"The model cannot tell a metastasis from another enhancing tumour, and {misses}."
