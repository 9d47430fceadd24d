import csv
import datetime as dt
import io
import json

import pytest

from bmcad.cohort.export import write_csv, write_json
from bmcad.config import Node
from bmcad.errors import BmcadError
from bmcad.rano.model import ClinicalState, Steroids, Therapy
from bmcad.reporting import narrative
from bmcad.review.draft import discard_draft, send_draft
from bmcad.storage import outbox, reports
from tests.support.known import CONFIG, A, B, C, KnownPatient


@pytest.fixture
def patient(store):
    """Lesion 1 is stable, and lesion 2 is new at the second exam."""
    patient = KnownPatient(store)
    patient.first, patient.second = patient.add(0, (A, 20)), patient.add(60, (A, 19), (B, 9))
    patient.report()
    return patient


def test_a_draft_shows_its_effect_and_changes_no_report_until_it_is_sent(patient, store):
    assert patient.decide(lambda reader: reader.reject(2), send=False) == []
    assert (patient.category(patient.second), patient.category(patient.second, drafts=True)) == ("PD", "SD")
    send_draft(store, patient.id, "sender")
    assert patient.report() == [patient.second]
    (decision,) = patient.course().history.decisions
    assert (decision.author, decision.sent_by, decision.made_at <= decision.sent_at) == ("reader", "sender", True)


def test_a_rejected_spot_stays_rejected_and_undo_brings_back_its_number(patient):
    patient.decide(lambda reader: reader.reject(2))
    third = patient.add(120, (A, 19), (B, 9))
    patient.report()
    assert patient.numbers(third) == [1]
    assert patient.decide(lambda reader: reader.undo(1)) == [patient.second, third]
    assert (patient.numbers(third), patient.category(patient.second)) == ([1, 2], "PD")


def test_unlink_and_link_are_each_others_inverse(patient):
    patient.decide(lambda reader: reader.unlink(1, patient.second))
    assert patient.numbers(patient.second) == [2, 3]
    patient.decide(lambda reader: reader.link(1, 3))
    assert [(one.number, one.retired) for one in patient.findings(patient.second).shown] == [(1, (3,)), (2, ())]


def test_confirming_an_equivocal_lesion_makes_pd(store):
    patient = KnownPatient(store)
    _, later = patient.add(0, (A, 20)), patient.add(60, (A, 20), (C, 4))
    patient.report()
    assert "equivocal lesion 2" in narrative.headline(patient.findings(later))
    patient.decide(lambda reader: reader.confirm(2))
    assert patient.category(later) == "PD"


def test_baseline_targets_and_progression(patient):
    third = patient.add(120, (A, 19), (B, 5))
    patient.decide(lambda reader: reader.metastases())
    patient.decide(lambda reader: reader.progression(patient.second))
    patient.decide(lambda reader: reader.targets([2], third))
    assert narrative.headline(patient.findings(third)) == "Modified RANO-BM: PR (partial response, unconfirmed)"
    patient.decide(lambda reader: reader.baseline(third))
    assert patient.findings(third).assessment.is_baseline


def test_treatment_steroids_and_clinical_state_reach_the_report(patient):
    assert "Imaging only" in narrative.caveats(patient.findings(patient.second))[0]
    patient.decide(lambda reader: reader.treatment(Therapy.IMMUNOTHERAPY, dt.date(2026, 1, 9), []))
    patient.decide(lambda reader: reader.steroids(Steroids.NONE, patient.second))
    assert patient.category(patient.second) == "SD"
    assert "immunotherapy on 2026-01-09; steroids none" in narrative.caveats(patient.findings(patient.second))[0]
    patient.decide(lambda reader: reader.clinical(ClinicalState.WORSE, patient.second))
    assert patient.category(patient.second) == "PD"


def test_impossible_decisions_say_why(patient, store):
    for propose, message in [
        (lambda reader: reader.reject(9), "no lesion 9; the numbers are: 1, 2"),
        (lambda reader: reader.unlink(2, patient.second), "nothing to unlink"),
        (lambda reader: reader.targets([2], patient.second), "not seen in the exam of 2026-01-01"),
        (lambda reader: reader.progression(patient.first), "does not read PD"),
        (lambda reader: reader.undo(5), "already undone"),
    ]:
        with pytest.raises(BmcadError, match=message):
            patient.decide(propose)
    patient.decide(lambda reader: reader.reject(2), send=False)
    discard_draft(store, patient.id, "reader")
    with pytest.raises(BmcadError, match="empty"):
        send_draft(store, patient.id, "reader")


def test_only_the_latest_held_report_goes_out_on_release(store):
    patient = KnownPatient(store, CONFIG.model_copy(update={"node": Node(hold_results=True)}))
    exam = patient.add(0, (A, 20), (B, 9))
    patient.report()
    patient.decide(lambda reader: reader.reject(2))
    with store.read() as transaction:
        assert outbox.due(transaction, "pacs") == []
    assert patient.release() == 1
    with store.read() as transaction:
        assert {one.folder for one in outbox.due(transaction, "pacs")} == {patient.reports[0].folder}
        assert [one.released_by for one in reports.of_exams(transaction, [exam])] == [None, "reader"]


def test_export_gives_a_row_a_lesion_an_exam_and_no_formula(store):
    patient = KnownPatient(store, PatientID="=cmd|' /C calc'!A0")
    patient.add(0, (A, 20), (B, 9))
    patient.add(60, (A, 12))
    patient.report()
    table, document = io.StringIO(), io.StringIO()
    write_csv([patient.course()], table)
    write_json([patient.course()], document)
    rows = list(csv.DictReader(io.StringIO(table.getvalue())))
    assert [(row["number"], row["state"], row["response_diameter"]) for row in rows] == [
        ("1", "seen", ""),
        ("2", "seen", ""),
        ("1", "seen", "PR"),
        ("2", "absent", "PR"),
    ]
    assert rows[0]["patient_id"].startswith("'=")
    assert json.loads(document.getvalue())[0]["exams"][1]["response"]["diameter"] == "PR"


@pytest.mark.parametrize(
    ("date", "until", "message"),
    [
        ("0026-01-15", None, "before the patient was born"),
        ("1959-12-31", None, "before the patient was born"),
        ("1975-12-31", None, "over 50 years before the first exam"),
        ("2162-01-15", None, "over a year from now"),
        ("2026-01-15", "2162-01-15", "over a year from now"),
    ],
)
def test_an_impossible_date_of_treatment_is_refused(store, date, until, message):
    patient = KnownPatient(store, PatientBirthDate="19600101")
    patient.add(0, (A, 20))
    dates = [one and dt.date.fromisoformat(one) for one in (date, until)]
    with pytest.raises(BmcadError, match=message):
        patient.decide(lambda reader: reader.treatment(Therapy.SYSTEMIC, dates[0], [], dates[1]))
    for allowed in (dt.date(1976, 1, 1), dt.date.today() + dt.timedelta(366)):
        patient.decide(lambda reader, day=allowed: reader.treatment(Therapy.SYSTEMIC, day, []), send=False)
    assert len(patient.course().history.decisions) == 2
