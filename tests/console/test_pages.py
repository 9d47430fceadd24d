import io
import re
from urllib.parse import urlsplit

import numpy as np
import pydicom
import pytest
from sqlalchemy import update

from bmcad.cohort.dataset import export_dataset
from bmcad.console.scene import viewer_grid
from bmcad.pipeline.read_radiotherapy import read_radiotherapy
from bmcad.progress import silent
from bmcad.review import corrections
from bmcad.simulation.pacs import free_port
from bmcad.storage.tables import LoginRow
from bmcad.training.datasets import find_scans
from tests.support.archive import attempt, deliveries
from tests.support.console import PASSWORD, SETTINGS, post, token
from tests.support.known import A, B, C, KnownPatient
from tests.support.radiotherapy import Planning
from tests.support.scans import conclusion, content, named, save


def routes(app):
    for rule in app.url_map.iter_rules():
        if rule.endpoint not in ("static", "access.login"):
            path, choice = re.sub(r"<key[^>]*>", "1", rule.rule), re.search(r"<any\((.*)\):\w+>", rule.rule)
            for each in [path.replace(choice[0], word) for word in choice[1].split(", ")] if choice else [path]:
                yield from ((method, each) for method in rule.methods - {"HEAD", "OPTIONS"})


def test_without_a_login_every_route_leads_to_the_login(app, patient):
    client = app.test_client()
    assert len(list(routes(app))) > 35
    for method, path in routes(app):
        answer = client.get(path) if method == "GET" else post(client, path)
        assert (answer.status_code, urlsplit(answer.location).path) == (302, "/login"), path
        assert client.open(path, method=method, headers={"Accept": "application/json"}).status_code == 401
        assert "Zyxwart" not in answer.text


def test_a_reader_cannot_administer_and_no_form_works_without_its_token(app, log_in, patient):
    reader, admin = log_in("reader"), log_in("admin")
    for method, path in routes(app):
        if path.startswith("/admin"):
            assert (reader.get(path) if method == "GET" else post(reader, path, name="pacs")).status_code == 403
        elif path != "/logout":
            assert (reader.get(path) if method == "GET" else post(reader, path)).status_code in (200, 302, 400), path
        if method == "POST":
            assert admin.post(path, data={"csrf": "wrong"}).status_code == 400
    assert post(admin, "/admin/echo", name="pacs").status_code == 302
    assert "cannot be reached" in admin.get("/admin").text


def test_a_form_that_is_too_large_is_refused_and_a_login_leads_to_no_other_site(app, log_in):
    refused = post(log_in("reader"), "/patients/1/decide", why="x" * 100_000)
    assert (refused.status_code, "Go back" in refused.text) == (413, True)
    for elsewhere in ("//example.org", "/%5Cexample.org", "https://example.org", "/%09/example.org"):
        assert post(app.test_client(), f"/login?next={elsewhere}", name="reader", password=PASSWORD).location == "/"


def test_logins_are_limited_and_sessions_end(app, log_in, store):
    client = log_in("reader")
    with store.write() as session:
        session.execute(update(LoginRow).values(expires_at=0))
    assert client.get("/").status_code == 302
    assert [post(client, "/login", name="reader", password="guess").status_code for _ in range(6)] == [401] * 5 + [429]
    assert post(client, "/login", name="reader", password=PASSWORD).status_code == 429
    client = log_in("admin")
    cookie = client.get_cookie("bmcad").value
    post(client, "/logout")
    client.set_cookie("bmcad", cookie)
    assert client.get("/").status_code == 302


