"""The receiver and the spool, over real sockets, with no worker behind them."""

import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import trustme
from pydicom import uid
from pynetdicom import build_context
from sqlalchemy import select, update

from bmcad import limits
from bmcad.admin.erase import erase
from bmcad.admin.status import find, node_status
from bmcad.config import Config, Node, Tls
from bmcad.dicom.files import read_instance
from bmcad.errors import BmcadError
from bmcad.network.peers import PeerError, associate, echo
from bmcad.service.intake import Intake
from bmcad.simulation.pacs import LOOPBACK
from bmcad.storage.tables import JobRow
from tests.support.needs import program, run, until
from tests.support.receiver import VOXELS, images
from tests.support.scans import save


def spooled(store):
    return list(store.folder.rglob("*.dcm"))


def jobs(store):
    with store.read() as session:
        return list(session.scalars(select(JobRow.state)))


def test_success_is_answered_only_after_the_file_its_folders_and_its_job_are_synced(receiver, store, pacs, monkeypatch):
    synced, fsync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda fd: (fsync(fd), synced.append((os.fstat(fd).st_ino, jobs(store)))))
    assert pacs.send(receiver()[0], images()[:1]) == [0]
    (path,) = spooled(store)
    inodes = [inode for inode, _ in synced]
    assert inodes[-2:] == [path.stat().st_ino, path.parent.stat().st_ino]
    assert {folder.stat().st_ino for folder in path.parents[:5]} <= set(inodes)
    assert synced[-2][1] == ["receiving"]
    with store.read() as session:
        assert session.connection().exec_driver_sql("PRAGMA synchronous").scalar() == 2
    assert {one.stat().st_mode & 0o077 for one in (store.folder, *store.folder.rglob("*"))} == {0}


def test_a_failed_sync_is_never_a_success(receiver, store, pacs, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    peer, _ = receiver()
    first, second, _ = images()
    pacs.send(peer, [first])
    monkeypatch.setattr(os, "fsync", full)
    assert pacs.send(peer, [second]) == [0xA700]
    assert len(list(spooled(store)[0].parent.iterdir())) == 1


def test_too_little_disk_answers_out_of_resources(receiver, store, pacs):
    assert pacs.send(receiver(min_free_gb=1e6)[0], images()) == [0xA700] * 3
    assert spooled(store) == []


def test_unlisted_callers_and_addresses_are_refused(receiver):
    peer, _ = receiver()
    echo("PACS", peer)
    with pytest.raises(PeerError, match="rejected"):
        echo("STRANGER", peer)
    with pytest.raises(PeerError):
        echo("PACS", receiver(allowed_addresses=["127.0.0.2/32"])[0])
    echo("PACS", receiver(allowed_addresses=["127.0.0.0/8"])[0])


@pytest.mark.parametrize(
    "sop_class",
    [
        "1.3.46.670589.11.0.0.12.2",
        uid.RawDataStorage,
        uid.SegmentationStorage,
        uid.Comprehensive3DSRStorage,
        uid.SecondaryCaptureImageStorage,
    ],
)
def test_other_objects_are_accepted_and_dropped_and_open_no_study(receiver, store, pacs, sop_class):
    peer, _ = receiver()
    assert pacs.send(peer, images(SOPClassUID=sop_class)) == [0] * 3
    assert spooled(store) == jobs(store) == []


@pytest.mark.parametrize(
    ("command", "propose"),
    [("dcmcjpeg +e1", "-xs"), ("dcmcjpls", "-xt"), ("dcmcrle", "-xr"), ("dcmconv +td", "-xd"), ("dcmconv +tb", "-xb")],
)
def test_dcmtk_sends_in_other_syntaxes(receiver, store, tmp_path, command, propose):
    path, peer = save(images(), tmp_path / "in")[0].path, receiver()[0]
    name, *options = command.split()
    run(program(name, "dcmtk"), *options, path, path)
    assert run(program("storescu", "dcmtk"), "-aet", "PACS", "-R", propose, LOOPBACK, peer.port, path).returncode == 0
    assert np.array_equal(read_instance(spooled(store)[0]).pixels(), VOXELS[:1])


def test_a_lossless_syntax_is_chosen_over_a_lossy_one_proposed_first(receiver):
    context = build_context(uid.MRImageStorage, [uid.JPEGBaseline8Bit, uid.ExplicitVRLittleEndian])
    with associate("PACS", receiver()[0], [context]) as link:
        assert link.accepted_contexts[0].transfer_syntax == [uid.ExplicitVRLittleEndian]


def test_a_syntax_that_cannot_be_decoded_is_refused_so_that_the_sender_transcodes(receiver):
    contexts = [build_context(one, uid.MPEG2MPML) for one in (uid.MRImageStorage, uid.VideoEndoscopicImageStorage)]
    with associate("PACS", receiver()[0], [*contexts, build_context(uid.MRImageStorage, uid.HTJ2KLossless)]) as link:
        assert [(one.context_id, one.status) for one in link.rejected_contexts] == [
            (1, "Transfer Syntax(es) Not Supported")
        ]


def test_what_is_turned_away_is_counted_findable_and_erasable(receiver, store, pacs):
    peer, intake = receiver()
    pet = images(SOPClassUID=uid.PositronEmissionTomographyImageStorage, PatientID="ONLY-PET", AccessionNumber="A77")
    pacs.send(peer, pet + images(SeriesInstanceUID=None)[:1])
    with pytest.raises(PeerError):
        echo("STRANGER", peer)
    until(lambda: len(intake.notices.waiting) == 3)
    intake.notices.save()
    status = node_status(store, Config())
    assert status["turned_away"] == {"dropped": 3, "refused": 1, "rejected": 1}
    assert "STRANGER at 127.0.0.1" in str(status)
    assert "ONLY-PET" not in str(status)
    for name in ("ONLY-PET", "A77", pet[0].StudyInstanceUID):
        (found,) = find(store, name)[1]
        assert (found["what"], found["count"]) == ("Positron Emission Tomography Image Storage", 3)
    erase(store, "ONLY-PET", "admin")
    assert find(store, "A77") == ([], [])


def test_associations_past_the_limit_are_rejected_until_one_ends(receiver, monkeypatch):
    monkeypatch.setattr(limits, "ASSOCIATIONS", 3)
    peer, _ = receiver()
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(associate("PACS", peer, [build_context(uid.MRImageStorage)]))
        with pytest.raises(PeerError, match="rejected"):
            echo("PACS", peer)
    echo("PACS", peer)


def test_twelve_senders_at_once(receiver, store):
    peer, together = receiver()[0], threading.Barrier(12)

    def send(series):
        with associate("PACS", peer, [build_context(uid.MRImageStorage)]) as link:
            together.wait(30)
            return [link.send_c_store(image).Status for image in series]

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(send, [images() for _ in range(12)])) == [[0] * 3] * 12
    assert (len(spooled(store)), len(jobs(store))) == (36, 12)


