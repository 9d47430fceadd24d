"""The states that stored work can be in."""

from enum import IntEnum, StrEnum


class JobState(StrEnum):
    RECEIVING = "receiving"
    QUEUED = "queued"
    WAITING = "waiting"
    """It could not be analysed, and more images may change that."""
    DONE = "done"
    SKIPPED = "skipped"
    FAILED = "failed"


DAMAGED = "damaged"
"""Shown in place of the state of a job whose stored files are."""


class ExamStatus(StrEnum):
    ANALYZED = "analyzed"
    SKIPPED = "skipped"
    FAILED = "failed"


class Priors(StrEnum):
    WANTED = "wanted"
    FETCHED = "fetched"
    UNAVAILABLE = "unavailable"


class DeliveryState(StrEnum):
    HELD = "held"
    PENDING = "pending"
    UNCOMMITTED = "uncommitted"
    """Stored at a destination that has yet to commit to keeping it."""
    SENT = "sent"
    GIVEN_UP = "given up"


class ReadingState(StrEnum):
    UNREAD = "unread"
    DRAFT = "draft"
    HELD = "held"
    REVIEWED = "reviewed"
    UNREPORTED = "no report"


class Urgency(IntEnum):
    PROGRESSION = 1
    NEW_LESION = 2
    GROWTH = 3
    ROUTINE = 4


class UserRole(StrEnum):
    READER = "reader"
    ADMIN = "admin"
