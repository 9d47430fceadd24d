"""Studies that come again, in part, under two identities, or with a rejection note. The worker's tasks run in turn."""

import copy
import io
import shutil

import pytest
from pydicom import uid

from bmcad.config import Config, Node
from bmcad.dicom.header import dataset_of
from bmcad.service import tasks
from bmcad.service.intake import Intake
from bmcad.simulation.series import mr_series
from bmcad.storage import due_reports, exams, jobs, reports
from tests.support.contours import beside
from tests.support.scans import LARGE, NEW, volume


def series(*lesions, step_mm=4, **header):
    return mr_series(volume(lesions or (LARGE,), step_mm=step_mm), **header)


def changed(images, renew=False, **header):
    images = copy.deepcopy(images)
    for image in images:
        image.update(header | ({"SOPInstanceUID": uid.generate_uid()} if renew else {}))
    return images


def rejection_note(images, code="113037"):
    listed = [dataset_of(ReferencedSOPInstanceUID=one.SOPInstanceUID) for one in images]
    return beside(
        images[0],
        uid.KeyObjectSelectionDocumentStorage,
        "KO",
        ConceptNameCodeSequence=[dataset_of(CodeValue=code, CodingSchemeDesignator="DCM")],
        CurrentRequestedProcedureEvidenceSequence=[
            dataset_of(ReferencedSeriesSequence=[dataset_of(ReferencedSOPSequence=listed)])
        ],
    )


class InlineNode:
    def __init__(self, store):
        self.store, node = (
            store,
            Node(data_dir=store.folder, min_free_gb=0, quiet_seconds=1e-9, incomplete_seconds=1e-9),
        )
        self.intake, self.tasks = Intake(store, node), tasks.Tasks(Config(node=node), assume_t1c=False)

    def receive(self, objects):
        """Returns the study's job, and its latest result."""
        for one in objects:
            one.save_as(content := io.BytesIO(), enforce_file_format=True)
            self.intake.keep(one, content.getvalue())
        self.intake.queue_quiet_studies()
        while True:
            with self.store.read() as transaction:
                job, patient_id = jobs.next_due(transaction), due_reports.next_patient(transaction)
            if not (job or patient_id):
                return self.state_of(objects)
            self.tasks.examine(job.id) if job else self.tasks.report(patient_id)

    def state_of(self, objects):
        with self.store.read() as transaction:
            issued = reports.of_exams(transaction, [exams.of_study(transaction, objects[0].StudyInstanceUID).id])
            return jobs.of_study(transaction, objects[0].StudyInstanceUID), issued[-1].result if issued else None

    def expire(self):
        for folder in self.store.folder.glob("studies/*/*/images"):
            shutil.rmtree(folder)


@pytest.fixture
def node(store, pipeline, monkeypatch):
    own = copy.copy(pipeline)
    own.store = store
    monkeypatch.setattr(tasks, "Pipeline", lambda *_: own)
    return InlineNode(store)


def test_once_its_images_have_expired_an_analysis_gives_way_only_to_a_better_one(node):
    whole = series(LARGE, NEW)
    study = {"StudyInstanceUID": whole[0].StudyInstanceUID}
    _, first = node.receive(whole)
    for worse in (whole[:36], whole[:12], series(step_mm=6, **study)):
        node.expire()
        job, result = node.receive(worse)
        assert (job.state, result) == ("done", first)
    thinner = series(LARGE, NEW, step_mm=2, **study)
    assert node.receive(thinner)[1]["series_uid"] == thinner[0].SeriesInstanceUID


def test_two_ids_fail_a_study_unless_the_same_images_came_again(node):
    images = series()
    job, _ = node.receive(images[:20] + changed(images[20:], PatientID="OTHER"))
    assert (job.state, "more than one patient ID" in job.reason) == ("failed", True)
    assert node.receive(images)[1]["patient_id"] == "GENERATED-1"

    stranger = series(NEW, step_mm=3, PatientID="OTHER", StudyInstanceUID=images[0].StudyInstanceUID)
    for _ in ("with the first images", "and without"):
        job, result = node.receive(stranger)
        assert (job.state, result["patient_id"], result["series_uid"]) == (
            "failed",
            "GENERATED-1",
            images[0].SeriesInstanceUID,
        )
        node.expire()

    node.receive(images)
    job, result = node.receive(changed(images, renew=True, PatientID="CORRECTED"))
    assert (job.state, result["patient_id"]) == ("done", "CORRECTED")


def test_a_rejection_note_takes_the_exam_out_of_the_course_for_good(node):
    baseline, follow_up = series(), series(LARGE, NEW, StudyDate="20260401")
    node.receive(baseline)
    assert node.receive(follow_up)[1]["response"]["diameter"] == "PD"
    node.expire()
    others = changed(baseline[:2], renew=True)
    for harmless in (rejection_note(others), rejection_note(baseline, code="113039")):
        job, result = node.receive([harmless])
        assert (job.state, result["status"]) == ("done", "analyzed")

    _, result = node.receive([rejection_note(baseline)])
    assert "rejected in the PACS, for the patient's safety" in result["reason"]
    assert node.state_of(follow_up)[1]["headline"].startswith("Baseline")
    assert node.receive(baseline)[0].state == "skipped"
    repeat = changed(baseline, renew=True, SeriesInstanceUID=uid.generate_uid())
    assert node.receive(repeat)[1]["status"] == "analyzed"
    assert node.state_of(follow_up)[1]["response"]["diameter"] == "PD"
