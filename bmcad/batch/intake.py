"""Bring the tracker into line with a patient's files. Only what is new or changed is analysed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from bmcad.batch.cases import Given, ImageFiles
from bmcad.config import Config
from bmcad.dicom.files import Instance
from bmcad.dicom.header import Study
from bmcad.errors import BmcadError
from bmcad.pipeline.examine import Pipeline
from bmcad.pipeline.examine_image import examine_image
from bmcad.pipeline.read_files import StudyFiles
from bmcad.pipeline.read_radiotherapy import Radiotherapy, is_radiotherapy, read_radiotherapy
from bmcad.pipeline.record import Outcome, record
from bmcad.privacy import describe
from bmcad.storage import exams, inputs, patients, reports, rt_objects
from bmcad.storage.history import read_exams
from bmcad.storage.inputs import NOT_GIVEN
from bmcad.storage.states import ExamStatus
from bmcad.storage.store import DatabaseError, Store, opaque

MOST_STARTS = 3


@dataclass(frozen=True)
class Options:
    config: Config
    assume_t1c: bool = False
    labels: Sequence[int] = ()


def as_problem(error: Exception) -> BmcadError:
    return error if isinstance(error, BmcadError) else BmcadError(f"an unexpected error: {describe(error)}")


def fail_unless_analysed(store: Store, given: Given, problem: str) -> None:
    """Without reading any pixels. The next run tries it again."""
    if isinstance(given, ImageFiles) or _is_an_exam(given.take()):
        with store.write() as transaction:
            if inputs.signature(transaction, given.study.uid) is None:
                record(transaction, Outcome(given.study, problem=BmcadError(problem)), announce=False)


def _is_an_exam(instances: Sequence[Instance]) -> bool:
    return any(one.is_mr for one in instances) or not any(map(is_radiotherapy, instances))


class Intake:
    def __init__(self, store: Store, options: Options) -> None:
        self.store, self.options = store, options
        self.pipeline = Pipeline(store, options.config, options.assume_t1c)

    def take_in(self, given: Given) -> None:
        """Whatever goes wrong with one study becomes its reason, and the next run tries it again."""
        uid, signature = given.study.uid, opaque(f"{given.digest} {given.study.identity} {self._settings}")
        with self.store.write() as transaction:
            if inputs.signature(transaction, uid) == signature:
                return
            starts = inputs.start(transaction, uid)
            if exam := exams.of_study(transaction, uid):
                exams.void_analysis(transaction, exam.id)
                reports.withdraw(transaction, [exam.id])
        outcome, radiotherapy = self._outcome(given, starts)
        with self.store.write() as transaction:
            rt_objects.forget_study(transaction, uid)
            radiotherapy.record(transaction)
            has_failed = outcome and record(transaction, outcome, announce=False).status == ExamStatus.FAILED
            inputs.finish(transaction, uid, None if has_failed else signature)

    def set_aside_the_rest(self, patient_id: int, study_uids: Collection[str]) -> None:
        """An exam that is no longer given leaves the course. Its decisions hold again if it comes back."""
        with self.store.write() as transaction:
            inputs.forget_other_radiotherapy(transaction, patient_id, study_uids)
            for exam in read_exams(transaction, patient_id):
                if exam.study_uid not in study_uids and exam.reason != NOT_GIVEN:
                    exams.void_analysis(transaction, exam.id)
                    exams.set_not_analysed(transaction, exam.id, ExamStatus.SKIPPED, NOT_GIVEN, announce=False)
                    inputs.finish(transaction, exam.study_uid, None)
                    patients.mark_changed(transaction, patient_id)

    @cached_property
    def _settings(self) -> str:
        """All that an analysis depends on, beside its files."""
        model, options = self.pipeline.model, self.options
        return f"{model.name} {model.point} {options.config.series_rules} {options.assume_t1c} {list(options.labels)}"

    def _outcome(self, given: Given, starts: int) -> tuple[Outcome | None, Radiotherapy]:
        try:
            if starts >= MOST_STARTS:
                raise BmcadError(f"the run stopped {starts} times while analysing it; it may need more memory")
            if isinstance(given, StudyFiles):
                return self._of_study(given.take())
            row = given.row
            analysis = examine_image(
                self.pipeline, given.study, row.image, row.pre_contrast, row.mask, self.options.labels
            )
            return Outcome(given.study, analysis), Radiotherapy()
        except DatabaseError:
            raise
        except Exception as error:
            return Outcome(given.study, problem=as_problem(error)), Radiotherapy()

    def _of_study(self, instances: list[Instance]) -> tuple[Outcome | None, Radiotherapy]:
        """A study of radiotherapy objects alone gets a result only if one of them cannot be read."""
        planning = [one for one in instances if is_radiotherapy(one)]
        radiotherapy = read_radiotherapy(self.store, planning)
        if _is_an_exam(instances):
            return self.pipeline.examine(instances, final=True), radiotherapy
        if radiotherapy.failure or not radiotherapy.objects:
            return Outcome(Study.read(planning[0].header), problem=radiotherapy.problem), radiotherapy
        return None, radiotherapy
