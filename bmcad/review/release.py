"""Sign-off of held results."""

from bmcad.errors import BmcadError
from bmcad.storage import due_reports, outbox
from bmcad.storage.store import Store


def release(store: Store, patient_id: int, author: str) -> int:
    """Let the patient's held reports go out. Returns how many there were."""
    with store.write() as transaction:
        if due_reports.is_due(transaction, patient_id):
            raise BmcadError("this patient's reports are being brought up to date; try again in a moment")
        return outbox.release(transaction, patient_id, author)
