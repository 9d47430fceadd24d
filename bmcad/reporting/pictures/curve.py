"""A patient's whole course: the sum of target diameters with the lines that decide the category, and each lesion."""

import datetime as dt
from itertools import groupby

from PIL import Image

from bmcad.rano.criteria import DIAMETER
from bmcad.rano.model import Sums
from bmcad.reporting.pictures.canvas import CATEGORY_COLOURS, MUTED, PANEL, ROLE_COLOURS, TEXT, write
from bmcad.reporting.pictures.chart import Chart, Label
from bmcad.tracking.findings import Findings

LESIONS_PLOTTED = 8


def draw_curve(findings: Findings, width: int, height: int) -> Image.Image:
    """A new baseline may have other targets, so the line breaks there."""
    sums, curve = findings.assessment.diameters, findings.curve
    if not curve:
        return _empty("No target lesions to plot", width, height)
    levels = _levels(sums, len(findings.assessment.targets)) if sums else []
    chart = Chart((width, height), _dates(findings), max([one.mm for one in curve] + [one.mm for one in levels]))
    marked = _mark_treatments(chart, findings)
    for level in levels:
        chart.level(level, since=findings.assessment.baseline_date or curve[0].date)
    for _, since_one_baseline in groupby(curve, lambda one: one.baseline_date):
        chart.curve([(one.date, one.mm) for one in since_one_baseline], TEXT, thickness=3)
    return chart.finish(f"{DIAMETER.name}, mm{marked}", levels, [(one.date, one.mm) for one in curve])


def draw_lesion_curves(findings: Findings, width: int, height: int) -> Image.Image:
    curves = [(one, one.course.curve) for one in findings.by_urgency if one.course and one.course.curve]
    plotted = curves[:LESIONS_PLOTTED]
    if not plotted or findings.date is None:
        return _empty("No lesions to plot", width, height)
    chart, labels = Chart((width, height), _dates(findings), max(mm for _, curve in plotted for _, mm in curve)), []
    marked = _mark_treatments(chart, findings)
    for lesion, curve in reversed(plotted):
        colour, (_, last_mm) = ROLE_COLOURS[findings.emphasis(lesion)], curve[-1]
        chart.curve(curve, colour, thickness=2)
        labels.append(Label(f"Lesion {lesion.number}: {last_mm:.1f}", last_mm, colour))
    which = f"the first {len(plotted)} lesions" if len(plotted) < len(curves) else "each lesion"
    return chart.finish(f"Long axis of {which}, mm{marked}", labels)


def _dates(findings: Findings) -> list[dt.date]:
    """Both charts share them."""
    of_lesions = (date for lesion in findings.lesions if lesion.course for date, _ in lesion.course.curve)
    measured = [*of_lesions, *(one.date for one in findings.curve)]
    return measured + [date for date in _treatment_dates(findings) if date > max(measured)]


def _treatment_dates(findings: Findings) -> set[dt.date]:
    return {one.date for lesion in findings.lesions for one in lesion.treatments}


def _mark_treatments(chart: Chart, findings: Findings) -> str:
    """Returns the legend, if there are any. One from before the first exam stands at that exam."""
    dates = _treatment_dates(findings)
    for date in dates:
        chart.event(max(date, chart.dates[0]), TEXT)
    return ";  ▲ treatment" if dates else ""


def _empty(words: str, width: int, height: int) -> Image.Image:
    image = Image.new("RGB", (width, height), PANEL)
    write(image, width / 2, height / 2, words, 18, MUTED, "mm")
    return image


def _levels(sums: Sums, target_count: int) -> list[Label]:
    # With one target, the rise that one lesion needs is a rise of the sum.
    least_rise = DIAMETER.one_lesion_rise if target_count == 1 else 0
    levels = [
        ("baseline", sums.baseline, MUTED),
        ("PD from", sums.nadir + max(sums.nadir * DIAMETER.progression_rise, least_rise), CATEGORY_COLOURS["PD"]),
        ("PR from", sums.baseline * (1 - DIAMETER.response_fall), CATEGORY_COLOURS["PR"]),
        *([("nadir", sums.nadir, MUTED)] if sums.nadir < sums.baseline else []),
    ]
    return [Label(f"{name} {mm:.1f}", mm, colour) for name, mm, colour in levels]
