"""A result in the OHIF viewer, served from Orthanc, judged by the pixels on screen."""

import io
import os
import re
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import requests
from PIL import Image
from scipy import ndimage

from bmcad import analyze
from bmcad.config import load_config
from bmcad.review.corrections import settle_correction
from bmcad.simulation.pacs import LOOPBACK
from bmcad.simulation.series import mr_series
from bmcad.storage.store import Store
from tests.support.needs import missing, until
from tests.support.node import destination
from tests.support.scans import LARGE, NEW, save, volume

APP_CONFIG = b"""window.config = {routerBasename: null, extensions: [], modes: [], showStudyList: true,
investigationalUseDialog: {option: 'never'}, defaultDataSourceName: 'web', dataSources: [{sourceName: 'web',
namespace: '@ohif/extension-default.dataSourcesModule.dicomweb', configuration: {name: 'web', qidoRoot: '/dicom-web',
wadoRoot: '/dicom-web', imageRendering: 'wadors', thumbnailRendering: 'wadors', omitQuotationForMultipartRequest: true,
bulkDataURI: {enabled: true}}}]};"""


class Viewer(SimpleHTTPRequestHandler):
    """OHIF's files, less the two that name outside hosts, with /dicom-web passed on to Orthanc."""

    def do_GET(self):
        if self.path.startswith("/dicom-web"):
            headers = {key: self.headers[key] for key in ("Accept", "Host")}
            answer = requests.get(self.server.orthanc + self.path, headers=headers, timeout=60)
            return self.answer(answer.status_code, answer.headers.get("Content-Type", ""), answer.content)
        if self.path in ("/app-config.js", "/init-service-worker.js"):
            return self.answer(200, "text/javascript", APP_CONFIG if "config" in self.path else b"")
        if self.path.startswith("/viewer"):
            self.path = "/index.html"
        return super().do_GET()

    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {"Content-Type": self.headers["Content-Type"], "Accept": "application/dicom+json"}
        answer = requests.post(self.server.orthanc + self.path, content, headers=headers, timeout=60)
        self.answer(answer.status_code, answer.headers.get("Content-Type", ""), answer.content)

    def answer(self, status, kind, content):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def ohif(start_orthanc):
    dist = os.environ.get("BMCAD_TEST_OHIF")
    if not dist or not Path(dist, "index.html").exists():
        missing("set BMCAD_TEST_OHIF to the dist folder of @ohif/app 3.13.2")
    orthanc = start_orthanc()
    with ThreadingHTTPServer((LOOPBACK, 0), partial(Viewer, directory=dist)) as server:
        server.orthanc = orthanc.url
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield orthanc, f"http://{LOOPBACK}:{server.server_port}"
        server.shutdown()


def slice_shown(page):
    found = re.search(r"I:\s*(\d+)", page.locator("[data-cy=viewport-pane]").first.inner_text())
    return int(found[1]) - 1 if found else -99


def overlay_on_screen(page, level):
    """The viewport's pixels and those that are tinted. OHIF opens on the lesion's tip, which may be a mere dot."""
    for _ in range(60):
        picture = Image.open(io.BytesIO(page.locator("[data-cy=viewport-pane]").first.screenshot()))
        pixels = np.asarray(picture.convert("RGB")).astype(int)
        tinted = ndimage.binary_opening(pixels[..., 2] - pixels[..., 0] > 50, np.ones((9, 9)))
        if tinted.any():
            return pixels, tinted
        if 2 < abs(slice_shown(page) - level) <= 7:
            page.keyboard.press("ArrowDown")
        page.wait_for_timeout(500)
    raise AssertionError("no overlay was drawn")


def place_in_head(point, scalp):
    """Where a (row, column) lies in the box around the scalp, from 0 to 1."""
    regions = ndimage.label(scalp)[0]
    head = np.argwhere(regions == np.bincount(regions[scalp]).argmax())
    return (point - head.min(0)) / np.ptp(head, axis=0)