def test_what_was_acknowledged_survives_an_abort_and_a_restart(receiver, store):
    with associate("PACS", receiver()[0], [build_context(uid.MRImageStorage)]) as link:
        link.send_c_store(images()[0])
        link.abort()
    assert not Intake(store, Node(quiet_seconds=60)).queue_quiet_studies()
    assert Intake(store, Node(quiet_seconds=1e-9)).queue_quiet_studies()
    assert (len(spooled(store)), jobs(store)) == (1, ["queued"])


def test_a_uid_never_becomes_a_path_and_an_image_with_none_is_refused(receiver, store, pacs):
    peer, _ = receiver()
    assert pacs.send(peer, images(StudyInstanceUID="../../escape")[:1]) == [0]
    assert "escape" not in str(list(store.folder.parent.rglob("*")))
    assert pacs.send(peer, images(StudyInstanceUID=None)[:1]) == [0xC000]


def test_limits_refuse_quickly(receiver, store, pacs, monkeypatch):
    peer, _ = receiver()
    huge = images()[0]
    huge.NumberOfFrames = 10**7
    assert pacs.send(peer, [huge]) == [0xC000]
    monkeypatch.setattr(limits, "IMAGES_PER_STUDY", 2)
    assert pacs.send(peer, images()) == [0, 0, 0xA700]
    monkeypatch.setattr(limits, "OBJECT_BYTES", 1 << 20)
    large, deflated, _ = images()
    large.PixelData = deflated.PixelData = bytes(1 << 23)
    deflated.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    assert pacs.send(peer, [deflated]) == [0xC000]
    assert pacs.send(peer, [large]) == [None]
    assert len(spooled(store)) == 2


def test_a_packet_that_announces_more_than_the_limit_is_not_read(receiver):
    peer, _ = receiver()
    with socket.create_connection((LOOPBACK, peer.port), timeout=10) as caller:
        caller.sendall(b"\x01\x00" + (limits.OBJECT_BYTES + 1).to_bytes(4))
        assert caller.recv(100) == b""
    echo("PACS", peer)


def test_old_images_are_deleted_but_not_those_still_to_be_analysed(receiver, store, pacs):
    peer, intake = receiver()
    pacs.send(peer, images() + images())
    with store.write() as session:
        session.execute(update(JobRow).values(images_since=time.time() - 15 * 86400))
        session.execute(update(JobRow).filter_by(id=1).values(state="done"))
    intake.delete_old_images()
    assert len(spooled(store)) == 3


def test_tls_needs_a_certificate_from_the_named_authority(receiver, tmp_path):
    def files(authority, name):
        authority.cert_pem.write_to_path(tmp_path / f"{name}-ca.pem")
        authority.issue_cert(LOOPBACK).private_key_and_cert_chain_pem.write_to_path(tmp_path / f"{name}.pem")
        return Tls(certificate=tmp_path / f"{name}.pem", ca=tmp_path / f"{name}-ca.pem")

    ours, theirs = files(trustme.CA(), "ours"), files(trustme.CA(), "theirs")
    peer, _ = receiver(tls=ours)
    with socket.create_connection((LOOPBACK, peer.port)):  # A silent caller holds nobody up.
        echo("PACS", peer.model_copy(update={"tls": ours}))
    for tls in (
        None,
        Tls(ca=ours.ca),
        Tls(certificate=theirs.certificate, ca=ours.ca),
        Tls(certificate=ours.certificate, ca=theirs.ca),
    ):
        with pytest.raises(PeerError):
            echo("PACS", peer.model_copy(update={"tls": tls, "timeout_seconds": 2}))
    with pytest.raises(BmcadError, match="TLS files"):
        receiver(tls=Tls(certificate=Path("absent.pem"), ca=ours.ca))
