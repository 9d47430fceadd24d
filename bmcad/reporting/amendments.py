"""How a report differs from an earlier one on the same exam, in words. With no difference there is no amendment.

Only the statements that are listed here count, so new wording, a new key or another lesion number amends nothing.
A key that the earlier report lacks is passed over.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from bmcad.rano.model import naming
from bmcad.reporting.words import dosage
from bmcad.storage.reports import Subject

type Result = dict[str, Any]
"""As result.json, or one of its lesions."""
type Statements = Mapping[str, tuple[str, Callable[[Any], str]]]
"""By key: what it is called, and how to put its value."""

SAME_PLACE_MM = 2


def _plain(value: object) -> str:
    return "none" if value is None else str(value)


def _in(unit: str) -> Callable[[float | None], str]:
    return lambda value: "none" if value is None else f"{value:g} {unit}"


def _sums_in(unit: str) -> Callable[[Any], str]:
    words = "{current:g} {unit} (baseline {baseline:g}, nadir {nadir:g})"
    return lambda sums: words.format(unit=unit, **sums) if sums else "none"


def _either(if_true: str, if_false: str) -> Callable[[bool], str]:
    return lambda value: if_true if value else if_false


def _listed(values: list[str]) -> str:
    return ", ".join(values) or "none"


OF_RESPONSE: Statements = {
    "diameter": ("The category", _plain),
    "volume": ("The category by volume", _plain),
}
OF_THE_SAME_CATEGORY: Statements = {
    "unconfirmed": ("The response", _either("unconfirmed", "confirmed")),
    "progression_date": ("The date of progression", _plain),
}
OF_EXAM: Statements = {
    "baseline_date": ("The baseline", _plain),
    "previous_date": ("The exam that it is compared with", _plain),
    "sum_of_diameters_mm": ("The sum of diameters", _sums_in("mm")),
    "sum_of_volumes_mm3": ("The sum of volumes", _sums_in("mm3")),
    "measurable_mm": ("The least measurable size", _in("mm")),
    "earlier_progression": ("Earlier PD", _listed),
    "entered": ("What readers entered", _listed),
    "plans_in_doubt": ("The list of plans that may have treated other lesions", _listed),
    "metastases_established": ("The diagnosis", _either("metastases", "not established")),
    "may_have_earlier_exams": ("The list of earlier exams", _either("perhaps incomplete", "not in doubt")),
}
OF_LESION: Statements = {
    "role": ("role", _plain),
    "long_axis_mm": ("long axis", _in("mm")),
    "short_axis_mm": ("short axis", _in("mm")),
    "volume_mm3": ("volume", _in("mm3")),
    "previous_long_axis_mm": ("previous long axis", _in("mm")),
    "doubtful": ("certainty", _either("doubtful", "established")),
    "second_look": ("enhancement", _either("faint", "clear")),
    "change": ("course", _plain),
    "bright_before_contrast": ("brightness before contrast", _either("as great", "less or unknown")),
    "past_treatments": ("treatment", _listed),
    "earlier_dose_gy": ("earlier dose", _in("Gy")),
    "earlier_dose_is_partial": ("sum of earlier doses", _either("incomplete", "not in doubt")),
    "surface": ("contact with a surface", _plain),
}


def changes(before: Result, subject_before: Subject | None, now: Result, subject: Subject) -> list[str]:
    """A sentence for each, the category first."""
    return [*_in_findings(_as_compared(before), _as_compared(now)), *_in_subject(subject_before, subject)]


def _as_compared(result: Result) -> Result:
    """A treatment after the exam amends nothing; nor does a pre-contrast T1 in which a lesion is dark."""
    if "plans" not in result:
        return result

    def before_the_exam(dated: list[Result]) -> list[Result]:
        return [one for one in dated if (one["date"] or "") < (result["study_date"] or "")]

    def put(one: Result) -> str:
        return f"{one['status']} {dosage(one['dose_gy'], one['fractions']) or one['kind']} on {one['date']}"

    lesions = [
        one
        | {
            "past_treatments": [put(treatment) for treatment in before_the_exam(one["treatments"])],
            "bright_before_contrast": bool(one["bright_before_contrast"]),
        }
        for one in result["lesions"]
    ]
    in_doubt = [plan["label"] for plan in before_the_exam(result["plans"]) if plan["problem"]]
    return result | {"lesions": lesions, "plans_in_doubt": in_doubt}


def _in_subject(before: Subject | None, now: Subject) -> Iterator[str]:
    if before is None:
        yield "The study was sent again."
        return
    if before.study != now.study:
        yield "The details of the patient or the study were corrected."
    if before.fingerprint and now.fingerprint and before.fingerprint != now.fingerprint:
        yield "Other images were analysed."


def _in_findings(before: Result, now: Result) -> Iterator[str]:
    if before["reason"] or now["reason"]:
        if not now["reason"]:
            yield "The study has now been analysed."
        elif not before["reason"]:
            yield "Its findings are withdrawn."
        elif before["reason"] != now["reason"]:
            yield "The reason why it was not analysed has changed."
        return
    no_response = dict.fromkeys(OF_RESPONSE)
    response_before, response = before["response"] or no_response, now["response"] or no_response
    yield from _differences(response_before, response, OF_RESPONSE)
    if response_before["diameter"] == response["diameter"]:
        yield from _differences(response_before, response, OF_THE_SAME_CATEGORY)
    yield from _in_lesions(before["lesions"], now["lesions"])
    yield from _in_lesions_not_seen(before["lesions_not_seen"], now["lesions_not_seen"])
    yield from _differences(before, now, OF_EXAM)


def _differences(before: Result, now: Result, statements: Statements, lead: str = "") -> Iterator[str]:
    for key, (name, put) in statements.items():
        if key in before and before[key] != now[key]:
            yield f"{lead}{name} was {put(before[key])}, and is now {put(now[key])}."


def _in_lesions(before: list[Result], now: list[Result]) -> Iterator[str]:
    unpaired, added = list(before), []
    for lesion in now:
        same_identity = (one for one in unpaired if one["tracking_uid"] == lesion["tracking_uid"])
        same_place = (one for one in unpaired if _apart_mm(one, lesion) == 0)
        if (earlier := next(same_place, None) or next(same_identity, None)) is None:
            added.append(lesion["number"])
            continue
        unpaired.remove(earlier)
        yield from _differences(earlier, lesion, OF_LESION, lead=f"Lesion {lesion['number']}'s ")
        if _apart_mm(earlier, lesion) > SAME_PLACE_MM:
            yield f"Lesion {lesion['number']}'s centre has moved by {_apart_mm(earlier, lesion):.0f} mm."
    if added:
        yield f"Added: {naming(added)}."
    if unpaired:
        yield f"Removed: {naming(one['number'] for one in unpaired)}."


def _in_lesions_not_seen(before: list[Result], now: list[Result]) -> Iterator[str]:
    def put(lesions: list[Result]) -> str:
        return _listed([f"lesion {one['number']} ({one['state']})" for one in lesions])

    if Counter(one["state"] for one in before) != Counter(one["state"] for one in now):
        yield f"The list of lesions not seen was {put(before)}, and is now {put(now)}."


def _apart_mm(one: Result, other: Result) -> float:
    return math.dist(one["centroid_lps_mm"], other["centroid_lps_mm"])
