"""bmcad beside its peers on a real 1 mm whole head. It needs `pip install itk-elastix`, and tests/isolated.

Usage: python -m benchmarks.speed [PART...]
"""

import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks import exams, peers
from benchmarks.follow_up import follow_ups
from benchmarks.registration import worst_error_mm
from benchmarks.tools import median_seconds, send
from bmcad.config import Config
from bmcad.imaging.nifti import read_nifti, write_nifti
from bmcad.imaging.registration import register
from bmcad.imaging.volume import Volume
from bmcad.memory import collect_less_often, reuse_freed_memory
from bmcad.pipeline.examine import Pipeline
from bmcad.pipeline.record import record
from bmcad.pipeline.report import issue_reports
from bmcad.segmentation.backends import aurora
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.catalogue import load_model
from bmcad.segmentation.detection import detect
from bmcad.segmentation.device import precision, uses_bf16
from bmcad.simulation.pacs import free_port
from bmcad.storage.store import Store
from tests.peers.conftest import Orthanc
from tests.support.needs import loopback_only, program
from tests.support.node import NodeProcess
from tests.support.scans import save

CPU = torch.device("cpu")
FOLLOW_UPS = 5
MOTION_SEEDS = range(10, 17)
SERIES_SENT = 7
RECEIVED = {"anonymised headers": ("remind-022", "t1-post"), "a scanner's headers": ("vendors", "ge-t1")}


def row(what: str, ours: float, peer: str = "", theirs: float | None = None) -> None:
    compared = f"{theirs:.2f} s | {theirs / ours:.1f}" if theirs else "|"
    print(f"| {what} | {ours:.2f} s | {peer} | {compared} |", flush=True)


def follow_up(folder: Path, head: Volume) -> None:
    """With the stages that have a peer. The tuned deepbet is bmcad's own way of running it."""
    write_nifti(head, folder / "head.nii")
    deepbet = median_seconds(partial(peers.deepbet_masker(), folder / "head.nii", folder / "mask.nii"), 3)
    theirs = read_nifti(folder / "mask.nii").voxels > 0
    stock = deepbet + median_seconds(partial(peers.stock_aurora, head.with_voxels(head.voxels * theirs)), 1)
    studies = exams.studies(exams.course(head, FOLLOW_UPS))
    for name in ["bf16", "fp32"] if uses_bf16(CPU) else ["fp32"]:
        os.environ["BMCAD_FP32"] = str(int(name == "fp32"))
        whole = follow_ups(folder / name, studies)
        masker, model = BrainMasker(CPU), load_model("default", CPU)
        scan = masker.scan(head)
        masking, finding = (median_seconds(step) for step in (partial(masker.scan, head), partial(detect, model, scan)))
        tuned_aurora, tuned_nnunet = (
            median_seconds(partial(peers.tuned_pass, network, scan.brain, precision(CPU)), 1)
            for network in (aurora.aurora_network(), peers.nnunet_network())
        )
        ours = scan.mask.resample(head.grid).voxels > 0.5
        dice = 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())
        row(f"Follow-up, {name} (peak {whole.peak_gb:.2f} GB)", whole.seconds, "deepbet and AURORA", stock)
        row(f"Follow-up, {name}", whole.seconds, "both, tuned", masking + tuned_aurora)
        row(f"Brain mask, {name} (Dice {dice:.3f})", masking, "deepbet", deepbet)
        row(f"Segmentation, {name}", finding, "AURORA, tuned", tuned_aurora)
        row(f"Segmentation, {name}", finding, "nnU-Net, tuned", tuned_nnunet)
    del os.environ["BMCAD_FP32"]


def large(folder: Path, head: Volume) -> None:
    exam = [exams.enlarged(image) for image in (head, exams.before_contrast(head))]
    whole = follow_ups(folder / "node", exams.studies([exam] * 4))
    row(f"Follow-up of 512 x 512 x 300 (peak {whole.peak_gb:.2f} GB)", whole.seconds)


def gpu(folder: Path, head: Volume) -> None:
    if not torch.cuda.is_available():
        return print("| Follow-up on a GPU | not measured | | | |")
    course = exams.course(head, FOLLOW_UPS)
    for name, series in (("with", 2), ("without", 1)):
        whole = follow_ups(folder / name, exams.studies(exam[:series] for exam in course), "cuda")
        row(f"Follow-up on a GPU, {name} its pre-contrast T1 (peak {whole.peak_gb:.2f} GB)", whole.seconds)
    return None


