"""A patient whose outlines are given, not detected, so that what follows detection is tested exactly."""

import datetime as dt
import io
from dataclasses import replace
from functools import cache

import numpy as np
from pydicom.uid import generate_uid

from bmcad.config import Config, Destination
from bmcad.dicom.header import Study, dataset_of
from bmcad.dicom.source import Slice, Source
from bmcad.imaging.measure import label_map
from bmcad.imaging.volume import UPRIGHT, Grid, Volume
from bmcad.pipeline.measure import Measurer
from bmcad.pipeline.record import Analysis, Outcome, record
from bmcad.pipeline.report import issue_reports
from bmcad.reporting.objects.common import Issue
from bmcad.reporting.objects.seg import build_seg
from bmcad.review.corrections import keep_correction, settle_correction
from bmcad.review.draft import decide, send_draft
from bmcad.review.edits import Editor
from bmcad.review.sign_off import held_reports, release
from bmcad.segmentation.model import Scan
from bmcad.simulation.head import generate_head
from bmcad.storage import corrections, exams, outlines, patients
from bmcad.storage.heads import Head, save_head
from bmcad.storage.history import read_course
from bmcad.tracking.exam_facts import ExamFacts

A, B, C = (-28.0, -38.0, 26.0), (30.0, 30.0, 34.0), (26.0, -40.0, -4.0)
MIDLINE = ((0.0, 0.0, 0.0), (1.0, 0.0, 0.0))
CONFIG = Config(
    destinations=[Destination(name="pacs", ae_title="PACS", host="127.0.0.1", port=1, objects=["seg", "sr"])]
)


def near(centre, *shift):
    return tuple(np.add(centre, shift).tolist())


def ball(centre, diameter_mm, spacing_mm=1.0):
    grid = Grid.around(np.array([centre]), spacing_mm, margin_mm=diameter_mm / 2 + 2 * np.max(spacing_mm))
    distance = np.linalg.norm(grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)) - centre, axis=-1)
    return Volume((diameter_mm / 2 - distance).astype(np.float32), grid)


@cache
def _head(person):
    image = generate_head(person, skull=False)
    brain = Scan.stripped(image)
    head = Head.of(brain.box, brain.brain.with_voxels(brain.brain.voxels > 0))
    return Head(*(part.crop((slice(None, None, 2),) * 3) for part in (head.levels, head.inside)))


def head_showing(balls, person=1):
    levels = _head(person).levels.with_voxels(_head(person).levels.voxels.copy())
    for one in balls:
        levels.voxels[ball(*one[:2]).resample(levels.grid, outside=-1).voxels > 0] = 130
    return Head(levels, _head(person).inside)


