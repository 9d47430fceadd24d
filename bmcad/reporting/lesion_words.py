"""One lesion in words: its place, size, course and treatment."""

import datetime as dt

from bmcad.imaging.places import Region
from bmcad.rano.lesion_course import Change
from bmcad.rano.model import Presence, Surface, Therapy, Treatment, naming
from bmcad.reporting.words import dosage, number_of
from bmcad.tracking.findings import Findings, LesionFinding

DAYS_PER_MONTH = 30.44
NO_TREATMENT = "no known treatment"
UNCERTAIN = "change uncertain"
SURFACE_NAMES = {Surface.DURA: "on the dura", Surface.FALX: "on the falx", Surface.VENTRICLE: "at a ventricle"}
LOBES = (Region.FRONTAL, Region.PARIETAL, Region.TEMPORAL, Region.OCCIPITAL)
REGION_NOUNS = {**{lobe: f"{lobe} lobe" for lobe in LOBES}, Region.DEEP: "deep cerebrum"}
REGION_ADJECTIVES = {Region.INSULA: "insular", Region.VENTRICLE: "ventricular", Region.CEREBELLUM: "cerebellar"}
UNPAIRED = ("third ventricle", "fourth ventricle")


def location(lesion: LesionFinding) -> str:
    """Such as 'left superior frontal gyrus'. Only the side is known where the exam has no map of places."""
    if lesion.place is None:
        return lesion.side
    name = lesion.place.name or REGION_NOUNS.get(lesion.place.region, lesion.place.region)
    if name in UNPAIRED:
        return name
    return f"{lesion.side} {name}" if lesion.side in ("left", "right") else f"{name} {lesion.side}"


def location_and_lobe(lesion: LesionFinding) -> str:
    words, region = location(lesion), lesion.place.region if lesion.place else None
    return f"{words} ({REGION_NOUNS[region]})" if region in LOBES and region not in words else words


def short_location(lesion: LesionFinding) -> str:
    """Such as 'left frontal'."""
    side = lesion.side if lesion.side in ("left", "right", "") else "midline"
    return f"{side} {REGION_ADJECTIVES.get(lesion.place.region, lesion.place.region)}" if lesion.place else side


def size(lesion: LesionFinding) -> str:
    if lesion.presence is Presence.MERGED:
        return f"merged into lesion {lesion.merged_into}"
    if lesion.outline is None:
        return "no longer seen" if lesion.presence is Presence.ABSENT else "could not be assessed"
    return f"{lesion.size.long_axis_mm:.1f} x {lesion.size.short_axis_mm:.1f} mm"


def volume(lesion: LesionFinding) -> str:
    millilitres = lesion.size.volume_mm3 / 1000
    return f"{millilitres:.{1 if millilitres >= 10 else 2 if millilitres >= 0.1 else 3}f} mL" if lesion.outline else ""


def change(lesion: LesionFinding) -> str:
    if lesion.previous is None:
        return ""
    before = lesion.previous.long_axis_mm
    if lesion.outline is None:
        return f"was {before:.1f} mm"
    return f"{lesion.size.long_axis_mm - before:+.1f} mm from {before:.1f}"


def trend(lesion: LesionFinding) -> str:
    """Its change, where that says more than its role does."""
    if lesion.course and lesion.course.is_uncertain:
        return UNCERTAIN
    return "" if lesion.change in (None, Change.BASELINE, Change.NEW) else str(lesion.change)


def treatment(one: Treatment) -> str:
    """Such as 'planned 20 Gy in 1 fraction on 2020-01-10'."""
    if one.therapy is Therapy.RESECTION:
        return f"resected on {one.date}"
    what = dosage(one.dose_gy, one.fractions) or "radiotherapy"
    where = " to the whole brain" if one.lesion is None else ""
    return f"{'given' if one.is_given else 'planned'} {what}{where} on {one.date}"


def treatment_state(lesion: LesionFinding) -> str:
    if not lesion.treatments:
        return NO_TREATMENT
    return "treated" if any(one.is_given for one in lesion.treatments) else "planned"


def months_between(earlier: dt.date, later: dt.date) -> float:
    return round((later - earlier).days / DAYS_PER_MONTH, 1)


def treatments(findings: Findings, lesion: LesionFinding) -> str:
    def with_interval(one: Treatment) -> str:
        if findings.date is None or one.date >= findings.date:
            return f"{treatment(one)}, after this exam"
        months, days = round(months_between(one.date, findings.date)), (findings.date - one.date).days
        interval = number_of(months, "month") if days > DAYS_PER_MONTH else number_of(days, "day")
        return f"{treatment(one)}, {interval} before this exam"

    return "; ".join(map(with_interval, lesion.treatments)) or NO_TREATMENT


def remarks(findings: Findings, lesion: LesionFinding) -> list[str]:
    outline, parts = lesion.outline, []
    if outline and outline.surface:
        parts.append(SURFACE_NAMES[outline.surface])
    if outline and outline.bright_before_contrast:
        parts.append("as bright before contrast")
    elif outline and findings.is_doubtful(lesion):
        parts.append(f"confidence only {outline.confidence:.2f}")
    if lesion.presence is Presence.FAINT:
        parts.append("faint, found on a second look")
    if lesion.outlined_by_reader:
        parts.append("measured by a reader" if outline and outline.axes_by_reader else "marked by a reader")
    if lesion.retired:
        parts.append(f"also reported earlier as {naming(lesion.retired)}")
    return parts


def lesion_line(findings: Findings, lesion: LesionFinding) -> str:
    parts = [
        findings.look(lesion) if findings.role(lesion) != "gone" else "",
        location(lesion),
        f"image {lesion.outline.image_number}" if lesion.outline else "",
        size(lesion),
        f"{lesion.size.volume_mm3:.0f} mm3" if lesion.outline else "",
        trend(lesion),
        change(lesion),
        *remarks(findings, lesion),
        "; ".join(map(treatment, lesion.treatments)),
    ]
    return f"Lesion {lesion.number}: {', '.join(filter(None, parts))}."
