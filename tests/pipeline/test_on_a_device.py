import numpy as np

from bmcad.config import Config
from bmcad.pipeline.record import record
from bmcad.pipeline.report import issue_reports
from tests.support.scans import LARGE, RIGHT_FRONTAL, SHRUNK, exam, save
from tests.support.tensors import as_on_a_gpu


def test_a_follow_up_is_masked_resampled_and_registered_in_tensors(pipeline, tmp_path, monkeypatch):
    as_on_a_gpu(monkeypatch)
    visits = (exam(LARGE, PatientID="TENSORS"), exam(SHRUNK, PatientID="TENSORS", date="20260405", moved=1))
    for images in visits:
        outcome = pipeline.examine(save(images, tmp_path), final=True)
        with pipeline.store.write() as transaction:
            patient_id = record(transaction, outcome, announce=False).patient_id
    baseline, later = (
        one.result for one in issue_reports(pipeline.store, Config(), patient_id, (), pipeline.device).issued
    )
    assert np.abs(np.subtract(baseline["lesions"][0]["centroid_lps_mm"], RIGHT_FRONTAL)).max() < 1
    assert [lesion["number"] for lesion in later["lesions"]] == [1]
    assert later["response"]["diameter"] == "PR"