class KnownPatient:
    def __init__(self, store, config=CONFIG, **header):
        self.store, self.config = store, config
        self.header = {"PatientID": "KNOWN-1", "PatientName": "Known^Patient"} | header
        self.given = {}

    def add(self, day, *balls, **options):
        """Each ball is (centre, diameter), and perhaps a confidence. Returns the exam's key."""
        return self._analyse(day, balls, **{"StudyInstanceUID": generate_uid()} | self.header | options)

    def again(self, exam, *balls, **options):
        """Analyse the exam afresh: with other balls, if any are given, in the same pixels."""
        day, before, given = self.given[exam]
        return self._analyse(day, balls or before, **{"pixels": before} | given | options)

    def _analyse(self, day, balls, **options):
        study, analysis = self._analysis(day, balls, **options)
        with self.store.write() as transaction:
            exam = record(transaction, Outcome(study, analysis), announce=False)
        self.id = exam.patient_id
        self.given[exam.id] = day, balls, {key: value for key, value in options.items() if key != "from_earlier"}
        return exam.id

    def _analysis(
        self,
        day,
        balls,
        weak=(),
        pixels=None,
        person=1,
        top_mm=90,
        step_mm=1.0,
        model="given",
        from_earlier=None,
        contrast_problem=None,
        **header,
    ):
        """The head shows the balls that are outlined, or else those in `pixels`."""
        date = f"{dt.date(2026, 1, 1) + dt.timedelta(day):%Y%m%d}"
        study = Study.read(dataset_of(**{"StudyDate": date} | header))
        grid = Grid.build((int((top_mm + 90) / step_mm), 224, 192), UPRIGHT * (step_mm, 1, 1), (-96, -112, -90))
        geometry = {"shape": grid.shape, "affine": grid.affine.tolist()}
        slices = [Slice("1.2.840.10008.5.1.4.1.1.4", f"2.25.{day}.{n}", None, n + 1) for n in range(grid.shape[0])]
        series = {"series_uid": generate_uid(entropy_srcs=[study.uid]), "sequence": "GR"}
        source = Source(**series, **geometry, label="series 5", frame_of_reference_uid="2.25.9", slices=slices)
        head = head_showing((*balls, *weak) if pixels is None else pixels, person)
        facts = ExamFacts(
            **series,
            **geometry,
            series=source.label,
            why_this_series="given",
            fingerprint=source.fingerprint,
            model=model,
            partial=False,
            contrast_problem=contrast_problem,
            midline=MIDLINE,
            head_file=save_head(self.store, study.uid, head),
        )
        measurer = Measurer(source, head.brain, MIDLINE)
        measured = [measurer.measure(ball(*one[:2]), *one[2:] or [0.99]) for one in balls]
        measured += [measurer.measure(ball(*one), 0.3, kept=False) for one in weak]
        return study, Analysis(source, facts, head.brain, measured, from_earlier)

    def report(self):
        """Issue what is due for every patient. Returns the exams that got a report."""
        with self.store.read() as transaction:
            keys = patients.every(transaction)
        self.reports = [report for key in keys for report in issue_reports(self.store, self.config, key).issued]
        return [report.exam_id for report in self.reports]

    def exam(self, exam):
        with self.store.read() as transaction:
            return exams.get(transaction, exam)

    def course(self, exam=None, drafts=False):
        return read_course(self.store, self.config.response, self.exam(exam).patient_id if exam else self.id, drafts)

    def findings(self, exam, drafts=False):
        return self.course(exam, drafts).findings[exam]

    def category(self, exam, drafts=False):
        response = self.findings(exam, drafts).assessment.response
        return response and response.diameter

    def numbers(self, exam):
        return [lesion.number for lesion in self.findings(exam).shown]

    def send(self):
        send_draft(self.store, self.id, "reader")
        return self.report()

    def decide(self, propose, send=True):
        decide(self.store, self.config, self.id, "reader", propose)
        return self.send() if send else self.report()

    def mark(self, exam, centre):
        Editor(self.store, self.config, self.exam(exam), "reader").mark(centre)

    def release(self):
        with self.store.read() as transaction:
            held = [report.id for report in held_reports(transaction, self.id)]
        return release(self.store, self.id, "reader", held)[0]

    def return_seg(self, exam, drawn=(), erased=()):
        """The exam's SEG comes back from a viewer, with some balls drawn and the lesions of some numbers erased."""
        findings = self.findings(exam)
        kept = [lesion for lesion in findings.shown if lesion.number not in erased]
        with self.store.read() as transaction:
            source, study = exams.source(transaction, exam), exams.study(transaction, exam)
            segments = [list(outlines.level_sets(transaction, lesion.outline_keys).values()) for lesion in kept]
        segments += [[ball(*one)] for one in drawn]
        described = replace(findings, lesions=(findings.shown[0],) * len(segments))
        seg, content = build_seg(Issue(study), source, described, label_map(segments, source.grid)), io.BytesIO()
        seg.save_as(content, enforce_file_format=True)
        keep_correction(self.store, seg, content.getvalue())
        return self.proposals(exam)[-1]

    def proposals(self, exam):
        with self.store.read() as transaction:
            return [one.id for one in corrections.proposals(transaction, [exam])]

    def accept(self, correction):
        settle_correction(self.store, self.config, correction, True, "reader")
