"""A study that comes again, in part or under another identity: which images count, and which analysis."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from bmcad.dicom.classify import is_original
from bmcad.dicom.files import Instance, group_by
from bmcad.dicom.header import Identity, Study, text
from bmcad.dicom.source import Source
from bmcad.errors import CorruptError
from bmcad.pipeline.select_series import Choice
from bmcad.pipeline.series import Series
from bmcad.tracking.history import Exam

SAME_THICKNESS_MM = 0.25


@dataclass(frozen=True)
class Earlier:
    """What is stored of a study. The exam and its source are given only where it was analysed."""

    study: Study
    sequence: str | None
    """The kind that was analysed, or else the prior's."""
    exam: Exam | None = None
    source: Source | None = None
    why_void: str | None = None
    is_intact: bool = True

    @property
    def fingerprint(self) -> str | None:
        """Of the images that need no analysis."""
        return self.exam.facts.fingerprint if self.exam and self.exam.facts and self._can_stand else None

    def is_better_than(self, choice: Choice, series: Series, images: Sequence[Instance]) -> bool:
        """While the analysed images are still there, the choice has been made against them already."""
        if not (self.exam and self.exam.facts and self.source and self._can_stand):
            return False
        facts, new = self.exam.facts, choice.source
        if self.source.image_uids <= uids_of(images):
            return False
        if new.series_uid == facts.series_uid:
            return new.shape[0] < facts.shape[0]
        is_thinner = new.slice_mm < facts.slice_mm - SAME_THICKNESS_MM and is_original(series.header)
        return bool(choice.doubt) or not (facts.partial or is_thinner or new.grid.matches(facts.grid))

    @property
    def _can_stand(self) -> bool:
        return self.is_intact and not self.why_void


def uids_of(images: Sequence[Instance]) -> set[str]:
    return {text(image.header, "SOPInstanceUID") for image in images}


def without_superseded(latest_first: list[Instance], analysed: Source | None) -> list[Instance]:
    """A later identity takes an earlier one's place only where a whole series has come again under it."""
    if not latest_first:
        return []
    newest = Identity.read(latest_first[0].header)
    identities = {image: Identity.read(image.header) for image in latest_first}
    later = [image for image, identity in identities.items() if identity.agrees_with(newest)]
    earlier = [image for image, identity in identities.items() if not identity.agrees_with(newest)]
    if not earlier:
        return later
    if analysed and analysed.image_uids <= uids_of(later):
        return later
    pictures = set(map(_picture, later))
    series = group_by(earlier, "SeriesInstanceUID").values()
    came_again = any(len(set(own)) > 1 and set(own) <= pictures for own in ([*map(_picture, one)] for one in series))
    return later if came_again else latest_first


def _picture(image: Instance) -> int:
    with suppress(CorruptError):
        return hash(image.pixels().tobytes())
    return id(image)


def are_the_same_images(analysed: Source, found: Sequence[Series]) -> bool:
    """Whether any of these series is the analysed one, or a part of it. An archive may have given it new UIDs."""
    return any(
        series.uid == analysed.series_uid
        or not analysed.image_uids.isdisjoint(uids_of(series.instances))
        or (series.stack is not None and series.stack.grid.matches(analysed.grid))
        for series in found
    )
