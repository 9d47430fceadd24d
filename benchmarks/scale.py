"""Start-up, status and pairing, as the tracker and a patient's course grow."""

import datetime as dt
import itertools
import tempfile
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import insert, select

from benchmarks.tools import median_seconds
from bmcad.pipeline.report import issue_reports
from bmcad.storage.store import Store
from bmcad.storage.tables import DeliveryRow, ExamRow, JobRow, OutlineRow, PatientRow, ReadingRow, ReportRow
from tests.support.known import CONFIG, A, B, KnownPatient
from tests.support.node import NodeProcess, destination

EXAMS_PER_DAY = 100


def _reading(key: int, days_ago: float) -> dict[str, object]:
    at, date = time.time() - 86400 * days_ago, dt.date.today() - dt.timedelta(days_ago)
    review = (
        {"reviewed_by": "reader", "reviewed_at": at + 3600} if key % 2 else {"reviewed_by": None, "reviewed_at": None}
    )
    return {"exam_id": key, "date": date, "arrived_at": at, "reported_at": at + 9, "urgency": 1 + key % 4} | review


def fill(store: Store, exams: int) -> None:
    """Copies of one reported exam, four to a patient. Their pixels and slice lists are left out."""
    patient = KnownPatient(store)
    patient.add(0, (A, 20), (B, 9))
    patient.report()
    with store.write() as session:
        exam, report, outline = (
            dict(session.execute(select(kind.__table__)).mappings().first() or {})
            for kind in (ExamRow, ReportRow, OutlineRow)
        )
        keys = range(10, exams + 10)
        people = (
            {"id": n, "external_id": f"P{n}", "issuer": "", "name": f"Générated^Number {n}"}
            for n in range(10, exams // 4 + 20)
        )
        session.execute(insert(PatientRow), list(people))
        session.execute(
            insert(ExamRow),
            [
                exam
                | {"id": n, "patient_id": n // 4 + 10, "study_uid": f"2.25.{n}", "accession": f"A{n}", "source": None}
                for n in keys
            ],
        )
        session.execute(insert(ReadingRow), [_reading(n, (exams + 10 - n) / EXAMS_PER_DAY) for n in keys])
        session.execute(insert(OutlineRow), [outline | {"id": n, "exam_id": n, "level_set": b""} for n in keys])
        session.execute(insert(ReportRow), [report | {"id": n, "exam_id": n} for n in keys])
        session.execute(
            insert(JobRow),
            [{"study_uid": f"2.25.{n}", "external_id": f"P{n // 4 + 10}", "state": "done"} for n in keys],
        )
        sent = {"destination": "pacs", "state": "sent", "sent_at": 1}
        session.execute(
            insert(DeliveryRow),
            [sent | {"report_id": n, "kind": kind} for n in keys for kind in ("seg", "sr", "picture")],
        )


def tracker_of(exams: int, folder: Path) -> None:
    with closing(Store(folder / "data", create=True)) as store:
        fill(store, exams)
        node, patient, days = NodeProcess(folder, destination(1)), KnownPatient(store), itertools.count(30, 30)
        start_up = median_seconds(lambda: node.start().close(), 3)
        status = median_seconds(lambda: node.command("status"))
        pairing = median_seconds(
            lambda: (patient.add(next(days), (A, 18), (B, 9)), issue_reports(store, CONFIG, patient.id))
        )
        print(f"{exams:,} exams: start-up {start_up:.2f} s, status {status:.2f} s, pairing {pairing:.2f} s")


def many_lesions(store: Store) -> tuple[int, int]:
    """A patient with 50 lesions in 20 exams, and the last of those."""
    patient = KnownPatient(store, PatientID="MANY")
    sites = list(itertools.product((-40, -20, 0, 20, 40), (-44, -22, 0, 22, 44), (0, 26)))
    for visit in range(20):
        exam = patient.add(60 * visit, *((site, 12 - visit / 4) for site in sites))
        seconds = median_seconds(lambda: issue_reports(store, CONFIG, patient.id), 1)
        if visit in (1, 19):
            print(f"Reporting exam {visit + 1} of a patient with 50 lesions: {seconds:.2f} s")
    return patient.id, exam


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for count in (1000, 100_000):
            tracker_of(count, Path(scratch, str(count)))
        many_lesions(Store(Path(scratch, "many"), create=True))
