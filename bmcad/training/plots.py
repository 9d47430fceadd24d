"""A model's figures, drawn."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

DOTS_PER_INCH = 130


def plot_froc(figures: dict[str, Any], path: Path) -> None:
    figure, axes = _titled(figures)
    curve = [(point["false_positives_per_scan"], point["sensitivity"] or 0) for point in figures["froc"]]
    axes.plot(*zip(*curve, strict=True), marker=".", label="by score")
    point = figures["false_positives_per_scan"]["value"], figures["sensitivity"]["all"]["value"] or 0
    axes.plot(*point, "o", markersize=9, label="operating point")
    axes.set(xlabel="False positives a scan", ylabel="Lesion sensitivity", ylim=(0, 1.03))
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=DOTS_PER_INCH)


def plot_reliability(figures: dict[str, Any], path: Path) -> None:
    figure, axes = _titled(figures)
    axes.plot([0, 1], [0, 1], "--", color="grey", label="a confidence that holds")
    for number, band in enumerate(figures["reliability"]):
        place = band["confidence"], band["value"]
        axes.vlines(place[0], *band["ci95"])
        axes.plot(*place, "o", color="C0", label=None if number else "spots, with 95 % intervals")
        axes.annotate(f"{band['found']}/{band['n']}", place, (-6, 3), textcoords="offset points", ha="right")
    axes.set(xlabel="Confidence", ylabel="Share that are labelled lesions", xlim=(-0.08, 1.03), ylim=(-0.03, 1.08))
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=DOTS_PER_INCH)


def _titled(figures: dict[str, Any]) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6, 4.2), layout="constrained")
    axes, kind = figure.subplots(), "simulated lesions" if figures["simulated"] else "lesions"
    axes.set_title(f"{figures['model']}: {figures['lesions']} {kind} in {figures['scans']} scans", parse_math=False)
    axes.grid(alpha=0.3)
    return figure, axes
