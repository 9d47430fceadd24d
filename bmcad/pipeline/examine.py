"""The steps that need one study alone, whether it came from a PACS or from a folder."""

from collections.abc import Sequence

from bmcad.config import Config
from bmcad.dicom.files import Instance
from bmcad.dicom.header import Identity, Study, text
from bmcad.errors import BmcadError, CorruptError, IncompleteError, NotBrainError
from bmcad.imaging.registration import register
from bmcad.imaging.volume import Array
from bmcad.pipeline.measure import Measurer, midline_of
from bmcad.pipeline.other_series import align_other_series
from bmcad.pipeline.record import Analysis, Outcome
from bmcad.pipeline.segment import segment
from bmcad.pipeline.select_series import Choice, Chooser
from bmcad.pipeline.series import Series
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.catalogue import load_model
from bmcad.segmentation.device import pick_device
from bmcad.segmentation.model import Scan
from bmcad.storage import exams
from bmcad.storage.heads import Head, load_head, save_head
from bmcad.storage.store import Store
from bmcad.tracking.exam_facts import ExamFacts
from bmcad.tracking.history import Exam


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
        with self.store.read() as transaction:
            exam = exams.of_study(transaction, study.uid)
            known = exam.facts if exam else None
            sequence = known.sequence if known else exams.prior_sequence(transaction, study)
        try:
            images = _mr_images(instances)
            found = self.chooser.survey(images, sequence)
            choice = self.chooser.choose(found, final, known.fingerprint if known else None)
            first_uid = choice.source.slices[0].sop_instance_uid
            study = Study.read(next(one.header for one in images if text(one.header, "SOPInstanceUID") == first_uid))
            if choice.scan:
                return Outcome(study, self._analyse(study, choice, choice.scan, found, exam))
        except BmcadError as error:
            return Outcome(study, problem=error)
        assert exam and known
        head = load_head(self.store, exam)
        others = align_other_series(self.store, study.uid, found, choice.source, head, known.aligned_series)
        return Outcome(study, aligned_series=others)

    def _analyse(self, study: Study, choice: Choice, scan: Scan, found: list[Series], earlier: Exam | None) -> Analysis:
        source, brain = choice.source, scan.brain
        candidates = segment(self.model, scan)
        if choice.partial and not any(candidate.kept for candidate in candidates):
            raise IncompleteError("the images do not cover the brain, so finding no lesion in them says nothing")
        midline = midline_of(brain)
        measurer = Measurer(source, brain, midline)
        outlines = [measurer.measure(one.level_set, one.confidence, one.kept) for one in candidates]
        head = Head.of(scan.box, brain.with_voxels(brain.voxels > 0))
        facts = ExamFacts(
            series_uid=source.series_uid,
            series=source.label,
            sequence=source.sequence,
            why_this_series=choice.why,
            fingerprint=source.fingerprint,
            model=self.model.name,
            partial=choice.partial,
            shape=source.shape,
            affine=source.affine,
            midline=midline,
            head_file=save_head(self.store, study.uid, head),
            aligned_series=align_other_series(self.store, study.uid, found, source, head),
        )
        return Analysis(source, facts, brain, outlines, self._from_earlier(earlier, source.series_uid, head))

    def _from_earlier(self, exam: Exam | None, series_uid: str, head: Head) -> Array | None:
        """The patient may have moved between the series that was analysed before and this one."""
        if exam is None or exam.facts is None or exam.facts.series_uid == series_uid:
            return None
        found = register(load_head(self.store, exam).brain, head.brain)
        return found.matrix if found.succeeded else None


def _mr_images(instances: Sequence[Instance]) -> list[Instance]:
    images = [instance for instance in instances if instance.is_mr]
    if not images:
        raise NotBrainError("it has no MR images")
    identities = {Identity.read(image.header) for image in images}
    if not all(one.agrees_with(other) for one in identities for other in identities):
        raise CorruptError("its images carry more than one patient ID, issuer or birth date")
    return images
