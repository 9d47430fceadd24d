"""bmcad beside its peers on a real 1 mm whole head. It needs `pip install itk-elastix`, and tests/isolated."""

import os
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import torch
from deepbet.bet import BrainExtraction
from torch.jit._serialization import load as load_trace

from benchmarks import peers
from benchmarks.registration import moved, real_head, worst_error_mm
from benchmarks.tools import median_seconds, memory_mb, send
from bmcad.imaging.nifti import read_nifti, write_nifti
from bmcad.imaging.registration import register
from bmcad.imaging.volume import Grid, Volume
from bmcad.memory import reuse_freed_memory
from bmcad.segmentation.backends import aurora
from bmcad.segmentation.backends.checkpoints import in_windows
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.catalogue import load_model
from bmcad.segmentation.detection import detect
from bmcad.segmentation.device import precision, uses_bf16
from bmcad.simulation.pacs import Pacs, free_port
from bmcad.simulation.series import mr_series
from tests.peers.conftest import Orthanc
from tests.support.needs import loopback_only, program, run
from tests.support.node import BMCAD, NodeProcess, destination
from tests.support.scans import report_on, save

CPU = torch.device("cpu")
QUIET_SECONDS = 0.5
MOTION_SEEDS = range(10, 17)


def row(what: str, ours: float, peer: str = "", theirs: float | None = None) -> None:
    compared = f"{theirs:.2f} s | {theirs / ours:.1f}" if theirs else "|"
    print(f"| {what} | {ours:.2f} s | {peer} | {compared} |", flush=True)


def follow_up(folder: Path, prior: Volume, current: Volume, device: str = "cpu") -> tuple[float, int]:
    """Seconds from the end of the quiet time to the last object stored, and the node's peak memory in MB."""
    folder.mkdir()
    with closing(Pacs()) as pacs:
        sections = destination(pacs.port) + f'[analysis]\ndevice = "{device}"\n'
        with closing(NodeProcess(folder, sections, quiet_seconds=QUIET_SECONDS)) as node:
            node.start()
            times = []
            for month, image in enumerate([prior, current, current, current], 1):
                images = mr_series(image, StudyDate=f"20260{month}05")
                pacs.send(node.peer, images)
                sent = time.perf_counter()
                report_on(pacs, images)
                times.append(time.perf_counter() - sent - QUIET_SECONDS)
            return float(np.median(times[1:])), memory_mb(node.process.pid, "VmHWM") + memory_mb(
                node.worker_pid(), "VmHWM"
            )


def networks(folder: Path, head: Volume, again: Volume) -> None:
    torch.jit.load = load_trace  # deepbet calls it, and torch has made it private.
    extraction = partial(
        BrainExtraction(no_gpu=True).run, str(folder / "prior.nii"), mask_path=str(folder / "mask.nii")
    )
    deepbet = median_seconds(extraction, 3)
    stock = deepbet + median_seconds(
        lambda: in_windows(aurora.aurora_network().eval(), torch.zeros(240, 240, 155), aurora.WINDOW, CPU), 1
    )
    theirs = read_nifti(folder / "mask.nii").voxels > 0
    for name in ["bf16", "fp32"] if uses_bf16(CPU) else ["fp32"]:
        os.environ["BMCAD_FP32"] = str(int(name == "fp32"))
        row(f"Follow-up exam, {name}", follow_up(folder / name, head, again)[0], "deepbet, then AURORA", stock)
        masker, model = BrainMasker(CPU), load_model("default", CPU)
        scan = masker.scan(head)
        ours = scan.mask.resample(head.grid).voxels > 0.5
        dice = 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())
        row(f"Brain mask, {name} (Dice {dice:.3f})", median_seconds(partial(masker.scan, head), 3), "deepbet", deepbet)
        seconds = median_seconds(partial(detect, model, scan), 3)
        for peer, network in (("AURORA, tuned", aurora.aurora_network()), ("nnU-Net, tuned", peers.nnunet_network())):
            row(
                f"Segmentation, {name}",
                seconds,
                peer,
                median_seconds(partial(peers.tuned_pass, network, scan.brain, precision(CPU)), 1),
            )
    del os.environ["BMCAD_FP32"]


def registration(folder: Path, head: Volume) -> None:
    """The median time and error over several known motions."""
    masker = BrainMasker(CPU)
    prior, trials = masker.scan(head).brain, defaultdict(list)
    for seed in MOTION_SEEDS:
        again, move = moved(head, seed, degrees=8, step_mm=1)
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
        row(f"Registration (error {error:.3f} mm)", ours, f"{name} (error {theirs:.3f} mm)", seconds)


def receiving(folder: Path, head: Volume) -> None:
    for repeat in range(3):
        save(mr_series(head), folder / str(repeat))
    with closing(NodeProcess(folder, quiet_seconds=600)) as node:

        def seconds(port: int) -> float:
            folders = iter(range(3))
            return median_seconds(
                lambda: send(node.peer.model_copy(update={"port": port}), folder / str(next(folders))), 3
            )

        ours, port = seconds(node.start().port), free_port()
        with peers.stock_pynetdicom(folder) as stock:
            row("Receiving a series, synced", ours, "pynetdicom, not synced", seconds(stock))
        with peers.listening(["env", "TCP_NODELAY=1", program("storescp", "dcmtk"), "-od", folder, port], port):
            row("Receiving a series, synced", ours, "DCMTK, not synced", seconds(port))
        os.environ["TCP_NODELAY"] = "1"
        orthanc = Orthanc(folder / "orthanc", route=False)
        row("Receiving a series, synced", ours, "Orthanc, synced", seconds(orthanc.port))
        orthanc.process.kill()
        row("`bmcad --help`", median_seconds(lambda: run(*BMCAD, "--help")))
        row("`bmcad status`", median_seconds(lambda: node.command("status")))


def main() -> None:
    loopback_only()
    reuse_freed_memory()
    head = real_head("remind-022", "t1-post")
    again, _ = moved(head, seed=0, degrees=8, step_mm=1)
    print("| What | bmcad | Peer | Its time | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_nifti(head, folder / "prior.nii")
        receiving(folder / "receiving", head)
        registration(folder, head)
        networks(folder, head, again)
        shape = np.array([300, 512, 512])
        large = head.resample(
            Grid.build(shape, head.grid.affine[:3, :3] * head.grid.shape / shape, head.grid.affine[:3, 3])
        )
        seconds, megabytes = follow_up(folder / "large", large, large)
        row(f"Follow-up exam of 512 x 512 x 300 (peak memory {megabytes / 1024:.1f} GB)", seconds)
        if torch.cuda.is_available():
            row("Follow-up exam on a GPU", follow_up(folder / "gpu", head, again, "cuda")[0])
        else:
            print("| Follow-up exam on a GPU | not measured | | | |")


if __name__ == "__main__":
    main()
