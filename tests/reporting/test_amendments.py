import pydicom
import pytest

from bmcad.config import Node
from bmcad.reporting import narrative
from bmcad.reporting.amendments import changes
from bmcad.storage import outbox
from tests.support.known import CONFIG, A, B, KnownPatient
from tests.support.scans import named

pytestmark = pytest.mark.usefixtures("aligned_heads")


def followed_up(store, config=CONFIG):
    patient = KnownPatient(store, config)
    patient.first, patient.second = patient.add(0, (A, 20)), patient.add(60, (A, 19), (B, 9))
    patient.report()
    return patient


def comment(patient):
    (path,) = patient.store.folder.rglob(f"{patient.reports[-1].folder}/sr.dcm")
    return named(pydicom.dcmread(path), "Comment")[0].TextValue


def test_an_amendment_says_what_changed(store):
    patient = followed_up(store)
    patient.decide(lambda reader: reader.reject(2))
    assert comment(patient).endswith(
        "The category was PD, and is now SD. The category by volume was PD, and is now SD. Removed: lesion 2."
    )
    patient.again(patient.second, (A, 16), (B, 9))
    patient.report()
    assert "Lesion 1's long axis was 19 mm, and is now 16 mm." in comment(patient)
    patient.again(patient.second, PatientName="Other^Spelling")
    patient.report()
    assert comment(patient).endswith(". The details of the patient or the study were corrected.")


def test_the_same_findings_or_new_wording_amend_nothing(store, monkeypatch):
    patient = followed_up(store)
    monkeypatch.setattr(narrative, "caveats", lambda _: ["Other words.", "More."])
    monkeypatch.setattr(narrative, "headline", lambda _: "Other words.")
    patient.again(patient.second)
    assert patient.report() == []


def test_a_key_that_an_earlier_release_lacked_amends_nothing(store):
    report = followed_up(store).reports[-1]
    earlier = report.result | {"lesions": [dict(one) for one in report.result["lesions"]]}
    del earlier["measurable_mm"], earlier["lesions"][0]["surface"]
    assert changes(earlier, report.subject, report.result | {"later": 1}, report.subject) == []


def test_a_held_amendment_is_dropped_when_its_cause_is_undone(store):
    patient = followed_up(store, CONFIG.model_copy(update={"node": Node(hold_results=True)}))
    patient.release()
    assert patient.decide(lambda reader: reader.reject(2)) == [patient.second]
    assert patient.decide(lambda reader: reader.undo(1)) == []
    assert (patient.release(), len(list(store.folder.rglob("sr.dcm")))) == (0, 2)


def test_a_report_that_was_withdrawn_goes_out_when_its_exam_comes_back(store):
    patient = KnownPatient(store)
    exam = patient.add(0, (A, 20))
    patient.report()
    for patient_id in ("WRONG", "KNOWN-1"):
        patient.again(exam, PatientID=patient_id)
    assert patient.report() == [exam]
    with store.read() as transaction:
        assert [one.kind for one in outbox.due(transaction, "pacs")] == ["seg", "sr"]
