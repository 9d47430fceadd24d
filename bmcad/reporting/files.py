"""One report's files: the DICOM objects and the picture."""

import io
import shutil
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from pydicom import Dataset, dcmread

from bmcad.dicom.source import Source
from bmcad.imaging.volume import Array
from bmcad.reporting.objects.capture import build_capture
from bmcad.reporting.objects.common import KINDS, Issue
from bmcad.reporting.objects.pdf import build_pdf, document_in
from bmcad.reporting.objects.rtstruct import build_rtstruct
from bmcad.reporting.objects.seg import build_seg
from bmcad.reporting.objects.series import SERIES_KINDS, build_series, instances_in
from bmcad.reporting.objects.sr import build_not_analysed_sr, build_sr
from bmcad.reporting.pictures.images import Images
from bmcad.reporting.pictures.summary import draw_summary
from bmcad.storage import checksums, durable
from bmcad.storage.reports import PICTURE
from bmcad.tracking.findings import Findings

DOCUMENT = "report.pdf"
SENDING_ORDER = ("seg", "rtstruct", "picture", "pdf", "sr", *SERIES_KINDS)


def write_result(
    folder: Path, issue: Issue, source: Source, findings: Findings, images: Images, extras: Collection[str]
) -> dict[str, Any]:
    """Write the SEG, the SR, summary.png and any extra kinds. Returns the objects' UIDs, in the order to send them."""
    picture = np.asarray(draw_summary(issue.study, findings, images, issue.changes))
    durable.make_folder(folder)
    with ThreadPoolExecutor() as pool:
        saved = pool.submit(_write_picture, folder / PICTURE, picture)
        objects = _objects(issue, source, findings, images, picture, extras) if source.is_dicom else {}
        if "pdf" in extras:
            from bmcad.reporting.document import render_pdf

            objects["pdf"] = build_pdf(issue, render_pdf(issue.study, findings, images, issue.changes))
        uids = _write(folder, {kind: objects[kind] for kind in SENDING_ORDER if kind in objects})
    saved.result()
    return uids


def _write_picture(path: Path, pixels: Array) -> None:
    """Pillow tries every filter on every row, which takes six times as long and gives a larger file."""
    durable.write_file(path, imagecodecs.png_encode(pixels, level=1, filter=imagecodecs.PNG.FILTER.UP))


def _objects(
    issue: Issue, source: Source, findings: Findings, images: Images, picture: Array, extras: Collection[str]
) -> dict[str, Dataset]:
    objects: dict[str, Dataset] = {}
    if findings.shown:
        labels = images.label_map(findings, source.grid)
        objects["seg"] = build_seg(issue, source, findings, labels)
        if "rtstruct" in extras:
            objects["rtstruct"] = build_rtstruct(issue, source, findings, labels)
    if "picture" in extras:
        objects["picture"] = build_capture(issue, picture)
    objects["sr"] = build_sr(issue, source, findings, objects.get("seg"))
    for kind in SERIES_KINDS:
        if kind in extras and findings.previous_date:
            objects[kind] = build_series(kind, issue, source, images, findings.previous_date)
    return objects


def write_not_analysed(folder: Path, issue: Issue, reason: str) -> dict[str, Any]:
    durable.make_folder(folder)
    return _write(folder, {"sr": build_not_analysed_sr(issue, reason)})


def copy_out(report: Path | None, out: Path) -> None:
    """As a user opens them: a series is a folder of images, and the PDF a file. An earlier run's files go."""
    for name in (PICTURE, DOCUMENT, *(f"{kind}.dcm" for kind in KINDS)):
        (out / name).unlink(missing_ok=True)
    for image in (path for kind in SERIES_KINDS for path in out.glob(f"{kind}/[0-9][0-9][0-9][0-9].dcm")):
        image.unlink()
    for path in report.iterdir() if report else ():
        if path.stem in SERIES_KINDS:
            (out / path.stem).mkdir(exist_ok=True)
            for number, dataset in enumerate(instances_in(dcmread(path)), 1):
                dataset.save_as(out / path.stem / f"{number:04}.dcm", enforce_file_format=True)
            continue
        shutil.copyfile(path, out / path.name)
        if path.stem == "pdf":
            (out / DOCUMENT).write_bytes(document_in(dcmread(path)))


def _write(folder: Path, objects: dict[str, Dataset]) -> dict[str, Any]:
    for kind, dataset in objects.items():
        encoded = io.BytesIO()
        dataset.save_as(encoded, enforce_file_format=True)
        checksums.write_dicom(folder / f"{kind}.dcm", encoded.getvalue())
    return {
        kind: {
            "series_uid": one.SeriesInstanceUID,
            "sop_class_uid": one.SOPClassUID,
            "sop_instance_uid": one.SOPInstanceUID,
        }
        for kind, one in objects.items()
    }
