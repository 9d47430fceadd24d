"""A SEG that comes back from a viewer. Only what the reader changed in it becomes a decision."""

from collections.abc import Mapping, Sequence

from pydicom import Dataset

from bmcad import limits
from bmcad.config import Config
from bmcad.dicom.contours import DrawnOn, read_structures
from bmcad.dicom.files import read_instance
from bmcad.dicom.header import text
from bmcad.dicom.source import Source
from bmcad.errors import BmcadError, DamagedError
from bmcad.imaging.components import LEVEL_SET_MARGIN, components, level_set_of
from bmcad.imaging.measure import label_map, on_grid
from bmcad.imaging.volume import Array, Grid, Volume
from bmcad.reporting.words import number_of
from bmcad.review.outlining import Drawn, Outlining
from bmcad.segmentation.labels import AROUND_A_LESION, WITH_A_MARGIN, why_no_lesion
from bmcad.storage import audit, checksums, corrections, exams, reports
from bmcad.storage.audit import Action
from bmcad.storage.corrections import Correction
from bmcad.storage.store import Store, opaque
from bmcad.tracking.history import Exam

PROPOSALS_PER_EXAM = 20
DESCRIPTION_LENGTH = 64


def keep_correction(store: Store, header: Dataset, content: bytes) -> str | None:
    """Keep a SEG that someone else drew on an analysed series. For any other, returns why it is dropped."""
    sop_uid = text(header, "SOPInstanceUID")
    name = correction_file(sop_uid)
    with store.write() as transaction:
        exam = exams.of_study(transaction, text(header, "StudyInstanceUID"))
        if not (exam and exam.facts and _is_drawn_on(header, exams.source(transaction, exam.id))):
            return "it was not drawn on a series that has been analysed"
        issued = reports.of_exams(transaction, [exam.id])
        if sop_uid in [report.objects.get("seg", {}).get("sop_instance_uid") for report in issued]:
            return "it is bmcad's own result"
        path = store.study_folder(exam.study_uid) / name
        if name in [one.file for one in corrections.of_exams(transaction, [exam.id])]:
            if not checksums.is_intact(path):
                checksums.write_dicom(path, content)
            return None
        if len(corrections.proposals(transaction, [exam.id])) >= PROPOSALS_PER_EXAM:
            raise BmcadError(f"{PROPOSALS_PER_EXAM} corrections of that exam are waiting for review")
        checksums.write_dicom(path, content)
        corrections.add(transaction, exam.id, name, text(header, "SeriesDescription")[:DESCRIPTION_LENGTH])
    return None


def correction_file(sop_instance_uid: str) -> str:
    return f"correction-{opaque(sop_instance_uid)}.dcm"


def _is_drawn_on(header: Dataset, source: Source) -> bool:
    """By the most that it names: the series, the images, or only the frame of reference."""
    drawn_on = DrawnOn.read(header)
    if drawn_on.series_uids:
        return source.series_uid in drawn_on.series_uids
    if drawn_on.image_uids:
        return any(one.sop_instance_uid in drawn_on.image_uids for one in source.slices)
    return source.frame_of_reference_uid in drawn_on.frame_uids


def find_correction(store: Store, key: int) -> tuple[Correction, Exam]:
    with store.read() as transaction:
        correction = corrections.get(transaction, key)
        exam = exams.get(transaction, correction.exam_id)
    assert exam
    return correction, exam


def read_correction(store: Store, correction: Correction, exam: Exam) -> list[Volume]:
    """A level set for each separate part of each of its segments."""
    assert exam.facts
    path, grid = store.study_folder(exam.study_uid) / correction.file, exam.facts.grid
    if not checksums.is_intact(path):
        raise DamagedError("its stored file is damaged; send it again")
    instance = read_instance(path)
    with store.read() as transaction:
        source = exams.source(transaction, exam.id)
    if instance and not _is_drawn_on(instance.header, source):
        raise BmcadError("it was drawn on another series than the one that has been analysed since")
    parts: list[Volume] = []
    for segment in read_structures(path):
        # A reader may name a lesion by its place alone, so anatomy is not left out here.
        if {why_no_lesion(segment.name), why_no_lesion(segment.kind)} & {AROUND_A_LESION, WITH_A_MARGIN}:
            continue
        mask = segment.mask_on(grid)
        parts += [level_set_of(own, grid.crop(box)) for box, own in components(mask, LEVEL_SET_MARGIN)]
        if len(parts) > limits.LESIONS:
            raise BmcadError(f"it has over {limits.LESIONS} separate outlines")
    return parts


def settle_correction(store: Store, config: Config, key: int, accept: bool, author: str) -> Exam:
    """Accepting puts a decision in the draft, after which the exam shows the correction's outlines."""
    correction, exam = find_correction(store, key)
    parts = read_correction(store, correction, exam) if accept else []
    with store.write() as transaction:
        if corrections.get(transaction, key).settled_by:
            raise BmcadError("that correction has already been dealt with")
        corrections.settle(transaction, key, author)
        said = f"correction {key}: {'accepted' if accept else 'dismissed'}"
        audit.record(transaction, author, Action.DECISION, said, exam.patient_id)
        if accept:
            outlining = Outlining(store, transaction, config, exam)
            unchanged, drawn = _compare(outlining.lesions, parts, outlining.history.facts[exam.id].grid)
            redrawn = {key for part in drawn for key in outlining.touched_by(part)}
            removed = sorted((outlining.shown | redrawn) - unchanged)
            changes = f"{number_of(len(drawn), 'outline')} drawn, {len(removed)} taken out"
            summary = f"Corrected outlines for the exam of {exam.date}: {changes}"
            outlining.propose(summary, author, [Drawn(part) for part in drawn], removed, correction_id=key)
    return exam


def _compare(lesions: Mapping[int, Volume], parts: Sequence[Volume], grid: Grid) -> tuple[set[int], list[Volume]]:
    """The lesions that the parts hold voxel for voxel, and the parts that are anything else."""
    unchanged = set(lesions)
    while True:
        expected = label_map([[lesions[key] for key in unchanged]], grid) > 0
        drawn = [part for part in parts if not _lies_within(part, expected, grid)]
        copied = label_map([[part for part in parts if part not in drawn]], grid) > 0
        still = {key for key in unchanged if _lies_within(lesions[key], copied, grid)}
        if still == unchanged:
            return unchanged, drawn
        unchanged = still


def _lies_within(level_set: Volume, mask: Array, grid: Grid) -> bool:
    box, voxels = on_grid(level_set, grid)
    return bool(mask[box][voxels].all())
