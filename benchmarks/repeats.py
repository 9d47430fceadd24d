"""Repeat scans: real exams against mildly changed and spoiled copies of themselves, where nothing has changed.

Usage: python -m benchmarks.repeats FOLDER [validation]

It takes a scan of each patient in bcbm/test, and two whole heads; or with `validation`, the patients that the
thresholds were chosen on. FOLDER keeps the analyses, so a second run only compares them again.
"""

import datetime as dt
import os
import pickle
import shutil
import sys
import tempfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from pydicom.uid import generate_uid

from bmcad.config import Config
from bmcad.dicom.files import find_files, group_by, read_instance
from bmcad.imaging.volume import Volume
from bmcad.memory import reuse_freed_memory
from bmcad.pipeline.examine import Pipeline
from bmcad.pipeline.record import Outcome, record
from bmcad.pipeline.track import track
from bmcad.reporting import narrative
from bmcad.simulation.series import mr_series
from bmcad.storage.store import DATABASE, Store
from bmcad.tracking.course import Course
from bmcad.tracking.findings import Findings
from bmcad.training.datasets import find_scans
from tests.support.scans import save
from tests.support.spoilings import MILD, SPOILED, Repeat

DATA = Path(os.environ["BMCAD_TEST_DATA"])
DATES = (dt.date(2026, 1, 5), dt.date(2026, 4, 6))
STRENGTHS = {"mild": 2, "spoiled": 2}
STORED_MEDIAN = 500
SEED = 1
"""Change it after changing a rule, so that the figures come from copies that prompted none."""


def exams(pipeline: Pipeline, part: str) -> Iterator[tuple[str, Volume]]:
    for scan in {scan.patient: scan for scan in find_scans(DATA / "bcbm" / part)}.values():
        yield scan.name, scan.read()[0]
    if part == "test":
        with tempfile.TemporaryDirectory() as scratch:
            files = find_files([DATA / "dicom/remind-022.zip", DATA / "dicom/proteas-p01.zip"], Path(scratch))
            images = [one for one in map(read_instance, files) if one and one.is_mr]
            for number, study in enumerate(list(group_by(images, "StudyInstanceUID").values())[:2]):
                yield f"whole head {number + 1}", pipeline.chooser.survey(study)[0].stack.load().as_floats()


class Trials:
    def __init__(self, folder: Path) -> None:
        self.store = Store(folder, create=True)
        self.pipeline = Pipeline(self.store, Config(), assume_t1c=True)
        self.empty = folder / "empty.sqlite"
        self.store.copy_database(self.empty)

    def analysed(self, name: str, make: Callable[[], Volume]) -> Outcome:
        saved = self.store.folder / f"{name}.pickle"
        if not saved.exists():
            with tempfile.TemporaryDirectory() as scratch:
                images = mr_series(make(), StudyInstanceUID=generate_uid())
                outcome = self.pipeline.examine(save(images, Path(scratch)), final=True)
            if outcome.analysis:
                outcome = replace(outcome, analysis=replace(outcome.analysis, brain=None, annotator=None))
            saved.write_bytes(pickle.dumps(outcome))
        return pickle.loads(saved.read_bytes())

    def compared(self, *outcomes: Outcome) -> Findings:
        return list(self.course(*outcomes).findings.values())[-1]

    def course(self, *outcomes: Outcome) -> Course:
        """The second as a follow-up of the first."""
        with tempfile.TemporaryDirectory() as scratch:
            shutil.copy(self.empty, Path(scratch, DATABASE))
            Path(scratch, "studies").symlink_to(self.store.folder.resolve() / "studies")
            with closing(Store(Path(scratch))) as store, store.write() as transaction:
                for outcome, date in zip(outcomes, DATES, strict=True):
                    exam = record(transaction, replace(outcome, study=replace(outcome.study, date=date)), False)
                return track(store, transaction, Config().response, exam.patient_id)[0]

    def repeats(self, name: str, image: Volume) -> Iterator[tuple[str, str, Outcome, Outcome]]:
        """Each as its group, its name, and the analyses of the exam and of the repeat."""
        scan = self.pipeline.chooser.masker.scan(image)
        image = image.with_voxels(image.voxels * (STORED_MEDIAN / np.median(scan.box.voxels[scan.brain.voxels > 0])))
        first = self.analysed(name, lambda: image)
        lesions = [one.outline for one in first.analysis.outlines if one.outline.kept]
        if not lesions:
            return
        site = max(lesions, key=lambda one: one.size.volume_mm3).centroid_lps_mm
        for group, changes in (("mild", MILD), ("spoiled", SPOILED)):
            for change, step in ((change, step) for change in changes for step in range(STRENGTHS[group])):
                label = f"{name} {change.__name__} {step}"
                rng = np.random.default_rng([SEED, zlib.crc32(label.encode())])
                repeat, strength = Repeat(image, STORED_MEDIAN, site, rng), (step + rng.random()) / STRENGTHS[group]
                yield group, label, first, self.analysed(label, partial(change, repeat, strength))


def category(findings: Findings) -> str:
    return findings.assessment.response.diameter if findings.assessment.response else "none"


def changes_in_size(findings: Findings) -> Iterator[tuple[float, float]]:
    """Of each target: in its long axis, in mm, and in its volume, in per cent."""
    for lesion in findings.shown:
        if lesion.number in findings.assessment.targets and lesion.previous:
            now, before = lesion.size, lesion.previous
            yield now.long_axis_mm - before.long_axis_mm, 100 * (now.volume_mm3 / before.volume_mm3 - 1)


def main(folder: Path, part: str) -> None:
    reuse_freed_memory()
    trials, counts, differences = Trials(folder), defaultdict(Counter), []
    for name, image in exams(trials.pipeline, part):
        for group, label, first, repeat in trials.repeats(name, image):
            if repeat.analysis is None:
                counts[group]["refused"] += 1
                continue
            orders = {group: (first, repeat)} | (
                {"spoiled, as the baseline": (repeat, first)} if group == "spoiled" else {}
            )
            for row, order in orders.items():
                findings = trials.compared(*order)
                counts[row][category(findings)] += 1
                differences += changes_in_size(findings) if group == "mild" else []
                if category(findings) not in (("SD",) if group == "mild" else ("SD", "NE")):
                    print(
                        f"{label}, {row}: {narrative.headline(findings)}", *narrative.reasons(findings), file=sys.stderr
                    )
    for row, count in counts.items():
        print(f"{row}: {count.total()} repeats:", ", ".join(f"{n} {name}" for name, n in sorted(count.items())))
    long_axis_mm, volume_percent = np.percentile(np.abs(differences), 95, axis=0)
    most = f"{long_axis_mm:.1f} mm and {volume_percent:.0f} %"
    print(f"In mild repeats, 95 % of {len(differences)} targets differ by at most {most}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] if sys.argv[2:] else "test")
