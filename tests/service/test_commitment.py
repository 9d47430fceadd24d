"""Storage commitment, both ways."""

import queue
import threading

import pytest
from pydicom import uid
from pynetdicom import AE, build_context, evt

from bmcad.admin.status import node_status
from bmcad.config import Config, Peer
from bmcad.dicom.header import dataset_of
from bmcad.network import commitment
from bmcad.network.commitment import PUSH_MODEL, PUSH_MODEL_INSTANCE, Answer
from bmcad.network.peers import associate
from bmcad.simulation.pacs import LOOPBACK, free_port
from bmcad.storage.store import opaque
from tests.support.archive import BOTH, attempt, deliveries
from tests.support.known import CONFIG
from tests.support.needs import until
from tests.support.receiver import images


def references(datasets):
    return [(one.SOPClassUID, one.SOPInstanceUID) for one in datasets]


def ask_and_leave(peer, wanted, action=1):
    items = [dataset_of(ReferencedSOPClassUID=one, ReferencedSOPInstanceUID=other) for one, other in wanted]
    request = dataset_of(TransactionUID="2.25.5", ReferencedSOPSequence=items)
    with associate("PACS", peer, [build_context(PUSH_MODEL)]) as link:
        return link.send_n_action(request, action, PUSH_MODEL, PUSH_MODEL_INSTANCE)[0].Status


def test_the_node_commits_only_to_what_it_holds_intact(receiver, store, pacs, monkeypatch):
    monkeypatch.setattr(commitment, "LINGER_SECONDS", 60)
    peer, _ = receiver()
    mr, pet, answers = images(), images(SOPClassUID=uid.PositronEmissionTomographyImageStorage), []
    pacs.send(peer, mr + pet + images())
    (damaged,) = store.folder.rglob(f"{opaque(mr[1].SOPInstanceUID)}.dcm")
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"?")
    wanted = [
        *references(mr[:2] + pet[:1]),
        (uid.MRImageStorage, "2.25.9"),
        (uid.EnhancedMRImageStorage, mr[2].SOPInstanceUID),
    ]
    commitment.ask("PACS", peer, wanted, answers.append)
    assert answers == [Answer(wanted[:1], dict(zip(wanted[1:], [0x0110, 0x0122, 0x0112, 0x0119], strict=True)))]
    until(lambda: not node_status(store, Config())["commitments_unanswered"])
    assert (ask_and_leave(peer, []), ask_and_leave(peer, wanted, action=2)) == (0x0115, 0x0123)


def test_a_caller_that_has_left_is_called_back_once_it_is_up_even_after_a_restart(receiver, store, pacs, caplog):
    router, answers = Peer(ae_title="PACS", host=LOOPBACK, port=free_port()), queue.Queue()
    peer, _ = receiver({"commitment_callers": [router]})
    pacs.send(peer, sent := images())
    assert ask_and_leave(peer, references(sent)) == 0
    until(lambda: "did not get its storage commitment" in caplog.text)

    def take(event):
        is_as_scu = event.assoc.accepted_contexts[0].as_scu
        answers.put(
            (event.event_type, event.event_information.TransactionUID, Answer.read(event.event_information), is_as_scu)
        )
        return 0, None

    ae = AE("PACS")
    ae.add_supported_context(PUSH_MODEL, scu_role=False, scp_role=True)
    ae.start_server((LOOPBACK, router.port), block=False, evt_handlers=[(evt.EVT_N_EVENT_REPORT, take)])
    with store.write() as session:
        session.connection().exec_driver_sql("UPDATE commitments SET due_at = 0")
    receiver({"commitment_callers": [router]})[1].commitments.answer_those_due()
    ae.shutdown()
    assert answers.get_nowait() == (1, "2.25.5", Answer(references(sent), {}), True)


def test_a_caller_whose_address_is_not_known_shows_in_status(receiver, store):
    ask_and_leave(receiver()[0], references(images()))
    (notice,) = until(lambda: node_status(store, Config())["latest_turned_away"])
    assert "[[commitment_callers]]" in notice["reason"]


@pytest.mark.parametrize("calls_back", [False, True])
def test_what_a_destination_does_not_commit_to_is_sent_again(
    patient_with_a_report, store, receiver, archive, calls_back
):
    def answer(event):
        wanted = commitment.references_in(event.action_information)
        failed = {one: 0x0112 for one in wanted if one[0] == uid.SegmentationStorage and len(offered) == 2}
        said = event.action_information.TransactionUID, Answer([one for one in wanted if one not in failed], failed)
        reply = (
            (commitment.call_back, ("PACS", node, *said))
            if calls_back
            else (commitment.send_answer, (event.assoc, *said))
        )
        threading.Timer(0.2, *reply).start()
        return 0, None

    node, _ = receiver({"destinations": CONFIG.destinations})
    port, offered = archive([*BOTH, PUSH_MODEL], handlers=[(evt.EVT_N_ACTION, answer)])
    attempt(store, port, storage_commitment=True)
    until(lambda: deliveries(store) == [("seg", "it did not commit to the object (0x0112)"), ("sr", "sent")], 20)
    attempt(store, port, storage_commitment=True)
    until(lambda: deliveries(store) == [("seg", "sent"), ("sr", "sent")], 20)
    assert [one.Modality for one in offered] == ["SEG", "SR", "SEG"]


def test_a_destination_that_offers_no_commitment_is_not_called_committed(patient_with_a_report, store, archive):
    attempt(store, archive()[0], storage_commitment=True)
    (state,) = node_status(store, CONFIG)["destinations"]
    assert (state["uncommitted"], "does not accept Storage Commitment" in state["error"]) == (2, True)
