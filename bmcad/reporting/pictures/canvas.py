"""Colours and text, as every picture draws them."""

from functools import cache
from importlib.metadata import distribution

from PIL import Image, ImageDraw, ImageFont

type Colour = tuple[int, int, int]
BACKGROUND, PANEL, TEXT, MUTED, RULE = (14, 17, 22), (26, 31, 39), (232, 236, 241), (160, 170, 183), (70, 79, 92)
SMALLEST_SIZE = 10
ROLE_COLOURS = {
    "target": (80, 200, 255),
    "non-target": (120, 220, 130),
    "new": (255, 110, 110),
    "reappeared": (255, 110, 110),
    "growing": (255, 150, 60),
    "equivocal": (255, 205, 70),
    "doubtful": (200, 160, 255),
    "not enhancing": MUTED,
    "gone": MUTED,
}
CATEGORY_COLOURS = {
    "CR": (120, 220, 130),
    "PR": (120, 220, 130),
    "SD": (80, 200, 255),
    "PD": (255, 110, 110),
    "NE": (255, 205, 70),
}


def font_file(name: str) -> str:
    """From matplotlib's files: the package itself is slow to import."""
    return str(distribution("matplotlib").locate_file(f"matplotlib/mpl-data/fonts/ttf/{name}.ttf"))


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(font_file("DejaVuSans"), round(0.9 * size), layout_engine=ImageFont.Layout.BASIC)


def fitting(words: str, width: int, size: int) -> int:
    """The size, or a smaller one at which the words fit."""
    return next((one for one in range(size, SMALLEST_SIZE, -1) if font(one).getlength(words) <= width), SMALLEST_SIZE)


def write(
    image: Image.Image,
    x: float,
    y: float,
    words: str,
    size: int = 18,
    colour: Colour = TEXT,
    anchor: str = "la",
    outlined: bool = False,
) -> None:
    """`outlined` text can be read over an image."""
    stroke = 2 if outlined else 0
    ImageDraw.Draw(image).text((x, y), words, colour, font(size), anchor, stroke_width=stroke, stroke_fill=PANEL)


def paragraph(words: str, width: int, size: int, colour: Colour = TEXT) -> Image.Image:
    lines, used = [""], 0.0
    for word in words.split():
        used += (length := font(size).getlength(f"{word} "))
        if lines[-1] and used > width:
            lines.append("")
            used = length
        lines[-1] = f"{lines[-1]} {word}".strip()
    pitch = round(size * 1.35)
    image = Image.new("RGB", (width, pitch * len(lines)), BACKGROUND)
    for index, line in enumerate(lines):
        write(image, 0, index * pitch, line, size, colour)
    return image


def arranged(parts: list[Image.Image], columns: int, gap: int, margin: int = 0) -> Image.Image:
    """The parts in rows, left to right."""
    rows = [parts[start : start + columns] for start in range(0, len(parts), columns)]
    width = max(sum(part.width + gap for part in row) for row in rows) - gap
    height = sum(max(part.height for part in row) + gap for row in rows) - gap
    image = Image.new("RGB", (width + 2 * margin, height + 2 * margin), BACKGROUND)
    y = margin
    for row in rows:
        x = margin
        for part in row:
            image.paste(part, (x, y))
            x += part.width + gap
        y += max(part.height for part in row) + gap
    return image
