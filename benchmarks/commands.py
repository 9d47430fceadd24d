"""Each command from start to exit, and the Python API, on small and large inputs. Generated lesions are simulated."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

import bmcad
from benchmarks.exams import with_lesions
from benchmarks.tools import median_seconds
from bmcad.imaging.nifti import write_nifti
from bmcad.simulation.series import mr_series
from bmcad.storage.store import Store
from tests.support.known import A, B, KnownPatient
from tests.support.node import BMCAD, NodeProcess
from tests.support.scans import save, volume


def timed(label: str, *arguments: object) -> None:
    def command() -> None:
        done = subprocess.run([*BMCAD, *map(str, arguments)], capture_output=True, text=True)
        assert done.returncode == 0, done

    print(f"{label}: {median_seconds(command, 1):.1f} s", flush=True)


def images(folder: Path) -> None:
    segmenter = bmcad.Segmenter()
    for count in (1, 50):
        image = with_lesions(count, diameter_mm=8)
        write_nifti(image, folder / "t1c.nii.gz")
        timed(f"segment, {count} lesions", "segment", folder / "t1c.nii.gz", "--out", folder / "mask.nii.gz")
        seconds = median_seconds(partial(segmenter, folder / "t1c.nii.gz"), 1)
        print(f"A Segmenter's call, {count} lesions: {seconds:.1f} s")
        for date in ("20260105", "20260406"):
            save(mr_series(image, StudyDate=date), folder / f"lesions{count}")
        timed(f"analyze, 2 exams with {count} lesions", "analyze", folder / f"lesions{count}", "--out", folder / "out")
        seconds = median_seconds(partial(bmcad.analyze, folder / f"lesions{count}"), 1)
        print(f"bmcad.analyze, 2 exams with {count} lesions: {seconds:.1f} s")
    for patients, exams in ((1, 1), (1, 2), (1, 20), (20, 1)):
        source = folder / f"{patients}x{exams}"
        for patient, exam in np.ndindex(patients, exams):
            save(mr_series(volume(step_mm=4), PatientID=f"P{patient}", StudyDate=f"{2000 + exam}0105"), source)
        timed(f"analyze, {patients} patients with {exams} exams at 4 mm", "analyze", source, "--out", folder / "out")


def export(folder: Path, patients: int) -> None:
    with closing(Store(folder / "data", create=True)) as store:
        for number in range(patients):
            patient = KnownPatient(store, PatientID=f"P{number}")
            patient.add(0, (A, 20), (B, 9))
        patient.report()
    timed(f"export, {patients} patients", "export", "--config", NodeProcess(folder).config, "--out", folder / "all.csv")


def learning(folder: Path) -> None:
    data = Path(os.environ["BMCAD_TEST_DATA"])
    for name, scans in (("metastasis", 3), ("glioma", 36)):
        timed(f"evaluate, {scans} scans", "evaluate", data / name)
    cases = sorted(path for path in (data / "glioma").iterdir() if path.is_dir())
    for patients, steps in ((4, 10), (4, 40)):
        source = folder / f"gliomas{patients}"
        for case in cases[:patients]:
            shutil.copytree(case, source / case.name, dirs_exist_ok=True)
        options = ("--recipe", "fine-tune", "--steps", steps, "--out", folder / f"model{patients}x{steps}")
        timed(f"train, {patients} patients for {steps} steps", "train", source, *options)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        timed("--help", "--help")
        images(Path(scratch))
        for count in (1, 100):
            export(Path(scratch, f"export{count}"), count)
        learning(Path(scratch))
