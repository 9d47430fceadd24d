"""One patient's stored facts. All else about them is derived from these."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bmcad.imaging.other_view import OtherView
from bmcad.imaging.quality import Quality
from bmcad.imaging.volume import Array
from bmcad.radiotherapy.placed import StoredPlan
from bmcad.tracking.decisions import Decision, InForce, Kind
from bmcad.tracking.exam_facts import GIVEN_OUTLINES, ExamFacts
from bmcad.tracking.outline import Outline

PRIORS_TRIED = 3


@dataclass(frozen=True)
class Patient:
    id: int
    external_id: str
    issuer: str
    birth_date: dt.date | None
    name: str
    has_placeholder_id: bool
    last_lesion_number: int
    revision: int
    """Rises with each change that may amend a report."""


@dataclass(frozen=True)
class Lookalike:
    """Another record that may be the same patient's. Nobody has said yet whether it is."""

    patient: Patient
    difference: str
    first_date: dt.date | None
    """Of its analysed exams."""


@dataclass(frozen=True, eq=False)
class Exam:
    id: int
    patient_id: int
    study_uid: str
    external_id: str
    """The patient ID in its images."""
    date: dt.date | None
    accession: str
    status: str
    reason: str | None
    announce: bool
    """Whether to send a report that says it was not analysed."""
    lacks_priors: bool
    """The archive did not supply all of them."""
    facts: ExamFacts | None
    """None unless it was analysed."""


@dataclass(frozen=True)
class StoredOutline:
    exam_id: int
    outline: Outline
    by_reader: bool = False
    decision_id: int | None = None
    """A reader's outline counts only while this decision stands."""
    lesion_number: int | None = None
    """The number under which it was first reported."""
    remeasured_by: str | None = None
    """The later model that drew it on the stored head. It counts only in that model's comparisons."""


@dataclass(frozen=True, eq=False)
class Alignment:
    exam_id: int
    prior_id: int
    matrix: Array
    """From the exam's patient coordinates to the prior's."""
    similarity: float
    """Zero where the two were aligned through the exams between them."""
    succeeded: bool
    is_mirrored: bool = False
    contrast_ratios: dict[int, float | None] = field(default_factory=dict)
    """By outline: how much of its contrast the prior already has there. None if it was reported without asking."""
    qualities: tuple[Quality, Quality] | None = None
    """The exam's and the prior's."""
    views: dict[int, OtherView] = field(default_factory=dict)
    """By the outlines of both exams."""


@dataclass(frozen=True, eq=False)
class History:
    patient: Patient
    exams: list[Exam]
    """By date; those with none come last."""
    outlines: dict[int, StoredOutline]
    """By key."""
    alignments: dict[tuple[int, int], Alignment]
    """By exam and prior."""
    tracking_uids: dict[int, str]
    """By lesion number."""
    decisions: list[Decision]
    plans: list[StoredPlan] = field(default_factory=list)
    lookalikes: list[Lookalike] = field(default_factory=list)

    def as_decided(self, drafts: bool) -> History:
        """Each exam that a reader took out counts as not analysed. The alignments are shared with this history."""
        taken_out = {one.details.exam_id: one.details.value for one in InForce(self.decisions, drafts).of(Kind.EXCLUDE)}
        if taken_out.keys().isdisjoint(self.facts):
            return self
        exams = [
            replace(exam, facts=None, status="skipped", reason=_taken_out(taken_out[exam.id]), announce=True)
            if exam.facts and exam.id in taken_out
            else exam
            for exam in self.exams
        ]
        outlines = {key: one for key, one in self.outlines.items() if one.exam_id not in taken_out}
        return replace(self, exams=exams, outlines=outlines)

    def earlier_lookalikes(self, exam: Exam) -> list[Lookalike]:
        return [one for one in self.lookalikes if exam.date and one.first_date and one.first_date < exam.date]

    @cached_property
    def analysed(self) -> list[Exam]:
        return [exam for exam in self.exams if exam.facts]

    @cached_property
    def facts(self) -> dict[int, ExamFacts]:
        """Of the analysed exams, in order."""
        return {exam.id: exam.facts for exam in self.exams if exam.facts}

    @cached_property
    def outlines_of(self) -> dict[int, dict[int, StoredOutline]]:
        """By exam, then by key."""
        by_exam: dict[int, dict[int, StoredOutline]] = {exam_id: {} for exam_id in self.facts}
        for key, stored in self.outlines.items():
            by_exam[stored.exam_id][key] = stored
        return by_exam

    def is_by_a_person(self, key: int) -> bool:
        stored = self.outlines[key]
        return stored.by_reader or self.facts[stored.exam_id].model == GIVEN_OUTLINES

    def priors(self, exam: Exam) -> list[Exam]:
        """The exams to try to align it with, the latest first. One of them may be someone else's head."""
        earlier = self.analysed[: self.analysed.index(exam)] if exam.date else []
        return earlier[::-1][:PRIORS_TRIED]

    @cached_property
    def links(self) -> dict[int, Alignment | None]:
        """Each exam's alignment with the latest prior that it could be aligned with. Ask once none is missing."""
        return {exam.id: self._link_back(exam) for exam in self.analysed}

    def chain(self, exam_id: int) -> list[int]:
        """The exam, after all those that it is aligned with, directly or through others."""
        chain = [exam_id]
        while link := self.links[chain[-1]]:
            chain.append(link.prior_id)
        return chain[::-1]

    def before_that_day(self, exam: Exam) -> list[Exam]:
        """The exams of earlier dates in its chain."""
        chain = set(self.chain(exam.id))
        return [one for one in self.analysed if one.id in chain and one.date != exam.date]

    def to_earlier(self, exam_id: int, earlier_id: int) -> Array:
        """From the exam's patient coordinates to those of one before it in its chain."""
        matrix = np.eye(4)
        while exam_id != earlier_id and (link := self.links[exam_id]):
            matrix, exam_id = link.matrix @ matrix, link.prior_id
        return matrix

    def between(self, start_id: int, end_id: int) -> Array | None:
        """From one exam's patient coordinates to another's. None unless the two are aligned."""
        root = self.chain(start_id)[0]
        if self.chain(end_id)[0] != root:
            return None
        return np.linalg.inv(self.to_earlier(end_id, root)) @ self.to_earlier(start_id, root)

    def missing_alignments(self) -> Iterator[tuple[Exam, Exam]]:
        """The registrations still to do. The caller adds each to `alignments` before it asks for the next."""
        for exam in self.analysed:
            for prior in self.priors(exam):
                if (exam.id, prior.id) not in self.alignments:
                    yield exam, prior
                if self.alignments[exam.id, prior.id].succeeded:
                    break

    def _link_back(self, exam: Exam) -> Alignment | None:
        tried = (self.alignments.get((exam.id, prior.id)) for prior in self.priors(exam))
        return next((alignment for alignment in tried if alignment and alignment.succeeded), None)


def _taken_out(why: str) -> str:
    return "a reader took this exam out of the patient's course" + (f": {why}" if why else "")
