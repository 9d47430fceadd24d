"""Start-up, status, pairing and the console's pages, as the tracker and a patient's course grow."""

import itertools
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import insert, select

from benchmarks.tools import median_seconds
from bmcad.admin import users
from bmcad.config import Console
from bmcad.console.app import create_app
from bmcad.pipeline.report import issue_reports
from bmcad.storage.store import Store
from bmcad.storage.tables import DeliveryRow, ExamRow, JobRow, OutlineRow, PatientRow, ReportRow
from tests.support.known import CONFIG, A, B, KnownPatient
from tests.support.node import NodeProcess, destination

PASSWORD = "a long enough password"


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
            {"id": n, "external_id": f"P{n}", "issuer": "", "name": "Generated"} for n in range(10, exams // 4 + 20)
        )
        session.execute(insert(PatientRow), list(people))
        session.execute(
            insert(ExamRow),
            [exam | {"id": n, "patient_id": n // 4 + 10, "study_uid": f"2.25.{n}", "source": None} for n in keys],
        )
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


def console(folder: Path) -> None:
    with closing(Store(folder, create=True)) as store:
        fill(store, 10_000)
        patient = KnownPatient(store, PatientID="MANY")
        sites = list(itertools.product((-40, -20, 0, 20, 40), (-44, -22, 0, 22, 44), (0, 26)))
        for visit in range(20):
            exam = patient.add(60 * visit, *((site, 12 - visit / 4) for site in sites))
            if visit in (1, 19):
                seconds = median_seconds(lambda: issue_reports(store, CONFIG, patient.id), 1)
                print(f"Reporting exam {visit + 1} of a patient with 50 lesions: {seconds:.2f} s")
            issue_reports(store, CONFIG, patient.id)
        users.set_user(store, "admin", users.ADMIN, PASSWORD)
        client = create_app(store, CONFIG.model_copy(update={"console": Console(port=1)})).test_client()
        with client.session_transaction() as session:
            session["login"] = users.log_in(store, "admin", PASSWORD, 60)
        for path in ("/", "/?q=P77", f"/patients/{patient.id}", f"/exams/{exam}?lesion=1", "/admin"):
            assert client.get(path).status_code == 200
            print(f"Console {path}: {1000 * median_seconds(lambda path=path: client.get(path)):.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for count in (1000, 100_000):
            tracker_of(count, Path(scratch, str(count)))
        console(Path(scratch, "console"))
