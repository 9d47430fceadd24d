"""The sum of target diameters over time, with the lines that decide the category."""

from PIL import Image, ImageDraw

from bmcad.rano.criteria import DIAMETER
from bmcad.reporting.pictures.canvas import CATEGORY_COLOURS, MUTED, PANEL, RULE, TEXT, font, write
from bmcad.tracking.findings import Findings

SMOOTHING = 2


def draw_curve(findings: Findings, width: int, height: int) -> Image.Image:
    image = Image.new("RGB", (width, height), PANEL)
    sums, points = findings.assessment.diameters, findings.curve
    if sums is None or not points:
        write(image, width / 2, height / 2, "No target lesions to plot", 18, MUTED, "mm")
        return image
    # With one target, the rise that one lesion needs is a rise of the sum.
    least_rise = DIAMETER.one_lesion_rise if len(findings.assessment.targets) == 1 else 0
    levels = [
        ("baseline", sums.baseline, MUTED),
        ("PD from", sums.nadir + max(sums.nadir * DIAMETER.progression_rise, least_rise), CATEGORY_COLOURS["PD"]),
        ("PR from", sums.baseline * (1 - DIAMETER.response_fall), CATEGORY_COLOURS["PR"]),
    ] + ([("nadir", sums.nadir, MUTED)] if sums.nadir < sums.baseline else [])
    left, right, top, bottom = 24, width - 130, 52, height - 36
    ceiling = 1.08 * max(*(value for _, value in points), *(value for _, value, _ in levels), 1)
    days = (points[-1][0] - points[0][0]).days

    def y_of(value: float) -> float:
        return bottom - (bottom - top) * value / ceiling

    places = [
        (left + 26 + (right - left - 46) * ((date - points[0][0]).days / days if days else 0), y_of(v))
        for date, v in points
    ]
    large = image.resize((width * SMOOTHING, height * SMOOTHING))
    draw = ImageDraw.Draw(large)
    draw.line([SMOOTHING * n for n in (left, bottom, right, bottom)], RULE, SMOOTHING)
    for _, value, colour in levels:
        for dash in range(left, right, 12):
            draw.line([SMOOTHING * n for n in (dash, y_of(value), dash + 6, y_of(value))], colour, SMOOTHING)
    draw.line([SMOOTHING * n for place in places for n in place], TEXT, 3 * SMOOTHING, "curve")
    for x, y in places:
        draw.circle((SMOOTHING * x, SMOOTHING * y), 5 * SMOOTHING, TEXT)
    image = large.reduce(SMOOTHING)

    write(image, 14, 10, f"{DIAMETER.name}, mm", 18)
    lowest = 0.0
    for name, value, colour in sorted(levels, key=lambda level: -level[1]):
        lowest = max(y_of(value), lowest + 18)
        write(image, right + 8, lowest, f"{name} {value:.1f}", 16, colour, "lm")
    labelled = width * 2.0
    for (date, value), (x, y) in reversed(list(zip(points, places, strict=True))):
        if labelled - x > 92 and (x == places[0][0] or x - places[0][0] > 92):
            write(image, x, bottom + 8, str(date), 15, MUTED, "ma")
            ImageDraw.Draw(image).text(
                (x, y - 10), f"{value:.1f}", TEXT, font(16), "mb", stroke_width=3, stroke_fill=PANEL
            )
            labelled = x
    return image
