"""RANO-BM from a site's outlines and from the model's, and the weighted kappa between them, as in Cho 2021."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from bmcad.errors import BmcadError
from bmcad.pipeline.examine import Pipeline
from bmcad.pipeline.examine_image import choose_image, given_outlines, study_of
from bmcad.pipeline.record import Outcome, record
from bmcad.pipeline.register import complete_alignments
from bmcad.rano.criteria import Criteria
from bmcad.rano.model import Category, Response
from bmcad.storage.history import read_history
from bmcad.tracking.course import Course
from bmcad.tracking.exam_facts import GIVEN_OUTLINES
from bmcad.tracking.history import Alignment, History
from bmcad.training.evaluate import Scored
from bmcad.training.labelled import LabelledScan
from bmcad.training.measures import estimate, resampled

ORDER = (Category.CR, Category.PR, Category.SD, Category.PD)
SCALES = ("diameter", "volume")


class Filed(NamedTuple):
    scan: LabelledScan
    site_outlines: int
    """How many of the exam's outlines, from the first, are the site's."""


class FollowUp(NamedTuple):
    patient: str
    case: str
    site: Response
    model: Response | None


def weighted_kappa(pairs: Sequence[tuple[str, str]]) -> float | None:
    """Of (truth, given), with linear weights. NE counts as the category farthest from the truth."""
    counts, ranks = np.zeros((len(ORDER),) * 2), np.arange(len(ORDER))
    weights = np.abs(ranks[:, None] - ranks)
    for truth, given in pairs:
        row = ORDER.index(truth)
        counts[row, ORDER.index(given) if given in ORDER else weights[row].argmax()] += 1
    by_chance = (weights * np.outer(counts.sum(1), counts.sum(0))).sum() / max(len(pairs), 1)
    return float(1 - (weights * counts).sum() / by_chance) if by_chance else None


class Categories:
    """Files each scan of a patient who has several dates as one exam: the site's outlines, and then the model's."""

    def __init__(self, scans: Sequence[LabelledScan], pipeline: Pipeline) -> None:
        dates = Counter(patient for patient, date in {(scan.patient, scan.date) for scan in scans} if date)
        self.followed = sorted(patient for patient, count in dates.items() if count > 1)
        self.pipeline = pipeline
        self.filed: dict[int, dict[int, Filed]] = {}
        """By the patient's record, and then by exam."""
        self.left_out: list[str] = []

    def __call__(self, scored: Scored) -> None:
        labelled = scored.labelled
        if not (labelled.date and labelled.patient in self.followed):
            return
        study = study_of(f"patient {self.followed.index(labelled.patient)}", labelled.date, labelled.name)
        try:
            by_site = given_outlines(scored.labels)
            choice = choose_image(self.pipeline, study, scored.scan, labelled.name)
            if choice.partial and not (by_site and any(one.kept for one in scored.candidates)):
                raise BmcadError("the images do not cover the brain, and the site or the model outlines nothing")
            analysis = self.pipeline.analyse(study, choice, [*by_site, *scored.candidates], lambda _: ())
        except BmcadError as error:
            self.left_out.append(f"{labelled.name}: {error}")
            return
        with self.pipeline.store.write() as transaction:
            exam = record(transaction, Outcome(study, analysis), announce=False)
        self.filed.setdefault(exam.patient_id, {})[exam.id] = Filed(labelled, len(by_site))

    def figures(self) -> dict[str, Any] | None:
        """None where no patient has two dates. A follow-up that the site's outlines leave NE is not counted."""
        if not self.followed:
            return None
        found = [one for patient_id in self.filed for one in self._follow_ups(patient_id)]
        samples = resampled(found, lambda one: one.patient) if found else []
        return {
            **{scale: estimate(partial(_kappa, scale), found, samples) | _counts(scale, found) for scale in SCALES},
            "follow_ups": [{"case": one.case} | {scale: _pair(scale, one) for scale in SCALES} for one in found],
            "left_out": self.left_out,
        }

    def _follow_ups(self, patient_id: int) -> list[FollowUp]:
        store, filed = self.pipeline.store, self.filed[patient_id]
        with store.read() as transaction:
            by_site, by_model = _apart(read_history(transaction, patient_id), filed)
            complete_alignments(store, transaction, by_site)
            by_model.alignments.update(_registrations(by_site))
            complete_alignments(store, transaction, by_model)
        site, model = Course(by_site, Criteria()), Course(by_model, Criteria())
        return [
            FollowUp(scan.patient, scan.name, response, model.findings[exam_id].assessment.response)
            for exam_id, (scan, _) in filed.items()
            if (response := site.findings[exam_id].assessment.response)
        ]


def _apart(history: History, filed: Mapping[int, Filed]) -> tuple[History, History]:
    """With the site's outlines alone, and with the model's."""
    by_site = {
        key: stored
        for exam_id, one in filed.items()
        for key, stored in islice(history.outlines_of[exam_id].items(), one.site_outlines)
    }
    by_model = {key: stored for key, stored in history.outlines.items() if key not in by_site}
    as_given = [replace(exam, facts=replace(history.facts[exam.id], model=GIVEN_OUTLINES)) for exam in history.exams]
    return (
        replace(history, exams=as_given, outlines=by_site, alignments={}),
        replace(history, outlines=by_model, alignments={}),
    )


def _registrations(history: History) -> dict[tuple[int, int], Alignment]:
    """The transforms between exams that were registered directly, without anything that depends on outlines."""
    return {
        pair: replace(one, contrast_ratios={}, qualities=None, views={})
        for pair, one in history.alignments.items()
        if one.similarity
    }


def _pair(scale: str, one: FollowUp) -> tuple[str, str]:
    return getattr(one.site, scale), getattr(one.model, scale, Category.NE)


def _pairs(scale: str, follow_ups: Sequence[FollowUp]) -> list[tuple[str, str]]:
    return [pair for one in follow_ups if (pair := _pair(scale, one))[0] in ORDER]


def _kappa(scale: str, follow_ups: Sequence[FollowUp]) -> float | None:
    return weighted_kappa(_pairs(scale, follow_ups))


def _counts(scale: str, follow_ups: Sequence[FollowUp]) -> dict[str, Any]:
    """The table has a row for each of the site's categories."""
    pairs = _pairs(scale, follow_ups)
    table = {site: {model: pairs.count((site, model)) for model in Category} for site in ORDER}
    return {"n": len(pairs), "agree": sum(site == model for site, model in pairs), "table": table}
