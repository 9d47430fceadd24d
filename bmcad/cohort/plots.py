"""Waterfall, spider and swimmer plots, and the times to progression and to local failure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy import stats

from bmcad.cohort.summary import Row, Summary
from bmcad.rano.criteria import DIAMETER
from bmcad.reporting.lesion_words import DAYS_PER_MONTH
from bmcad.reporting.page import figure_uri
from bmcad.reporting.words import number_of

COLOURS = {"CR": "#1b7837", "PR": "#6fbf73", "SD": "#3b82c4", "PD": "#d6402f", "NE": "#9aa0a8"}
MARKERS = {"CR": "*", "PR": "v", "SD": "o", "PD": "X", "NE": "s"}
INCHES = (6.4, 4.2)
MOST_NAMED = 40
"""With more patients than this, their IDs would not fit on an axis."""
HIGHEST_PERCENT = 100
MONTHS = "Months from baseline"


class Visit(NamedTuple):
    months: float
    category: str
    change_percent: float | None


class Plot(NamedTuple):
    title: str
    uri: str
    caption: str


@dataclass(frozen=True)
class Trace:
    """What the plots need of one patient."""

    patient: Row
    visits: list[Visit]
    """The follow-ups."""
    local_control: list[tuple[int, int]]
    """For each lesion that was followed: the days, and whether they ended in failure."""

    @classmethod
    def of(cls, summary: Summary) -> Trace:
        visits = [
            Visit(exam["days_from_baseline"] / DAYS_PER_MONTH, exam["response_diameter"], exam["change_percent"])
            for exam in summary.exams
            if exam.get("response_diameter") and (exam["days_from_baseline"] or 0) > 0
        ]
        followed = (row for row in summary.lesions if row.get("days_to_local_failure") and not row["doubtful"])
        control = {row["number"]: (row["days_to_local_failure"], row["local_failure"]) for row in followed}
        return cls(summary.patient, visits, list(control.values()))

    @property
    def colour(self) -> str:
        return COLOURS[self.patient["best_response"] or "NE"]


def draw_plots(patients: Sequence[Trace]) -> list[Plot]:
    followed = [one for one in patients if one.visits]
    measured = [one for one in followed if one.patient["best_change_percent"] is not None]
    days = [(one.patient["days_to_progression"], one.patient["progressed"]) for one in followed]
    return [
        _waterfall(measured),
        _spider(measured),
        _survival("Time to progression", [one for one in days if one[0]], "patient", MONTHS),
        _survival(
            "Time to local failure",
            [lesion for one in patients for lesion in one.local_control],
            "lesion",
            "Months from treatment, or else from first sight",
        ),
        _swimmer(followed),
    ]


def _waterfall(patients: Sequence[Trace]) -> Plot:
    axes, ordered = _axes(), sorted(patients, key=lambda one: -one.patient["best_change_percent"])
    changes = [min(one.patient["best_change_percent"], HIGHEST_PERCENT) for one in ordered]
    colours = [one.colour for one in ordered]
    axes.bar(range(len(ordered)), changes, color=colours, edgecolor=colours)
    names = _names(ordered)
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=7, parse_math=False)
    _mark_changes(axes, "Best change in the sum of diameters, %")
    caption = f"{number_of(len(ordered), 'patient')} with targets and a follow-up, up to the first progression"
    return _plot(axes, "Waterfall", f"{caption}. The colour is the best response. Cut off at +{HIGHEST_PERCENT} %.")


def _spider(patients: Sequence[Trace]) -> Plot:
    axes = _axes()
    for one in patients:
        points = [(0, 0), *((months, change) for months, _, change in one.visits if change is not None)]
        axes.plot(*zip(*points, strict=True), marker=".", color=one.colour, alpha=0.8, linewidth=1)
    axes.set_xlabel(MONTHS)
    _mark_changes(axes, "Change in the sum of diameters, %")
    return _plot(axes, "Spider", "The same patients, for as long as their first baseline's targets are measured.")


def _swimmer(patients: Sequence[Trace]) -> Plot:
    axes = _axes(height=float(np.clip(1.5 + 0.16 * len(patients), INCHES[1], 12)))
    ordered = sorted(patients, key=lambda one: one.visits[-1].months)
    axes.barh(range(len(ordered)), [one.visits[-1].months for one in ordered], 0.6, color="#dde2e8")
    for category, marker in MARKERS.items():
        found = [
            (one.months, lane) for lane, trace in enumerate(ordered) for one in trace.visits if one.category == category
        ]
        axes.scatter(*np.reshape(found, (-1, 2)).T, marker=marker, color=COLOURS[category], label=category, zorder=2)
    names = _names(ordered)
    axes.set_yticks(range(len(names)), names, fontsize=7, parse_math=False)
    axes.set_xlabel(MONTHS)
    axes.legend(loc="lower right", fontsize=8)
    return _plot(axes, "Swimmer", f"{number_of(len(ordered), 'patient')} with a follow-up, and the category at each.")


def _survival(title: str, outcomes: Sequence[tuple[int, int]], noun: str, label: str) -> Plot:
    """Each outcome is a number of days, and 1 if they ended in the event."""
    axes = _axes()
    axes.set(xlabel=label, ylabel="Share that is free of it", ylim=(0, 1.03))
    if not outcomes:
        return _plot(axes, title, f"No {noun} was followed up.")
    days, has_ended = np.transpose(outcomes)
    months, is_censored = days / DAYS_PER_MONTH, has_ended == 0
    curve = stats.ecdf(stats.CensoredData.right_censored(months, is_censored)).sf
    axes.step([0, *curve.quantiles], [1, *curve.probabilities], where="post", color=COLOURS["SD"])
    axes.plot(months[is_censored], curve.evaluate(months[is_censored]), "|", color="black")
    axes.set_xlim(left=0)
    ticks = [tick for tick in MaxNLocator(6).tick_values(0, months.max()) if 0 <= tick <= months.max()]
    axes.set_xticks(ticks, [f"{tick:g}\n({(months >= tick).sum()})" for tick in ticks])
    halved = curve.quantiles[curve.probabilities <= 0.5 + 1e-9]
    median = f"median {halved[0]:.1f} months" if halved.size else "median not reached"
    counts = f"{number_of(int(has_ended.sum()), 'event')} in {number_of(len(outcomes), noun)}"
    return _plot(
        axes, title, f"Kaplan-Meier: {counts}; {median}. Ticks are censored, and brackets hold the number at risk."
    )


def _names(patients: Sequence[Trace]) -> list[str]:
    return [one.patient["patient_id"] for one in patients] if len(patients) <= MOST_NAMED else []


def _axes(height: float = INCHES[1]) -> Axes:
    axes = Figure(figsize=(INCHES[0], height), layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _mark_changes(axes: Axes, label: str) -> None:
    for share in (DIAMETER.progression_rise, -DIAMETER.response_fall):
        axes.axhline(100 * share, color="grey", linestyle="--", linewidth=0.8)
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set(ylabel=label, ylim=(-105, HIGHEST_PERCENT + 5))
    keys = [Line2D([], [], color=colour, linewidth=6, label=name) for name, colour in COLOURS.items()]
    axes.legend(handles=keys, loc="upper right", ncols=len(keys), fontsize=8, handlelength=1, columnspacing=1)


def _plot(axes: Axes, title: str, caption: str) -> Plot:
    axes.set_title(title, loc="left", fontweight="bold")
    assert isinstance(axes.figure, Figure)
    return Plot(title, figure_uri(axes.figure), caption)
