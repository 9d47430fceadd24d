"""Fetching priors from an archive that fails, or is slow."""

import datetime as dt
import time
from contextlib import suppress

import pytest
from pydicom import uid
from pynetdicom import AE, _config, evt

from bmcad.config import Archive
from bmcad.dicom.files import MR_CLASSES
from bmcad.dicom.header import Identity, dataset_of
from bmcad.errors import BmcadError
from bmcad.network.query import FIND, GET, PriorSearch, may_be_of_the_head
from bmcad.network.receive import Receiver
from bmcad.simulation.pacs import LOOPBACK
from tests.support.receiver import images

STUDIES = {"2.25.3": "20250301", "2.25.2": "20250201", "2.25.1": "20250101"}


def on_find(event):
    if event.identifier.QueryRetrieveLevel == "SERIES":
        yield 0xFF00, dataset_of(SeriesInstanceUID=f"{event.identifier.StudyInstanceUID}.1", SeriesDescription="T1 +C")
        return
    for study_uid, date in STUDIES.items():
        yield 0xFF00, dataset_of(StudyInstanceUID=study_uid, StudyDate=date, PatientID="P", StudyDescription="MR")


@pytest.fixture
def fetch(monkeypatch):
    def run(trouble, **settings):
        """`trouble` befalls the latest study. Returns the studies that came, and the error."""

        def on_get(event):
            yield 1
            status = trouble(event) if event.identifier.StudyInstanceUID == "2.25.3" else None
            yield (status, None) if status else (0xFF00, images(StudyInstanceUID=event.identifier.StudyInstanceUID)[0])

        ae.add_supported_context(FIND)
        ae.add_supported_context(GET)
        ae.add_supported_context(uid.MRImageStorage, uid.ExplicitVRLittleEndian, scu_role=True, scp_role=True)
        server = ae.start_server(
            (LOOPBACK, 0), False, evt_handlers=[(evt.EVT_C_FIND, on_find), (evt.EVT_C_GET, on_get)]
        )
        archive, came = Archive(ae_title="PACS", host=LOOPBACK, port=server.server_address[1], **settings), []
        receiver = Receiver(lambda header, _: came.append(header.StudyInstanceUID), MR_CLASSES, print)
        try:
            PriorSearch("BMCAD", archive, ()).fetch([Identity("P", "", None)], dt.date(2026, 1, 1), bool, receiver)
        except BmcadError as error:
            return came, str(error)
        return came, None

    monkeypatch.setattr(_config, "UNRESTRICTED_STORAGE_SERVICE", False)
    ae = AE("PACS")
    yield run
    with suppress(RuntimeError):
        ae.shutdown()


@pytest.mark.parametrize(
    ("trouble", "error"),
    [
        (lambda _: 0xB000, "0xB000"),
        (lambda _: 0xA702, "0xA702"),
        (lambda event: event.assoc.abort(), "stopped answering"),
    ],
)
def test_each_prior_is_tried_whatever_became_of_the_one_before(fetch, trouble, error):
    came, said = fetch(trouble)
    assert (came, error in said) == (["2.25.2", "2.25.1"], True)


def test_priors_past_the_limit_are_not_left_out_in_silence(fetch):
    came, error = fetch(lambda _: None, max_studies=1)
    assert came == ["2.25.3", "2.25.2"]
    assert "max_studies" in str(error)


def test_a_retrieval_may_be_silent_until_the_time_limit(fetch):
    assert fetch(lambda _: time.sleep(3), timeout_seconds=1.5) == (list(STUDIES), None)


def test_the_time_limit_holds(fetch):
    assert fetch(lambda _: time.sleep(4), time_limit_seconds=2) == ([], "the archive took longer than 2 s")


@pytest.mark.parametrize(
    ("description", "is_fetched"),
    [
        *((one, True) for one in ("MR RT PLANNING HIPPOCAMPAL SPARING", "brain mets breast ca", "mets breast ca")),
        *((one, True) for one in ("MRI_lung_and_prostate_cancer_staging", "MR RT delivery", "MR HEAD AND C-SPINE", "")),
        *((one, False) for one in ("MR lumbar spine", "MRI_HIP_LEFT", "MR BREAST BILATERAL", "CSPINE", "MR liver")),
    ],
)
def test_only_another_body_part_is_passed_over(description, is_fetched):
    assert may_be_of_the_head(description) == is_fetched
