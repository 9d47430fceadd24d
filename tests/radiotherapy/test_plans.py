"""Which lesion a plan treats, from real DICOM objects and given outlines."""

import datetime as dt
from itertools import permutations

import numpy as np
import pytest
from pydicom.uid import generate_uid

from bmcad.dicom.header import Study, dataset_of
from bmcad.errors import BmcadError
from bmcad.pipeline.read_radiotherapy import read_radiotherapy
from bmcad.radiotherapy.objects import PlanningCt
from bmcad.rano.model import Therapy
from bmcad.reporting.report_text import report_text
from bmcad.reporting.result import result_of
from bmcad.simulation.head import motion
from bmcad.storage import rt_objects
from tests.support.known import A, B, C, KnownPatient, near
from tests.support.radiotherapy import Planning
from tests.support.scans import save

EXAM_FRAME, MOVE = "2.25.9", motion(np.random.default_rng(4), 11, 40)
PLANNED_ON = dt.date(2026, 1, 8)
pytestmark = pytest.mark.usefixtures("aligned_heads")


class Treated(KnownPatient):
    """Lesion 1 is at A and lesion 2 at B; lesion 3 is new at C in the second exam."""

    def __init__(self, store, folder, **header):
        super().__init__(store, **header)
        self.folder = folder
        self.first, self.second = self.add(0, (A, 16), (B, 11)), self.add(90, (A, 12), (B, 10), (C, 8))
        self.report()

    def planning(self, on_ct=False, date="20260108"):
        return Planning(date, MOVE if on_ct else None, None if on_ct else EXAM_FRAME, **self.header)

    def receive(self, *objects):
        found = read_radiotherapy(self.store, save(objects, self.folder / generate_uid()))
        assert not found.problems
        with self.store.write() as transaction:
            found.record(transaction)
        return self.report()

    def result(self):
        return result_of(self.exam(self.second), self.course())

    def doses(self):
        return {one.number: [t.dose_gy for t in one.treatments] for one in self.result().lesions if one.treatments}


@pytest.fixture
def patient(store, tmp_path):
    return Treated(store, tmp_path)


def test_a_plan_amends_the_later_report_only_and_is_planned_until_a_record_says_more(patient):
    planning = patient.planning()
    structures = planning.structures((A, 18), (B, 13))
    plan = planning.plan(structures, {1: 18, 2: 24})
    assert patient.receive(plan, structures) == [patient.second]
    assert (patient.doses(), patient.result().untreated) == ({1: [18], 2: [24]}, [3])
    assert "Planned 18 Gy in 1 fraction on 2026-01-08, 3 months before" in patient.result().report_text
    assert patient.receive(planning.record(plan, "20260109", delivered=0)) == []
    patient.receive(planning.record(plan, "20260112"))
    assert "Given 18 Gy in 1 fraction on 2026-01-12" in patient.result().report_text
    assert "2026-01-12, after this exam" in report_text(patient.findings(patient.first))


def test_any_order_of_arrival_on_a_ct_frame_with_its_registration(store, tmp_path):
    for index, order in enumerate(list(permutations(range(4)))[::9]):
        patient = Treated(store, tmp_path, PatientID=f"ORDER-{index}")
        planning = patient.planning(on_ct=True)
        structures = planning.structures((A, 18), (B, 13))
        plan = planning.plan(structures, fractions=3)
        objects = [structures, plan, planning.dose(plan, (A, 18, 20)), planning.registration(EXAM_FRAME)]
        for place in order:
            patient.receive(objects[place])
        result = patient.result()
        assert (patient.doses(), result.plans[0].aligned_by) == ({1: [20]}, "its registration object")
        assert result.lesions[2].earlier_dose_gy == pytest.approx(20 * 9 / np.linalg.norm(np.subtract(A, C)), abs=0.2)
        assert "Earlier radiotherapy put 2.9 Gy at this site" in result.report_text