@pytest.mark.parametrize(("plane", "trimmed"), [("axial", 3), ("sagittal", 0)])
def test_the_overlay_lies_on_the_lesion_and_the_measurements_show(ohif, page, tmp_path, plane, trimmed):
    """A trimmed slice does not fill a whole number of bytes with its bits."""
    orthanc, address = ohif
    image = volume((LARGE,), plane=plane).crop(np.s_[:, trimmed:, trimmed:])
    save(mr_series(image), tmp_path / "in")
    (result,) = analyze([tmp_path / "in"], tmp_path / "out")
    orthanc.upload([*(tmp_path / "in").iterdir(), *(tmp_path / "out").rglob("*.dcm")])

    page.add_init_script("localStorage.setItem('shownTours', '[\"basicViewerTour\"]')")

    def show(description):
        page.goto(f"{address}/viewer?StudyInstanceUIDs={result.study_uid}")
        page.get_by_text(description).first.dblclick()

    show("bmcad lesions")
    page.locator("[data-cy=yes-hydrate-btn]").click()
    level, *centre = image.grid.to_index(LARGE.centre_lps_mm)
    pixels, tinted = overlay_on_screen(page, level)
    page.screenshot(path=tmp_path / "seg.png")
    shown = slice_shown(page)
    scalp = (pixels.min(axis=2) > 150) & (np.ptp(pixels, axis=2) < 9)
    assert abs(shown - level) <= 6
    expected = place_in_head(centre, image.voxels[shown] > 530)
    assert np.abs(place_in_head(np.argwhere(tinted).mean(0), scalp) - expected).max() < 0.02

    show("bmcad RANO-BM")
    labels = page.locator("[data-cy=viewport-pane] svg")
    lesion = result.to_dict()["lesions"][0]
    try:
        labels.get_by_text(f"{lesion['long_axis_mm']:.2f}").first.wait_for()
    finally:
        page.screenshot(path=tmp_path / "sr.png")
    assert f"{lesion['short_axis_mm']:.2f}" in " ".join(labels.all_text_contents())


def test_a_seg_that_ohif_saves_comes_back_as_a_proposal(ohif, page, start_node, tmp_path):
    orthanc, address = ohif
    node = start_node(destination(orthanc.port), port=orthanc.node_port)
    images = mr_series(volume((LARGE, NEW), step_mm=3))
    orthanc.upload(one.path for one in save(images, tmp_path / "in"))
    orthanc.call("modalities/bmcad/store", orthanc.call("studies"))
    until(lambda: orthanc.files("SR"))

    page.add_init_script("localStorage.setItem('shownTours', '[\"basicViewerTour\"]')")
    page.goto(f"{address}/viewer?StudyInstanceUIDs={images[0].StudyInstanceUID}")
    page.get_by_text("bmcad lesions").first.dblclick()
    page.locator("[data-cy=yes-hydrate-btn]").click()
    overlay_on_screen(page, volume((LARGE, NEW), step_mm=3).grid.to_index(LARGE.centre_lps_mm)[0])
    # What the panel's "Delete" and "Export" items run.
    page.evaluate("""() => {
        const {segmentationId} = services.segmentationService.getSegmentations()[0];
        commandsManager.run('deleteSegment', {segmentationId, segmentIndex: 2});
        commandsManager.runCommand('storeSegmentation', {segmentationId}, 'CORNERSTONE');
    }""")
    page.locator("[data-cy=input-dialog-save-button]").click()
    until(lambda: len(orthanc.files("SEG")) == 2, 60)

    segs = orthanc.call("tools/find", {"Level": "Instance", "Query": {"Modality": "SEG"}})
    orthanc.call("modalities/bmcad/store", segs)
    with closing(Store(node.data)) as store:
        settle_correction(store, load_config(node.config), 1, accept=True, author="reader")
    assert "0 outlines drawn, 1 taken out" in node.command("show", "GENERATED-1").stdout
