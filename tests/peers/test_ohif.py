"""A result in the OHIF viewer, served from Orthanc, judged by the pixels on screen."""

import io
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import requests
from PIL import Image
from scipy import ndimage

from bmcad.config import Config
from bmcad.pipeline.batch import analyze
from bmcad.progress import silent
from bmcad.simulation.pacs import LOOPBACK
from bmcad.simulation.series import mr_series
from tests.support.needs import missing
from tests.support.scans import LARGE, save, volume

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


def on_screen(page, wanted):
    """The viewport's pixels, once they show what is wanted."""
    for _ in range(40):
        pixels = np.asarray(
            Image.open(io.BytesIO(page.locator("[data-cy=viewport-pane]").first.screenshot())).convert("RGB")
        ).astype(int)
        side = min(pixels.shape[:2])
        top, left = ((n - side) // 2 + side // 12 for n in pixels.shape[:2])
        found = ndimage.binary_opening(
            wanted(pixels[top : top + side * 5 // 6, left : left + side * 5 // 6]), np.ones((2, 2))
        )
        if found.sum() > 300:
            return pixels[top : top + side * 5 // 6, left : left + side * 5 // 6], found
        page.wait_for_timeout(500)
    raise AssertionError("nothing was drawn")


@pytest.mark.parametrize("plane", ["axial", "sagittal"])
def test_the_overlay_lies_on_the_lesion_and_the_measurements_show(ohif, page, tmp_path, plane):
    orthanc, address = ohif
    save(mr_series(volume((LARGE,), plane=plane)), tmp_path / "in")
    (result,) = analyze([tmp_path / "in"], tmp_path / "out", Config(), False, silent)
    orthanc.upload([*(tmp_path / "in").iterdir(), *(tmp_path / "out").rglob("*.dcm")])

    def show(description):
        page.goto(f"{address}/viewer?StudyInstanceUIDs={result['study_uid']}")
        page.get_by_text(description).first.dblclick()

    show("bmcad lesions")
    page.locator("[data-cy=yes-hydrate-btn]").click()
    pixels, overlay = on_screen(page, lambda rgb: rgb[..., 2] - rgb[..., 0] > 50)
    page.screenshot(path=tmp_path / "seg.png")
    # The lesion is a bright ring around a dark core, and must show through the tint as one.
    overlay = ndimage.binary_fill_holes(overlay)
    depth = ndimage.distance_transform_edt(overlay) / ndimage.distance_transform_edt(overlay).max()
    ring, core = pixels[..., 0][(depth > 0.15) & (depth < 0.3)], pixels[..., 0][depth > 0.6]
    assert np.percentile(ring, 10) > np.percentile(core, 90) + 30

    show("bmcad RANO-BM")
    labels = page.locator("[data-cy=viewport-pane] svg")
    lesion = result["lesions"][0]
    labels.get_by_text(f"{lesion['long_axis_mm']:.2f}").first.wait_for()
    page.screenshot(path=tmp_path / "sr.png")
    assert f"{lesion['short_axis_mm']:.2f}" in " ".join(labels.all_text_contents())
