"""One patient's rows in the three tables, and their lesions by date."""

import datetime as dt
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from bmcad.rano.endpoints import change_percent, endpoints
from bmcad.rano.lesion_course import Change
from bmcad.rano.model import Category, Therapy
from bmcad.reporting import lesion_words, narrative
from bmcad.reporting.page import picture_uri
from bmcad.reporting.pictures.canvas import ROLE_COLOURS
from bmcad.reporting.pictures.lesion_grid import Cell, LesionGrid
from bmcad.reporting.pictures.tiles import tile
from bmcad.storage import outlines
from bmcad.storage.heads import load_head
from bmcad.storage.store import Store
from bmcad.tracking.course import Course
from bmcad.tracking.findings import Findings, LesionFinding
from bmcad.tracking.history import Exam, Patient

type Row = dict[str, Any]
"""By column. Dates are ISO text, so that a row is the same once it has been stored."""


@dataclass(frozen=True)
class Picture:
    uri: str
    caption: str
    role: str


@dataclass(frozen=True)
class LesionByDate:
    number: int
    location: str
    pictures: list[Picture | None]
    """One for each analysed exam; None where that is not aligned."""


@dataclass(frozen=True)
class Summary:
    patient: Row
    exams: list[Row]
    lesions: list[Row]
    by_date: list[LesionByDate]


def summarise(store: Store, course: Course, problem: str | None = None, absent: Collection[int] = ()) -> Summary:
    """`absent` are exams to leave out of the tables."""
    patient = course.history.patient
    ends = endpoints([(date, findings.assessment) for date, findings in course.time_points.items()])
    listed = [exam for exam in course.history.exams if exam.id not in absent]
    treated = [one.date for one in course.treatments]
    is_response = ends.best_response in (Category.CR, Category.PR)
    row = {
        "patient_id": patient.external_id,
        "exams": len(listed),
        "exams_analysed": len(course.exams),
        "baseline_date": ends.baseline_date,
        "first_treatment_date": min(treated, default=None),
        "best_response": ends.best_response,
        "response_confirmed": ends.best_confirmed_response is ends.best_response if is_response else None,
        "best_confirmed_response": ends.best_confirmed_response,
        "best_change_percent": ends.best_change_percent,
        "progressed": None if ends.baseline_date is None else int(ends.progression_date is not None),
        "progression_date": ends.progression_date,
        "progression_cause": " and ".join(ends.progression),
        "days_to_progression": ends.days_to_progression,
        "last_date": max(course.time_points, default=None),
        "problem": problem,
    }
    return Summary(
        patient=_plain(row),
        exams=[_plain(_exam_row(course, exam, ends.baseline_date)) for exam in listed],
        lesions=[_plain(row) for row in _lesion_rows(course)],
        by_date=_by_date(store, course),
    )


def without_results(patient: Patient, exams: list[Exam], problem: str) -> Summary:
    """A patient whose exams could not be compared or reported still stands in the tables."""
    named = {"patient_id": patient.external_id}
    rows = [
        named | {"study_date": one.date, "study_uid": one.study_uid, "status": "failed", "reason": problem}
        for one in exams
    ]
    row = named | {"exams": len(exams), "exams_analysed": 0, "best_response": None, "best_confirmed_response": None}
    return Summary(row | {"problem": problem}, list(map(_plain, rows)), [], [])


def _plain(row: Row) -> Row:
    return {key: str(value) if isinstance(value, dt.date | str) else value for key, value in row.items()}


def _naming(course: Course, exam: Exam) -> Row:
    return {"patient_id": course.history.patient.external_id, "study_date": exam.date, "study_uid": exam.study_uid}


def _exam_row(course: Course, exam: Exam, first_baseline: dt.date | None) -> Row:
    row = _naming(course, exam) | {"status": exam.status, "reason": exam.reason}
    if exam.id not in course.findings:
        return row
    findings = course.findings[exam.id]
    assessment, response = findings.assessment, findings.assessment.response
    if response:
        row |= {
            "response_diameter": response.diameter,
            "response_volume": response.volume,
            "unconfirmed": response.unconfirmed,
            "response_reason": response.reason,
        }
    return row | {
        "days_from_baseline": (exam.date - first_baseline).days if exam.date and first_baseline else None,
        "baseline_date": assessment.baseline_date,
        "lesions": len(findings.shown),
        "new_lesions": len(assessment.new),
        "sum_of_diameters_mm": assessment.diameters and assessment.diameters.current,
        "sum_of_volumes_mm3": assessment.volumes and assessment.volumes.current,
        "change_percent": first_baseline and change_percent(assessment, first_baseline),
        "quality": " ".join(findings.quality),
        "notes": " ".join((*findings.notes, *assessment.notes)),
        "model": findings.model,
        "headline": narrative.headline(findings),
    }


