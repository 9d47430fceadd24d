"""One patient's results, from the tracker to the folder that people open."""

import datetime as dt
import json
import re
from pathlib import Path

import numpy as np

from bmcad.batch.folder import Reporting, ResultFolder
from bmcad.cohort.summary import summarise
from bmcad.imaging.arrays import Device
from bmcad.imaging.nifti import write_nifti
from bmcad.imaging.volume import Volume
from bmcad.pipeline.report import issue_reports
from bmcad.reporting.files import copy_out
from bmcad.reporting.page import write_whole
from bmcad.reporting.pictures.images import Images
from bmcad.reporting.result import ExamResult, result_of
from bmcad.storage import due_reports, exams, reports
from bmcad.storage.history import read_exams
from bmcad.storage.inputs import NOT_GIVEN
from bmcad.storage.store import Store, opaque
from bmcad.tracking.course import Course
from bmcad.tracking.history import Exam

PLAIN_UID = re.compile(r"[0-9][0-9.]{0,63}")
RESULT, MASK = "result.json", "mask.nii.gz"


def folder_name(result: ExamResult) -> str:
    return _folder_name(result.study_date, result.study_uid)


def _folder_name(date: dt.date | None, study_uid: str) -> str:
    return f"{date or 'undated'}_{study_uid if PLAIN_UID.fullmatch(study_uid) else opaque(study_uid)}"


def results_of(course: Course) -> list[ExamResult]:
    return [result_of(exam, course) for exam in course.history.exams if exam.reason != NOT_GIVEN]


def is_published(store: Store, folder: ResultFolder, patient_id: int, problem: str | None) -> bool:
    with store.read() as transaction:
        if due_reports.is_due(transaction, patient_id) or not folder.summaries.has(patient_id):
            return False
        given = [exam for exam in read_exams(transaction, patient_id) if exam.reason != NOT_GIVEN]
    are_there = all((folder.out / _folder_name(exam.date, exam.study_uid) / RESULT).exists() for exam in given)
    return are_there and folder.summaries.read(patient_id).patient["problem"] == problem


def publish(
    store: Store, settings: Reporting, folder: ResultFolder, patient_id: int, problem: str | None, device: Device = None
) -> Course | None:
    """The summary goes first and comes last, so a patient who has one is published whole.

    None if a reader has sent another decision meanwhile.
    """
    folder.summaries.remove(patient_id)
    done = issue_reports(store, settings.config, patient_id, settings.kinds, device)
    if done is None:
        return None
    course = done.course
    absent = [exam.id for exam in course.history.exams if exam.reason == NOT_GIVEN]
    for exam in course.history.exams:
        result = result_of(exam, course)
        target = folder.out / folder_name(result)
        if exam.id not in absent or target.exists():
            target.mkdir(exist_ok=True)
            _copy(store, course, exam, target)
            write_whole(target / RESULT, [json.dumps(result.to_dict(), indent=2), "\n"])
    if len(absent) < len(course.history.exams):
        folder.summaries.save(patient_id, summarise(store, course, problem, absent))
    return course


def _copy(store: Store, course: Course, exam: Exam, target: Path) -> None:
    (target / MASK).unlink(missing_ok=True)
    if exam.facts is None:
        copy_out(None, target)
        return
    with store.read() as transaction:
        latest, source = reports.of_exams(transaction, [exam.id])[-1], exams.source(transaction, exam.id)
        images = None if source.is_dicom else Images.load(store, transaction, course, exam.id)
    copy_out(store.study_folder(exam.study_uid) / latest.folder, target)
    if images:
        findings = course.findings[exam.id]
        numbers = np.array([0, *(lesion.number for lesion in findings.shown)], np.uint16)
        write_nifti(Volume(numbers[images.label_map(findings, source.grid)], source.grid), target / MASK)
        (target / "pdf.dcm").unlink()