def test_text_from_dicom_stays_text_and_every_picture_loads(log_in, patient):
    client = log_in("reader")
    for path in (
        "/",
        f"/patients/{patient.id}",
        f"/exams/{patient.second}?lesion=2",
        "/?q=zyxwart",
    ):
        answer = client.get(path)
        assert "&lt;script&gt;" in answer.text
        assert "<script>" not in answer.text
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
        for url in re.findall(r'<img[^>]* src="([^"]+)"', answer.text):
            assert client.get(url.replace("&amp;", "&")).mimetype == "image/png"
    assert "&amp;a=A%22%2677" in client.get(f"/patients/{patient.id}").text
    assert client.get(f"/exams/{patient.first}/slice.png?grid=nan").status_code == 400
    assert client.get(f"/exams/{patient.second}/report.pdf").data.startswith(b"%PDF")


def test_every_decision_has_a_form_and_a_stale_draft_is_not_sent(log_in, patient):
    client, exam = log_in("reader"), patient.second
    forms = [
        {"kind": "progression", "exam": exam},
        {"kind": "confirm", "lesion": 2},
        {"kind": "unlink", "lesion": 1, "exam": exam},
        {"kind": "link", "lesion": [1, 3]},
        {"kind": "targets", "lesion": [1], "exam": exam},
        {"kind": "treatment", "value": "systemic", "date": "2026-01-09", "lesion": "", "until": ""},
        {"kind": "steroids", "value": "none", "exam": exam},
        {"kind": "clinical", "value": "worse", "exam": exam},
        {"kind": "baseline", "exam": exam},
        {"kind": "metastases"},
        {"kind": "undo", "decision": 10},
    ]
    for form in forms:
        assert post(client, f"/patients/{patient.id}/decide", **form).status_code == 302
        assert "Not done" not in client.get(f"/patients/{patient.id}").text, form
    assert post(client, f"/patients/{patient.id}/decide", kind="steroids", value="lots", exam=exam).status_code == 400
    post(client, f"/patients/{patient.id}/send", seen=[1])
    assert "someone else has changed the draft" in client.get(f"/patients/{patient.id}").text
    post(client, f"/patients/{patient.id}/send", seen=list(range(1, 10)))
    assert patient.report() == [exam]


def test_a_reader_sees_and_corrects_a_plan_and_enters_a_dose(log_in, patient, store, tmp_path):
    plan = Planning("20260108", frame="2.25.9", **patient.header).plan(None, [20], [A], RTPlanLabel="<b>SRS</b>")
    with store.write() as transaction:
        read_radiotherapy(store, save([plan], tmp_path / "plan")).record(transaction)
    patient.report()
    client, path = log_in("reader"), f"/patients/{patient.id}"
    page = client.get(path).text
    assert ("&lt;b&gt;SRS" in page, "planned 20 Gy in 1 fraction on 2026-01-08" in page) == (True, True)
    post(client, f"{path}/decide", kind="plan", plan=1, value="given", date="", dose="18", fractions="")
    entry = {"kind": "treatment", "value": "radiotherapy", "date": "2026-03-10", "dose": "27", "fractions": "3"}
    post(client, f"{path}/decide", lesion=[1, 2], **entry)
    page = client.get(path).text
    assert "given 18 Gy in 1 fraction on 2026-01-08" in page
    assert page.count("given 27 Gy in 3 fractions on 2026-03-10</div>") == 2


def test_a_click_outlines_a_missed_lesion_which_exports_for_training(log_in, patient, store, tmp_path):
    client = log_in("reader")

    grid = viewer_grid(store, patient.exam(patient.second))

    def click(site):
        act = {"place": grid.to_index(site).tolist(), "revision": patient.course().history.patient.revision}
        headers = {"X-CSRF": token(client), "Accept": "application/json"}
        return client.post(f"/exams/{patient.second}/edit", json=act, headers=headers).json

    assert "already outlined, as lesion 2" in click(B)["problem"]
    assert "not in the brain" in click((0, 0, 300))["problem"]
    assert click(C) == {"decision": 1}
    added = patient.findings(patient.second, drafts=True).shown[-1]
    assert added.outlined_by_reader
    assert np.abs(np.subtract(added.site_lps_mm, C)).max() < 1
    assert added.size.long_axis_mm == pytest.approx(9, abs=1.5)
    assert patient.numbers(patient.second) == [1, 2]
    post(client, f"/patients/{patient.id}/send", seen=[1])
    assert patient.report() == [patient.second]
    assert export_dataset(store, SETTINGS, tmp_path / "cases", silent) == 1
    labels = find_scans(tmp_path / "cases")[0].read()[1]
    assert [labels.voxels[tuple(np.rint(labels.grid.to_index(site)).astype(int))] for site in (A, B, C)] == [1, 1, 1]


