"""A person says whether two records are one patient. It counts at once, and the worker amends the reports."""

import datetime as dt

from bmcad.errors import BmcadError
from bmcad.storage import joins, patients
from bmcad.storage.store import Store


def join_records(store: Store, first_id: int, second_id: int, author: str) -> int:
    """Returns the record that has all the exams: the one with the earliest, whose lesions keep their numbers."""
    with store.write() as transaction:
        pair = [
            patients.get(transaction, patients.named(transaction, f"record:{key}")) for key in (first_id, second_id)
        ]
        if pair[0] == pair[1]:
            raise BmcadError("those two are one record already")
        if any(patient.has_placeholder_id for patient in pair):
            raise BmcadError("a placeholder ID cannot be joined; send that study again under the patient's own ID")
        kept, other = sorted(pair, key=lambda patient: joins.first_date(transaction, patient.id) or dt.date.max)
        joins.join(transaction, kept.id, other.id, author)
    return kept.id


def separate_records(store: Store, first_id: int, second_id: int, author: str) -> None:
    with store.write() as transaction:
        if patients.get(transaction, first_id) == patients.get(transaction, second_id):
            raise BmcadError("name two different records")
        joins.separate(transaction, first_id, second_id, author)
