"""A reader's decisions. They gather in a draft; sending it makes them count, and the worker amends the reports."""

import datetime as dt
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from bmcad.config import Config
from bmcad.errors import BmcadError
from bmcad.rano.criteria import MAX_TARGETS
from bmcad.rano.model import Category, ClinicalState, Steroids, Therapy, naming
from bmcad.storage.store import Store
from bmcad.storage.tables import Decision, Patient
from bmcad.tracking.course import Course
from bmcad.tracking.decisions import Kind
from bmcad.tracking.history import History


@dataclass(frozen=True)
class Proposal:
    kind: Kind
    summary: str
    details: dict[str, Any]


@dataclass(frozen=True)
class Reader:
    """Checks each decision against the course as the draft leaves it, and puts it into words."""

    course: Course

    def reject(self, lesion: int) -> Proposal:
        return Proposal(Kind.REJECT, f"Lesion {lesion} is not a lesion", {"detections": self._anchors([lesion])})

    def confirm(self, lesion: int) -> Proposal:
        return Proposal(Kind.CONFIRM, f"Lesion {lesion} is real", {"detections": self._anchors([lesion])})

    def link(self, first: int, second: int) -> Proposal:
        if first == second:
            raise BmcadError("name two different lesions to link")
        anchors = self._anchors([first, second])
        chains = sorted(
            (self.course.history.chain(self.course.history.outline_keys[key].exam_id) for key in anchors), key=len
        )
        if chains[0][-1] not in chains[1]:
            raise BmcadError("those lesions are in exams that could not be aligned, so they cannot be linked")
        return Proposal(Kind.LINK, f"Lesions {first} and {second} are one", {"detections": anchors})

    def unlink(self, lesion: int, exam: int) -> Proposal:
        here = self._in_exam(lesion, exam)
        if self._anchors([lesion])[0] in here:
            raise BmcadError(
                f"lesion {lesion} is first seen on {self._date(exam)}, so there is nothing to unlink it from"
            )
        return Proposal(
            Kind.UNLINK, f"From {self._date(exam)}, lesion {lesion} is another lesion", {"detections": here}
        )

    def targets(self, lesions: Sequence[int], exam: int) -> Proposal:
        """The targets of the baseline that the exam is judged against."""
        date = self.course.findings[exam].assessment.baseline_date
        baselines = [key for key in self.course.history.chain(exam) if self._date(key) == date]
        if not baselines or not 1 <= len(set(lesions)) <= MAX_TARGETS:
            raise BmcadError(f"choose 1 to {MAX_TARGETS} lesions of a baseline exam")
        anchors = [self._in_exam(lesion, baselines[-1])[0] for lesion in lesions]
        return Proposal(
            Kind.TARGETS,
            f"Targets from {date}: {naming(list(set(lesions)))}",
            {"exam": baselines[-1], "detections": anchors},
        )

    def baseline(self, exam: int) -> Proposal:
        if not self.course.findings[exam].shown:
            raise BmcadError(f"the exam of {self._date(exam)} shows no lesion, so it cannot be the baseline")
        return Proposal(Kind.BASELINE, f"The exam of {self._date(exam)} is the baseline", {"exam": exam})

    def progression(self, exam: int) -> Proposal:
        response = self.course.findings[exam].assessment.response
        if not response or response.diameter is not Category.PD:
            raise BmcadError(f"the exam of {self._date(exam)} does not read PD")
        return Proposal(Kind.PROGRESSION, f"The PD of {self._date(exam)} is real", {"exam": exam})

    def treatment(
        self, therapy: Therapy, date: dt.date, lesions: Sequence[int], until: dt.date | None = None
    ) -> Proposal:
        if therapy is Therapy.RESECTION and not lesions:
            raise BmcadError("name the lesion that was resected")
        if until and until < date:
            raise BmcadError("the treatment ends before it starts")
        where, end = f" of {naming(list(lesions))}" if lesions else "", f", until {until}" if until else ""
        summary = f"{therapy.capitalize()}{where} on {date}{end}"
        details = {
            "value": therapy.value,
            "date": str(date),
            "until": until and str(until),
            "detections": self._anchors(lesions),
        }
        return Proposal(Kind.TREATMENT, summary, details)

    def steroids(self, value: Steroids, exam: int) -> Proposal:
        return Proposal(Kind.STEROIDS, f"Steroids on {self._date(exam)}: {value}", {"exam": exam, "value": value.value})

    def clinical(self, value: ClinicalState, exam: int) -> Proposal:
        return Proposal(
            Kind.CLINICAL, f"Clinical state on {self._date(exam)}: {value}", {"exam": exam, "value": value.value}
        )

    def metastases(self) -> Proposal:
        return Proposal(Kind.METASTASES, "The lesions are metastases", {})

    def undo(self, decision: int) -> Proposal:
        row = next((row for row in self.course.decided.rows if row.id == decision), None)
        if row is None:
            raise BmcadError(f"decision {decision} is not one of this patient's, or is already undone")
        return Proposal(Kind.UNDO, f"Undo decision {decision} ({row.summary})", {"decision": decision})

    def _date(self, exam: int) -> dt.date | None:
        return self.course.exams[exam].date

    def _anchors(self, lesions: Sequence[int]) -> list[int]:
        """Each lesion's first detection."""
        first = {number: key for key, number in reversed(self.course.number_of.items())}
        for lesion in lesions:
            if lesion not in first:
                known = ", ".join(map(str, sorted(first))) or "none"
                raise BmcadError(f"this patient has no lesion {lesion}; the numbers are: {known}")
        return [first[lesion] for lesion in lesions]

    def _in_exam(self, lesion: int, exam: int) -> list[int]:
        trace = self.course.timeline(exam).traces[exam].get(lesion)
        if trace is None or not trace.outline_keys:
            raise BmcadError(f"lesion {lesion} is not seen in the exam of {self._date(exam)}")
        return list(trace.outline_keys)


def add_to_draft(session: Session, patient_id: int, proposal: Proposal, author: str) -> None:
    """Undoing a decision that was never sent simply takes it out of the draft."""
    if proposal.kind is Kind.UNDO and session.get_one(Decision, proposal.details["decision"]).sent_at is None:
        session.execute(delete(Decision).filter_by(id=proposal.details["decision"]))
    else:
        session.add(
            Decision(
                patient_id=patient_id,
                kind=proposal.kind,
                details=proposal.details,
                summary=proposal.summary,
                author=author,
            )
        )


def decide(store: Store, config: Config, patient_id: int, author: str, propose: Callable[[Reader], Proposal]) -> None:
    with store.write() as session:
        add_to_draft(
            session,
            patient_id,
            propose(Reader(Course(History.read(session, patient_id), config.response, drafts=True))),
            author,
        )


def send_draft(store: Store, patient_id: int, author: str, seen: Sequence[int] | None = None) -> int:
    """Returns how many decisions were sent. `seen` is the draft that the sender was shown."""
    with store.write() as session:
        draft = list(session.scalars(select(Decision).filter_by(patient_id=patient_id, sent_at=None)))
        if not draft:
            raise BmcadError("the draft is empty")
        if seen is not None and set(seen) != {decision.id for decision in draft}:
            raise BmcadError("someone else has changed the draft; look at it again before you send it")
        for decision in draft:
            decision.sent_by, decision.sent_at = author, time.time()
        session.get_one(Patient, patient_id).changed()
    return len(draft)


def discard_draft(store: Store, patient_id: int) -> None:
    with store.write() as session:
        session.execute(delete(Decision).filter_by(patient_id=patient_id, sent_at=None))
