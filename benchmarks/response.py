"""Agreement with the truth on simulated patients, through `bmcad analyze` and the shipped model.

Each patient is the healthy half of a real brain that training never saw, mirrored, with simulated lesions. The true
category comes from the true outlines by bmcad's own rules, so this measures detection, measurement and linking.
"""

import datetime as dt
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bmcad.imaging.measure import measure
from bmcad.imaging.nifti import read_nifti
from bmcad.imaging.volume import Volume
from bmcad.rano.assess import assess
from bmcad.rano.criteria import Criteria
from bmcad.rano.model import Knowledge, Observation, Presence, Response, Size, TimePoint
from bmcad.segmentation.model import Scan
from bmcad.simulation.head import motion, scan
from bmcad.simulation.lesions import Lesion, places
from bmcad.simulation.series import mr_series
from bmcad.training.categories import weighted_kappa
from bmcad.training.datasets import find_scans
from bmcad.training.splits import split_by_patient
from tests.support.node import BMCAD
from tests.support.scans import save

ORDER = ["CR", "PR", "SD", "PD"]
CLEAR = {"gone": (0, 0), "smaller": (0.42, 0.6), "same": (0.85, 1.08), "larger": (1.45, 1.7), "new": (0.7, 1.05)}
NEAR = {"near -30%": (0.65, 0.75), "near +20%": (1.15, 1.3)}
DATES = (dt.date(2026, 1, 5), dt.date(2026, 4, 6))


def healthy_brains(folder: Path) -> Iterator[Volume]:
    split = split_by_patient(find_scans(folder), seed=0, test_share=0.15)
    for labelled in split["test"] + split["validation"]:
        image = labelled.read()[0]
        brain = Scan.stripped(image).brain
        tumour = read_nifti(folder / labelled.name / "seg.nii.gz").resample(brain.grid, nearest=True).voxels
        middle = brain.grid.shape[2] // 2
        for side in (np.s_[..., :middle], np.s_[..., : -middle - 1 : -1]):
            if not np.isin(tumour[side], (1, 3)).any():
                half = brain.voxels[side]
                voxels = np.concatenate([half, half[..., ::-1]], axis=2)
                yield Volume(voxels, brain.grid.crop(np.s_[:, :, : 2 * middle]))
                break


def simulate(brain: Volume, kind: str, number: int, folder: Path) -> tuple[list[Any], Response]:
    """Write a patient's two exams. Returns each one's true centroids, and the true response."""
    rng = np.random.default_rng(number)
    sites = places(brain, brain.voxels < 0, 5, rng, apart_mm=40)
    count, scale = int(rng.integers(1, len(sites))), rng.uniform(*(CLEAR | NEAR)[kind])
    sizes = [rng.uniform(14, 22), *rng.uniform(6, 16, len(sites) - 1)]
    lesions = [
        Lesion(tuple(site), size, rng.uniform(1.5, 2.2), int(rng.integers(2**31)))
        for site, size in zip(sites, sizes, strict=True)
    ]
    before = dict(enumerate(lesions[:count], 1))
    after = {n: replace(one, diameter_mm=one.diameter_mm * scale) for n, one in before.items() if scale}
    after |= {9: replace(lesions[-1], diameter_mm=rng.uniform(6.5, 12))} if kind == "new" else {}
    step_mm, visits, centres = float(rng.choice([1, 1, 1, 3])), [], []
    for key, (date, present) in enumerate(zip(DATES, (before, after), strict=True)):
        move = motion(rng, degrees=rng.uniform(2, 15), shift_mm=40)
        tissue = brain.with_voxels(400 * brain.voxels ** np.float32(rng.uniform(0.8, 1.2)))
        dosed = [
            replace(one, brightness=1 + (one.brightness - 1) * rng.uniform(0.85, 1.15)) for one in present.values()
        ]
        image = scan(tissue, dosed, move=move, spacing_mm=(step_mm, 1, 1), seed=number)
        save(
            mr_series(
                image.with_voxels(image.voxels * rng.integers(1, 4)),
                PatientID=f"S{number}",
                StudyDate=f"{date:%Y%m%d}",
                StudyInstanceUID=f"2.25.{number + 1}.{key}",
            ),
            folder,
        )
        true = {n: measure(one.level_set().moved(move)) for n, one in present.items()}
        observations = {
            n: Observation(Presence.SEEN, Size(m.long_axis_mm, m.short_axis_mm, m.volume_mm3, 2))
            for n, m in true.items()
        }
        visits.append(TimePoint(key, date, step_mm, dict.fromkeys(before, Observation()) | observations))
        centres.append({n: m.centroid_lps_mm for n, m in true.items()})
    response = assess(visits, Knowledge(), Criteria())[1].response
    assert response is not None
    return centres, response


def main(clear: int = 45, near: int = 16) -> None:
    brains = list(healthy_brains(Path(os.environ["BMCAD_TEST_DATA"], "glioma")))
    kinds = [list(group)[n % len(group)] for group, count in ((CLEAR, clear), (NEAR, near)) for n in range(count)]
    with tempfile.TemporaryDirectory() as scratch:
        truths = [simulate(brains[n // 5 % len(brains)], kind, n, Path(scratch, "in")) for n, kind in enumerate(kinds)]
        subprocess.run(
            [*BMCAD, "analyze", f"{scratch}/in", "--out", f"{scratch}/out", "--assume-t1c"],
            stdout=subprocess.DEVNULL,
            check=True,
        )
        results = {
            one["study_uid"]: one
            for path in Path(scratch).glob("out/*/result.json")
            if (one := json.loads(path.read_text()))
        }

    answers, links, missed = [], [], 0
    for number, (centres, truth) in enumerate(truths):
        exams = [results[f"2.25.{number + 1}.{key}"] for key in range(2)]
        uids = [
            {
                n: one["tracking_uid"]
                for n, centre in true.items()
                for one in exam["lesions"]
                if np.linalg.norm(centre - one["centroid_lps_mm"]) < 6
            }
            for true, exam in zip(centres, exams, strict=True)
        ]
        missed += sum(len(true) - len(found) for true, found in zip(centres, uids, strict=True))
        links += [uids[0][n] == uid if n in uids[0] else uid not in uids[0].values() for n, uid in uids[1].items()]
        given = exams[1]["response"] or {"diameter": "NE", "volume": "NE", "reason": exams[1]["reason"]}
        answers.append({by: (getattr(truth, by).value, given[by]) for by in ("diameter", "volume")})
        if any(ours != theirs for ours, theirs in answers[-1].values()):
            print(
                f"{number} ({kinds[number]}): {answers[-1]}\n  truth: {truth.reason}\n  bmcad: {given['reason']}",
                file=sys.stderr,
            )
    observations = sum(len(exam) for centres, _ in truths for exam in centres)
    print(
        f"{len(brains)} brains; {sum(links)} of {len(links)} links right; {missed} of {observations} sightings missed"
    )
    for name, part in (("All", answers), ("Clear changes", answers[:clear]), ("Near a threshold", answers[clear:])):
        for by in ("diameter", "volume"):
            pairs = [answer[by] for answer in part]
            agree = sum(a == b for a, b in pairs)
            print(f"{name}, by {by}: {agree} of {len(pairs)} agree, weighted kappa {weighted_kappa(pairs):.3f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
