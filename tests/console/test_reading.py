"""A reader's and an administrator's day, in a browser."""

import re

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from bmcad.admin import users
from bmcad.admin.erase import erase
from bmcad.review.draft import decide
from bmcad.service.deliveries import deliver
from bmcad.simulation.pacs import free_port
from bmcad.storage import audit
from bmcad.storage.tables import LoginRow
from tests.support.archive import attempt, deliveries
from tests.support.console import PASSWORD, SETTINGS, ViewerPage, fill_login, log_in_at
from tests.support.known import A, B, KnownPatient, near
from tests.support.workload import skip_studies

HOLDING = SETTINGS.model_copy(update={"node": SETTINGS.node.model_copy(update={"hold_results": True})})


def end_sessions(store):
    with store.write() as session:
        session.execute(update(LoginRow).values(expires_at=0))


def events(store, action):
    return [(one.actor, one.detail) for one in audit.every(store, audit.Filters(action=action))]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_one_key_agrees_sends_nothing_and_opens_the_next(visit, patient, store):
    page, queued = visit("/"), deliveries(store)
    page.get_by_role("row", name="PD").click()
    ViewerPage(page)
    assert page.url.endswith(f"/exams/{patient.second}")
    page.keyboard.press("a")
    page.wait_for_url(f"**/exams/{patient.first}")
    ViewerPage(page)
    page.keyboard.press("a")
    expect(page.get_by_text("Nothing is waiting to be read.")).to_be_visible()
    page.get_by_role("link", name="Reviewed 2").click()
    expect(page.get_by_role("row", name="PD")).to_contain_text("reviewed by reader")
    assert (patient.report(), deliveries(store)) == ([], queued)


def test_release_lets_out_only_what_was_shown(visit, store):
    patient = KnownPatient(store, HOLDING)
    patient.add(0, (A, 20))
    patient.report()
    page = visit(f"/patients/{patient.id}")
    patient.add(60, (A, 20), (B, 12))
    patient.report()
    button(page, "Release").click()
    expect(page.get_by_text("Still held: 1 other report")).to_be_visible()
    expect(page.get_by_label("Held")).to_contain_text("PD")
    assert [state for _, state in deliveries(store)] == ["pending", "pending", "held", "held"]
    erase(store, "KNOWN-1", "admin")
    button(page, "Release").click()
    expect(page.get_by_role("alert")).to_contain_text("the record has been erased")


def test_a_decision_on_results_that_have_changed_since_is_refused(visit, patient):
    page = visit(f"/patients/{patient.id}")
    for day, name in ((120, "Reject lesion 2 in every exam"), (180, "Agree A")):
        patient.add(day, (A, 19), (B, 25))
        patient.report()
        button(page, name).click()
        expect(page.get_by_text("results have changed since you opened them")).to_be_visible()
    assert patient.course().history.decisions == []


def test_discarding_a_colleagues_draft_asks_first_and_is_recorded(visit, patient, store):
    decide(store, SETTINGS, patient.id, "colleague", lambda reader: reader.reject(2))
    page, asked = visit(f"/patients/{patient.id}"), []
    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    button(page, "Discard").click()
    assert ("by colleague" in asked[0], events(store, "discard")) == (True, [])
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Discard").click()
    expect(page.get_by_text("discarded by reader")).to_be_visible()
    assert events(store, "discard") == [("reader", "decision 1 by colleague")]


@pytest.mark.parametrize(
    ("fate", "said"), [("held", "held for release"), ("down", "not delivered to pacs"), ("up", "stored at pacs")]
)
def test_sending_says_what_really_happened(visit, patient, store, archive, fate, said):
    port, _ = archive()
    attempt(store, port)
    patient.config = HOLDING if fate == "held" else SETTINGS
    page = visit(f"/patients/{patient.id}")
    page.get_by_label("Why lesion 2 is rejected").select_option("an artefact")
    button(page, "Reject lesion 2 in every exam").click()
    expect(page.get_by_label("Rejected lesions")).to_contain_text("Lesion 2: an artefact")
    button(page, "Send amended reports").click()
    expect(page.locator("#outcome")).to_contain_text("being written")
    patient.report()
    attempt(store, free_port() if fate == "down" else port)
    expect(page.locator("#outcome")).to_contain_text(said)
    expect(page.get_by_label("Reports").get_by_role("row").nth(1)).to_contain_text(re.compile(f"2.*SD.*{said}", re.S))
    expect(page.get_by_label("Reading")).to_contain_text(re.compile(r"reviewed\s+by reader"))


def test_a_login_leads_back_to_the_page_even_after_a_restart(served, new_page, patient, store):
    page, address = new_page(), f"{served.address}/exams/{patient.second}?lesion=1"
    page.goto(address)
    expect(page.get_by_role("status")).to_contain_text("Log in to open that page")
    served.restart()
    fill_login(page, "reader")
    expect(page.get_by_role("status")).to_contain_text("Please log in again")
    fill_login(page, "reader")
    ViewerPage(page)
    assert page.url == address

    end_sessions(store)
    page.keyboard.press("2")
    expect(page.get_by_role("status")).to_contain_text("Your session has ended")
    fill_login(page, "reader")
    assert page.url == address
    page.goto(address := f"{served.address}/patients/{patient.id}?exam={patient.first}")
    end_sessions(store)
    button(page, "Confirm lesion 1").click()
    expect(page.get_by_role("status")).to_contain_text("so that was not done")
    fill_login(page, "reader")
    assert page.url == address


