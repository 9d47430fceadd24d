"""One patient after another: analyse, compare and publish."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from bmcad.batch.cases import Case
from bmcad.batch.folder import Reporting, ResultFolder
from bmcad.batch.intake import Intake, Options, as_problem, fail_unless_analysed
from bmcad.batch.publish import is_published, publish, results_of
from bmcad.batch.treatments import enter_treatments, not_entered
from bmcad.cohort.summary import without_results
from bmcad.errors import BmcadError
from bmcad.pipeline.track import track
from bmcad.reporting.result import ExamResult
from bmcad.storage import inputs, patients
from bmcad.storage.history import read_exams
from bmcad.storage.states import ExamStatus
from bmcad.storage.store import DatabaseError, Store
from bmcad.tracking.course import Course


@dataclass
class Finished:
    """What came of one case."""

    patient_ids: list[int] = field(default_factory=list)
    results: list[ExamResult] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Beside the reasons of exams that failed."""


class Worker:
    def __init__(self, store: Store, options: Options, folder: ResultFolder | None) -> None:
        """With no folder, no file is made."""
        self.store, self.config, self.folder = store, options.config, folder
        self.intake = Intake(store, options)

    def __call__(self, case: Case) -> Finished:
        given = case.given()
        for one in given.values():
            self.intake.take_in(one)
        with self.store.read() as transaction:
            finished = Finished(inputs.patients_of(transaction, given))
            ids_of = {patients.get(transaction, key): patients.ids_of(transaction, key) for key in finished.patient_ids}
        patients_with = Counter(external_id for ids in ids_of.values() for external_id in ids)
        for row in case.treatments:
            if not patients_with[row.patient_id]:
                finished.problems.append(f"{row.patient_id}: {not_entered(row, 'no exam has that ID')}")
        for patient, ids in ids_of.items():
            rows = [row for row in case.treatments if row.patient_id in ids]
            try:
                self.intake.set_aside_the_rest(patient.id, given)
                if any(patients_with[row.patient_id] > 1 for row in rows):
                    raise BmcadError("the treatments name an ID that two patients have")
                problem = enter_treatments(self.store, self.config, patient.id, rows)
                finished.results += results_of(self._course(patient.id, problem))
            except DatabaseError:
                raise
            except Exception as error:
                problem = str(as_problem(error))
                finished.results += _list_as_failed(self.store, self.folder, patient.id, given, problem)
            finished.problems += [f"{patient.external_id}: {problem}"] if problem else []
        return finished

    def _course(self, patient_id: int, problem: str | None) -> Course:
        """Published, if it has to be."""
        store, folder, device = self.store, self.folder, self.intake.pipeline.device
        if folder and not is_published(store, folder, patient_id, problem):
            published = publish(store, Reporting.of(self.config), folder, patient_id, problem, device)
            if published:
                return published
        with store.read() as transaction:
            course, _ = track(store, transaction, self.config.response, patient_id, device)
        return course


def give_up(store: Store, folder: ResultFolder | None, case: Case, problem: str) -> Finished:
    """For a case that no process survives."""
    given = case.given()
    for one in given.values():
        fail_unless_analysed(store, one, problem)
    with store.read() as transaction:
        patient_ids = inputs.patients_of(transaction, given)
    results = [result for key in patient_ids for result in _list_as_failed(store, folder, key, given, problem)]
    return Finished(patient_ids, results=results, problems=[f"{min(case.patient_ids)}: {problem}"])


def _list_as_failed(
    store: Store, folder: ResultFolder | None, patient_id: int, study_uids: Collection[str], problem: str
) -> list[ExamResult]:
    with store.read() as transaction:
        patient = patients.get(transaction, patient_id)
        listed = [exam for exam in read_exams(transaction, patient_id) if exam.study_uid in study_uids]
    if folder:
        folder.summaries.save(patient_id, without_results(patient, listed, problem))
    return [ExamResult(one.external_id, one.study_uid, one.date, ExamStatus.FAILED, problem) for one in listed]
