"""A patient whose outlines are given, not detected, so that what follows detection is tested exactly."""

import datetime as dt
import uuid
from functools import cache

import numpy as np
from pydicom.uid import generate_uid
from sqlalchemy import select

from bmcad.config import Config, Destination
from bmcad.dicom.header import Study, dataset_of
from bmcad.dicom.source import Slice, Source
from bmcad.imaging.volume import UPRIGHT, Grid, Volume
from bmcad.pipeline.analysis import Analysis
from bmcad.pipeline.examine import Outcome
from bmcad.pipeline.measure import measure_outline
from bmcad.pipeline.report import issue_reports
from bmcad.review.decide import decide, send_draft
from bmcad.review.patients import all_patients, read_course
from bmcad.segmentation.model import Scan
from bmcad.simulation.head import generate_head
from bmcad.storage import durable
from bmcad.storage.encoding import ExamFacts, Head
from bmcad.storage.tables import Exam

A, B, C = (-28.0, -38.0, 26.0), (30.0, 30.0, 34.0), (26.0, -40.0, -4.0)
MIDLINE = ((0.0, 0.0, 0.0), (1.0, 0.0, 0.0))
CONFIG = Config(
    destinations=[Destination(name="pacs", ae_title="PACS", host="127.0.0.1", port=1, objects=["seg", "sr"])]
)


def ball(centre, diameter_mm, spacing_mm=1.0):
    grid = Grid.around(np.array([centre]), spacing_mm, margin_mm=diameter_mm / 2 + 2 * np.max(spacing_mm))
    distance = np.linalg.norm(grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)) - centre, axis=-1)
    return Volume((diameter_mm / 2 - distance).astype(np.float32), grid)


@cache
def _head(person):
    image = generate_head(person, skull=False)
    brain = Scan.stripped(image)
    head = Head.of(brain.box, brain.brain)
    return Head(*(part.crop((slice(None, None, 2),) * 3) for part in (head.levels, head.inside)))


class KnownPatient:
    def __init__(self, store, config=CONFIG, **header):
        self.store, self.config = store, config
        self.header = {"PatientID": "KNOWN-1", "PatientName": "Known^Patient"} | header

    def add(self, day, *balls, weak=(), person=1, top_mm=90, step_mm=1.0, model="given", **header):
        """Each ball is (centre, diameter). Returns the exam's key."""
        date = f"{dt.date(2026, 1, 1) + dt.timedelta(day):%Y%m%d}"
        study = Study.read(dataset_of(**{"StudyInstanceUID": generate_uid(), "StudyDate": date} | self.header | header))
        grid = Grid.build((int((top_mm + 90) / step_mm), 224, 192), UPRIGHT * (step_mm, 1, 1), (-96, -112, -90))
        slices = [Slice("1.2.840.10008.5.1.4.1.1.4", f"2.25.{day}.{n}", None, n + 1) for n in range(grid.shape[0])]
        source = Source(generate_uid(), "series 5", "GR", generate_uid(), grid.shape, grid.affine.tolist(), slices)
        name = f"head-{uuid.uuid4().hex}.npz"
        facts = ExamFacts(
            source.series_uid, source.label, "GR", "given", "", model, False, grid.shape, source.affine, MIDLINE, name
        )
        head = Head(_head(person).levels.with_voxels(_head(person).levels.voxels.copy()), _head(person).inside)
        spots = []
        for kept, group in ((True, balls), (False, weak)):
            for level_set in (ball(*one) for one in group):
                spots.append((measure_outline(level_set, 0.99 if kept else 0.3, kept, source, MIDLINE), level_set))
                head.levels.voxels[level_set.resample(head.levels.grid, outside=-1).voxels > 0] = 130
        durable.make_folder(self.store.study_folder(study.uid))
        (self.store.study_folder(study.uid) / name).write_bytes(head.pack())
        with self.store.write() as session:
            exam = Outcome(study, Analysis(source, facts, head, spots)).record(session, announce=False)
            self.id = exam.patient_id
            return exam.id

    def report(self):
        """Issue what is due for every patient. Returns the exams that got a report."""
        with self.store.read() as session:
            patients = all_patients(session)
        self.reports = [report for key in patients for report in issue_reports(self.store, self.config, key)]
        return [report.exam_id for report in self.reports]

    def findings(self, exam, drafts=False):
        with self.store.read() as session:
            patient_id = session.scalar(select(Exam.patient_id).filter_by(id=exam))
        return read_course(self.store, self.config, patient_id, drafts).findings[exam]

    def category(self, exam, drafts=False):
        response = self.findings(exam, drafts).assessment.response
        return response and response.diameter

    def numbers(self, exam):
        return [lesion.number for lesion in self.findings(exam).shown]

    def decide(self, propose, send=True):
        decide(self.store, self.config, self.id, "reader", propose)
        if send:
            send_draft(self.store, self.id, "reader")
        return self.report()
