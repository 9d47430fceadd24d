"""A model's figures, drawn."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bmcad.training.measures import percent_difference


def froc(figures: dict[str, Any]) -> Figure:
    figure, axes = _titled(figures)
    curve = [(point["false_positives_per_scan"], point["sensitivity"] or 0) for point in figures["froc"]]
    axes.plot(*zip(*curve, strict=True), marker=".", label="by score")
    point = figures["false_positives_per_scan"]["value"], figures["sensitivity"]["all"]["value"] or 0
    axes.plot(*point, "o", markersize=9, label="operating point")
    axes.set(xlabel="False positives a scan", ylabel="Lesion sensitivity", ylim=(0, 1.03))
    axes.legend(loc="lower right")
    return figure


def reliability(figures: dict[str, Any]) -> Figure:
    figure, axes = _titled(figures)
    axes.plot([0, 1], [0, 1], "--", color="grey", label="a confidence that holds")
    for number, band in enumerate(figures["reliability"]):
        place = band["confidence"], band["value"]
        axes.vlines(place[0], *band["ci95"])
        axes.plot(*place, "o", color="C0", label=None if number else "spots, with 95 % intervals")
        axes.annotate(f"{band['found']}/{band['n']}", place, (-6, 3), textcoords="offset points", ha="right")
    axes.set(xlabel="Confidence", ylabel="Share that are labelled lesions", xlim=(-0.08, 1.03), ylim=(-0.03, 1.08))
    axes.legend(loc="lower right")
    return figure


def long_axes(figures: dict[str, Any]) -> Figure:
    pairs = [(one["outlined_mm"], one["long_axis_mm"]) for one in _found(figures)]
    points = [((outlined + labelled) / 2, outlined - labelled) for outlined, labelled in pairs]
    return _bland_altman(figures, "long_axis_mm", points, xlabel="Mean long axis, mm", ylabel="Model less label, mm")


def volumes(figures: dict[str, Any]) -> Figure:
    pairs = [(one["outlined_mm3"], one["volume_mm3"]) for one in _found(figures)]
    points = [(sum(pair) / 2, percent_difference(*pair)) for pair in pairs]
    labels = {"xlabel": "Mean volume, mm³", "ylabel": "Model less label, % of their mean"}
    return _bland_altman(figures, "volume_percent", points, xscale="log" if points else "linear", **labels)


def _found(figures: dict[str, Any]) -> list[dict[str, Any]]:
    return [lesion for case in figures["cases"] for lesion in case["lesions"] if lesion["found"]]


def _bland_altman(figures: dict[str, Any], measure: str, points: list[tuple[float, float]], **settings: str) -> Figure:
    figure, axes = _titled(figures)
    axes.plot(*zip(*points, strict=True), "o", markersize=4, alpha=0.7)
    if agreement := figures["agreement"][measure]:
        low, high = agreement["limits"]
        axes.axhline(agreement["bias"], color="black", label=f"bias {agreement['bias']:.1f}")
        axes.axhline(low, color="grey", linestyle="--", label=f"limits of agreement {low:.1f} to {high:.1f}")
        axes.axhline(high, color="grey", linestyle="--")
        axes.legend(fontsize=8)
    axes.set(**settings)
    return figure


def _titled(figures: dict[str, Any]) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6, 4.2), layout="constrained")
    axes, kind = figure.subplots(), "simulated lesions" if figures["simulated"] else "lesions"
    axes.set_title(f"{figures['model']}: {figures['lesions']} {kind} in {figures['scans']} scans", parse_math=False)
    axes.grid(alpha=0.3)
    return figure, axes
