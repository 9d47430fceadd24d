import itertools
import json
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from pydicom import uid
from scipy.spatial.transform import Rotation

from bmcad import analyze
from bmcad.config import Config
from bmcad.dicom.files import read_instance
from bmcad.imaging.volume import Volume
from bmcad.pipeline.record import record
from bmcad.pipeline.report import issue_reports
from bmcad.segmentation.brain import BrainMasker
from bmcad.segmentation.catalogue import load_model
from bmcad.segmentation.detection import detect
from bmcad.simulation.head import scan
from bmcad.simulation.series import mr_series
from bmcad.storage.store import Store
from tests.support.needs import PROTEAS, REMIND, dciodvfy_errors, needs_scans, run
from tests.support.scans import LARGE, NEW, PLANES, enhanced, head, save, volume


def test_one_head_sent_five_ways_gives_the_same_lesions(tmp_path):
    oblique = Rotation.from_euler("xyz", [18, -8, 10], degrees=True).as_matrix() @ PLANES["axial"]
    axial, sagittal, tilted = (
        scan(head(1), [LARGE, NEW], axes=axes) for axes in (PLANES["axial"], PLANES["sagittal"], oblique)
    )
    ways = [mr_series(one, PatientID=f"WAY-{n}") for n, one in enumerate([axial, sagittal, tilted, axial, sagittal])]
    for image in ways[3]:
        image.compress(uid.JPEGLSLossless)
    save([*itertools.chain(*ways[:4]), *enhanced(ways[4])], tmp_path / "in")
    results = analyze([tmp_path / "in"])
    found = np.array([[[*one.centroid_lps_mm, one.long_axis_mm] for one in result.lesions] for result in results])
    assert found.shape == (5, 2, 4)
    assert np.ptp(found, axis=0).max() < 1
    assert np.abs(found[0, :, :3] - [LARGE.centre_lps_mm, NEW.centre_lps_mm]).max() < 1


@pytest.mark.parametrize("other", ["fp32", "cuda"])
def test_other_processors_find_the_same_lesions(monkeypatch, other):
    def centres(device):
        image = volume((LARGE, NEW))
        found = detect(load_model("default", device), BrainMasker(device).scan(image))
        return sorted(
            one.level_set.grid.to_lps(np.argwhere(one.level_set.voxels > 0).mean(0)).tolist()
            for one in found
            if one.kept
        )

    if other == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    usual = centres(torch.device("cpu"))
    monkeypatch.setenv("BMCAD_FP32", "1" if other == "fp32" else "0")
    assert len(usual) == 2
    assert np.allclose(centres(torch.device("cuda" if other == "cuda" else "cpu")), usual, atol=0.5)


@needs_scans(REMIND)
def test_the_remind_seg_read_by_dcmqi_overlaps_the_reference_on_the_right(real, tmp_path):
    (result,) = analyze([real / "remind-022"], tmp_path)
    (folder,) = tmp_path.glob("19*")
    assert json.loads((folder / "result.json").read_text()) == result.to_dict()
    masks = []
    for name, path in (("ours", folder / "seg.dcm"), ("theirs", next((real / "remind-022/reference-seg").iterdir()))):
        reader = Path(sys.executable).parent / "segimage2itkimage"
        run(reader, "--inputDICOM", path, "--outputDirectory", tmp_path, "-p", name, "--mergeSegments")
        masks.append(Volume.from_itk(sitk.ReadImage(str(min(tmp_path.glob(f"{name}*.nrrd"))))))
    ours, theirs = masks[0].resample(masks[1].grid, nearest=True).voxels > 0, masks[1].voxels > 0
    dice = 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())
    print(f"Dice {dice:.2f}")
    assert dice > 0.5
    assert (result.lesions[0].side, result.lesions[0].region) == ("right", "frontal")
    assert dciodvfy_errors(folder / "seg.dcm") == dciodvfy_errors(folder / "sr.dcm") == []


@needs_scans(PROTEAS)
def test_proteas_reads_the_same_in_all_six_orders_of_arrival(real, pipeline, tmp_path):
    dates = sorted((real / "proteas-p01").iterdir())
    outcomes = [pipeline.examine([read_instance(path) for path in date.rglob("*.dcm")], final=True) for date in dates]
    for number, order in enumerate(itertools.permutations(outcomes)):
        store, latest = Store(tmp_path / str(number), create=True), {}
        (store.folder / "studies").symlink_to(pipeline.store.folder / "studies")
        for outcome in order:
            with store.write() as transaction:
                patient_id = record(transaction, outcome, announce=False).patient_id
            latest |= {
                report.result["study_date"]: report.result
                for report in issue_reports(store, Config(), patient_id).issued
            }
        first, second, third = (latest[date.name] for date in dates)
        assert first["response"] is None
        assert {second["response"]["diameter"], second["response"]["volume"]} <= {"SD", "PR"}
        assert (third["response"]["diameter"], third["response"]["volume"]) == ("PD", "PD")
        (new,) = (lesion for lesion in third["lesions"] if lesion["role"] == "new")
        assert np.linalg.norm(np.subtract(new["centroid_lps_mm"], (28.5, 20.6, -39.4))) < 3
        assert third["sum_of_diameters_mm"]["current"] <= 0.7 * third["sum_of_diameters_mm"]["baseline"]
        targets = [
            one["tracking_uid"] for result in latest.values() for one in result["lesions"] if one["role"] == "target"
        ]
        assert len(targets) == 3
        assert len(set(targets)) == 1
