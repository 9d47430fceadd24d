"""Stored data that is no longer as it was written."""

import io
import sqlite3
from contextlib import closing

import pydicom
import pytest

from bmcad.admin.backup import backup, restore
from bmcad.errors import BmcadError, DamagedError
from bmcad.service.auditor import Auditor
from bmcad.storage import checksums, damage, jobs
from bmcad.storage.history import read_course
from bmcad.storage.states import JobState
from bmcad.storage.store import DATABASE, check_database
from tests.support.archive import attempt
from tests.support.known import CONFIG


@pytest.fixture
def patient(patient_with_a_report, store):
    patient_with_a_report.study_uid = patient_with_a_report.exam(patient_with_a_report.first_exam).study_uid
    with store.write() as transaction:
        jobs.reopen(transaction, patient_with_a_report.study_uid, "KNOWN-1", JobState.DONE)
    return patient_with_a_report


def cut(content):
    return content[: len(content) // 2]


def flipped(content):
    return cut(content) + bytes([content[len(content) // 2] ^ 1]) + content[len(content) // 2 + 1 :]


def spoil_a_page(database):
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        ((page,),) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'outlines'")
    with database.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


def test_every_stored_file_shows_a_cut_a_flipped_bit_and_its_loss(patient, store):
    files = [path for path in store.study_folder(patient.study_uid).rglob("*") if path.is_file()]
    assert sorted(path.suffix for path in files) == [".dcm", ".dcm", ".npz", ".png"]
    for path in files:
        content = path.read_bytes()
        for spoil in (cut, flipped, None):
            path.write_bytes(spoil(content)) if spoil else path.unlink()
            assert damage.damaged_files(store, patient.study_uid) == [path]
        path.write_bytes(content)
    assert damage.damaged_files(store, patient.study_uid) == []


def test_a_file_from_before_checksums_shows_a_cut(patient, store):
    for path in store.folder.rglob("*.dcm"):
        dataset = pydicom.dcmread(path)
        dataset.preamble = bytes(128)
        dataset.save_as(content := io.BytesIO())
        assert checksums.holds_its_checksum(".dcm", content.getvalue())
        assert not checksums.holds_its_checksum(".dcm", cut(content.getvalue()))


def test_a_damaged_result_is_not_sent_but_written_again_under_its_uids(patient, store, archive):
    (report,), (port, offered) = patient.reports, archive()
    for path in store.folder.rglob("report-*/*"):
        path.write_bytes(cut(path.read_bytes()))
    assert all("damaged" in outcome for _, outcome in attempt(store, port))
    assert (offered, patient.report()) == ([], [])
    assert attempt(store, port) == [("seg", "sent"), ("sr", "sent")]
    assert [one.SOPInstanceUID for one in offered] == [one["sop_instance_uid"] for one in report.objects.values()]
    assert damage.audit(store, patient.study_uid) is None


def test_a_damaged_result_that_was_amended_gives_way_to_its_amendment(patient, store, archive):
    (path,), (port, _) = store.folder.rglob("seg.dcm"), archive()
    patient.decide(lambda reader: reader.reject(2))
    path.write_bytes(cut(path.read_bytes()))
    attempt(store, port)
    patient.report()
    assert attempt(store, port) == [("seg", "given up"), ("sr", "sent"), ("seg", "sent"), ("sr", "sent")]
    assert damage.audit(store, patient.study_uid) is None


def test_a_backup_of_a_damaged_file_says_so(patient, store, tmp_path):
    (path,) = store.folder.rglob("head-*")
    path.write_bytes(cut(path.read_bytes()))
    with pytest.raises(DamagedError, match="1 of its files were damaged already"):
        backup(store, tmp_path / "backup")


def test_a_damaged_database_fails_every_check_and_is_neither_backed_up_nor_restored(patient, store, tmp_path):
    backup(store, tmp_path / "good")
    auditor = Auditor(store)
    assert auditor.problem() is None
    spoil_a_page(store.database)
    store.close()
    auditor.step()
    assert "database is damaged" in auditor.problem()
    for action in (
        lambda: check_database(store.database),
        lambda: read_course(store, CONFIG.response, patient.id),
        lambda: backup(store, tmp_path / "bad"),
        lambda: backup(store, tmp_path / "good"),
    ):
        with pytest.raises(DamagedError, match="database is damaged"):
            action()
    with pytest.raises(BmcadError, match="not a complete"):
        restore(tmp_path / "bad", tmp_path / "first")
    restore(tmp_path / "good", tmp_path / "first")
    spoil_a_page(tmp_path / "good" / DATABASE)
    with pytest.raises(DamagedError, match="restore an earlier backup"):
        restore(tmp_path / "good", tmp_path / "second")
    assert list((tmp_path / "second").iterdir()) == []
