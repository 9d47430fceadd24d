"""Findings in words, the same wherever they are shown."""

from bmcad.rano.criteria import MODIFIED_MEASURABLE_MM
from bmcad.rano.model import Category, Presence, Surface, naming
from bmcad.reporting.words import number_of
from bmcad.tracking.findings import Findings, LesionFinding

DISCLAIMER = (
    "Automatic and unverified. For research use only: bmcad is not a medical device, and this is not a signed report."
)
SHORT_DISCLAIMER = "automatic, unverified, research use"
CATEGORY_NAMES = {
    Category.CR: "complete response",
    Category.PR: "partial response",
    Category.SD: "stable disease",
    Category.PD: "progressive disease",
    Category.NE: "not evaluable",
}

SURFACE_NAMES = {Surface.DURA: "on the dura", Surface.FALX: "on the falx", Surface.VENTRICLE: "at a ventricle"}


def count(findings: Findings) -> str:
    if not findings.shown:
        return "no enhancing lesion found"
    doubtful = sum(map(findings.is_doubtful, findings.shown))
    return number_of(len(findings.shown), "enhancing lesion") + (f", {doubtful} doubtful" if doubtful else "")


def headline(findings: Findings) -> str:
    return _verdict(findings) + ("; there may be earlier exams" if findings.may_have_earlier_exams else "")


def _verdict(findings: Findings) -> str:
    assessment, response = findings.assessment, findings.assessment.response
    equivocal = f"; equivocal {naming(assessment.equivocal)}" if assessment.equivocal else ""
    if response is None:
        lead = "Baseline" if assessment.is_baseline else "No comparison"
        new = f"; new {naming(assessment.new)}" if assessment.new else ""
        return f"{lead}: {count(findings)}{new}{equivocal}"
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
    return f"{criteria_name(findings)}: {response.diameter} ({words}{unconfirmed}{limited}){condition}{equivocal}"


def criteria_name(findings: Findings) -> str:
    return "Modified RANO-BM" if findings.assessment.measurable_mm == MODIFIED_MEASURABLE_MM else "RANO-BM"


def reasons(findings: Findings) -> list[str]:
    response = findings.assessment.response
    stated = [response.reason] if response else []
    if response and findings.assessment.volumes and not findings.assessment.is_baseline:
        stated.append(f"By volume: {response.volume}. {response.volume_reason}")
    return [*stated, *findings.quality, *findings.notes, *findings.assessment.notes]


def comparison(findings: Findings) -> list[str]:
    assessment, lines = findings.assessment, []
    if findings.previous_date:
        lines.append(f"Compared with the exam of {findings.previous_date}.")
    if assessment.baseline_date:
        which = "This exam is the baseline" if assessment.is_baseline else f"The baseline is {assessment.baseline_date}"
        lines.append(f"{which}; lesions are measurable from {assessment.measurable_mm} mm.")
    if assessment.earlier_progression:
        lines.append(f"Earlier PD: {', '.join(map(str, assessment.earlier_progression))}.")
    return [*lines, f"Analysed {findings.series}: {findings.why_this_series}."]


def caveats(findings: Findings) -> list[str]:
    entered = f"Entered by a reader: {'; '.join(findings.entered)}." if findings.entered else None
    return [
        entered or "Imaging only: steroids, clinical state and treatment are not known.",
        "Only enhancing masses in or on the brain are assessed: not leptomeningeal spread, the skull, haemorrhage "
        "or T2/FLAIR.",
        "The model cannot tell a metastasis from another enhancing tumour.",
        "In testing on coarse scans the model missed most metastases under 5 mm, and a fifth of the larger; "
        "on thin slices it is unmeasured. Finding none does not exclude them.",
    ]


def size(lesion: LesionFinding) -> str:
    if lesion.presence is Presence.MERGED:
        return f"merged into lesion {lesion.merged_into}"
    if lesion.outline is None:
        return "no longer seen" if lesion.presence is Presence.ABSENT else "could not be assessed"
    return f"{lesion.size.long_axis_mm:.1f} x {lesion.size.short_axis_mm:.1f} mm"


def change(lesion: LesionFinding) -> str:
    if lesion.previous is None:
        return ""
    before = lesion.previous.long_axis_mm
    return (
        f"{lesion.size.long_axis_mm - before:+.1f} mm from {before:.1f}" if lesion.outline else f"was {before:.1f} mm"
    )


def lesion_line(findings: Findings, lesion: LesionFinding) -> str:
    parts = [findings.look(lesion)] if findings.role(lesion) != "gone" else []
    if lesion.outline:
        parts += [
            lesion.outline.side,
            f"image {lesion.outline.image_number}",
            size(lesion),
            f"{lesion.size.volume_mm3:.0f} mm3",
        ]
    else:
        parts.append(size(lesion))
    parts += [SURFACE_NAMES[lesion.outline.surface]] if lesion.outline and lesion.outline.surface else []
    parts += [change(lesion)] if lesion.previous else []
    if lesion.outline and findings.is_doubtful(lesion):
        parts.append(f"confidence only {lesion.outline.confidence:.2f}")
    parts += ["faint, found on a second look"] if lesion.presence is Presence.FAINT else []
    parts += ["marked by a reader"] if lesion.outlined_by_reader else []
    parts += [f"also reported earlier as {naming(lesion.retired)}"] if lesion.retired else []
    return f"Lesion {lesion.number}: {', '.join(parts)}."
