"""The summary picture: the patient, the category, what matters most, the table, and each lesion beside its prior."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from bmcad.dicom.header import Study
from bmcad.imaging.volume import Grid
from bmcad.reporting import lesion_table, lesion_words, narrative
from bmcad.reporting.pictures.canvas import (
    CATEGORY_COLOURS,
    MUTED,
    PANEL,
    ROLE_COLOURS,
    TEXT,
    arranged,
    fitting,
    paragraph,
    write,
)
from bmcad.reporting.pictures.curve import draw_curve, draw_lesion_curves
from bmcad.reporting.pictures.images import Images
from bmcad.reporting.pictures.tiles import close_up_mm, plane, tile
from bmcad.threads import side_by_side
from bmcad.tracking.findings import Findings, LesionFinding

# In pixels.
CARD, GAP, MAIN_IMAGE, ROW, TITLE = 464, 16, 500, 27, 32
PART_GAP, MARGIN = 12, 24
COLUMN_WIDTHS = (40, 320, 120, 150, 90, 270, 422)
CARDS_PER_TABLE = 3
"""Across the width of one table."""
ROWS_IN_ONE_TABLE = 12
MAX_CARDS, MAX_ROWS = 48, 100
WHOLE_SLICE_MARGIN_MM = 6
WARNING = CATEGORY_COLOURS["NE"]


def draw_summary(study: Study, findings: Findings, images: Images, changes: Sequence[str] = ()) -> Image.Image:
    lesions = findings.by_urgency
    table_count = 1 if len(lesions) <= ROWS_IN_ONE_TABLE else 2
    cards_across = CARDS_PER_TABLE * table_count
    width = cards_across * (CARD + GAP) - GAP
    parts = [*_heading(study, findings, changes, width), _overview(findings, images, width, table_count)]
    if lesions:
        listed = lesions[:MAX_ROWS]
        rows = math.ceil(len(listed) / table_count)
        tables = [_table(findings, listed[start : start + rows]) for start in range(0, len(listed), rows)]
        cards = side_by_side(lambda lesion: lesion_card(findings, lesion, images), lesions[:MAX_CARDS])
        parts += [arranged(tables, table_count, GAP), arranged(cards, cards_across, GAP)]
    more = [f"{len(lesions) - MAX_CARDS} more lesions are in the structured report."] * (len(lesions) > MAX_CARDS)
    small_print = [" ".join([*more, *narrative.comparison(findings)]), *narrative.caveats(findings)]
    parts.append(arranged([paragraph(line, width, 16, MUTED) for line in small_print], 1, 0))
    return arranged(parts, 1, PART_GAP, MARGIN)


def _heading(study: Study, findings: Findings, changes: Sequence[str], width: int) -> list[Image.Image]:
    response = findings.assessment.response
    # A reassuring colour would belie a lesion that is growing.
    colour = CATEGORY_COLOURS[response.diameter] if response else TEXT
    colour = ROLE_COLOURS["growing"] if narrative.worse(findings) and colour != CATEGORY_COLOURS["PD"] else colour
    lines = [
        paragraph(narrative.patient_line(study), width, 24),
        paragraph(f"bmcad. {narrative.DISCLAIMER}", width, 17, WARNING),
        paragraph(narrative.headline(findings), width, 32, colour),
        *(paragraph(reason, width, 20) for reason in narrative.reasons(findings)),
    ]
    return [*lines, paragraph(f"Amended. {' '.join(changes)}", width, 17, WARNING)] if changes else lines


def _overview(findings: Findings, images: Images, width: int, charts_across: int) -> Image.Image:
    chart_width = (width - MAIN_IMAGE) // charts_across - GAP
    chart_height = MAIN_IMAGE if charts_across > 1 else (MAIN_IMAGE - GAP) // 2
    charts = [draw(findings, chart_width, chart_height) for draw in (draw_lesion_curves, draw_curve)]
    return arranged([main_image(findings, images), arranged(charts, charts_across, GAP)], 2, GAP)


def _whole_slice(grid: Grid, lesion: LesionFinding | None, pixels: int) -> Grid:
    """Through the lesion, or else through the middle of the head."""
    centre = (np.array(grid.shape) - 1) / 2
    if lesion:
        centre[0] = grid.to_index(lesion.site_lps_mm)[0]
    return plane(grid.axes, grid.to_lps(centre), max(grid.shape[1:]) + WHOLE_SLICE_MARGIN_MM, pixels)


def main_image(findings: Findings, images: Images) -> Image.Image:
    """The whole slice through the lesion that matters most."""
    first = next(iter(findings.by_urgency), None)
    outlines = [
        (images.level_sets[key], ROLE_COLOURS[findings.emphasis(one)])
        for one in findings.lesions
        for key in one.outline_keys
    ]
    view = _whole_slice(images.head.levels.grid, first, MAIN_IMAGE - TITLE)
    image = ImageOps.expand(tile(images.head.levels, view, outlines, sides=True), (TITLE // 2, TITLE, TITLE // 2, 0))
    if first:
        write(image, 8, 6, _title(findings, first), 18, ROLE_COLOURS[findings.emphasis(first)])
    return image


def _title(findings: Findings, lesion: LesionFinding) -> str:
    image = f"image {lesion.outline.image_number}" if lesion.outline else ""
    parts = [findings.emphasis(lesion), lesion_words.short_location(lesion), image]
    return f"Lesion {lesion.number}: {', '.join(filter(None, parts))}"


def _table(findings: Findings, lesions: list[LesionFinding]) -> Image.Image:
    image = Image.new("RGB", (CARDS_PER_TABLE * (CARD + GAP) - GAP, (len(lesions) + 1) * ROW + 16), PANEL)
    lefts = (12 + np.cumsum([0, *COLUMN_WIDTHS[:-1]])).tolist()
    for title, left in zip(lesion_table.TITLES, lefts, strict=True):
        write(image, left, 10, title, 17, MUTED)
    for row, lesion in enumerate(lesions, 1):
        emphasis = findings.emphasis(lesion)
        for words, left, width in zip(lesion_table.row_of(findings, lesion), lefts, COLUMN_WIDTHS, strict=True):
            colour = ROLE_COLOURS[emphasis] if words.startswith(emphasis) else TEXT
            write(image, left, 10 + row * ROW, words, fitting(words, width - 8, 17), colour)
    return image


def lesion_card(findings: Findings, lesion: LesionFinding, images: Images) -> Image.Image:
    side, colour, levels = CARD // 2 - 2, ROLE_COLOURS[findings.emphasis(lesion)], images.head.levels
    width_mm = close_up_mm(max(lesion.size.long_axis_mm, lesion.previous.long_axis_mm if lesion.previous else 0))
    view = plane(levels.grid.axes, lesion.site_lps_mm, width_mm, side)
    outlines = [(images.level_sets[key], colour) for key in lesion.outline_keys]
    if images.prior is not None and images.to_prior is not None:
        outlines_before = [(images.level_sets[key], colour) for key in lesion.previous_outline_keys]
        other = tile(images.prior.levels, view.moved(images.to_prior), outlines_before)
        size_before = f"{lesion.previous.long_axis_mm:.1f} mm" if lesion.previous else "not seen"
        caption = f"{findings.previous_date}: {size_before}"
    else:
        other = tile(levels, _whole_slice(levels.grid, lesion, side), outlines, sides=True)
        caption = "Whole slice"
    card, title = Image.new("RGB", (CARD, side + 62), PANEL), _title(findings, lesion)
    card.paste(tile(levels, view, outlines, sides=True), (0, TITLE))
    card.paste(other, (CARD - side, TITLE))
    if lesion.outline and lesion.outline.surface:
        write(card, 8, side + 8, lesion_words.SURFACE_NAMES[lesion.outline.surface], 16, colour, outlined=True)
    write(card, 8, 5, title, fitting(title, CARD - 16, 18), colour)
    write(card, 8, side + 37, f"Now: {lesion_words.size(lesion)}", 16)
    write(card, CARD - side + 6, side + 37, caption, 16, MUTED)
    return card
