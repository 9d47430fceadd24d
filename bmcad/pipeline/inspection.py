"""Single stages of the road, for people who want to see just one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bmcad.config import Config
from bmcad.dicom.header import Study
from bmcad.errors import BmcadError, UnsuitableError
from bmcad.imaging.appearance import Contrast, appearance, cut_share
from bmcad.imaging.measure import Measurement, label_map, measure
from bmcad.imaging.nifti import read_nifti, write_nifti
from bmcad.imaging.surfaces import Surroundings
from bmcad.pipeline.batch import studies_in
from bmcad.pipeline.select_series import WHOLE_CUT, Chooser
from bmcad.progress import Progress, counted
from bmcad.rano.model import Surface
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.catalogue import load_model
from bmcad.segmentation.detection import detect
from bmcad.segmentation.device import pick_device


@dataclass(frozen=True, eq=False)
class Segmented:
    size: Measurement
    confidence: float
    surface: Surface | None


def segment_file(
    path: Path, out: Path, model_name: str, device_name: str, progress: Progress
) -> tuple[list[Segmented], str | None]:
    """Write the labels, largest lesion first. Returns the lesions, and any doubt about the image."""
    if out.exists() and path.exists() and out.samefile(path):
        raise BmcadError("--out is the image itself; choose another name")
    image, device = read_nifti(path), pick_device(device_name)
    model = load_model(model_name, device)
    progress("Segmenting", 0, 1)
    try:
        scan = BrainMasker(device).scan(image)
        contrast = appearance(scan.brain).contrast
        found = [(measure(one.level_set), one) for one in detect(model, scan) if one.kept]
        doubt = None if contrast is Contrast.GIVEN else contrast.value
        if cut_share(scan.mask, image.grid) > WHOLE_CUT:
            doubt = "it does not cover the whole brain"
        if doubt and not found and contrast is not Contrast.DOUBTFUL:
            raise UnsuitableError(f"{doubt}; finding no lesion in it would mean nothing")
    except UnsuitableError as error:
        raise UnsuitableError(f"{path}: {error}") from error
    found.sort(key=lambda pair: -pair[0].volume_mm3)
    write_nifti(image.with_voxels(label_map([[one.level_set] for _, one in found], image.grid)), out)
    progress("Segmenting", 1, 1)
    surroundings = Surroundings(scan.brain, image.grid)
    return [Segmented(size, one.confidence, surroundings.surface_of(one.level_set)) for size, one in found], doubt


def inspect_studies(
    paths: Sequence[Path], config: Config, progress: Progress
) -> Iterator[tuple[Study, list[tuple[object, ...]]]]:
    """For each study, a row for each series: number, description, images, verdict and reason."""
    chooser = Chooser(BrainMasker(pick_device(config.analysis.device)), config.series_rules)
    with studies_in(paths, progress) as studies:
        for uid in counted(studies.by_date(), "Looking at studies", progress):
            instances = studies.take(uid)
            found, chosen = chooser.survey([one for one in instances if one.is_mr]), None
            with suppress(BmcadError):
                chosen = chooser.choose(found, final=True).source.series_uid
            rows: list[tuple[object, ...]] = []
            for series in sorted(found, key=lambda series: series.number):
                try:
                    verdict, reason = "usable", chooser.choose([series], final=True).why
                except BmcadError:
                    verdict, reason = "not usable", str(series.problem)
                verdict = "CHOSEN" if series.header_text("SeriesInstanceUID") == chosen else verdict
                rows.append(
                    (
                        f"{series.number:.0f}",
                        series.header_text("SeriesDescription"),
                        len(series.instances),
                        verdict,
                        reason,
                    )
                )
            yield Study.read(instances[0].header), rows
