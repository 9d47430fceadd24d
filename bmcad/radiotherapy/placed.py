"""A plan with the objects that belong to it, and where it lies in the patient's exams."""

from dataclasses import dataclass, field

from bmcad.radiotherapy.objects import Matrix, Plan, StructureSet, TreatmentRecord


@dataclass(frozen=True)
class Placement:
    exam_id: int | None = None
    matrix: Matrix | None = None
    """From the plan's frame of reference to that exam's."""
    method: str | None = None
    problem: str | None = None
    basis: str = ""
    """Names the CT and the heads that were registered, so that this is not done twice."""
    highest_gy: float | None = None
    """None without the plan's dose."""
    gy_at_outlines: dict[int, float] = field(default_factory=dict)
    gy_at_targets: tuple[tuple[float, float], ...] = ()
    """At each target's centre, and at its edge."""


@dataclass(eq=False)
class StoredPlan:
    number: int
    plan: Plan
    structure_set: StructureSet | None
    records: list[TreatmentRecord]
    placement: Placement | None
    """None until the worker has tried."""

    @property
    def frame_uid(self) -> str:
        return self.plan.frame_uid or (self.structure_set.frame_uid if self.structure_set else "")