def test_unsaved_outlines_outlast_the_session(visit, served, patient, store):
    viewer = ViewerPage(visit(f"/exams/{patient.second}?lesion=1"))
    viewer.press("Delete")
    end_sessions(store)
    viewer.press("Enter")
    expect(viewer.page.get_by_role("alert")).to_contain_text("Log in in another tab")
    log_in_at(viewer.page.context.new_page(), served.address, "reader")
    viewer.press("Enter")
    expect(viewer.page.get_by_label("Draft")).to_contain_text("Erased lesion 1")


def test_the_patient_page_has_the_newest_exam_first_later_treatment_and_text_to_copy(visit, patient):
    page = visit(f"/patients/{patient.id}")
    expect(page.locator(".lesions thead th").nth(1)).to_contain_text("2026-03-02")

    def curve():
        return page.request.get(page.locator(".curve").first.evaluate("image => image.src")).body()

    before = curve()
    page.get_by_label("Treated lesion 2").check()
    page.locator("[name=dose]").fill("20")
    page.get_by_label("from", exact=True).fill("2026-03-20")
    button(page, "Enter the dose").click()
    expect(page.get_by_role("rowheader", name="Lesion 2")).to_contain_text("given 20 Gy in 1 fraction on 2026-03-20")
    assert curve() != before
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    button(page, "Copy the text").click()
    expect(button(page, "Copied")).to_be_visible()
    assert "2026-03-20, after this exam" in page.evaluate("navigator.clipboard.readText()")
    with page.context.expect_event("response", lambda response: response.url.endswith(".pdf")) as printed:
        page.keyboard.press("Control+p")
    assert printed.value.headers["content-type"] == "application/pdf"


def test_accepting_a_seg_changes_only_the_lesion_that_was_edited(visit, patient):
    before = patient.findings(patient.second).shown
    patient.return_seg(patient.second, drawn=[(near(B, 1, 0, 0), 12)], erased=[2])
    page = visit(f"/patients/{patient.id}")
    page.get_by_role("link", name="Review them").click()
    button(page, "Accept into the draft").click()
    expect(button(page, "Confirm lesion 1")).to_be_visible()
    first, second = patient.findings(patient.second, drafts=True).shown
    assert (first, second.number, second.size.long_axis_mm > 11) == (before[0], 2, True)


def test_an_administrator_sees_a_full_disk_a_renamed_destination_and_the_outcome_of_a_retry(
    served, visit, patient, store, archive
):
    attempt(store, free_port())
    port, _ = archive()
    back = SETTINGS.destinations[0].model_copy(update={"port": port})
    full = SETTINGS.node.model_copy(update={"min_free_gb": 1e6})
    served.restart(SETTINGS.model_copy(update={"node": full, "destinations": (back,)}))
    page = visit("/admin", "admin")
    expect(page.locator("main > *").first).to_contain_text("every image is refused")
    expect(page.get_by_text("cannot be reached").first).to_be_visible()
    button(page, "Retry sending now").click()
    expect(page.locator("#outcome")).to_contain_text("Sending 4 objects")
    expect(page.get_by_text("cannot be reached")).to_have_count(0)
    deliver(store, "BMCAD", back)
    with page.expect_navigation():
        expect(page.locator("#outcome")).to_contain_text("has been delivered")
    page.locator("[name=name]").evaluate("field => field.value = 'renamed'")
    button(page, "C-ECHO").click()
    expect(page.get_by_text("no destination 'renamed' any more")).to_be_visible()


def test_long_lists_are_paged_and_lead_to_the_patient(visit, served, store):
    skip_studies(store, 114)
    page = visit("/admin", "admin")
    page.get_by_role("link", name="114 skipped").click()
    for _ in range(2):
        page.get_by_role("link", name="Next page").click()
    expect(page.get_by_role("row")).to_have_count(1 + 14)
    page.get_by_role("link", name="Skipped 0").click()
    expect(page.locator("#headline")).to_have_text("Not analysed")
    page.goto(f"{served.address}/?state=all&page=5")
    expect(page.get_by_text("This list has no page 5.")).to_be_visible()


def test_an_administrator_manages_accounts_and_a_reset_lifts_a_lock(visit, served, new_page, store):
    page, bob = visit("/admin/accounts", "admin"), new_page()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_label("Name", exact=True).fill("Bob")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    button(page, "Add").click()
    page.get_by_role("row", name="bob").get_by_role("button", name="Make admin").click()
    bob.goto(served.address)
    for _ in range(6):
        fill_login(bob, "bob", "a guess")
    expect(bob.get_by_role("alert")).to_contain_text("Too many attempts")
    page.get_by_label("New password for bob").fill("another long password")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("new password, as admin")
    fill_login(bob, "bob", "another long password")
    bob.get_by_role("link", name="bob").click()
    bob.get_by_label("Present password").fill("another long password")
    bob.get_by_label("New password").fill(PASSWORD)
    button(bob, "Change it").click()
    fill_login(bob, "bob")
    expect(bob.get_by_role("link", name="Administration")).to_be_visible()
    page.get_by_role("row", name="bob").get_by_role("button", name="Remove").click()
    expect(page.get_by_role("status")).to_contain_text("Removed bob")
    assert users.user_named(store, "bob") is None
    page.get_by_role("link", name="Audit trail").click()
    page.get_by_label("Action").select_option("account")
    with page.expect_download() as download:
        button(page, "Export as CSV").click()
    said = [line.split(",", 7)[-1] for line in download.value.path().read_text().splitlines()[3:]]
    assert said == ['"added bob, as reader"', "made bob admin", *["set the password of bob"] * 2, "removed bob"]
