"""The summary picture: the category, the table, the curve, and each lesion beside its prior."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from bmcad.imaging.volume import Array, Volume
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
COLUMNS = {"#": 12, "Role": 48, "Size": 150, "Change": 340}


@dataclass(frozen=True, eq=False)
class Images:
    levels: Volume
    level_sets: Mapping[int, Volume]
    """By detection, for this exam and the prior."""
    prior: Volume | None = None
    to_prior: Array | None = None


def draw_summary(findings: Findings, images: Images) -> Image.Image:
    order = ("new", "equivocal", "target", "non-target", "gone")
    lesions = sorted(findings.lesions, key=lambda lesion: (order.index(findings.role(lesion)), lesion.number))
    columns = 3 if len(lesions) <= 11 else 5
    width = columns * (CARD + GAP) - GAP
    response = findings.assessment.response
    parts = [
        paragraph(
            f"bmcad, exam of {findings.date or 'unknown date'}. {narrative.DISCLAIMER}",
            width,
            17,
            CATEGORY_COLOURS["NE"],
        ),
        paragraph(narrative.headline(findings), width, 34, CATEGORY_COLOURS[response.diameter] if response else TEXT),
        *(paragraph(reason, width, 20) for reason in narrative.reasons(findings)),
    ]
    blocks = 1 if columns == 3 else 2 if len(lesions) <= 22 else 4
    rows = -(-min(len(lesions), MAX_CARDS) // blocks)
    tables = [_table(findings, lesions[block * rows : (block + 1) * rows], rows) for block in range(blocks)]
    overview = _overview(findings, lesions, images)
    beside = tables if blocks < 4 else []
    curve = draw_curve(findings, width - sum(part.width + GAP for part in (overview, *beside)), TOP_HEIGHT)
    parts.append(arranged([overview, *beside, curve], 4, GAP))
    parts += [] if beside else [arranged(tables, 4, GAP)]
    parts += (
        [arranged([_card(findings, lesion, images) for lesion in lesions[:MAX_CARDS]], columns, GAP)] if lesions else []
    )
    more = (
        [f"{len(lesions) - MAX_CARDS} more lesions are in the structured report."] if len(lesions) > MAX_CARDS else []
    )
    parts.append(
        paragraph(" ".join([*more, *narrative.comparison(findings), *narrative.caveats(findings)]), width, 16, MUTED)
    )
    return ImageOps.expand(arranged(parts, 1, 12), 24, BACKGROUND)


def _overview(findings: Findings, lesions: list[LesionFinding], images: Images) -> Image.Image:
    """The whole slice through the lesion that matters most."""
    grid = images.levels.grid
    centre = (np.array(grid.shape) - 1) / 2
    if lesions:
        centre[0] = grid.to_index(lesions[0].site_lps_mm)[0]
    view = plane(grid.axes, grid.to_lps(centre), max(grid.shape[1:]) + 6, TOP_HEIGHT)
    outlines = [
        (images.level_sets[key], ROLE_COLOURS[findings.role(one)]) for one in lesions for key in one.outline_keys
    ]
    return tile(images.levels, view, outlines, sides=True)


def _table(findings: Findings, lesions: list[LesionFinding], rows: int) -> Image.Image:
    image = Image.new("RGB", (520, max(TOP_HEIGHT, (rows + 1) * ROW + 16)), PANEL)
    for title, x in COLUMNS.items():
        write(image, x, 10, title, 17, MUTED)
    for row, lesion in enumerate(lesions, 1):
        role = findings.role(lesion)
        cells = (str(lesion.number), role, narrative.size(lesion), narrative.change(lesion))
        for x, words in zip(COLUMNS.values(), cells, strict=True):
            write(image, x, 10 + row * ROW, words, 17, ROLE_COLOURS[role] if words == role else TEXT)
    return image


def _card(findings: Findings, lesion: LesionFinding, images: Images) -> Image.Image:
    side, role = CARD // 2 - 2, findings.role(lesion)
    colour, grid = ROLE_COLOURS[role], images.levels.grid
    width_mm = close_up_mm(max(lesion.size.long_axis_mm, lesion.previous.long_axis_mm if lesion.previous else 0))
    view = plane(grid.axes, lesion.site_lps_mm, width_mm, side)
    now = tile(images.levels, view, [(images.level_sets[key], colour) for key in lesion.outline_keys], sides=True)
    if images.prior is not None and images.to_prior is not None:
        outlines = [(images.level_sets[key], colour) for key in lesion.previous_outline_keys]
        other = tile(images.prior, view.moved(images.to_prior), outlines)
        caption = f"{findings.previous_date}: " + (
            f"{lesion.previous.long_axis_mm:.1f} mm" if lesion.previous else "not seen"
        )
    else:
        centre = [grid.to_index(lesion.site_lps_mm)[0], *(np.array(grid.shape[1:]) - 1) / 2]
        whole = plane(grid.axes, grid.to_lps(centre), max(grid.shape[1:]) + 6, side)
        other, caption = (
            tile(images.levels, whole, [(images.level_sets[key], colour) for key in lesion.outline_keys], True),
            "Whole slice",
        )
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
