"""The verdict on each series of some studies."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bmcad.config import Config
from bmcad.dicom.header import Study, text
from bmcad.errors import BmcadError
from bmcad.pipeline.read_files import studies_in
from bmcad.pipeline.select_series import Chooser, Doubt
from bmcad.pipeline.series import Series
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
        for study in counted(studies, "Looking at studies", progress):
            instances = study.take()
            found, chosen = chooser.survey([one for one in instances if one.is_mr]), None
            with suppress(BmcadError):
                choice = chooser.choose(found, final=True)
                chosen = next(one for one in found if one.uid == choice.source.series_uid), choice.doubt
            by_number = sorted(found, key=lambda series: series.number)
            yield Study.read(instances[0].header), [_verdict(chooser, series, chosen) for series in by_number]


def _verdict(chooser: Chooser, series: Series, chosen: tuple[Series, Doubt] | None) -> SeriesVerdict:
    try:
        choice = chooser.choose([series], final=True)
    except BmcadError:
        verdict, reason = "not usable", str(series.problem)
    else:
        assert chosen
        best, least_doubt = chosen
        verdict, reason = "CHOSEN", choice.why
        if series is not best:
            if choice.doubt > least_doubt:
                advantage = "covers the whole brain" if choice.partial else "shows the contrast more surely"
            else:
                advantage = best.preference(None).advantage_over(series.preference(None))
            verdict, reason = "usable", f"{choice.why}; but series {best.number:.0f} {advantage}"
    description = text(series.header, "SeriesDescription")
    return SeriesVerdict(round(series.number), description, len(series.instances), verdict, reason)
