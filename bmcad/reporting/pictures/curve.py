"""The sum of target diameters over time, with the lines that decide the category."""

import datetime as dt
from dataclasses import dataclass

from PIL import Image, ImageDraw

from bmcad.rano.criteria import DIAMETER
from bmcad.rano.model import Sums
from bmcad.reporting.pictures.canvas import CATEGORY_COLOURS, MUTED, PANEL, RULE, TEXT, Colour, font, write
from bmcad.tracking.findings import Findings

SMOOTHING = 2
"""Lines are drawn this many times as large, and then reduced."""
HEADROOM = 1.08
# In pixels.
LEFT, RIGHT, TOP, BOTTOM = 24, 130, 52, 36
FIRST_INSET, LAST_INSET = 26, 20
DASH = 6
LINE_HEIGHT = 18
DATE_WIDTH = 92


@dataclass(frozen=True)
class _Level:
    name: str
    mm: float
    colour: Colour


@dataclass(frozen=True)
class _Axes:
    right: int
    bottom: int
    first: dt.date
    last: dt.date
    highest_mm: float

    def x(self, date: dt.date) -> float:
        start, end = LEFT + FIRST_INSET, self.right - LAST_INSET
        return start + (end - start) * (date - self.first).days / max((self.last - self.first).days, 1)

    def y(self, mm: float) -> float:
        return self.bottom - (self.bottom - TOP) * mm / (HEADROOM * self.highest_mm)


def draw_curve(findings: Findings, width: int, height: int) -> Image.Image:
    image = Image.new("RGB", (width, height), PANEL)
    sums, curve = findings.assessment.diameters, findings.curve
    if sums is None or not curve:
        write(image, width / 2, height / 2, "No target lesions to plot", 18, MUTED, "mm")
        return image
    levels = _levels(sums, len(findings.assessment.targets))
    dates, sums_mm = zip(*curve, strict=True)
    highest_mm = max(*sums_mm, *(level.mm for level in levels), 1)
    axes = _Axes(width - RIGHT, height - BOTTOM, dates[0], dates[-1], highest_mm)
    image = _with_lines(image, axes, levels, [(axes.x(date), axes.y(mm)) for date, mm in curve])

    write(image, 14, 10, f"{DIAMETER.name}, mm", 18)
    label_y = 0.0
    for level in sorted(levels, key=lambda level: -level.mm):
        label_y = max(axes.y(level.mm), label_y + LINE_HEIGHT)
        write(image, axes.right + 8, label_y, f"{level.name} {level.mm:.1f}", 16, level.colour, "lm")
    first_x, labelled_x = axes.x(dates[0]), float("inf")
    for date, mm in reversed(curve):
        x = axes.x(date)
        clears_the_first = x == first_x or x - first_x > DATE_WIDTH
        if clears_the_first and labelled_x - x > DATE_WIDTH:
            write(image, x, axes.bottom + 8, str(date), 15, MUTED, "ma")
            above = x, axes.y(mm) - 10
            ImageDraw.Draw(image).text(above, f"{mm:.1f}", TEXT, font(16), "mb", stroke_width=3, stroke_fill=PANEL)
            labelled_x = x
    return image


def _levels(sums: Sums, target_count: int) -> list[_Level]:
    # With one target, the rise that one lesion needs is a rise of the sum.
    least_rise = DIAMETER.one_lesion_rise if target_count == 1 else 0
    levels = [
        _Level("baseline", sums.baseline, MUTED),
        _Level("PD from", sums.nadir + max(sums.nadir * DIAMETER.progression_rise, least_rise), CATEGORY_COLOURS["PD"]),
        _Level("PR from", sums.baseline * (1 - DIAMETER.response_fall), CATEGORY_COLOURS["PR"]),
    ]
    return [*levels, _Level("nadir", sums.nadir, MUTED)] if sums.nadir < sums.baseline else levels


def _with_lines(
    image: Image.Image, axes: _Axes, levels: list[_Level], points: list[tuple[float, float]]
) -> Image.Image:
    large = image.resize((image.width * SMOOTHING, image.height * SMOOTHING))
    draw = ImageDraw.Draw(large)

    def line(through: list[tuple[float, float]], colour: Colour, thickness: int = 1) -> None:
        draw.line([(SMOOTHING * x, SMOOTHING * y) for x, y in through], colour, SMOOTHING * thickness, "curve")

    line([(LEFT, axes.bottom), (axes.right, axes.bottom)], RULE)
    for level in levels:
        for start in range(LEFT, axes.right, 2 * DASH):
            line([(start, axes.y(level.mm)), (start + DASH, axes.y(level.mm))], level.colour)
    line(points, TEXT, thickness=3)
    for x, y in points:
        draw.circle((SMOOTHING * x, SMOOTHING * y), 5 * SMOOTHING, TEXT)
    return large.reduce(SMOOTHING)
