"""One axial slice of a head, with outlines, as radiologists see it: the patient's right on the left."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from bmcad.imaging.measure import contours
from bmcad.imaging.volume import Array, Grid, Volume
from bmcad.reporting.pictures.canvas import TEXT, Colour, write

WHITE_LEVEL = 150
SAMPLE_MM = 0.4


def plane(axes: Array, centre_lps_mm: ArrayLike, width_mm: float, pixels: int) -> Grid:
    """A square slice around a point, across the first of three near-upright axes."""
    step = width_mm / pixels
    corner = np.asarray(centre_lps_mm) - (axes[:, 1] + axes[:, 2]) * step * (pixels - 1) / 2
    return Grid.build((1, pixels, pixels), axes * step, corner)


def close_up_mm(long_axis_mm: float) -> float:
    return max(40, 2.2 * long_axis_mm)


def _grey(levels: Volume, view: Grid) -> Image.Image:
    """A close-up has many pixels to a voxel. It is sampled more coarsely, and enlarged."""
    pixels, pixel_mm = view.shape[2], view.spacing_mm[2]
    centre = view.corners_lps_mm.mean(0)
    sampled = plane(view.axes, centre, pixels * pixel_mm, min(pixels, math.ceil(pixels * pixel_mm / SAMPLE_MM)))
    grey = np.clip(levels.resample(sampled).voxels[0] * (255 / WHITE_LEVEL), 0, 255).astype(np.uint8)
    return Image.fromarray(grey).resize((pixels, pixels), Image.Resampling.BILINEAR)


def tile(
    levels: Volume, view: Grid, outlines: Sequence[tuple[Volume, Colour]] = (), sides: bool = False
) -> Image.Image:
    image = _grey(levels, view).convert("RGB")
    for level_set, colour in outlines:
        box = view.box_around(level_set.grid.corners_lps_mm, margin_mm=level_set.grid.spacing_mm.max() / 2)
        if 0 not in view.crop(box).shape:
            for line in contours(level_set.resample(view.crop(box), outside=-1).voxels[0]):
                points = line[:, ::-1] + (box[2].start, box[1].start)
                ImageDraw.Draw(image).line(points.ravel().tolist(), colour, 2 if image.width > 150 else 1)
    if sides:
        write(image, 4, image.height / 2, "R", 17, TEXT, "lm")
        write(image, image.width - 4, image.height / 2, "L", 17, TEXT, "rm")
    return image
