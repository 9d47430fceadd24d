"""The steps that need one study alone, whether it came from a PACS or from a folder."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from pydicom import Dataset

from bmcad.config import Config
from bmcad.dicom.files import Instance
from bmcad.dicom.header import Identity, Study, text
from bmcad.dicom.rejections import rejected_images
from bmcad.dicom.stack import MAX_STEP_MM
from bmcad.errors import BmcadError, CorruptError, DamagedError, IncompleteError, NotBrainError, UnsuitableError
from bmcad.imaging import ct
from bmcad.imaging.appearance import Contrast
from bmcad.imaging.registration import register
from bmcad.imaging.volume import Array, Volume
from bmcad.pipeline.annotate import Annotator
from bmcad.pipeline.measure import MOST_CONFIDENCE, Measurer, midline_of
from bmcad.pipeline.other_series import align_other_series
from bmcad.pipeline.record import Analysis, Outcome
from bmcad.pipeline.segment import segment
from bmcad.pipeline.select_series import Choice, Chooser
from bmcad.pipeline.sent_again import Earlier, are_the_same_images
from bmcad.pipeline.series import Series
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.candidates import Candidate
from bmcad.segmentation.catalogue import load_model
from bmcad.segmentation.detection import detect
from bmcad.segmentation.device import pick_device
from bmcad.segmentation.locator import Locator
from bmcad.segmentation.model import Scan
from bmcad.storage import checksums, exams
from bmcad.storage.heads import Head, Pixels, load_head, save_head, save_pixels, save_places
from bmcad.storage.store import Store
from bmcad.tracking.exam_facts import AlignedSeries, ExamFacts
from bmcad.tracking.history import Exam

TWO_PATIENTS = "its images carry more than one patient ID, issuer or birth date"


class Pipeline:
    """Holds the networks, loaded once."""

    def __init__(self, store: Store, config: Config, assume_t1c: bool = False) -> None:
        device = pick_device(config.analysis.device)
        self.store, self.device = store, device
        self.model = load_model(config.analysis.model, device)
        self.locator = Locator(device)
        self.chooser = Chooser(BrainMasker(device), config.series_rules, assume_t1c)

    def examine(self, instances: Sequence[Instance], final: bool) -> Outcome:
        """Analyse one study. `final` says that no more images are coming."""
        first = next((one for one in instances if one.is_mr), instances[0])
        rejected = rejected_images(one.header for one in instances)
        earlier = self._earlier(Study.read(first.header), rejected)
        images = [one for one in instances if one.is_mr and text(one.header, "SOPInstanceUID") not in rejected]
        study = earlier.study
        try:
            if not images:
                raise NotBrainError("all its images were rejected in the PACS" if rejected else "it has no MR images")
            _check_one_patient(images)
            found = self.chooser.survey(images, earlier.sequence)
            study = _study_of(images[0].header, earlier, found)
            choice = self.chooser.choose(found, final, earlier.fingerprint)
            series = next(one for one in found if one.uid == choice.source.series_uid)
            study = Study.read(series.header)
            if choice.scan and not earlier.is_better_than(choice, series, images):
                align_others = partial(align_other_series, self.store, study.uid, found, choice.source)
                return Outcome(study, self.analyse(study, choice, None, align_others, earlier=earlier.exam))
        except BmcadError as error:
            problem = UnsuitableError(earlier.why_void) if earlier.why_void else error
            return Outcome(study, problem=problem, voids_analysis=bool(earlier.why_void))
        assert earlier.exam and earlier.exam.facts and earlier.source
        facts, gone = earlier.exam.facts, _series_rejected(instances, rejected)
        known = [one for one in facts.aligned_series if one.series_uid not in gone]
        others = align_other_series(
            self.store, study.uid, found, earlier.source, load_head(self.store, earlier.exam), known
        )
        if others == facts.aligned_series:
            return Outcome(study)
        return Outcome(
            study, annotator=Annotator(self.store, study.uid, replace(facts, aligned_series=others), self._detect)
        )

    def _detect(self, head: Head, slice_mm: float) -> list[tuple[Volume, float]]:
        found = detect(
            self.model, Scan(head.levels, head.inside, acquired_slice_mm=min(slice_mm, MAX_STEP_MM), device=self.device)
        )
        return [(one.level_set, round(min(one.confidence, MOST_CONFIDENCE), 3)) for one in found if one.kept]

    def _earlier(self, study: Study, rejected: Mapping[str, str]) -> Earlier:
        with self.store.read() as transaction:
            exam = exams.of_study(transaction, study.uid)
            if exam is None or exam.facts is None:
                return Earlier(
                    exams.study(transaction, exam.id) if exam else study, exams.prior_sequence(transaction, study)
                )
            study, source = exams.study(transaction, exam.id), exams.source(transaction, exam.id)
        reason = next((rejected[uid] for uid in source.image_uids if uid in rejected), None)
        why_void = reason and f"the images that were analysed were rejected in the PACS, {reason}"
        is_intact = all(checksums.is_intact(self.store.study_folder(study.uid) / name) for name in exam.facts.files)
        return Earlier(study, exam.facts.sequence, exam, source, why_void, is_intact)

    def analyse(
        self,
        study: Study,
        choice: Choice,
        candidates: Sequence[Candidate] | None,
        align_others: Callable[[Head], tuple[AlignedSeries, ...]],
        drawn_by: str | None = None,
        earlier: Exam | None = None,
    ) -> Analysis:
        """Store the chosen series, and measure its candidates: those given, which `drawn_by` drew, or the model's."""
        assert choice.scan
        source, scan, brain = choice.source, choice.scan, choice.scan.brain
        head = Head.of(scan.box, brain.with_voxels(brain.voxels > 0))
        with ThreadPoolExecutor() as pool:
            aligned_series = pool.submit(align_others, head)
            head_file = pool.submit(save_head, self.store, study.uid, head)
            whole_head_file = pool.submit(lambda: save_head(self.store, study.uid, _whole_head(scan)))
            pixels_file = pool.submit(
                lambda: save_pixels(self.store, study.uid, Pixels.of(scan.original or scan.head, head))
            )
            candidates = segment(self.model, scan) if candidates is None else candidates
            places_file = save_places(self.store, study.uid, self.locator(brain))
        if choice.partial and not any(candidate.kept for candidate in candidates):
            raise IncompleteError("the images do not cover the brain, so finding no lesion in them says nothing")
        midline = midline_of(brain)
        facts = ExamFacts(
            series_uid=source.series_uid,
            series=source.label,
            sequence=source.sequence,
            why_this_series=choice.why,
            fingerprint=source.fingerprint,
            model=drawn_by or self.model.name,
            partial=choice.partial,
            contrast_problem=None if choice.contrast is Contrast.GIVEN else choice.contrast.value,
            shape=source.shape,
            affine=source.affine,
            midline=midline,
            head_file=head_file.result(),
            aligned_series=aligned_series.result(),
            places_file=places_file,
            whole_head_file=whole_head_file.result(),
            pixels_file=pixels_file.result(),
        )
        annotator = Annotator(self.store, study.uid, facts, self._detect)
        measurer = Measurer(source, brain, midline, annotator)
        outlines = [measurer.measure(one.level_set, one.confidence, one.kept) for one in candidates]
        return Analysis(source, facts, brain, outlines, self._from_earlier(earlier, source.series_uid, head), annotator)

    def _from_earlier(self, exam: Exam | None, series_uid: str, head: Head) -> Array | None:
        """The patient may have moved between the series that was analysed before and this one."""
        if exam is None or exam.facts is None or exam.facts.series_uid == series_uid:
            return None
        try:
            found = register(load_head(self.store, exam).brain_on(self.device), head.brain_on(self.device))
        except DamagedError:
            return None
        return found.matrix if found.succeeded else None


def _whole_head(scan: Scan) -> Head:
    coarse = scan.head.binned(ct.WORKING_MM)
    inside = scan.mask.resample(coarse.grid)
    return Head.of(coarse, inside.with_voxels(inside.voxels > 0.5))


def _check_one_patient(images: Sequence[Instance]) -> None:
    identities = {Identity.read(image.header) for image in images}
    if not all(one.agrees_with(other) for one in identities for other in identities):
        raise CorruptError(TWO_PATIENTS)


def _study_of(header: Dataset, earlier: Earlier, found: Sequence[Series]) -> Study:
    """An analysed exam moves to another patient only with its own images."""
    study = Study.read(header)
    is_another = not study.identity.agrees_with(earlier.study.identity)
    if earlier.source and is_another and not are_the_same_images(earlier.source, found):
        raise CorruptError(TWO_PATIENTS)
    return study


def _series_rejected(instances: Sequence[Instance], rejected: Mapping[str, str]) -> set[str]:
    return {
        text(one.header, "SeriesInstanceUID") for one in instances if text(one.header, "SOPInstanceUID") in rejected
    }
