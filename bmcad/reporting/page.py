"""Reports as one HTML file each, with their pictures inside."""

import base64
import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from PIL import Image

from bmcad import __version__
from bmcad.reporting.narrative import DISCLAIMER
from bmcad.reporting.words import number_of, sentence

if TYPE_CHECKING:
    from matplotlib.figure import Figure

JPEG_QUALITY = 80
DOTS_PER_INCH = 130

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("bmcad.reporting"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_templates.globals.update(version=__version__, disclaimer=DISCLAIMER, number_of=number_of)
_templates.filters["sentence"] = sentence


def write_page(template: str, path: Path, **values: Any) -> None:
    write_whole(path, _templates.get_template(template).generate(values))


def write_whole(path: Path, pieces: Iterable[str]) -> None:
    """Whoever opens the file meanwhile, or after a kill, gets the old one or the new."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with partial.open("w", encoding="utf-8", newline="") as file:
            file.writelines(pieces)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def picture_uri(image: Image.Image) -> str:
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    return _uri("jpeg", encoded)


def figure_uri(figure: Figure) -> str:
    encoded = io.BytesIO()
    figure.savefig(encoded, format="png", dpi=DOTS_PER_INCH)
    return _uri("png", encoded)


def _uri(kind: str, encoded: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
