"""Faults that a person can act on. Their text never names a patient, so it may be logged."""


class BmcadError(Exception):
    """Something is wrong with the input or the set-up; the message says what and how to fix it."""


class UnsuitableError(BmcadError):
    """The images are sound, but could not show an enhancing brain lesion."""


class IncompleteError(UnsuitableError):
    """Images are missing, and may still arrive."""


class CorruptError(BmcadError):
    """An image cannot be decoded, or its header contradicts itself."""


class NotBrainError(UnsuitableError):
    """The images do not show a brain."""


class UnknownPatientError(BmcadError):
    """No patient has the name that was given."""


class DamagedError(BmcadError):
    """The database, or a stored file, is not as it was written."""
