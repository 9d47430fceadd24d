"""A model's figures as one page, with a picture of each lesion that it missed and each that it made up."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from bmcad.imaging.components import level_set_of
from bmcad.imaging.volume import Volume
from bmcad.reporting.page import figure_uri, picture_uri, write_page
from bmcad.reporting.pictures.canvas import ROLE_COLOURS
from bmcad.reporting.pictures.tiles import close_up_mm, plane, tile
from bmcad.segmentation.marks import LESION
from bmcad.storage.heads import Head
from bmcad.training import plots
from bmcad.training.evaluate import Scored
from bmcad.training.matching import JudgedCandidate, TrueLesion

PIXELS = 160
LABEL_COLOUR, MODEL_COLOUR = ROLE_COLOURS["non-target"], ROLE_COLOURS["new"]


class Picture(NamedTuple):
    case: str
    uri: str
    spot: TrueLesion | JudgedCandidate


@dataclass
class Mistakes:
    missed: list[Picture] = field(default_factory=list)
    false: list[Picture] = field(default_factory=list)

    def __call__(self, scored: Scored) -> None:
        brain = scored.scan.brain
        levels = Head.of(scored.scan.box, brain.with_voxels(brain.voxels > 0)).levels
        self.missed += [_picture(scored, levels, lesion) for lesion in scored.score.lesions if not lesion.found]
        self.false += [_picture(scored, levels, candidate) for candidate in scored.score.false_positives]


def write_report(figures: dict[str, Any], mistakes: Mistakes, path: Path) -> None:
    drawn = [plots.long_axes(figures), plots.volumes(figures), plots.froc(figures), plots.reliability(figures)]
    values = {"figures": figures, "rows": list(rows_of(figures)), "plots": map(figure_uri, drawn), "mistakes": mistakes}
    write_page("validation.html", path, **values)


def rows_of(figures: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Each measure's name, its value, and its 95 % interval or limits."""
    for name, one in (figures["sensitivity"] | figures["sensitivity_by_volume"]).items():
        yield f"Sensitivity, {name} ({one['found']} of {one['n']})", *_cells(one["value"], one["ci95"])
    for name, one in figures.items():
        if isinstance(one, dict) and "value" in one:
            yield name.replace("_", " ").capitalize(), *_cells(one["value"], one["ci95"])
    for name, one in figures["agreement"].items():
        if one:
            yield f"Bias and limits of agreement, {name.replace('_', ' ')}", *_cells(one["bias"], one["limits"])
    for scale, one in (figures.get("categories") or {}).items():
        if isinstance(one, dict):
            yield f"Weighted kappa by {scale} ({one['agree']} of {one['n']} agree)", *_cells(one["value"], one["ci95"])


def _cells(value: float | None, interval: list[float] | None) -> tuple[str, str]:
    return "not defined" if value is None else f"{value:.3f}", "{:.3f} to {:.3f}".format(*interval) if interval else ""


def _picture(scored: Scored, levels: Volume, spot: TrueLesion | JudgedCandidate) -> Picture:
    view = plane(levels.grid.axes, spot.centroid_lps_mm, close_up_mm(spot.long_axis_mm), PIXELS)
    near = scored.labels.crop(scored.labels.grid.box_around(view.corners_lps_mm, margin_mm=2))
    outlines = [(one.level_set, MODEL_COLOUR) for one in scored.candidates if one.kept]
    outlines += [(level_set_of(near.voxels == LESION, near.grid), LABEL_COLOUR)] if near.voxels.size else []
    return Picture(scored.score.name, picture_uri(tile(levels, view, outlines, sides=True)), spot)
