"""The verdict on each series of some studies."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bmcad.config import Config
from bmcad.dicom.header import Study
from bmcad.errors import BmcadError
from bmcad.pipeline.read_files import studies_in
from bmcad.pipeline.select_series import Chooser, Series
from bmcad.progress import Progress, counted
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.device import pick_device


@dataclass(frozen=True)
class SeriesVerdict:
    number: int
    description: str
    images: int
    verdict: str
    reason: str


def inspect_studies(
    paths: Sequence[Path], config: Config, progress: Progress
) -> Iterator[tuple[Study, list[SeriesVerdict]]]:
    chooser = Chooser(BrainMasker(pick_device(config.analysis.device)), config.series_rules)
    with studies_in(paths, progress) as studies:
        for uid in counted(studies.by_date(), "Looking at studies", progress):
            instances = studies.take(uid)
            found, chosen_uid = chooser.survey([one for one in instances if one.is_mr]), None
            with suppress(BmcadError):
                chosen_uid = chooser.choose(found, final=True).source.series_uid
            by_number = sorted(found, key=lambda series: series.number)
            yield Study.read(instances[0].header), [_verdict(chooser, series, chosen_uid) for series in by_number]


def _verdict(chooser: Chooser, series: Series, chosen_uid: str | None) -> SeriesVerdict:
    try:
        verdict, reason = "usable", chooser.choose([series], final=True).why
    except BmcadError:
        verdict, reason = "not usable", str(series.problem)
    if series.header_text("SeriesInstanceUID") == chosen_uid:
        verdict = "CHOSEN"
    description = series.header_text("SeriesDescription")
    return SeriesVerdict(round(series.number), description, len(series.instances), verdict, reason)
