"""The database. A change here needs a migration in `migrations/versions`. Times are seconds since 1970."""

import datetime as dt
import time
from typing import Annotated, Any, ClassVar

from sqlalchemy import JSON, ForeignKey, Index, MetaData, UniqueConstraint, false
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

Key = Annotated[int, mapped_column(primary_key=True)]
Indexed = Annotated[str, mapped_column(index=True)]
Now = Annotated[float, mapped_column(default=time.time)]
OfPatient = Annotated[int, mapped_column(ForeignKey("patients.id", ondelete="CASCADE"), index=True)]
OfExam = Annotated[int, mapped_column(ForeignKey("exams.id", ondelete="CASCADE"), index=True)]
NEVER_REUSE_KEYS = {"sqlite_autoincrement": True}


class Table(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(column_0_N_label)s",
            "uq": "uq_%(column_0_N_label)s",
            "fk": "fk_%(column_0_label)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {dict[str, Any]: JSON(none_as_null=True), list[Any]: JSON}


class PatientRow(Table):
    __tablename__ = "patients"
    __table_args__ = NEVER_REUSE_KEYS

    id: Mapped[Key]
    external_id: Mapped[Indexed]
    issuer: Mapped[str]
    birth_date: Mapped[dt.date | None]
    name: Mapped[str]
    last_lesion_number: Mapped[int] = mapped_column(default=0)
    revision: Mapped[int] = mapped_column(default=0)
    decided_revision: Mapped[int | None]
    """The last revision that differs from the issued reports by readers' decisions alone."""
    report_due_at: Mapped[float | None] = mapped_column(index=True)
    """None while the reports match the facts."""
    problem: Mapped[str | None]
    likeness: Mapped[Indexed] = mapped_column(server_default="")
    """What IDs have in common that differ only in how they were typed."""
    joined_to: Mapped[int | None] = mapped_column(index=True)
    """The record that has this identity's exams, since a person said that the two are one patient."""

    def changed(self) -> None:
        self.revision += 1
        self.report_due_at = time.time()


class IdentityDecisionRow(Table):
    """A person said that two records are one patient, or are not. The latest on a pair stands."""

    __tablename__ = "identity_decisions"
    __table_args__ = NEVER_REUSE_KEYS

    id: Mapped[Key]
    patient_id: Mapped[OfPatient]
    other_id: Mapped[OfPatient]
    are_one: Mapped[bool]
    author: Mapped[str]
    made_at: Mapped[Now]


class ExamRow(Table):
    __tablename__ = "exams"
    __table_args__ = NEVER_REUSE_KEYS

    id: Mapped[Key]
    patient_id: Mapped[OfPatient]
    study_uid: Mapped[str] = mapped_column(unique=True)
    external_id: Mapped[str] = mapped_column(server_default="")
    """As in its images. It differs from the patient's where two records were joined."""
    date: Mapped[dt.date | None]
    time: Mapped[str]
    accession: Mapped[Indexed]
    study: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    status: Mapped[str]
    reason: Mapped[str | None]
    announce: Mapped[bool] = mapped_column(default=False)
    """Whether to send a report that says it was not analysed."""
    source: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    facts: Mapped[dict[str, Any] | None]
    priors: Mapped[str | None] = mapped_column(index=True)
    updated_at: Mapped[Now] = mapped_column(index=True)

    patient: Mapped[PatientRow] = relationship()


class ReadingRow(Table):
    """What the reading list sorts and filters an exam by. An exam's own row is too wide to scan."""

    __tablename__ = "readings"

    exam_id: Mapped[int] = mapped_column(ForeignKey("exams.id", ondelete="CASCADE"), primary_key=True)
    date: Mapped[dt.date | None]
    arrived_at: Mapped[Now] = mapped_column(index=True)
    reported_at: Mapped[float | None]
    """Of its first report."""
    urgency: Mapped[int]
    category: Mapped[str] = mapped_column(default="")
    reviewed_by: Mapped[str | None]
    reviewed_at: Mapped[float | None]


class LesionRow(Table):
    __tablename__ = "lesions"
    __table_args__ = (UniqueConstraint("patient_id", "number"), NEVER_REUSE_KEYS)

    id: Mapped[Key]
    patient_id: Mapped[OfPatient]
    number: Mapped[int]
    tracking_uid: Mapped[str]


class OutlineRow(Table):
    __tablename__ = "outlines"
    __table_args__ = NEVER_REUSE_KEYS

    id: Mapped[Key]
    exam_id: Mapped[OfExam]
    measures: Mapped[dict[str, Any]]
    level_set: Mapped[bytes] = mapped_column(deferred=True)
    by_reader: Mapped[bool] = mapped_column(default=False)
    decision_id: Mapped[int | None]
    """A reader's outline counts only while this decision stands."""
    lesion_number: Mapped[int | None]
    """The number under which it was first reported."""
    remeasured_by: Mapped[str | None]
    """The later model that drew it on the stored head. It counts only in that model's comparisons."""


class AlignmentRow(Table):
    __tablename__ = "alignments"

    exam_id: Mapped[OfExam] = mapped_column(primary_key=True)
    prior_id: Mapped[OfExam] = mapped_column(primary_key=True)
    matrix: Mapped[list[Any]]
    similarity: Mapped[float]
    succeeded: Mapped[bool]
    is_mirrored: Mapped[bool] = mapped_column(server_default=false())
    comparison: Mapped[dict[str, Any] | None]
    """The two exams' quality, and how each shows the other's outlines."""
    contrast_ratios: Mapped[dict[str, Any]]
    """By outline: how much of its contrast the prior already has at that place."""


class RtObjectRow(Table):
    __tablename__ = "rt_objects"
    __table_args__ = NEVER_REUSE_KEYS

    id: Mapped[Key]
    patient_id: Mapped[int | None] = mapped_column(ForeignKey("patients.id", ondelete="CASCADE"), index=True)
    """None for a CT, which matters only if another object names its frame."""
    identity: Mapped[dict[str, Any]]
    study_uid: Mapped[Indexed]
    uid: Mapped[str] = mapped_column(unique=True)
    frame_uid: Mapped[Indexed]
    kind: Mapped[str]
    facts: Mapped[dict[str, Any]]
    file: Mapped[str | None]
    placement: Mapped[dict[str, Any] | None]
    """Of a plan."""


class DecisionRow(Table):
    __tablename__ = "decisions"
    __table_args__ = NEVER_REUSE_KEYS

    id: Mapped[Key]
    patient_id: Mapped[OfPatient]
    """The patient who has most of its exams."""
    kind: Mapped[str]
    details: Mapped[dict[str, Any]]
    summary: Mapped[str]
    author: Mapped[str]
    made_at: Mapped[Now]
    sent_by: Mapped[str | None]
    sent_at: Mapped[float | None] = mapped_column(index=True)
    discarded_by: Mapped[str | None]
    discarded_at: Mapped[float | None]


class DecisionExamRow(Table):
    """Ties a decision to an exam, so that it can follow the exam to a corrected patient ID."""

    __tablename__ = "decision_exams"

    decision_id: Mapped[int] = mapped_column(ForeignKey("decisions.id", ondelete="CASCADE"), primary_key=True)
    exam_id: Mapped[OfExam] = mapped_column(primary_key=True)
    is_about_exam: Mapped[bool]
    """Otherwise it is about the patient as a whole, and this is one of the exams that they had then."""


class CorrectionRow(Table):
    """A SEG that came back from a viewer."""

    __tablename__ = "corrections"
    __table_args__ = NEVER_REUSE_KEYS

    id: Mapped[Key]
    exam_id: Mapped[OfExam]
    file: Mapped[str]
    description: Mapped[str]
    received_at: Mapped[Now]
    settled_by: Mapped[str | None]
    """Who accepted or dismissed it. None while it is a proposal."""


class ReportRow(Table):
    __tablename__ = "reports"
    __table_args__ = NEVER_REUSE_KEYS

    id: Mapped[Key]
    exam_id: Mapped[OfExam]
    subject: Mapped[dict[str, Any] | None]
    """The patient, study and images that it names; None if they are not known."""
    is_withdrawn: Mapped[bool] = mapped_column(server_default=false())
    """Its exam moved to another patient before all of it had been sent."""
    folder: Mapped[str]
    lost_files: Mapped[list[Any]] = mapped_column(server_default="[]")
    """Those that were damaged after a later report had taken its place."""
    objects: Mapped[dict[str, Any]]
    """By kind: the SOP class, series and instance UIDs."""
    result: Mapped[dict[str, Any]]
    created_at: Mapped[Now]
    released_by: Mapped[str | None]
    released_at: Mapped[float | None]

    exam: Mapped[ExamRow] = relationship()


class DeliveryRow(Table):
    __tablename__ = "deliveries"
    __table_args__ = (Index(None, "destination", "state", "sent_at"), NEVER_REUSE_KEYS)

    id: Mapped[Key]
    report_id: Mapped[int] = mapped_column(ForeignKey("reports.id", ondelete="CASCADE"), index=True)
    destination: Mapped[str]
    kind: Mapped[str]
    state: Mapped[Indexed]
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[Now]
    error: Mapped[str | None]
    sent_at: Mapped[float | None]
    stored_class_uid: Mapped[str | None]
    """What the destination took, which for an SR may be a plainer class."""
    uncommitted_uids: Mapped[list[Any]] = mapped_column(server_default="[]")
    given_up_by: Mapped[str | None]

    report: Mapped[ReportRow] = relationship()


class JobRow(Table):
    __tablename__ = "jobs"
    __table_args__ = (Index(None, "state", "due_at"), NEVER_REUSE_KEYS)

    id: Mapped[Key]
    study_uid: Mapped[str] = mapped_column(unique=True)
    external_id: Mapped[Indexed]
    patient_name: Mapped[str] = mapped_column(server_default="")
    accession: Mapped[str] = mapped_column(server_default="")
    """These two are empty once the study is filed as an exam."""
    state: Mapped[str]
    generation: Mapped[int] = mapped_column(default=0)
    """Rises whenever the study is reopened, which voids work in progress."""
    due_at: Mapped[Now]
    crashes: Mapped[int] = mapped_column(default=0)
    fetched: Mapped[bool] = mapped_column(default=False)
    reason: Mapped[str | None]
    images_since: Mapped[float | None] = mapped_column(index=True)
    """When images last arrived; None once they have been deleted."""
    damage: Mapped[str | None] = mapped_column(index=True)
    """What is wrong with the study's stored files."""


class InputRow(Table):
    """In the tracker of a run on files: what a study was last analysed from."""

    __tablename__ = "inputs"

    study_uid: Mapped[str] = mapped_column(primary_key=True)
    signature: Mapped[str | None]
    """Of its files and the settings. None until an analysis has come to an end."""
    starts: Mapped[int]
    """Of analyses that have not."""


class CommitmentRow(Table):
    """A caller's request for storage commitment that is not yet answered."""

    __tablename__ = "commitments"
    __table_args__ = NEVER_REUSE_KEYS

    id: Mapped[Key]
    caller: Mapped[str]
    transaction_uid: Mapped[str]
    instances: Mapped[list[Any]] = mapped_column(deferred=True)
    """Pairs of a SOP class and an instance UID."""
    asked_at: Mapped[Now]
    due_at: Mapped[Now]


class TurnedAwayRow(Table):
    """Objects of one kind and study, or calls from one caller, that the node did not take."""

    __tablename__ = "turned_away"
    __table_args__ = NEVER_REUSE_KEYS

    id: Mapped[Key]
    outcome: Mapped[str]
    what: Mapped[str]
    reason: Mapped[str]
    caller: Mapped[str]
    study_uid: Mapped[Indexed]
    external_id: Mapped[Indexed]
    accession: Mapped[Indexed]
    patient_name: Mapped[str] = mapped_column(server_default="")
    count: Mapped[int]
    last_at: Mapped[Now] = mapped_column(index=True)


class UserRow(Table):
    __tablename__ = "users"

    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    password_hash: Mapped[str]


class LoginRow(Table):
    __tablename__ = "logins"

    token_hash: Mapped[str] = mapped_column(primary_key=True)
    user_name: Mapped[str] = mapped_column(ForeignKey("users.name", ondelete="CASCADE"))
    expires_at: Mapped[float]


class AuditRow(Table):
    """Triggers refuse to change or delete a row. It names a patient by record number alone, so it outlasts erasure."""

    __tablename__ = "audit"
    __table_args__ = NEVER_REUSE_KEYS

    id: Mapped[Key]
    at: Mapped[Now] = mapped_column(index=True)
    actor: Mapped[Indexed]
    action: Mapped[Indexed]
    patient_id: Mapped[int | None] = mapped_column(index=True)
    detail: Mapped[str]
