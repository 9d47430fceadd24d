"""The exams that readers have corrected, as data to train on."""

from pathlib import Path

from sqlalchemy import select

from bmcad.config import Config
from bmcad.errors import BmcadError
from bmcad.imaging.measure import label_map
from bmcad.imaging.nifti import write_nifti
from bmcad.progress import Progress, counted
from bmcad.review.patients import read_course
from bmcad.storage.images import load_level_sets, load_head
from bmcad.storage.store import Store
from bmcad.storage.tables import Decision
from bmcad.tracking.decisions import Kind


def export_dataset(store: Store, config: Config, folder: Path, progress: Progress) -> int:
    """Each exam whose outlines a reader has added to, rejected or confirmed, as a skull-stripped 1 mm case."""
    if folder.exists() and any(folder.iterdir()):
        raise BmcadError(f"{folder} is not empty; choose another folder")
    with store.read() as session:
        patients = set(session.scalars(select(Decision.patient_id)))
    count = 0
    for patient_id in counted(sorted(patients), "Exporting", progress):
        course = read_course(store, config, patient_id)
        judged = course.decided.outline_keys(Kind.REJECT) | course.decided.outline_keys(Kind.CONFIRM)
        numbers = {course.number_of.get(key) for key in judged}
        exams = {
            course.history.outline_keys[key].exam_id for key, number in course.number_of.items() if number in numbers
        }
        exams |= {details["exam"] for details in course.decided.of(Kind.ADD)}
        for exam_id in sorted(exams & set(course.exams)):
            brain = load_head(store, course.exams[exam_id]).brain
            with store.read() as session:
                level_sets = load_level_sets(
                    session, (key for lesion in course.findings[exam_id].shown for key in lesion.outline_keys)
                )
            case = folder / f"patient{patient_id}_visit{exam_id}"
            write_nifti(brain, case / "t1c.nii.gz")
            write_nifti(brain.with_voxels(label_map([list(level_sets.values())], brain.grid)), case / "seg.nii.gz")
            count += 1
    return count
