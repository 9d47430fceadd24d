"""What a series' header says it is. The pixels have the last word."""

import re
from collections.abc import Sequence

from pydicom import Dataset

from bmcad.config import SeriesRule
from bmcad.dicom.header import item, number, text, values
from bmcad.dicom.series_words import DERIVED, FLAIR, LOCALIZER, T1, Reading, Verdict, read_description, words_of

T1_ECHO_MS = 45
T1_REPETITION_MS = 5500
SPIN_ECHO_T1_REPETITION_MS = 1500
GRADIENT_ECHO_MS = 8
"""Each is the longest that such a sequence has."""
SHORT_REPETITION_MS = 1000
FLAIR_INVERSION_MS = 1400
"""The shortest that a FLAIR has."""
NO_AGENT = re.compile(r"[\W0]*|no(ne)?|n/?a|nativ\w*|without.*|kein\w*|false")
NOT_ANATOMY = re.compile(r"^SUB|SUBTRACT|MIP|^LOCALIZER$|^ADC$|^DIFFUSION$|^PERFUSION$|^MOSAIC$|MAP$")
REFORMATTED = re.compile("MPR|REFORMAT|PROJECTION|RESAMPLED")
CORRECTED = {"DIS2D", "DIS3D"}
"""Siemens: corrected for the gradients' distortion. `ND` is the twin that is not."""
DIXON_PARTS = {"W", "WATER", "IP", "IN_PHASE"}


def classify(header: Dataset, rules: Sequence[SeriesRule] = ()) -> Reading:
    description = text(header, "SeriesDescription") or text(header, "ProtocolName")
    for place, rule in enumerate(rules, 1):
        if re.search(rule.description.pattern, description, re.IGNORECASE):
            verdict = Verdict.POST if rule.verdict == "post-contrast" else Verdict.OTHER
            return Reading(verdict, f"the site's series rule {place} says {rule.verdict}")
    if problem := wrong_kind(header):
        return Reading(Verdict.OTHER, problem)
    if _is_flair(header, words_of(description)):
        return Reading(Verdict.FLAIR, "it is a FLAIR")
    if problem := _wrong_timing(header):
        return Reading(Verdict.OTHER, problem)
    has_short_echo = 0 < (number(header, "EchoTime") or 0) <= GRADIENT_ECHO_MS
    reading = read_description(description, has_short_echo or 0 < _repetition_ms(header) < SHORT_REPETITION_MS)
    if reading and not (reading.is_likely and reading.verdict is Verdict.UNDECIDED):
        return reading
    agent = text(header, "ContrastBolusAgent").lower()
    if not NO_AGENT.fullmatch(agent) or values(header, "ContrastBolusAgentSequence"):
        # Some scanners copy the agent into every series of the exam, so this does not decide it.
        return Reading(Verdict.UNDECIDED, "its header names a contrast agent")
    return reading or Reading(Verdict.UNDECIDED, "it is not labelled as before or after contrast")


def image_type(header: Dataset) -> list[str]:
    return text(header, "ImageType").upper().split()


def wrong_kind(header: Dataset) -> str | None:
    if any(map(NOT_ANATOMY.search, image_type(header))):
        return "its image type is a localizer, a subtraction, a projection or a map"
    if text(header, "PhotometricInterpretation") not in ("MONOCHROME2", "MONOCHROME1", ""):
        return "it is not an ordinary grey image"
    if "EP" in text(header, "ScanningSequence").split():
        return "it is echo-planar"
    return None


def is_original(header: Dataset) -> bool:
    """On the slices that were acquired. A scanner calls corrected and Dixon images derived, though they are."""
    kinds = image_type(header)
    if any(map(REFORMATTED.search, kinds)):
        return False
    return "DERIVED" not in kinds[:1] or not (CORRECTED | DIXON_PARTS).isdisjoint(kinds)


def corrected_dimensions(header: Dataset) -> int:
    """In how many dimensions distortion is corrected. Most scanners correct two, and do not say so."""
    kinds = image_type(header)
    if "DIS3D" in kinds:
        return 3
    says_none = "ND" in kinds or text(header, "SeriesDescription").endswith("_ND")
    return 0 if says_none and "DIS2D" not in kinds else 2


def _is_flair(header: Dataset, words: str) -> bool:
    """A "T1 FLAIR" is a T1: its echo is short."""
    if DERIVED.search(words) or LOCALIZER.search(words):
        return False
    inversion_ms, echo_ms = (number(header, keyword) or 0 for keyword in ("InversionTime", "EchoTime"))
    if inversion_ms > FLAIR_INVERSION_MS and echo_ms > T1_ECHO_MS:
        return True
    return bool(FLAIR.search(words)) and not T1.search(words) and not 0 < echo_ms <= T1_ECHO_MS


def _repetition_ms(header: Dataset) -> float:
    timing = item(item(header, "SharedFunctionalGroupsSequence"), "MRTimingAndRelatedParametersSequence") or header
    return number(timing, "RepetitionTime") or 0


def _wrong_timing(header: Dataset) -> str | None:
    repetition_ms, echo_ms = _repetition_ms(header), number(header, "EchoTime") or 0
    inverted = number(header, "InversionTime") or re.search(
        "IR|MP|GR", text(header, "ScanningSequence") + text(header, "SequenceVariant")
    )
    is_proton_density = repetition_ms > SPIN_ECHO_T1_REPETITION_MS and echo_ms > GRADIENT_ECHO_MS and not inverted
    if echo_ms > T1_ECHO_MS or repetition_ms > T1_REPETITION_MS or is_proton_density:
        return f"its timing (TR {repetition_ms:g} ms, TE {echo_ms:g} ms) is not T1-weighted"
    return None
