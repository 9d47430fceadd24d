"""What people entered, and which of it is in force."""

import datetime as dt
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from bmcad.tracking.references import LesionReference, Seen


class Kind(StrEnum):
    REJECT = "reject"
    CONFIRM = "confirm"
    LINK = "link"
    UNLINK = "unlink"
    OUTLINE = "outline"
    """Outlines were drawn, erased or measured by hand."""
    DISMISS = "dismiss"
    """A weak candidate is not a lesion. No report had it, so none changes."""
    TARGETS = "targets"
    BASELINE = "baseline"
    PROGRESSION = "progression"
    TREATMENT = "treatment"
    STEROIDS = "steroids"
    CLINICAL = "clinical"
    METASTASES = "metastases"
    EXCLUDE = "exclude"
    """An exam was taken out of the course."""
    PLAN = "plan"
    """What an imported plan says was confirmed or corrected."""
    UNDO = "undo"


class PlanStatus(StrEnum):
    PLANNED = "planned"
    GIVEN = "given"
    NOT_GIVEN = "not given"
    NOT_APPROVED = "not approved"
    REPLACED = "replaced"

    @property
    def counts(self) -> bool:
        return self in (PlanStatus.PLANNED, PlanStatus.GIVEN)


@dataclass(frozen=True)
class Details:
    """Each kind of decision fills what it needs."""

    lesions: tuple[LesionReference, ...] = ()
    exam_id: int | None = None
    value: str = ""
    date: dt.date | None = None
    until: dt.date | None = None
    removed: tuple[Seen, ...] = ()
    """The outlines that a reader erased or drew again, or the candidate that they dismissed."""
    left: tuple[Seen, ...] = ()
    """That exam's other outlines."""
    correction_id: int | None = None
    undoes: int | None = None
    dose_gy: float | None = None
    fractions: int | None = None
    plan_uid: str | None = None

    @property
    def seen(self) -> Iterator[Seen]:
        return (seen for lesion in self.lesions for seen in lesion.seen)

    @property
    def exam_ids(self) -> set[int]:
        """The exams that it is about. There are none if it is about the patient as a whole."""
        return {seen.exam_id for seen in self.seen} | ({self.exam_id} if self.exam_id else set())

    def with_places(self, moved: Callable[[Seen], Seen]) -> Details:
        lesions = tuple(replace(lesion, seen=tuple(map(moved, lesion.seen))) for lesion in self.lesions)
        return replace(
            self, lesions=lesions, removed=tuple(map(moved, self.removed)), left=tuple(map(moved, self.left))
        )


@dataclass(frozen=True)
class Proposal:
    """A decision that is not yet stored."""

    kind: Kind
    summary: str
    details: Details


@dataclass(frozen=True)
class Decision(Proposal):
    id: int
    author: str
    made_at: float
    sent_by: str | None
    sent_at: float | None
    discarded_by: str | None
    discarded_at: float | None

    @property
    def is_draft(self) -> bool:
        return self.sent_at is None and self.discarded_at is None


class InForce:
    """The decisions that were sent and not undone, in the order made."""

    def __init__(self, decisions: Sequence[Decision], drafts: bool) -> None:
        """With `drafts`, those in the draft count too."""
        self.all: list[Decision] = []
        undone = set()
        for decision in reversed(decisions):
            if (decision.sent_at or (drafts and decision.is_draft)) and decision.id not in undone:
                self.all.insert(0, decision)
                undone.add(decision.details.undoes)

    def of(self, *kinds: Kind) -> list[Decision]:
        return [decision for decision in self.all if decision.kind in kinds]

    def lesions(self, kind: Kind) -> list[LesionReference]:
        return [lesion for decision in self.of(kind) for lesion in decision.details.lesions]
