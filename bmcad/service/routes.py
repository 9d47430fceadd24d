"""What the node does with an object, by its SOP class. Any other class is dropped."""

from collections.abc import Callable, Mapping

from pydicom import Dataset

from bmcad import limits
from bmcad.dicom import rejections
from bmcad.dicom.contours import SEG_CLASSES
from bmcad.dicom.files import MR_CLASSES
from bmcad.dicom.header import text
from bmcad.dicom.radiotherapy import RADIOTHERAPY_CLASSES
from bmcad.errors import BmcadError
from bmcad.review.corrections import keep_correction
from bmcad.storage import checksums, durable, jobs
from bmcad.storage.store import Store, opaque

type Route = Callable[[Store, Dataset, bytes], str | None]
"""Given the object's header and its file. It returns None once that is on disk, or else why it is not wanted."""


def keep_rejection_note(store: Store, header: Dataset, content: bytes) -> str | None:
    """It is kept for good, so that the images stay rejected whenever they come."""
    if not rejections.why_rejected(header):
        return "it is not a note that rejects images"
    study_uid = text(header, "StudyInstanceUID")
    folder = store.study_folder(study_uid)
    with store.write() as transaction:
        if sum(1 for _ in folder.glob("rejection-*")) >= limits.REJECTION_NOTES:
            raise BmcadError(f"the study has {limits.REJECTION_NOTES} rejection notes")
        durable.make_folder(folder)
        checksums.write_dicom(folder / f"rejection-{opaque(text(header, 'SOPInstanceUID'))}.dcm", content)
        jobs.look_again(transaction, study_uid, text(header, "PatientID"))
    return None


ROUTES: Mapping[str, Route] = {
    **dict.fromkeys(SEG_CLASSES, keep_correction),
    rejections.NOTE_CLASS: keep_rejection_note,
}
SPOOLED_CLASSES = frozenset({*MR_CLASSES, *RADIOTHERAPY_CLASSES})
"""These open a study, which the worker takes up once it is quiet."""
KEPT_CLASSES = frozenset({*SPOOLED_CLASSES, *ROUTES})