def test_a_corrected_seg_is_a_proposal_and_bmcads_own_is_not(log_in, patient, store):
    client = log_in("reader")
    (path,) = store.folder.rglob(f"{patient.reports[1].folder}/seg.dcm")
    seg = pydicom.dcmread(path)
    corrections.keep_correction(store, seg, path.read_bytes())
    assert "Review them" not in client.get(f"/patients/{patient.id}").text

    second = [
        one.SegmentIdentificationSequence[0].ReferencedSegmentNumber == 2
        for one in seg.PerFrameFunctionalGroupsSequence
    ]
    seg.PixelData = pydicom.pixels.pack_bits(seg.pixel_array * ~np.array(second)[:, None, None])
    seg.SOPInstanceUID, edited = "2.25.77", io.BytesIO()
    seg.save_as(edited)
    corrections.keep_correction(store, seg, edited.getvalue())
    assert "Review them" in client.get(f"/patients/{patient.id}").text
    urls = re.findall(r'<img src="([^"]+)"', client.get("/corrections/1").text)
    assert [client.get(url.replace("&amp;", "&")).status_code for url in urls] == [200, 200]
    post(client, "/corrections/1", accept="")
    assert patient.category(patient.second, drafts=True) == "SD"
    assert [one.number for one in patient.findings(patient.second, drafts=True).shown] == [1]


def test_a_doubtful_lesion_looks_doubtful_in_the_console_and_the_sr(log_in, store):
    patient = KnownPatient(store)
    patient.add(0, (A, 20), (B, 14, 0.62))
    patient.report()
    assert '<span class="small doubtful">doubtful</span>' in log_in("reader").get(f"/patients/{patient.id}").text
    report = pydicom.dcmread(next(store.folder.rglob("sr.dcm")))
    assert conclusion(report) == "Baseline: 2 enhancing lesions, 1 doubtful"
    assert "confidence only 0.62" in named(report, "Finding")[1].TextValue
    assert "Equivocal" in [one.ConceptCodeSequence[0].CodeMeaning for one in content(report) if one.ValueType == "CODE"]


def test_a_reader_joins_like_records_and_takes_an_exam_out(log_in, patient):
    own = patient.id
    third = patient.add(120, (A, 30), PatientID="known-01")
    other, reader = patient.id, log_in("reader")
    assert "This may be the same patient" in reader.get(f"/patients/{other}").text
    assert post(reader, f"/patients/{other}/join/{own}").location == f"/patients/{own}"
    patient.report()
    assert "Joined with &lt;script&gt;" in reader.get(f"/patients/{own}").text
    assert patient.category(third) == "PD"
    for exam in (third, patient.second, patient.first):
        post(reader, f"/patients/{own}/decide", kind="exclude", exam=exam, why="<b>moved</b>")
        page = reader.get(f"/patients/{own}").text
        assert "course: &lt;b&gt;moved" in page
        assert reader.get(f"/exams/{exam}").status_code == 302
    assert "Undo" in page


def test_an_administrator_gives_a_delivery_up(log_in, patient, store):
    attempt(store, free_port())
    admin = log_in("admin")
    assert "Delivery 1: seg" in admin.get("/admin").text
    post(admin, "/admin/give-up", delivery=1)
    assert deliveries(store)[0] == ("seg", "given up")
