"""What a series' description says. Words rank a series; they refuse only one that they do not call a T1."""

import re
from dataclasses import dataclass
from enum import StrEnum

LONGEST_DESCRIPTION = 256
"""Four times what the standard allows."""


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
    """False where the words also name a localizer, a subtraction, a map or another sequence."""

    @property
    def may_be_t1(self) -> bool:
        return self.verdict in (Verdict.POST, Verdict.PRE, Verdict.UNDECIDED)

    @property
    def is_likely(self) -> bool:
        """Nothing in the header speaks against a post-contrast T1."""
        return self.diagnostic and self.verdict in (Verdict.POST, Verdict.UNDECIDED)


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


def _word(pattern: str) -> str:
    return rf"(?<![a-z])(?:{pattern})(?![a-z])"


T1 = _any(r"t1(?!\d\d)", "mp.?rage", "spgr", "bravo", "tfe", "vibe", "tfl3d", "thrive", _word("mpr ?age|rage"))
FLAIR = _any("flair", "dark.?fluid", "da-fl")
NOT_T1 = _any("t2", FLAIR.pattern, "grase", "hemo", r"(?<![a-z])pd")
FAST_SPIN_ECHO = _any("[ft]se(?![a-z])")
LOCALIZER = _any("scout", "locali[sz]", "survey", r"3[ -]?pl", "smartbrain", "calib")
DERIVED = _any("subtr", "t1 ?map", "mapping", "quantit", "angio", _word("sub|subs|mip|minip|mra|mrv|tof|vrt|map"))
NOT_DIAGNOSTIC = {
    "a localizer": LOCALIZER,
    "a subtraction, a projection, a map or angiography": DERIVED,
    "another sequence": _any(
        "diff", "dwi", "dti", "adc", "trace", "tensor", "perf", "ep2d", "ciss", "fiesta", "bold", "fmri", "swan",
        "stir", _word("swi|epi|dce|dsc|asl|pwi|ttp|cbv|cbf|mtt|mrs|svs|csi"),
    ),
}  # fmt: skip
AMBIGUOUS = _any(_word("loc|cal|ref|dir|fa"))
"""Alone, these name other sequences. Beside a T1 they are a reformat, a direction or a flip angle."""

AGENT = r"con(?:tr\w*)?|kontrast\w*|gad\w*|gd|c|km|mdc|iv|inj\w*"
WITHOUT = "without|wo|w/o|ohne|sans|sin|senza|sem|zonder|utan|no|non"
PRE = _any(
    _word(rf"(?:{WITHOUT}|pre|vor|avant)\W*(?:{AGENT})"), "nativ", "unenh", r"(?<![a-z])non\W*enh\w*",
    r"pre(?!c[^o]|[abdeh-z])", _word("without|wo|w/o|ohne|sans|sin|senza|plain"),
    r"(?<![a-z0-9])-c(?![a-z])", r"(?<![a-z])c-(?![a-z0-9])",
)  # fmt: skip
POST = _any(
    "post", "gad", r"gd(?![a-z])", r"(?<![a-z])gd", r"\+ ?(c|k)(?![a-z])", r"(?<![a-z])c ?\+",
    _word("c|km|ce|pg|mdc|contrast|contraste|enhanced"), r"(?<![a-z])w/(?!o)", r"(cor|sag|tra|ax)c$",
)  # fmt: skip
NOT_ABOUT_CONTRAST = _any(
    # The whole protocol, not the series.
    r"(?<![a-z])(wo|w/o|without)\W*(and\W*)?(with|w/?)(?![a-z])",
    r"(?<![a-z])(with|w)\W*(and\W*)?(without|wo|w/o)(?![a-z])(\W*contrast)?",
    r"pre\W*(and\W*)?post(?![a-z])",
    # With or without a technique.
    _word(rf"(?:{WITHOUT}|w/)\W*(?:fs|fat\W*s\w*|fett\w*|sat|spir|spair|mtc?|fc|flow\W*comp\w*|moco|mask|frame)"),
    # Before or after a treatment.
    r"(?:pre|post)\W*(?:op\w*|surg\w*|treat\w*|plan\w*|biops\w*|rad\w*|gamma\w*|resect\w*|scan)",
    r"(?:pre|post)\W*(?:srs|srt|x?rt|gk\w*|ck|tx|bx|litt)(?![a-z])",
    r"post(?:er|\W*fossa|\W*proc)",
)


def words_of(description: str) -> str:
    return description[:LONGEST_DESCRIPTION].lower().replace("_", " ").strip()


def read_description(description: str, is_timed_as_t1: bool = False) -> Reading | None:
    """None where the words say nothing."""
    words = NOT_ABOUT_CONTRAST.sub(" ", words_of(description)).strip()
    says_t1, contrast = bool(T1.search(words)), _contrast(words)
    names_another = not says_t1 and bool(NOT_T1.search(words))
    kind = next((kind for kind, pattern in NOT_DIAGNOSTIC.items() if pattern.search(words)), None)
    if names_another or (not says_t1 and not contrast and AMBIGUOUS.search(words)):
        kind = kind or "another sequence"
    if kind:
        may_be_t1 = says_t1 or (is_timed_as_t1 and (names_another or contrast is not None))
        verdict = (contrast.verdict if contrast else Verdict.UNDECIDED) if may_be_t1 else Verdict.OTHER
        return Reading(verdict, f"its description names {kind}", diagnostic=False)
    if contrast:
        return contrast
    if says_t1:
        return Reading(Verdict.UNDECIDED, "its description says T1, and nothing of contrast")
    if FAST_SPIN_ECHO.search(words) and not is_timed_as_t1:
        return Reading(Verdict.OTHER, "its description names a fast spin echo and not T1")
    return None


def _contrast(words: str) -> Reading | None:
    """In "pre gad" and "ohne KM" the agent's name belongs to the word before it."""
    if POST.search(PRE.sub(" ", words)):
        return Reading(Verdict.POST, "its description says after contrast")
    return Reading(Verdict.PRE, "its description says before contrast") if PRE.search(words) else None
