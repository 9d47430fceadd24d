"""The cohort as one page."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from bmcad.cohort.plots import Trace, draw_plots
from bmcad.cohort.summary import Row, Summary
from bmcad.cohort.tables import Summaries
from bmcad.rano.endpoints import BEST_FIRST
from bmcad.rano.model import Category
from bmcad.reporting.narrative import on_the_model
from bmcad.reporting.page import write_page

NO_FOLLOW_UP = "No follow-up"


@dataclass
class Overview:
    patients: list[Trace] = field(default_factory=list)
    left_out: list[Row] = field(default_factory=list)
    not_evaluable: list[Row] = field(default_factory=list)
    analysed: int = 0
    models: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, summaries: Iterable[Summary]) -> Overview:
        overview = cls()
        for summary in summaries:
            overview.patients.append(Trace.of(summary))
            overview.left_out += [exam for exam in summary.exams if exam["reason"]]
            overview.not_evaluable += [exam for exam in summary.exams if exam.get("response_diameter") == Category.NE]
            overview.analysed += summary.patient["exams_analysed"]
            overview.models |= {exam["model"] for exam in summary.exams if "model" in exam}
        return overview

    @property
    def limits(self) -> list[str]:
        return sorted(set(map(on_the_model, self.models)))

    @property
    def best(self) -> dict[str, int]:
        return self._counted("best_response")

    @property
    def confirmed(self) -> dict[str, int]:
        return self._counted("best_confirmed_response")

    def _counted(self, column: str) -> dict[str, int]:
        found = [one.patient[column] or NO_FOLLOW_UP for one in self.patients]
        return {name: found.count(name) for name in (*BEST_FIRST, NO_FOLLOW_UP)}


def write_report(summaries: Summaries, out: Path) -> None:
    overview = Overview.of(summaries())
    plots = draw_plots(overview.patients)
    write_page("cohort.html", out / "report.html", overview=overview, plots=plots, summaries=summaries())