def _lesion_rows(course: Course) -> Iterator[Row]:
    seen: dict[int, list[tuple[dt.date, Findings, LesionFinding]]] = {}
    for date, findings in course.time_points.items():
        for lesion in findings.lesions:
            seen.setdefault(lesion.number, []).append((date, findings, lesion))
    control = {number: _local_control(history, course.dates_followed(number)) for number, history in seen.items()}
    for exam_id, findings in course.findings.items():
        for lesion in findings.lesions:
            is_measured, outline = lesion.outline or lesion.is_gone, lesion.outline
            treatments = findings.past_treatments(lesion)
            radiotherapy = next((one for one in reversed(treatments) if one.therapy is Therapy.RADIOTHERAPY), None)
            yield _naming(course, course.exams[exam_id]) | {
                "number": lesion.number,
                "tracking_uid": lesion.tracking_uid,
                "state": lesion.presence,
                "role": findings.role(lesion),
                "long_axis_mm": lesion.size.long_axis_mm if is_measured else None,
                "short_axis_mm": lesion.size.short_axis_mm if is_measured else None,
                "volume_mm3": lesion.size.volume_mm3 if is_measured else None,
                "confidence": outline and outline.confidence,
                "doubtful": findings.is_doubtful(lesion),
                "side": lesion.side,
                "region": lesion.place and lesion.place.region,
                "location": lesion_words.location(lesion),
                "change": lesion.change,
                "change_is_uncertain": bool(lesion.course and lesion.course.is_uncertain),
                "treatment_date": treatments[-1].date if treatments else None,
                "dose_gy": radiotherapy and radiotherapy.dose_gy,
                **control.get(lesion.number, {}),
            }


def _local_control(history: list[tuple[dt.date, Findings, LesionFinding]], dates: list[dt.date]) -> Row:
    """From the lesion's first local treatment, else from first sight, until it has surely grown or come back.

    `dates` are those of the exams that measured it, or could have shown it.
    """
    first_seen, *_ = history[0]
    treated = [one.date for _, _, lesion in history for one in lesion.treatments]
    start = min(treated, default=first_seen)
    failures = (
        date
        for date, findings, lesion in history
        if date > start and findings.emphasis(lesion) in (Change.GROWING, Change.REAPPEARED)
    )
    failed_on = min(failures, default=None)
    followed_until = max([*dates, start])
    return {
        "followed_from": start,
        "local_failure": int(failed_on is not None),
        "local_failure_date": failed_on,
        "days_to_local_failure": ((failed_on or followed_until) - start).days,
    }


def _by_date(store: Store, course: Course) -> list[LesionByDate]:
    grid = LesionGrid(course)
    rows = {number: cells[::-1] for number, cells in grid.rows(None).items()}
    with store.read() as transaction:
        keys = (key for cells in rows.values() for cell in cells if cell for key, _ in cell.outlines)
        level_sets = outlines.level_sets(transaction, keys)

    def picture(cell: Cell) -> Picture:
        drawn = [(level_sets[key], ROLE_COLOURS[role]) for key, role in cell.outlines]
        image = tile(load_head(store, course.exams[cell.exam_id]).levels, cell.view, drawn)
        size = cell.lesion and (f"{cell.lesion.size.long_axis_mm:.1f} mm" if drawn else lesion_words.size(cell.lesion))
        return Picture(picture_uri(image), size or "not seen", cell.role if drawn else "")

    # Exam by exam, so that each head is loaded once.
    columns = [[picture(cell) if cell else None for cell in column] for column in zip(*rows.values(), strict=True)]
    return [
        LesionByDate(number, lesion_words.location(next(iter(grid.observations[number].values()))), list(pictures))
        for number, pictures in zip(rows, zip(*columns, strict=True), strict=True)
    ]
