"""The report as a PDF: the text, the table of lesions, and their pictures."""

import io
from collections.abc import Iterable, Sequence
from html import escape
from itertools import batched
from typing import Any

from PIL import Image
from reportlab import platypus
from reportlab.lib import colors
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics, ttfonts

from bmcad.dicom.header import Study
from bmcad.reporting import lesion_table, narrative, report_text
from bmcad.reporting.pictures.canvas import arranged, font_file
from bmcad.reporting.pictures.curve import draw_curve, draw_lesion_curves
from bmcad.reporting.pictures.images import Images
from bmcad.reporting.pictures.summary import GAP, MAIN_IMAGE, MAX_CARDS, lesion_card, main_image
from bmcad.tracking.findings import Findings

# In points.
MARGIN = 42
WIDTH = A4[0] - 2 * MARGIN - 12
COLUMN_SHARES = (0.05, 0.22, 0.11, 0.15, 0.10, 0.16, 0.21)
CARDS_ACROSS = 3
CHART_PIXELS = (760, (MAIN_IMAGE - GAP) // 2)
JPEG_QUALITY = 90

pdfmetrics.registerFont(ttfonts.TTFont("regular", font_file("DejaVuSans")))
pdfmetrics.registerFont(ttfonts.TTFont("bold", font_file("DejaVuSans-Bold")))
BODY = ParagraphStyle("body", fontName="regular", fontSize=9, leading=12.5, spaceAfter=3, bulletFontName="regular")
ITEM = ParagraphStyle("item", BODY, leftIndent=16, bulletFontSize=9)
SMALL = ParagraphStyle("small", BODY, fontSize=7.5, leading=10)
HEADING = ParagraphStyle("heading", BODY, fontName="bold", fontSize=10.5, spaceBefore=10, keepWithNext=True)
TITLE = ParagraphStyle("title", HEADING, fontSize=12.5, leading=16, spaceBefore=0)


def render_pdf(study: Study, findings: Findings, images: Images, changes: Sequence[str] = ()) -> bytes:
    def mark_page(canvas: Any, document: Any) -> None:
        canvas.setFont("bold", 9)
        canvas.drawString(MARGIN + 6, A4[1] - MARGIN + 8, narrative.patient_line(study))
        canvas.setFont("regular", 7)
        canvas.drawString(MARGIN + 6, MARGIN - 16, f"bmcad. {narrative.DISCLAIMER}")
        canvas.drawRightString(A4[0] - MARGIN - 6, MARGIN - 16, f"Page {document.page}")

    impression = enumerate(report_text.impression(findings), 1)
    charts = arranged([draw(findings, *CHART_PIXELS) for draw in (draw_lesion_curves, draw_curve)], 1, GAP)
    cards = (lesion_card(findings, lesion, images) for lesion in findings.by_urgency[:MAX_CARDS])
    story = [
        _text(narrative.headline(findings), TITLE),
        *([_text(f"Amended. {' '.join(changes)}", SMALL)] if changes else []),
        _text("Impression", HEADING),
        *(platypus.Paragraph(escape(line), ITEM, f"{number}.") for number, line in impression),
        _picture(arranged([main_image(findings, images), charts], 2, GAP)),
        _text("Findings", HEADING),
        *(_text(line) for line in report_text.observations(findings)),
        *([_text("Lesions", HEADING), _table(findings)] if findings.lesions else []),
        *map(_row_of_cards, batched(cards, CARDS_ACROSS, strict=False)),
        platypus.Spacer(0, 10),
        *(_text(line, SMALL) for line in report_text.limits(findings)),
    ]
    file, margins = io.BytesIO(), {f"{side}Margin": MARGIN for side in ("left", "right", "top", "bottom")}
    template = platypus.SimpleDocTemplate(file, pagesize=A4, title="bmcad report", author="bmcad", **margins)
    template.build(story, mark_page, mark_page)
    return file.getvalue()


def _text(words: str, style: ParagraphStyle = BODY) -> platypus.Paragraph:
    """A Paragraph reads markup, which a series' or a plan's name must never become."""
    return platypus.Paragraph(escape(words), style)


def _table(findings: Findings) -> platypus.Table:
    rows = [lesion_table.TITLES, *(lesion_table.row_of(findings, lesion) for lesion in findings.by_urgency)]
    style = [
        ("LINEBELOW", (0, 0), (-1, -1), 0.25, colors.grey),
        ("BACKGROUND", (0, 0), (-1, 0), colors.whitesmoke),
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("LEFTPADDING", (0, 0), (-1, -1), 3),
        ("RIGHTPADDING", (0, 0), (-1, -1), 3),
    ]
    cells = [[_text(words, SMALL) for words in row] for row in rows]
    return platypus.Table(cells, [share * WIDTH for share in COLUMN_SHARES], style=style, repeatRows=1, spaceAfter=6)


def _row_of_cards(cards: Iterable[Image.Image]) -> platypus.Image:
    row = list(cards)
    return _picture(arranged(row, CARDS_ACROSS, GAP), len(row) / CARDS_ACROSS)


def _picture(image: Image.Image, share_of_width: float = 1) -> platypus.Image:
    encoded, width = io.BytesIO(), WIDTH * share_of_width
    image.save(encoded, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    encoded.seek(0)
    picture = platypus.Image(encoded, width, width * image.height / image.width, hAlign="LEFT")
    picture.spaceBefore = 5
    return picture
