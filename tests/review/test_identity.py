"""Records that may be one patient's, and exams that a person takes out."""

import datetime as dt

import pytest

from bmcad.admin.erase import erase
from bmcad.dicom.header import Identity
from bmcad.review.identity import join_records, separate_records
from bmcad.storage import patients
from tests.support.known import A, B, KnownPatient

pytestmark = pytest.mark.usefixtures("aligned_heads")
BORN = dt.date(1950, 3, 4)


@pytest.mark.parametrize(
    ("other", "is_alike"),
    [
        (Identity("AB-0012", "", BORN), True),
        (Identity("ab 12", "H", None), True),
        (Identity("AB12", "", dt.date(1950, 4, 3)), True),
        (Identity("ab12", "", dt.date(1951, 3, 4)), True),
        (Identity("ab12", "OTHER", BORN), True),
        (Identity("ab12", "OTHER", dt.date(1971, 1, 1)), False),
        (Identity("AB12", "", dt.date(1971, 1, 1)), False),
        (Identity("ab102", "", BORN), False),
    ],
)
def test_which_identities_are_alike(other, is_alike):
    own = Identity("ab12", "H", BORN)
    assert bool(own.slip_from(other)) == bool(other.slip_from(own)) == is_alike


def stored_bytes(store):
    return b"".join(path.read_bytes() for path in store.folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"PatientID": "ab12"}, {"PatientID": "AB12"}),
        ({"PatientID": "00123"}, {"PatientID": "123"}),
        ({"PatientBirthDate": "19500304"}, {"PatientBirthDate": "19500403"}),
    ],
)
def test_like_records_are_neither_paired_nor_split_in_silence(store, first, second):
    patient = KnownPatient(store)
    later = patient.add(90, (A, 25), **second)
    patient.report()
    earlier = patient.add(0, (A, 15), **first)
    assert set(patient.report()) == {earlier, later}
    assert patient.reports[0].result["headline"] == "Baseline: 1 enhancing lesion; there may be earlier exams"
    assert not patient.findings(earlier).may_have_earlier_exams

    records = [patient.exam(one).patient_id for one in (later, earlier)]
    assert join_records(store, *records, "reader") == records[1]
    assert patient.report() == [later]
    result = patient.reports[0].result
    assert (result["response"]["diameter"], result["may_have_earlier_exams"]) == ("PD", False)
    assert result["patient_id"] == second.get("PatientID", "KNOWN-1")
    third = patient.add(180, (A, 25), **second)
    assert patient.report() == [third]
    assert patient.exam(third).patient_id == records[1]

    separate_records(store, *records, "reader")
    patient.report()
    assert [patient.exam(one).patient_id for one in (later, third, earlier)] == [records[0], *records]
    assert patient.findings(later).assessment.is_baseline
    assert not patient.findings(later).may_have_earlier_exams


@pytest.mark.parametrize("how", ["joined", "sent again"])
def test_erasing_a_patient_removes_each_id_that_they_have_had(store, how):
    patient = KnownPatient(store)
    old = patient.add(0, (A, 15), PatientID="QZ-OLD")
    patient.report()
    patient.decide(lambda reader: reader.metastases())
    new = patient.add(90, (A, 15), PatientID="QZ-NEW")
    if how == "joined":
        join_records(store, patient.exam(old).patient_id, patient.exam(new).patient_id, "reader")
        patient.report()
    else:
        patient.again(old, PatientID="QZ-NEW")
    assert erase(store, "QZ-NEW", "admin") == 2
    assert b"QZ-" not in stored_bytes(store)
    with store.read() as transaction:
        assert patients.every(transaction) == []


def test_a_person_takes_an_exam_out_and_puts_it_back(store):
    patient = KnownPatient(store)
    first, wrong, last = patient.add(0, (A, 20)), patient.add(60, (A, 11), (B, 12)), patient.add(120, (A, 19))
    patient.report()
    patient.decide(lambda reader: reader.reject(2))
    assert patient.category(last) == "PD"
    patient.decide(lambda reader: reader.exclude(wrong, "another patient"), send=False)
    assert (patient.category(last), patient.category(last, drafts=True)) == ("PD", "SD")
    assert patient.send() == [wrong, last]
    assert patient.reports[0].result["reason"].endswith("out of the patient's course: another patient")
    assert patient.findings(last).previous_exam == first
    assert patient.decide(lambda reader: reader.undo(2)) == [wrong, last]
    assert (patient.category(last), patient.numbers(wrong)) == ("PD", [1])
