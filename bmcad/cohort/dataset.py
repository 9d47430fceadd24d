"""The exams that readers have corrected, as data to train on."""

from pathlib import Path

from bmcad.config import Config
from bmcad.errors import BmcadError
from bmcad.imaging.measure import label_map
from bmcad.imaging.nifti import write_nifti
from bmcad.progress import Progress, counted
from bmcad.storage import decisions, outlines
from bmcad.storage.heads import load_head
from bmcad.storage.history import read_course
from bmcad.storage.store import Store
from bmcad.tracking.course import Course
from bmcad.tracking.decisions import Kind


def export_dataset(store: Store, config: Config, folder: Path, progress: Progress) -> int:
    """Each exam whose outlines a reader has added to, rejected or confirmed, as a skull-stripped 1 mm case."""
    if folder.exists() and any(folder.iterdir()):
        raise BmcadError(f"{folder} is not empty; choose another folder")
    with store.read() as transaction:
        patient_ids = decisions.patients_with_any(transaction)
    count = 0
    for patient_id in counted(patient_ids, "Exporting", progress):
        course = read_course(store, config.response, patient_id)
        for exam_id in _reviewed(course):
            brain = load_head(store, course.exams[exam_id]).brain
            keys = [key for lesion in course.findings[exam_id].shown for key in lesion.outline_keys]
            with store.read() as transaction:
                level_sets = list(outlines.level_sets(transaction, keys).values())
            case = folder / f"patient{patient_id}_visit{exam_id}"
            write_nifti(brain, case / "t1c.nii.gz")
            write_nifti(brain.with_voxels(label_map([level_sets], brain.grid)), case / "seg.nii.gz")
            count += 1
    return count


def _reviewed(course: Course) -> list[int]:
    """The exams whose outlines a reader has passed a verdict on."""
    verdicts = course.decisions.of(Kind.REJECT, Kind.CONFIRM, Kind.OUTLINE)
    return sorted(set(course.exams) & {exam_id for decision in verdicts for exam_id in decision.details.exam_ids})
