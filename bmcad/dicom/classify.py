"""What a series' header says it is. The pixels have the last word."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from pydicom import Dataset

from bmcad.config import SeriesRule
from bmcad.dicom.header import item, number, text, values

T1_ECHO_MS = 45
T1_REPETITION_MS = 5500
SPIN_ECHO_T1_REPETITION_MS = 1500
GRADIENT_ECHO_MS = 8
"""Each is the longest that such a sequence has."""
FLAIR_INVERSION_MS = 1400
"""The shortest that a FLAIR has."""


class Verdict(StrEnum):
    POST = "post-contrast T1"
    PRE = "pre-contrast T1"
    UNDECIDED = "undecided"
    FLAIR = "FLAIR"
    OTHER = "other"


@dataclass(frozen=True)
class Reading:
    verdict: Verdict
    reason: str
    diagnostic: bool = True
    """False for a localizer, a subtraction or a map, whatever its weighting."""

    @property
    def is_candidate(self) -> bool:
        return self.diagnostic and self.verdict in (Verdict.POST, Verdict.UNDECIDED)

    @property
    def may_have_a_role(self) -> bool:
        return self.diagnostic and self.verdict is not Verdict.OTHER


FAST_SPIN_ECHO = Reading(Verdict.OTHER, "its description names a fast spin echo and not T1")


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


def _word(pattern: str) -> str:
    return rf"(?<![a-z])(?:{pattern})(?![a-z])"


SCOUT = _any("scout", "locali[sz]", "survey", r"3[ -]?pl", "smartbrain", "calib", _word("loc|cal|ref"))
DERIVED = _any("subtr", "t1 ?map", "mapping", "quantit", _word("sub|subs|mip|minip|mra|mrv|tof|vrt|map"), "angio")
OTHER_SEQUENCE = _any(
    "diff", "dwi", "dti", "adc", "trace", "tensor", "perf", "ep2d", "ciss", "fiesta", "bold", "fmri", "swan", "stir",
    _word("swi|epi|dce|dsc|asl|pwi|ttp|cbv|cbf|mtt|fa|dir|mrs|svs|csi"),
)  # fmt: skip
T1 = _any(r"t1(?!\d\d)", "mp.?rage", "spgr", "bravo", "tfe", "vibe", "tfl3d", "thrive", _word("mpr ?age|rage"))
FLAIR = _any("flair", "dark.?fluid", "da-fl")
NOT_T1 = _any("t2", "flair", "dark.?fluid", "grase", "hemo", r"(?<![a-z])pd")
PRE = _any(
    r"pre(?!.?op|c[^o]|[abdeh-z])", "non.?con", "no.?(con|gad|gd)", "nativ", "unenh",
    _word("without|wo|w/o|ohne|sans|sin|senza|plain"),
    r"(?<![a-z0-9])-c(?![a-z])", r"(?<![a-z])c-(?![a-z0-9])",
)  # fmt: skip
POST = _any(
    r"post(?!.?op|er|.?fossa|.?proc)", "gad", r"gd(?![a-z])", r"(?<![a-z])gd",
    r"\+ ?(c|k)(?![a-z])", r"(?<![a-z])c ?\+",
    _word("c|km|ce|pg|mdc|contrast|enhanced"), r"(?<![a-z])w/(?!o)",
    r"(cor|sag|tra|ax)c$",
)  # fmt: skip
# These name the whole protocol, not the series.
PROTOCOL = _any(
    r"(?<![a-z])(wo|w/o|without)\W*(and\W*)?(with|w/?)(?![a-z])",
    r"(?<![a-z])(with|w)\W*(and\W*)?(without|wo|w/o)(?![a-z])(\W*contrast)?",
    r"pre\W*(and\W*)?post",
)
NOT_DIAGNOSTIC = [
    (SCOUT, "a localizer"),
    (DERIVED, "a subtraction, a projection, a map or angiography"),
    (OTHER_SEQUENCE, "another sequence"),
]
NO_AGENT = re.compile(r"[\W0]*|no(ne)?|n/?a|nativ\w*|without.*|kein\w*|false")


def read_description(description: str) -> Reading | None:
    """None where the words say nothing."""
    words = PROTOCOL.sub(" ", description.lower().replace("_", " ").strip())
    reading = _weighting(words)
    for pattern, kind in NOT_DIAGNOSTIC:
        if pattern.search(words):
            return Reading(
                reading.verdict if reading and T1.search(words) else Verdict.OTHER,
                f"its description names {kind}",
                False,
            )
    return reading


def _weighting(words: str) -> Reading | None:
    is_t1 = T1.search(words)
    if NOT_T1.search(words) and not is_t1:
        return Reading(Verdict.OTHER, "its description names another sequence")
    pre, post = PRE.search(words), POST.search(words)
    if pre and not (post and post[0] == "post" and post.start() > pre.start()):
        return Reading(Verdict.PRE, "its description says before contrast")
    if post:
        return Reading(Verdict.POST, "its description says after contrast")
    if is_t1:
        return Reading(Verdict.UNDECIDED, "its description says T1, and nothing of contrast")
    return FAST_SPIN_ECHO if re.search("[ft]se(?![a-z])", words) else None


def classify(header: Dataset, rules: Sequence[SeriesRule] = ()) -> Reading:
    description = text(header, "SeriesDescription") or text(header, "ProtocolName")
    for place, rule in enumerate(rules, 1):
        if re.search(rule.description.pattern, description, re.IGNORECASE):
            verdict = Verdict.POST if rule.verdict == "post-contrast" else Verdict.OTHER
            return Reading(verdict, f"the site's series rule {place} says {rule.verdict}")
    reading = read_description(description)
    problem = _wrong_kind(header)
    if not problem and (reading is None or reading.diagnostic) and _is_flair(header, description.lower()):
        return Reading(Verdict.FLAIR, "it is a FLAIR")
    if problem := problem or _wrong_timing(header):
        return Reading(Verdict.OTHER, problem)
    if reading is FAST_SPIN_ECHO and 0 < (number(header, "RepetitionTime") or 0) < 1000:
        reading = None
    if reading and not (reading.is_candidate and reading.verdict is Verdict.UNDECIDED):
        return reading
    if not NO_AGENT.fullmatch(text(header, "ContrastBolusAgent").lower()) or values(
        header, "ContrastBolusAgentSequence"
    ):
        # Some scanners copy the agent into every series of the exam, so this does not decide it.
        return Reading(Verdict.UNDECIDED, "its header names a contrast agent")
    return reading or Reading(Verdict.UNDECIDED, "its header does not say what it is")


def _is_flair(header: Dataset, words: str) -> bool:
    """A "T1 FLAIR" is a T1: its echo is short."""
    inversion_ms, echo_ms = (number(header, keyword) or 0 for keyword in ("InversionTime", "EchoTime"))
    if inversion_ms > FLAIR_INVERSION_MS and echo_ms > T1_ECHO_MS:
        return True
    return bool(FLAIR.search(words)) and not T1.search(words) and not 0 < echo_ms <= T1_ECHO_MS


def _wrong_kind(header: Dataset) -> str | None:
    kinds = set(text(header, "ImageType").upper().split())
    if any(
        re.search(r"^SUB|SUBTRACT|MIP|^LOCALIZER$|^ADC$|^DIFFUSION$|^PERFUSION$|^MOSAIC$|MAP$", kind) for kind in kinds
    ):
        return "its image type is a localizer, a subtraction, a projection or a map"
    if text(header, "PhotometricInterpretation") not in ("MONOCHROME2", ""):
        return "it is not an ordinary grey image"
    if "EP" in text(header, "ScanningSequence").split():
        return "it is echo-planar"
    return None


def _wrong_timing(header: Dataset) -> str | None:
    timing = item(item(header, "SharedFunctionalGroupsSequence"), "MRTimingAndRelatedParametersSequence") or header
    repetition_ms, echo_ms = number(timing, "RepetitionTime") or 0, number(header, "EchoTime") or 0
    inverted = number(header, "InversionTime") or re.search(
        "IR|MP|GR", text(header, "ScanningSequence") + text(header, "SequenceVariant")
    )
    is_proton_density = repetition_ms > SPIN_ECHO_T1_REPETITION_MS and echo_ms > GRADIENT_ECHO_MS and not inverted
    if echo_ms > T1_ECHO_MS or repetition_ms > T1_REPETITION_MS or is_proton_density:
        return f"its timing (TR {repetition_ms:g} ms, TE {echo_ms:g} ms) is not T1-weighted"
    return None