def lesions(folder: Path, _: Volume) -> None:
    """The report alone: from an analysed follow-up to its SEG, SR and picture on disk."""
    for count in (1, 50):
        with closing(Store(folder / f"{count}", create=True)) as store:
            pipeline = Pipeline(store, Config())
            images = exams.studies([exams.with_lesions(count, 10 - visit, visit)] for visit in range(2))
            for visit, study in enumerate(images):
                outcome = pipeline.examine(save(study, folder / f"{count}-{visit}"), final=True)
                with store.write() as transaction:
                    patient_id = record(transaction, outcome, announce=True).patient_id
                if not visit:
                    issue_reports(store, Config(), patient_id)
        times = []
        for repeat in range(5):
            with closing(Store(shutil.copytree(folder / f"{count}", folder / f"{count}-copy-{repeat}"))) as store:
                times.append(median_seconds(partial(issue_reports, store, Config(), patient_id, ["picture"]), 1))
        found = sum(one.outline.kept for one in outcome.analysis.outlines)
        row(f"A report, {found} of {count} simulated lesions", float(np.median(times)))


def registration(folder: Path, head: Volume) -> None:
    """The median time and error over several known motions."""
    masker = BrainMasker(CPU)
    prior, trials = masker.scan(head).brain, defaultdict(list)
    write_nifti(head, folder / "prior.nii")
    for seed in MOTION_SEEDS:
        again, move = exams.moved(head, seed, degrees=8, step_mm=1)
        write_nifti(again, folder / "current.nii")
        methods = {
            "bmcad": partial(lambda current: register(current, prior).matrix, masker.scan(again).brain),
            "SimpleITK": partial(peers.simpleitk_rigid, again, head),
            "elastix": partial(peers.elastix_rigid, folder / "current.nii", folder / "prior.nii"),
        }
        for name, method in methods.items():
            start, matrix = time.perf_counter(), method()
            trials[name].append((time.perf_counter() - start, worst_error_mm(matrix @ move, prior)))
    ours, error = np.median(trials.pop("bmcad"), axis=0)
    for name, results in trials.items():
        seconds, theirs = np.median(results, axis=0)
        worst = max(error_mm for _, error_mm in results)
        row(f"Registration (error {error:.3f} mm)", ours, f"{name} ({theirs:.3f} mm, at most {worst:.2f})", seconds)


def receiving(folder: Path, _: Volume) -> None:
    """Each series goes to every receiver in turn, so that a slow spell falls on all."""
    os.environ["TCP_NODELAY"] = "1"
    port = free_port()
    with (
        closing(NodeProcess(folder, quiet_seconds=600)) as node,
        peers.stock_pynetdicom(folder) as stock_port,
        peers.listening([program("storescp", "dcmtk"), "-od", folder, port], port),
        (orthanc := Orthanc(folder / "orthanc", route=False)).process,
    ):
        ports = {
            "bmcad": node.start().port,
            "Orthanc, synced": orthanc.port,
            "pynetdicom, not synced": stock_port,
            "DCMTK, not synced": port,
        }
        for what, series in RECEIVED.items():
            times = defaultdict(list)
            for repeat in range(SERIES_SENT):
                save(exams.as_a_new_study(*series), files := folder / f"{what} {repeat}")
                for name, own_port in ports.items():
                    os.sync()
                    peer = node.peer.model_copy(update={"port": own_port})
                    times[name].append(median_seconds(partial(send, peer, files), 1))
            ours = float(np.median(times.pop("bmcad")))
            for name, theirs in times.items():
                row(f"Receiving, synced: {what}", ours, name, float(np.median(theirs)))
        orthanc.process.kill()


PARTS = {part.__name__: part for part in (follow_up, large, gpu, lesions, registration, receiving)}


def main(names: list[str]) -> None:
    if "receiving" in names:
        loopback_only()
    reuse_freed_memory()
    collect_less_often()
    head = exams.real_head("remind-022", "t1-post")
    print("| What | bmcad | Peer | Its time | Ratio |\n|---|---|---|---|---|")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch), head)


if __name__ == "__main__":
    main(sys.argv[1:] or list(PARTS))
