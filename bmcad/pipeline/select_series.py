"""Choose the post-contrast T1 of a study, from headers, order of acquisition and pixels together."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from bmcad.config import SeriesRule
from bmcad.dicom.files import Instance, group_by
from bmcad.dicom.header import text
from bmcad.dicom.series_words import Reading, Verdict
from bmcad.dicom.source import Source
from bmcad.dicom.stack import Stack
from bmcad.errors import BmcadError, CorruptError, IncompleteError, NotBrainError, UnsuitableError
from bmcad.imaging.appearance import Contrast, appearance, cut_share
from bmcad.pipeline.series import Series
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.model import Scan

WHOLE_CUT = 0.27
USABLE_CUT = 0.6
"""How much of its largest cross-section a brain may have at the images' edge, to count as whole and as usable."""
SERIES_NAMED = 12


class Doubt(IntEnum):
    """About a usable series, from least to most."""

    NONE = 0
    WEAK_CONTRAST = auto()
    PARTIAL = auto()
    PARTIAL_AND_WEAK_CONTRAST = auto()
    VOUCHED_WEAK_CONTRAST = auto()
    VOUCHED_NO_CONTRAST = auto()
    VOUCHED_NOT_T1 = auto()


DOUBT_IF_VOUCHED_FOR = {
    Contrast.DOUBTFUL: Doubt.VOUCHED_WEAK_CONTRAST,
    Contrast.ABSENT: Doubt.VOUCHED_NO_CONTRAST,
    Contrast.NOT_T1: Doubt.VOUCHED_NOT_T1,
}


@dataclass(frozen=True, eq=False)
class Choice:
    source: Source
    why: str
    scan: Scan | None
    """None where this very series has been analysed before."""
    partial: bool = False
    doubt: Doubt = Doubt.NONE
    contrast: Contrast = Contrast.GIVEN


@dataclass(frozen=True)
class Chooser:
    masker: BrainMasker
    rules: Sequence[SeriesRule] = ()
    assume_t1c: bool = False

    def survey(self, instances: Sequence[Instance], prior_sequence: str | None = None) -> list[Series]:
        """Every series, the likeliest first."""
        ordered = sorted(instances, key=lambda instance: text(instance.header, "SOPInstanceUID"))
        found = [Series.of(group, self.rules) for group in group_by(ordered, "SeriesInstanceUID").values()]
        vouched = self.assume_t1c and not any(series.reading.is_likely for series in found)
        for series in found:
            try:
                if not (series.reading.may_be_t1 or vouched):
                    raise UnsuitableError(series.reading.reason)
                series.stack = Stack.build(series.instances)
            except BmcadError as error:
                series.problem = error
        return sorted(found, key=lambda series: series.preference(prior_sequence), reverse=True)

    def choose(self, found: Sequence[Series], final: bool, known_fingerprint: str | None = None) -> Choice:
        """Until the choice is `final`, a likely series that lacks images is waited for, not passed over."""
        fallbacks: list[Choice] = []
        for series in found:
            if series.stack and series.problem is None:
                source = Source.of(series.stack)
                if source.fingerprint == known_fingerprint:
                    return Choice(source, "", None)
                try:
                    choice = self.look(series.reading, self.masker.scan(series.stack.load()), source, final)
                    if not choice.doubt:
                        return choice
                    fallbacks.append(choice)
                except BmcadError as error:
                    series.problem = error
            if not series.reading.is_likely:
                continue
            worth_waiting = isinstance(series.problem, IncompleteError) and series.reading.verdict is Verdict.POST
            if worth_waiting and not final:
                raise IncompleteError(_stated([series]))
            if isinstance(series.problem, CorruptError) and series.stack:
                raise CorruptError(_stated([series]))
        if fallbacks:
            return min(fallbacks, key=lambda fallback: fallback.doubt)
        raise _refusal(found)

    def look(self, reading: Reading, scan: Scan, source: Source, final: bool) -> Choice:
        """The series as a choice. With any doubt, it is used only if nothing is better."""
        cut = cut_share(scan.mask, source.grid)
        if cut > (USABLE_CUT if final else WHOLE_CUT):
            raise IncompleteError(
                "it does not cover the brain: slices are missing at one end, or the field of view is small"
            )
        contrast, partial = appearance(scan.brain).contrast, cut > WHOLE_CUT
        if contrast is Contrast.GIVEN:
            why = f"{reading.reason}, {'and' if reading.is_likely else 'but'} {contrast.value}"
            return Choice(source, why, scan, partial, Doubt.PARTIAL if partial else Doubt.NONE)
        if contrast is Contrast.DOUBTFUL and reading.verdict is Verdict.POST and reading.is_likely:
            doubt = Doubt.PARTIAL_AND_WEAK_CONTRAST if partial else Doubt.WEAK_CONTRAST
            return Choice(source, f"{reading.reason}, though {contrast.value}", scan, partial, doubt, contrast)
        if self.assume_t1c:
            why = "the caller vouched for it as a post-contrast T1"
            return Choice(source, why, scan, partial, DOUBT_IF_VOUCHED_FOR[contrast], contrast)
        raise UnsuitableError(contrast.value if reading.is_likely else f"{reading.reason}, and {contrast.value}")


def _stated(found: Sequence[Series]) -> str:
    """Series go by number alone: a description can hold anything, and this text is logged."""
    named = sorted(found, key=lambda series: series.number)[:SERIES_NAMED]
    return "; ".join(f"series {series.number:.0f}: {series.problem}" for series in named)


def _refusal(found: Sequence[Series]) -> BmcadError:
    candidates = [series for series in found if series.reading.is_likely] or found
    problems = [series.problem for series in candidates]
    message = f"no usable post-contrast T1 of a brain ({_stated(candidates)})"
    if any(isinstance(problem, CorruptError) for problem in problems):
        return CorruptError(message)
    if all(isinstance(problem, NotBrainError) for problem in problems):
        return NotBrainError(message)
    return UnsuitableError(message)
