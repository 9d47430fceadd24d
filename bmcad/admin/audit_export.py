"""The audit trail as CSV."""

import datetime as dt
from collections.abc import Iterator
from itertools import batched

from bmcad.reporting.spreadsheet import csv_lines
from bmcad.reporting.words import person
from bmcad.storage import audit
from bmcad.storage.audit import Action, Event, Filters
from bmcad.storage.store import Store

COLUMNS = ("event", "time", "user", "action", "record", "patient_id", "patient_name", "detail")


def export_audit(store: Store, filters: Filters, author: str) -> Iterator[str]:
    """The file, piece by piece. The export is itself an event."""
    audit.note(store, author, Action.EXPORT, "the audit trail")
    lines = csv_lines(COLUMNS, map(_row, audit.every(store, filters)))
    return map("".join, batched(lines, audit.ROWS_AT_ONCE, strict=False))


def _row(event: Event) -> dict[str, object]:
    return {
        "event": event.id,
        "time": dt.datetime.fromtimestamp(event.at).astimezone().isoformat(timespec="seconds"),
        "user": event.actor,
        "action": event.action,
        "record": event.patient_id,
        "patient_id": event.patient and event.patient.external_id,
        "patient_name": event.patient and person(event.patient.name),
        "detail": event.detail,
    }
