"""RANO-BM from a site's outlines and from the model's, and the weighted kappa between them, as in Cho 2021."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bmcad.config import Config
from bmcad.errors import BmcadError
from bmcad.pipeline.examine import Pipeline
from bmcad.pipeline.examine_image import choose_image, given_outlines, study_of
from bmcad.pipeline.record import Outcome, record
from bmcad.pipeline.track import track
from bmcad.rano.model import Category, Response
from bmcad.storage.store import Store
from bmcad.tracking.exam_facts import GIVEN_OUTLINES
from bmcad.training.evaluate import Scored
from bmcad.training.labelled import LabelledScan
from bmcad.training.measures import estimate, resampled

ORDER = (Category.CR, Category.PR, Category.SD, Category.PD)
SCALES = ("diameter", "volume")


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
    """Files each scan of a patient who has several dates twice: with the site's outlines, and with the model's."""

    def __init__(self, scans: Sequence[LabelledScan], config: Config, scratch: Path) -> None:
        dates = Counter(patient for patient, date in {(scan.patient, scan.date) for scan in scans} if date)
        self.followed, self.config = {patient for patient, count in dates.items() if count > 1}, config
        self.pipeline = Pipeline(Store(scratch, create=True), config) if self.followed else None
        self.exams: dict[str, dict[str, tuple[int, int]]] = {}
        """By patient and case: the site's exam and the model's."""
        self.records: dict[str, list[int]] = {}
        self.left_out: list[str] = []

    def __call__(self, scored: Scored) -> None:
        labelled, pipeline = scored.labelled, self.pipeline
        if not (pipeline and labelled.date and labelled.patient in self.followed):
            return
        number, outcomes = sorted(self.followed).index(labelled.patient), []
        try:
            for drawn_by, candidates in ((GIVEN_OUTLINES, given_outlines(scored.labels)), (None, scored.candidates)):
                study = study_of(f"{'site' if drawn_by else 'model'} {number}", labelled.date, labelled.name)
                choice = choose_image(pipeline, study, scored.scan, labelled.name)
                outcomes.append(Outcome(study, pipeline.analyse(study, choice, candidates, lambda _: (), drawn_by)))
        except BmcadError as error:
            self.left_out.append(f"{labelled.name}: {error}")
            return
        with pipeline.store.write() as transaction:
            site, model = (record(transaction, outcome, announce=False) for outcome in outcomes)
        self.exams.setdefault(labelled.patient, {})[labelled.name] = site.id, model.id
        self.records[labelled.patient] = [site.patient_id, model.patient_id]

    def figures(self) -> dict[str, Any] | None:
        """None where no patient has two dates. A follow-up that the site's outlines leave NE is not counted."""
        if self.pipeline is None:
            return None
        found = [one for patient in self.exams for one in self._follow_ups(self.pipeline.store, patient)]
        self.pipeline.store.close()
        samples = resampled(found, lambda one: one.patient) if found else []
        return {
            **{scale: estimate(partial(_kappa, scale), found, samples) | _counts(scale, found) for scale in SCALES},
            "follow_ups": [{"case": one.case} | {scale: _pair(scale, one) for scale in SCALES} for one in found],
            "left_out": self.left_out,
        }

    def _follow_ups(self, store: Store, patient: str) -> list[FollowUp]:
        with store.read() as transaction:
            site, model = (track(store, transaction, self.config.response, key)[0] for key in self.records[patient])
        return [
            FollowUp(patient, case, response, model.findings[by_model].assessment.response)
            for case, (by_site, by_model) in self.exams[patient].items()
            if (response := site.findings[by_site].assessment.response)
        ]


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
