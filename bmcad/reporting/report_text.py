"""Findings and Impression, as a neuroradiologist dictates them: what matters most comes first."""

from collections.abc import Iterator, Sequence

from bmcad.rano.lesion_course import Change
from bmcad.rano.model import Therapy, naming
from bmcad.reporting import lesion_words, narrative
from bmcad.reporting.words import number_of, sentence
from bmcad.tracking.findings import Findings, LesionFinding

NAMED_IN_THE_IMPRESSION = 4
"""Of one kind of lesion."""
SHARED_FROM = 6
FOR_A_PERSON = "Automatic and unverified, for research use only."


def report_text(findings: Findings) -> str:
    numbered = [f"{number}. {line}" for number, line in enumerate(impression(findings), 1)]
    return "\n".join(["FINDINGS", *observations(findings), "", "IMPRESSION", *numbered, "", *limits(findings)])


def limits(findings: Findings) -> list[str]:
    of_the_exam, of_the_model = narrative.caveats(findings)
    return [of_the_exam, f"{FOR_A_PERSON} {of_the_model}"]


def observations(findings: Findings) -> list[str]:
    """A treatment that many lesions share is stated once, and again only for those that are worse."""
    by_treatment: dict[str, list[int]] = {}
    for lesion in findings.lesions:
        if lesion.treatments:
            by_treatment.setdefault(lesion_words.treatments(findings, lesion), []).append(lesion.number)
    shared = {words: numbers for words, numbers in by_treatment.items() if len(numbers) >= SHARED_FROM}
    worse = {lesion.number for lesions in narrative.worse(findings).values() for lesion in lesions}
    stated = {number for numbers in shared.values() for number in numbers} - worse
    return [
        " ".join(narrative.comparison(findings)),
        sentence(narrative.count(findings)),
        *(_about(findings, lesion, lesion.number in stated) for lesion in findings.by_urgency),
        *(sentence(f"{naming(numbers)}: {words}") for words, numbers in shared.items()),
        *findings.notes,
        *findings.assessment.notes,
    ]


def impression(findings: Findings) -> list[str]:
    response = findings.assessment.response
    verdict = " ".join([sentence(narrative.verdict(findings)), *([response.reason] if response else [])])
    return [
        *_worse(findings),
        verdict,
        *_the_rest(findings),
        *_on_treatment(findings),
        *findings.quality,
        *(["There may be earlier exams, which were not compared."] if findings.may_have_earlier_exams else []),
    ]


def _about(findings: Findings, lesion: LesionFinding, is_treatment_stated: bool) -> str:
    name = ", ".join(filter(None, [f"Lesion {lesion.number}", lesion_words.location_and_lobe(lesion)]))
    if lesion.outline is None:
        now = ", ".join(filter(None, [lesion_words.size(lesion), lesion_words.change(lesion)]))
    else:
        look, trend = findings.look(lesion), lesion_words.trend(lesion)
        kind = f"{look}, {trend}" if trend and look in ("target", "non-target") else look
        measures = f"{lesion_words.size(lesion)} ({lesion_words.volume(lesion)}; image {lesion.outline.image_number})"
        now = ", ".join([kind, measures, *lesion_words.remarks(findings, lesion)])
    sentences = [", ".join(_earlier_sizes(findings, lesion))]
    if (lesion.treatments or (lesion.outline and lesion.counts)) and not is_treatment_stated:
        sentences.append(lesion_words.treatments(findings, lesion))
    if dose := lesion.earlier_dose:
        unknown = ", and an unknown dose from other courses" if dose.is_partial else ""
        sentences.append(f"earlier radiotherapy put {dose.gy:g} Gy at this site{unknown}")
    return " ".join([f"{name}: {now}.", *map(sentence, filter(None, sentences))])


def _earlier_sizes(findings: Findings, lesion: LesionFinding) -> Iterator[str]:
    course, previous_mm = lesion.course, lesion.previous.long_axis_mm if lesion.previous else None
    if lesion.outline is None or course is None:
        return
    if previous_mm:
        yield f"previously {previous_mm:.1f} mm"
    if course.start_date < (findings.previous_date or course.start_date):
        is_at_treatment = any(one.date >= course.start_date for one in findings.past_treatments(lesion))
        yield f"{course.start_mm:.1f} mm {'at treatment' if is_at_treatment else f'on {course.start_date}'}"
    if course.nadir_mm not in (lesion.size.long_axis_mm, previous_mm, course.start_mm):
        yield f"smallest {course.nadir_mm:.1f} mm"


def _worse(findings: Findings) -> Iterator[str]:
    for kind, lesions in narrative.worse(findings).items():
        line = _group(f"{kind} enhancing lesion", lesions, with_nadir=kind == Change.GROWING)
        treated = (one for lesion in lesions for one in findings.past_treatments(lesion))
        if kind != Change.NEW and any(one.therapy is Therapy.RADIOTHERAPY for one in treated):
            line += " After radiotherapy this may be tumour or treatment effect."
        yield line


def _the_rest(findings: Findings) -> Iterator[str]:
    def looking(*looks: str) -> list[LesionFinding]:
        return [lesion for lesion in findings.by_urgency if findings.emphasis(lesion) in looks]

    known = [lesion for lesion in looking("target", "non-target") if lesion.outline]
    if at_baseline := [lesion for lesion in known if not lesion_words.trend(lesion)]:
        yield _group("enhancing lesion", at_baseline)
    if uncertain := [lesion for lesion in looking("equivocal", "doubtful") if lesion.outline]:
        yield _group("uncertain spot", uncertain)
    trends = lesion_words.UNCERTAIN, Change.SHRINKING, Change.STABLE
    groups = {trend: [one.number for one in known if lesion_words.trend(one) == trend] for trend in trends}
    groups["no longer seen"] = [lesion.number for lesion in findings.lesions if lesion.is_gone]
    if stated := [sentence(f"{words}: {naming(numbers)}") for words, numbers in groups.items() if numbers]:
        yield " ".join(stated)
    if bright := looking("not enhancing"):
        yield f"{_group('spot', bright)} As bright before contrast, as blood, fat or melanin is, and so not counted."


def _on_treatment(findings: Findings) -> Iterator[str]:
    if findings.untreated:
        yield sentence(f"{lesion_words.NO_TREATMENT}: {naming(lesion.number for lesion in findings.untreated)}")
    yield from narrative.plan_problems(findings)


def _group(noun: str, lesions: Sequence[LesionFinding], with_nadir: bool = False) -> str:
    def named(lesion: LesionFinding) -> str:
        nadir = f", from {lesion.course.nadir_mm:.1f}" if with_nadir and lesion.course else ""
        return f"{lesion_words.location(lesion)} (lesion {lesion.number}, {lesion.size.long_axis_mm:.1f} mm{nadir})"

    lead = noun if len(lesions) == 1 else number_of(len(lesions), noun)
    largest = ", the largest" if len(lesions) > NAMED_IN_THE_IMPRESSION else ""
    return sentence(f"{lead}{largest}: {', '.join(map(named, lesions[:NAMED_IN_THE_IMPRESSION]))}")
