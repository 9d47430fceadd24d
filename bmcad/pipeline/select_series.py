"""Choose the post-contrast T1 of a study, from headers, order of acquisition and pixels together."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from bmcad.config import SeriesRule
from bmcad.dicom.classify import Reading, Verdict, classify
from bmcad.dicom.files import Instance, group_by
from bmcad.dicom.header import number, text, time
from bmcad.dicom.source import Source
from bmcad.dicom.stack import Stack
from bmcad.errors import BmcadError, CorruptError, IncompleteError, NotBrainError, UnsuitableError
from bmcad.imaging.appearance import Contrast, appearance, cut_share
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.model import Scan

THIN_MM = 2.05
AXIAL_COSINE = 0.7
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


@dataclass(eq=False)
class Series:
    instances: list[Instance]
    reading: Reading
    stack: Stack | None = None
    problem: BmcadError | None = None
    """Why it was passed over."""

    def header_text(self, keyword: str) -> str:
        return text(self.instances[0].header, keyword)

    @property
    def number(self) -> float:
        return number(self.instances[0].header, "SeriesNumber") or 0

    @property
    def is_candidate(self) -> bool:
        return self.reading.is_candidate

    def rank(self, prior_sequence: str | None) -> tuple[object, ...]:
        """Higher is better: thin, original, like the prior, said to be post-contrast, axial, and then the latest."""
        header, kinds = self.instances[0].header, self.header_text("ImageType").upper()
        step_mm = self.stack.grid.spacing_mm.max() if self.stack else number(header, "SliceThickness") or 1
        return (
            step_mm <= THIN_MM,
            not kinds.startswith("DERIVED") and "PROJECTION" not in kinds and "REFORMAT" not in kinds,
            self.header_text("ScanningSequence") == prior_sequence,
            self.reading.verdict is Verdict.POST,
            -round(step_mm),
            self.stack is not None and abs(self.stack.grid.axes[2, 0]) > AXIAL_COSINE,
            time(header, "AcquisitionTime") or time(header, "SeriesTime"),
            self.number,
            self.header_text("SeriesInstanceUID"),
        )


@dataclass(frozen=True, eq=False)
class Choice:
    source: Source
    why: str
    scan: Scan | None
    """None where this very series has been analysed before."""
    partial: bool = False


@dataclass(frozen=True)
class Chooser:
    masker: BrainMasker
    rules: Sequence[SeriesRule] = ()
    assume_t1c: bool = False

    def survey(self, instances: Sequence[Instance], prior_sequence: str | None = None) -> list[Series]:
        """Every series, the likeliest first."""
        ordered = sorted(instances, key=lambda instance: text(instance.header, "SOPInstanceUID"))
        found = [
            Series(group, classify(group[0].header, self.rules))
            for group in group_by(ordered, "SeriesInstanceUID").values()
        ]
        vouched = self.assume_t1c and not any(series.is_candidate for series in found)
        for series in found:
            try:
                if not (series.is_candidate or vouched):
                    raise UnsuitableError(series.reading.reason)
                series.stack = Stack.build(series.instances)
            except BmcadError as error:
                series.problem = error
        return sorted(found, key=lambda series: series.rank(prior_sequence), reverse=True)

    def choose(self, found: Sequence[Series], final: bool, known_fingerprint: str | None = None) -> Choice:
        """Until the choice is `final`, a likely series that lacks images is waited for, not passed over."""
        fallbacks: list[tuple[Doubt, Choice]] = []
        for series in found:
            if series.stack and series.problem is None:
                source = Source.of(series.stack)
                if source.fingerprint == known_fingerprint:
                    return Choice(source, "", None)
                try:
                    choice, doubt = self._look(series, series.stack, source, final)
                    if not doubt:
                        return choice
                    fallbacks.append((doubt, choice))
                except BmcadError as error:
                    series.problem = error
            worth_waiting = isinstance(series.problem, IncompleteError) and series.reading.verdict is Verdict.POST
            if worth_waiting and not final:
                raise IncompleteError(_stated([series]))
            if isinstance(series.problem, CorruptError) and series.stack:
                raise CorruptError(_stated([series]))
        if fallbacks:
            return min(fallbacks, key=lambda fallback: fallback[0])[1]
        raise _refusal(found)

    def _look(self, series: Series, stack: Stack, source: Source, final: bool) -> tuple[Choice, Doubt]:
        """The series as a choice. With any doubt, it is used only if nothing is better."""
        image = stack.load()
        scan = self.masker.scan(image)
        cut = cut_share(scan.mask, image.grid)
        if cut > (USABLE_CUT if final else WHOLE_CUT):
            raise IncompleteError(
                "it does not cover the brain: slices are missing at one end, or the field of view is small"
            )
        contrast, partial = appearance(scan.brain).contrast, cut > WHOLE_CUT
        why = f"{series.reading.reason}, and {contrast.value}"
        if contrast is Contrast.GIVEN:
            return Choice(source, why, scan, partial), Doubt.PARTIAL if partial else Doubt.NONE
        if contrast is Contrast.DOUBTFUL and series.reading.verdict is Verdict.POST:
            choice = Choice(source, f"{series.reading.reason}, though {contrast.value}", scan, partial)
            return choice, Doubt.PARTIAL_AND_WEAK_CONTRAST if partial else Doubt.WEAK_CONTRAST
        if self.assume_t1c:
            choice = Choice(source, "the caller vouched for it as a post-contrast T1", scan, partial)
            return choice, DOUBT_IF_VOUCHED_FOR[contrast]
        raise UnsuitableError(contrast.value)


def _stated(found: Sequence[Series]) -> str:
    """Series go by number alone: a description can hold anything, and this text is logged."""
    named = sorted(found, key=lambda series: series.number)[:SERIES_NAMED]
    return "; ".join(f"series {series.number:.0f}: {series.problem}" for series in named)


def _refusal(found: Sequence[Series]) -> BmcadError:
    candidates = [series for series in found if series.is_candidate] or found
    problems = [series.problem for series in candidates]
    message = f"no usable post-contrast T1 of a brain ({_stated(candidates)})"
    if any(isinstance(problem, CorruptError) for problem in problems):
        return CorruptError(message)
    if all(isinstance(problem, NotBrainError) for problem in problems):
        return NotBrainError(message)
    return UnsuitableError(message)
