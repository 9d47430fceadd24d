"""The lesions in one image, with no comparison."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path

import SimpleITK as sitk

from bmcad.errors import UnsuitableError
from bmcad.imaging.appearance import Contrast, appearance, cut_share
from bmcad.imaging.measure import label_map, measure
from bmcad.imaging.nifti import read_nifti, volume_of
from bmcad.imaging.surfaces import Surroundings
from bmcad.imaging.volume import Volume
from bmcad.pipeline.segment import segment as candidates_in
from bmcad.pipeline.select_series import WHOLE_CUT
from bmcad.rano.model import Surface
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.catalogue import load_model
from bmcad.segmentation.device import pick_device

type ImageOrPath = sitk.Image | str | os.PathLike[str]


@dataclass(frozen=True)
class SegmentedLesion:
    label: int
    long_axis_mm: float
    short_axis_mm: float
    volume_mm3: float
    centroid_lps_mm: list[float]
    confidence: float
    surface: Surface | None


@dataclass(frozen=True, eq=False)
class Segmentation:
    labels: sitk.Image
    """On the image's grid: 0 outside the lesions, and 1 in the largest."""
    lesions: list[SegmentedLesion]
    doubt: str | None
    """Why the image may not show every lesion."""


class Segmenter:
    """Holds the networks, so that many images need them loaded only once."""

    def __init__(self, model: str | os.PathLike[str] = "default", device: str = "auto") -> None:
        chosen = pick_device(device)
        self._model, self._masker = load_model(os.fspath(model), chosen), BrainMasker(chosen)

    def __call__(self, image: ImageOrPath) -> Segmentation:
        """A post-contrast T1 of a whole or skull-stripped head, as a SimpleITK image or a NIfTI file."""
        name = "the image" if isinstance(image, sitk.Image) else os.fspath(image)
        volume = volume_of(image, name) if isinstance(image, sitk.Image) else read_nifti(Path(image))
        try:
            return self._segment(volume)
        except UnsuitableError as error:
            raise UnsuitableError(f"{name}: {error}") from error

    def _segment(self, image: Volume) -> Segmentation:
        scan = self._masker.scan(image)
        found = [(measure(one.level_set), one) for one in candidates_in(self._model, scan) if one.kept]
        found.sort(key=lambda pair: -pair[0].volume_mm3)
        contrast = appearance(scan.brain).contrast
        doubt = None if contrast is Contrast.GIVEN else contrast.value
        if is_partial := cut_share(scan.mask, image.grid) > WHOLE_CUT:
            doubt = "it does not cover the whole brain"
        if doubt and not found and (is_partial or contrast is not Contrast.DOUBTFUL):
            raise UnsuitableError(f"{doubt}; finding no lesion in it would mean nothing")
        surroundings = Surroundings(scan.brain, image.grid)
        lesions = [
            SegmentedLesion(
                label=label,
                long_axis_mm=size.long_axis_mm,
                short_axis_mm=size.short_axis_mm,
                volume_mm3=size.volume_mm3,
                centroid_lps_mm=size.centroid_lps_mm.tolist(),
                confidence=candidate.confidence,
                surface=surroundings.surface_of(candidate.level_set),
            )
            for label, (size, candidate) in enumerate(found, 1)
        ]
        labels = label_map([[candidate.level_set] for _, candidate in found], image.grid)
        return Segmentation(image.with_voxels(labels).to_itk(), lesions, doubt)


def segment(image: ImageOrPath, *, model: str | os.PathLike[str] = "default", device: str = "auto") -> sitk.Image:
    """A label for each lesion, on the image's grid, the largest first. Any doubt about the image is a warning."""
    found = Segmenter(model, device)(image)
    if found.doubt:
        warnings.warn(f"bmcad may have missed lesions: {found.doubt}", stacklevel=2)
    return found.labels
