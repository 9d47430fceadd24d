"""Millimetres against dates, drawn with smooth lines."""

import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw

from bmcad.reporting.pictures.canvas import MUTED, PANEL, RULE, Colour, write

SMOOTHING = 2
"""Lines are drawn this many times as large, and then reduced."""
HEADROOM = 1.08
# In pixels.
LEFT, RIGHT, TOP, BOTTOM = 24, 150, 52, 36
FIRST_INSET, LAST_INSET = 26, 20
DASH = 6
LINE_HEIGHT = 18
DATE_WIDTH = 92

type Reading = tuple[dt.date, float]


@dataclass(frozen=True)
class Label:
    words: str
    mm: float
    colour: Colour


class Chart:
    def __init__(self, size: tuple[int, int], dates: Iterable[dt.date], highest_mm: float) -> None:
        self.right, self.bottom, self.highest_mm = size[0] - RIGHT, size[1] - BOTTOM, max(highest_mm, 1)
        self.dates = sorted(set(dates))
        self.large = Image.new("RGB", (size[0] * SMOOTHING, size[1] * SMOOTHING), PANEL)
        self.draw = ImageDraw.Draw(self.large)
        self._line([(LEFT, self.bottom), (self.right, self.bottom)], RULE)

    def curve(self, readings: Sequence[Reading], colour: Colour, thickness: int) -> None:
        points = [(self._x(date), self._y(mm)) for date, mm in readings]
        self._line(points, colour, thickness)
        for x, y in points:
            self.draw.circle((SMOOTHING * x, SMOOTHING * y), (thickness + 2) * SMOOTHING, colour)

    def level(self, label: Label, since: dt.date) -> None:
        for start in range(round(self._x(since)), self.right, 2 * DASH):
            self._line([(start, self._y(label.mm)), (start + DASH, self._y(label.mm))], label.colour)

    def event(self, date: dt.date, colour: Colour) -> None:
        """A triangle on the time axis."""
        self.draw.regular_polygon((SMOOTHING * self._x(date), SMOOTHING * self.bottom - 8, 8 * SMOOTHING), 3, 0, colour)

    def finish(self, title: str, labels: Iterable[Label], values: Iterable[Reading] = ()) -> Image.Image:
        """`labels` stand at the right, and `values` above their points, where there is room."""
        image, at_date, label_y = self.large.reduce(SMOOTHING), dict(values), 0.0
        write(image, 14, 10, title, 18)
        ordered = sorted(labels, key=lambda label: -label.mm)
        for place, label in enumerate(ordered):
            lowest_y = self.bottom - (len(ordered) - 1 - place) * LINE_HEIGHT
            label_y = max(min(self._y(label.mm), lowest_y), label_y + LINE_HEIGHT)
            write(image, self.right + 8, label_y, label.words, 16, label.colour, "lm")
        first_x, labelled_x = self._x(self.dates[0]), float("inf")
        for date in reversed(self.dates):
            x = self._x(date)
            if (x == first_x or x - first_x > DATE_WIDTH) and labelled_x - x > DATE_WIDTH:
                write(image, x, self.bottom + 8, str(date), 15, MUTED, "ma")
                labelled_x = x
                if date in at_date:
                    write(image, x, self._y(at_date[date]) - 10, f"{at_date[date]:.1f}", 16, anchor="mb", outlined=True)
        return image

    def _x(self, date: dt.date) -> float:
        start, end, first = LEFT + FIRST_INSET, self.right - LAST_INSET, self.dates[0]
        return start + (end - start) * (date - first).days / max((self.dates[-1] - first).days, 1)

    def _y(self, mm: float) -> float:
        return self.bottom - (self.bottom - TOP) * mm / (HEADROOM * self.highest_mm)

    def _line(self, through: Sequence[tuple[float, float]], colour: Colour, thickness: int = 1) -> None:
        self.draw.line([(SMOOTHING * x, SMOOTHING * y) for x, y in through], colour, SMOOTHING * thickness, "curve")