@pytest.mark.parametrize(
    ("isocentres", "doses", "expected"),
    [
        ([near(B, 1, 1, 0)], [21], {2: [21]}),
        ([A, B], [21], {1: [21], 2: [21]}),
        ([A, B], [18, 24], {1: [None], 2: [None]}),
        ([(0, 0, 30)], [21], {}),
        ([A], [18, 24], {}),
    ],
)
def test_a_plan_alone_goes_by_its_isocentres_where_they_leave_no_doubt(patient, isocentres, doses, expected):
    patient.receive(patient.planning().plan(None, doses, isocentres))
    assert patient.doses() == expected
    assert ("may have treated lesions that are not marked" in patient.result().report_text) == (not expected)


@pytest.mark.parametrize(
    "elements", [{"ApprovalStatus": "UNAPPROVED"}, {"ApprovalStatus": None}, {"PlanIntent": "VERIFICATION"}]
)
def test_only_approved_plans_count(patient, elements):
    assert patient.receive(patient.planning().plan(None, [20], [A], **elements)) == []
    assert (patient.doses(), patient.result().plans) == ({}, [])


def test_a_revision_replaces_its_predecessor(patient):
    first = patient.planning().plan(None, [20], [A])
    earlier = dataset_of(RTPlanRelationship="PREDECESSOR", ReferencedSOPInstanceUID=first.SOPInstanceUID)
    patient.receive(first, patient.planning().plan(None, [18], [A], ReferencedRTPlanSequence=[earlier]))
    assert patient.doses() == {1: [18]}


def test_a_plan_that_cannot_be_aligned_is_reported_and_a_person_can_place_it(patient):
    planning = Planning("20260108", **patient.header)
    assert patient.receive(planning.plan(None, [20], [A])) == [patient.second]
    assert patient.doses() == {}
    assert "neither its planning CT nor a registration" in patient.result().report_text
    number = patient.result().plans[0].number
    patient.decide(lambda reader: reader.plan(number, True, lesions=[2], fractions=5))
    (treatment,) = patient.result().lesions[1].treatments
    assert (treatment.status, treatment.dose_gy, treatment.fractions) == ("given", 20, 5)
    assert patient.result().plans[0].problem is None
    patient.decide(lambda reader: reader.plan(number, False))
    assert patient.doses() == {}
    with pytest.raises(BmcadError, match="no approved plan 99"):
        patient.decide(lambda reader: reader.plan(99, True))


def test_another_patients_plan_is_not_used(patient):
    patient.receive(Planning("20260108", frame=EXAM_FRAME, PatientID="OTHER").plan(None, [20], [A]))
    assert patient.doses() == {}


def test_a_dose_entered_for_many_lesions_stands_and_is_not_doubled_by_the_plan(patient):
    patient.decide(lambda reader: reader.treatment(Therapy.RADIOTHERAPY, PLANNED_ON, [1, 2], None, 27, 3))
    patient.receive(patient.planning(date="20260105").plan(None, [20], [A]))
    assert patient.doses() == {1: [27], 2: [27]}
    for dose_gy in (0, 2000, float("nan")):
        with pytest.raises(BmcadError, match="dose"):
            patient.decide(lambda reader, gy=dose_gy: reader.treatment(Therapy.RADIOTHERAPY, PLANNED_ON, [1], None, gy))


def test_the_whole_brain_counts_for_the_lesions_known_then(patient):
    planning = patient.planning()
    structures = planning.structures(((0, 0, 0), 150))
    patient.receive(structures, planning.plan(structures, {1: 30}, fractions=10))
    result = patient.result()
    assert (patient.doses(), result.untreated, result.lesions[2].earlier_dose_gy) == ({1: [30], 2: [30]}, [3], 30)
    assert "30 Gy in 10 fractions to the whole brain" in result.report_text


def test_a_ct_outlives_its_images_only_if_a_plan_names_it(patient):
    named, unnamed = patient.planning(on_ct=True), patient.planning(on_ct=True)
    patient.receive(named.plan(None, [20], [A]))
    with patient.store.write() as transaction:
        for planning in (named, unnamed):
            facts = PlanningCt(generate_uid(), planning.image.FrameOfReferenceUID, 100)
            rt_objects.save(transaction, Study.read(planning.image), facts, "its.npz")
        forgotten = [rt_objects.forget_unused_cts(transaction, one.image.StudyInstanceUID) for one in (named, unnamed)]
    assert forgotten == [[], ["its.npz"]]
