"""One patient's facts, read in a single transaction."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import select
from sqlalchemy.orm import Session

from bmcad.errors import BmcadError
from bmcad.storage.encoding import ExamFacts, from_json
from bmcad.storage.tables import Decision, Detection, Exam, ExamStatus, Lesion, Pair, Patient
from bmcad.tracking.findings import Outline

PRIORS_TRIED = 3


@dataclass(frozen=True, eq=False)
class History:
    patient: Patient
    exams: list[Exam]
    """By date; those with none come last."""
    facts: dict[int, ExamFacts]
    """Of the analysed exams, in the same order."""
    outline_keys: dict[int, Detection]
    spots: dict[int, Outline]
    pairs: dict[tuple[int, int], Pair]
    tracking_uids: dict[int, str]
    decisions: list[Decision]

    @classmethod
    def read(cls, session: Session, patient_id: int) -> History:
        patient = session.get(Patient, patient_id)
        if patient is None:
            raise BmcadError("there is no such patient")
        exams = sorted(
            session.scalars(select(Exam).filter_by(patient_id=patient_id)),
            key=lambda exam: (exam.date or dt.date.max, exam.time, exam.study_uid),
        )
        facts = {exam.id: from_json(ExamFacts, exam.facts) for exam in exams if exam.status == ExamStatus.ANALYZED}
        rows = session.scalars(select(Detection).where(Detection.exam_id.in_(facts)).order_by(Detection.id))
        outline_keys = {row.id: row for row in rows}
        pairs = session.scalars(select(Pair).where(Pair.exam_id.in_(facts)))
        lesions = session.scalars(select(Lesion).filter_by(patient_id=patient_id))
        return cls(
            patient=patient,
            exams=exams,
            facts=facts,
            outline_keys=outline_keys,
            spots={key: from_json(Outline, row.spot) for key, row in outline_keys.items()},
            pairs={(pair.exam_id, pair.prior_id): pair for pair in pairs},
            tracking_uids={lesion.number: lesion.tracking_uid for lesion in lesions},
            decisions=list(session.scalars(select(Decision).filter_by(patient_id=patient_id).order_by(Decision.id))),
        )

    @property
    def analysed(self) -> list[Exam]:
        return [exam for exam in self.exams if exam.id in self.facts]

    def priors(self, exam: Exam) -> list[Exam]:
        """The exams to try to align it with, the latest first. One of them may be someone else's head."""
        analysed = self.analysed
        return analysed[: analysed.index(exam)][::-1][:PRIORS_TRIED] if exam.date else []

    @cached_property
    def detections_of(self) -> dict[int, list[Detection]]:
        """By exam."""
        rows: dict[int, list[Detection]] = {exam_id: [] for exam_id in self.facts}
        for row in self.outline_keys.values():
            rows[row.exam_id].append(row)
        return rows

    @cached_property
    def links(self) -> dict[int, Pair | None]:
        """Each exam's alignment with the latest prior that it could be aligned with. Ask once `pairs` is complete."""
        return {exam.id: self._link_back(exam) for exam in self.analysed}

    def chain(self, exam_id: int) -> list[int]:
        """The exam, after all those that it is aligned with, directly or through others."""
        chain = [exam_id]
        while link := self.links[chain[-1]]:
            chain.append(link.prior_id)
        return chain[::-1]

    def _link_back(self, exam: Exam) -> Pair | None:
        tried = (self.pairs.get((exam.id, prior.id)) for prior in self.priors(exam))
        return next((pair for pair in tried if pair and pair.succeeded), None)

    def missing_pairs(self) -> Iterator[tuple[Exam, Exam]]:
        """The registrations still to do. The caller adds each to `pairs` before it asks for the next."""
        for exam in self.analysed:
            for prior in self.priors(exam):
                if (exam.id, prior.id) not in self.pairs:
                    yield exam, prior
                if self.pairs[exam.id, prior.id].succeeded:
                    break
