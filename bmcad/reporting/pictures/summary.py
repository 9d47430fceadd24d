"""The summary picture: the category, the table, the curve, and each lesion beside its prior."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from bmcad.imaging.volume import Array, Grid, Volume
from bmcad.reporting import narrative
from bmcad.reporting.pictures.canvas import (
    BACKGROUND,
    CATEGORY_COLOURS,
    MUTED,
    PANEL,
    ROLE_COLOURS,
    TEXT,
    arranged,
    paragraph,
    write,
)
from bmcad.reporting.pictures.curve import draw_curve
from bmcad.reporting.pictures.tiles import close_up_mm, plane, tile
from bmcad.tracking.findings import Findings, LesionFinding

CARD, GAP, TOP_HEIGHT, ROW = 432, 16, 340, 27
MAX_CARDS = 60
ROWS_BESIDE_THE_CURVE = 11
COLUMNS = {"#": 12, "Role": 48, "Size": 150, "Change": 340}
MOST_URGENT_FIRST = ("new", "equivocal", "target", "non-target", "doubtful", "gone")
WHOLE_SLICE_MARGIN_MM = 6


@dataclass(frozen=True, eq=False)
class Images:
    levels: Volume
    level_sets: Mapping[int, Volume]
    """By outline, for this exam and the prior."""
    prior: Volume | None = None
    to_prior: Array | None = None


def draw_summary(findings: Findings, images: Images, changes: Sequence[str] = ()) -> Image.Image:
    lesions = sorted(
        findings.lesions, key=lambda lesion: (MOST_URGENT_FIRST.index(findings.look(lesion)), lesion.number)
    )
    drawn, left_out = lesions[:MAX_CARDS], lesions[MAX_CARDS:]
    cards_across = 3 if len(drawn) <= ROWS_BESIDE_THE_CURVE else 5
    width = cards_across * (CARD + GAP) - GAP
    parts = [*_heading(findings, changes, width), *_top_panels(findings, drawn, images, width)]
    if drawn:
        parts.append(arranged([_card(findings, lesion, images) for lesion in drawn], cards_across, GAP))
    more = [f"{len(left_out)} more lesions are in the structured report."] if left_out else []
    small_print = " ".join([*more, *narrative.comparison(findings), *narrative.caveats(findings)])
    parts.append(paragraph(small_print, width, 16, MUTED))
    return ImageOps.expand(arranged(parts, 1, 12), 24, BACKGROUND)


def _heading(findings: Findings, changes: Sequence[str], width: int) -> list[Image.Image]:
    response, warning_colour = findings.assessment.response, CATEGORY_COLOURS["NE"]
    lines = [
        paragraph(
            f"bmcad, exam of {findings.date or 'unknown date'}. {narrative.DISCLAIMER}", width, 17, warning_colour
        ),
        paragraph(narrative.headline(findings), width, 34, CATEGORY_COLOURS[response.diameter] if response else TEXT),
        *(paragraph(reason, width, 20) for reason in narrative.reasons(findings)),
    ]
    if changes:
        lines.append(paragraph(f"Amended. {' '.join(changes)}", width, 17, warning_colour))
    return lines


def _top_panels(findings: Findings, lesions: list[LesionFinding], images: Images, width: int) -> list[Image.Image]:
    """One or two tables stand between the overview and the curve. More lesions get a row of four below them."""
    needed = max(math.ceil(len(lesions) / ROWS_BESIDE_THE_CURVE), 1)
    fit_beside = needed <= 2
    count = needed if fit_beside else 4
    rows = math.ceil(len(lesions) / count)
    tables = [_table(findings, lesions[index * rows : (index + 1) * rows], rows) for index in range(count)]
    panels = [_overview(findings, lesions, images), *(tables if fit_beside else [])]
    panels.append(draw_curve(findings, width - sum(panel.width + GAP for panel in panels), TOP_HEIGHT))
    return [arranged(row, 4, GAP) for row in ([panels] if fit_beside else [panels, tables])]


def _whole_slice(grid: Grid, lesion: LesionFinding | None, pixels: int) -> Grid:
    """Through the lesion, or else through the middle of the head."""
    centre = (np.array(grid.shape) - 1) / 2
    if lesion:
        centre[0] = grid.to_index(lesion.site_lps_mm)[0]
    return plane(grid.axes, grid.to_lps(centre), max(grid.shape[1:]) + WHOLE_SLICE_MARGIN_MM, pixels)


def _overview(findings: Findings, lesions: list[LesionFinding], images: Images) -> Image.Image:
    """The whole slice through the lesion that matters most."""
    view = _whole_slice(images.levels.grid, lesions[0] if lesions else None, TOP_HEIGHT)
    outlines = [
        (images.level_sets[key], ROLE_COLOURS[findings.look(one)]) for one in lesions for key in one.outline_keys
    ]
    return tile(images.levels, view, outlines, sides=True)


def _table(findings: Findings, lesions: list[LesionFinding], rows: int) -> Image.Image:
    image = Image.new("RGB", (520, max(TOP_HEIGHT, (rows + 1) * ROW + 16)), PANEL)
    for title, x in COLUMNS.items():
        write(image, x, 10, title, 17, MUTED)
    for row, lesion in enumerate(lesions, 1):
        role = findings.look(lesion)
        cells = (str(lesion.number), role, narrative.size(lesion), narrative.change(lesion))
        for x, words in zip(COLUMNS.values(), cells, strict=True):
            write(image, x, 10 + row * ROW, words, 17, ROLE_COLOURS[role] if words == role else TEXT)
    return image


def _card(findings: Findings, lesion: LesionFinding, images: Images) -> Image.Image:
    side, role = CARD // 2 - 2, findings.look(lesion)
    colour, grid = ROLE_COLOURS[role], images.levels.grid
    width_mm = close_up_mm(max(lesion.size.long_axis_mm, lesion.previous.long_axis_mm if lesion.previous else 0))
    view = plane(grid.axes, lesion.site_lps_mm, width_mm, side)
    outlines = [(images.level_sets[key], colour) for key in lesion.outline_keys]
    now = tile(images.levels, view, outlines, sides=True)
    if images.prior is not None and images.to_prior is not None:
        outlines_before = [(images.level_sets[key], colour) for key in lesion.previous_outline_keys]
        other = tile(images.prior, view.moved(images.to_prior), outlines_before)
        size_before = f"{lesion.previous.long_axis_mm:.1f} mm" if lesion.previous else "not seen"
        caption = f"{findings.previous_date}: {size_before}"
    else:
        other = tile(images.levels, _whole_slice(grid, lesion, side), outlines, sides=True)
        caption = "Whole slice"
    card = Image.new("RGB", (CARD, side + 62), PANEL)
    card.paste(now, (0, 32))
    card.paste(other, (CARD - side, 32))
    if lesion.outline and lesion.outline.surface:
        write(card, 8, side + 8, narrative.SURFACE_NAMES[lesion.outline.surface], 16, colour)
    place = f", {lesion.outline.side}, image {lesion.outline.image_number}" if lesion.outline else ""
    write(card, 8, 5, f"Lesion {lesion.number}: {role}{place}", 18, colour)
    write(card, 8, side + 37, f"Now: {narrative.size(lesion)}", 16)
    write(card, CARD - side + 6, side + 37, caption, 16, MUTED)
    return card
