"""The road that every study takes, whether it came from a PACS or from a folder."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from bmcad.config import Config
from bmcad.dicom.files import Instance
from bmcad.dicom.header import Identity, Study, text
from bmcad.errors import BmcadError, CorruptError, NotBrainError, UnsuitableError
from bmcad.pipeline.analysis import Analysis, analyse
from bmcad.pipeline.record import file_exam, prior_sequence, store_analysis
from bmcad.pipeline.select_series import Chooser
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.catalogue import load_model
from bmcad.segmentation.device import pick_device
from bmcad.storage import durable
from bmcad.storage.store import Store
from bmcad.storage.tables import Exam, ExamStatus


@dataclass(frozen=True, eq=False)
class Outcome:
    """With neither an analysis nor a problem, the study's stored analysis still stands."""

    study: Study
    analysis: Analysis | None = None
    problem: BmcadError | None = None

    def record(self, session: Session, announce: bool) -> Exam:
        """A problem never undoes an earlier analysis: the series behind that one was sound."""
        exam = file_exam(session, self.study)
        if self.analysis:
            store_analysis(session, exam, self.analysis)
        elif self.problem and exam.status != ExamStatus.ANALYZED:
            exam.status = ExamStatus.SKIPPED if isinstance(self.problem, UnsuitableError) else ExamStatus.FAILED
            exam.reason, exam.announce = str(self.problem), announce and not isinstance(self.problem, NotBrainError)
        return exam


class Pipeline:
    """Holds the networks, loaded once."""

    def __init__(self, store: Store, config: Config, assume_t1c: bool = False) -> None:
        device = pick_device(config.analysis.device)
        self.store = store
        self.model = load_model(config.analysis.model, device)
        self.chooser = Chooser(BrainMasker(device), config.series_rules, assume_t1c)

    def examine(self, instances: Sequence[Instance], final: bool) -> Outcome:
        """Analyse one study. `final` says that no more images are coming."""
        study = Study.read(instances[0].header)
        try:
            images = [instance for instance in instances if instance.is_mr]
            if not images:
                raise NotBrainError("it has no MR images")
            identities = {Identity.read(image.header) for image in images}
            if not all(one.agrees_with(other) for one in identities for other in identities):
                raise CorruptError("its images carry more than one patient ID, issuer or birth date")
            with self.store.read() as session:
                known = session.scalar(select(Exam.facts).filter_by(study_uid=study.uid)) or {}
                found = self.chooser.survey(images, known.get("sequence") or prior_sequence(session, study))
            choice = self.chooser.choose(found, final, known.get("fingerprint"))
            first_uid = choice.source.slices[0].sop_instance_uid
            study = Study.read(next(one.header for one in images if text(one.header, "SOPInstanceUID") == first_uid))
            if choice.scan is None:
                return Outcome(study)
            analysis = analyse(choice, choice.scan, self.model)
        except BmcadError as error:
            return Outcome(study, problem=error)
        folder = self.store.study_folder(study.uid)
        durable.make_folder(folder)
        durable.write_file(folder / analysis.facts.head_file, analysis.head.pack())
        return Outcome(study, analysis)
