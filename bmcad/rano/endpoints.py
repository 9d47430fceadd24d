"""What a study counts of one patient: the best response, and the time to progression."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

from bmcad.rano.model import Assessment, Category, Progression, Response

BEST_FIRST = (Category.CR, Category.PR, Category.SD, Category.PD, Category.NE)


@dataclass(frozen=True)
class Endpoints:
    baseline_date: dt.date | None = None
    best_response: Category | None = None
    """Up to the first progression. None with no follow-up."""
    best_confirmed_response: Category | None = None
    """Here a CR or PR that no later exam confirms counts as SD."""
    best_change_percent: float | None = None
    """The lowest sum of diameters in that time, against the baseline's."""
    progression_date: dt.date | None = None
    progression: tuple[Progression, ...] = ()
    days_to_progression: int | None = None
    """From the baseline. Without progression: to the last exam that could have shown it."""


def endpoints(course: Sequence[tuple[dt.date, Assessment]]) -> Endpoints:
    """From one assessment for each date. The baseline is the one that the first follow-up is judged against."""
    follow_ups = [(date, one, one.response) for date, one in course if one.response and _is_follow_up(one)]
    baselines = [one.baseline_date for _, one, _ in follow_ups] or [one.baseline_date for _, one in reversed(course)]
    baseline_date = next(filter(None, baselines), None)
    if baseline_date is None:
        return Endpoints()
    first_pd = next((response for *_, response in follow_ups if response.progression_date), None)
    end = first_pd.progression_date if first_pd else None
    counted = [(date, one, response) for date, one, response in follow_ups if not end or date <= end]
    responses = [response for date, _, response in counted if date != end] + ([first_pd] if first_pd else [])
    evaluated = (date for date, _, response in counted if response.diameter is not Category.NE)
    changes = [change for _, one, _ in counted if (change := change_percent(one, baseline_date)) is not None]
    return Endpoints(
        baseline_date=baseline_date,
        best_response=min((one.diameter for one in responses), key=BEST_FIRST.index, default=None),
        best_confirmed_response=_best_confirmed(responses),
        best_change_percent=min(changes, default=None),
        progression_date=end,
        progression=first_pd.progression if first_pd else (),
        days_to_progression=max(((end or max(evaluated, default=baseline_date)) - baseline_date).days, 0),
    )


def change_percent(assessment: Assessment, baseline_date: dt.date) -> float | None:
    """Of the sum of diameters. None unless the exam measures the targets of that baseline."""
    sums, response = assessment.diameters, assessment.response
    is_measured = response is not None and response.target_category not in (None, Category.NE)
    if not (sums and sums.baseline and is_measured and assessment.baseline_date == baseline_date):
        return None
    return round(100 * (sums.current / sums.baseline - 1), 1)


def _is_follow_up(assessment: Assessment) -> bool:
    """An exam that could not be aligned has no baseline, and neither has one before the first lesion."""
    return assessment.baseline_date is not None and not assessment.is_baseline


def _best_confirmed(responses: Sequence[Response]) -> Category | None:
    lasting = (Category.SD if one.unconfirmed else one.diameter for one in responses)
    return min(lasting, key=BEST_FIRST.index, default=None)
