"""From a labelled scan to a training case, allowing for what planning contours are like."""

import numpy as np
from scipy import ndimage

from bmcad.imaging.boxes import Array, bounding_box
from bmcad.imaging.components import components
from bmcad.imaging.volume import Grid, Volume
from bmcad.segmentation.marks import LESION, UNSURE
from bmcad.segmentation.model import Scan
from bmcad.segmentation.preprocess import SPACING_MM, normalise
from bmcad.training.cases import Case

SPECK_MM3 = 10
"""A smaller label is a slip of the pen, or of resampling."""
UNSURE_MARGIN_MM = 2
LOOSE_MM = 3
"""How much wider than the enhancement a contour may be drawn."""
EDGE_SHARE = 0.2
"""The enhancement's edge lies this far up from the tissue around it to its bright part."""
MAX_EDGE_LIFT = 0.2
FLUID_BELOW = 0.2
DARKEST_TISSUE = 0.9
TOUCHING = np.ones((3, 3, 3), bool)


def pack(scan: Scan, labels: Volume) -> Case:
    """`labels` holds LESION and UNSURE on any grid."""
    brain = normalise(scan.head.resample(_own_grid(scan)), scan.mask)
    brain = brain.crop(bounding_box(brain.voxels > 0, margin=2))
    lesion, unsure = (
        labels.with_voxels(labels.voxels == value).resample(brain.grid).voxels > 0.5 for value in (LESION, UNSURE)
    )
    spacing_mm = brain.grid.spacing_mm
    unsure = ndimage.maximum_filter(unsure, 2 * np.rint(UNSURE_MARGIN_MM / spacing_mm).astype(int) + 1)
    marks = ((lesion | unsure) * UNSURE).astype(np.uint8)
    for box, contour in components(lesion, LOOSE_MM + 1):
        if contour.sum() * brain.grid.voxel_mm3 >= SPECK_MM3:
            marks[box][_enhancing_part(brain.voxels[box], contour, spacing_mm)] = LESION
    return Case(brain.voxels, marks, spacing_mm)


def _own_grid(scan: Scan) -> Grid:
    """Upright, and on the scan's own voxels unless they are finer than the networks see."""
    source = scan.head.grid
    axes = source.nearest_upright_axes()
    own_spacing_mm = source.spacing_mm[np.abs(source.axes.T @ axes).argmax(0)]
    return Grid.around(source.corners_lps_mm, np.maximum(own_spacing_mm, SPACING_MM), axes)


def _enhancing_part(image: Array, contour: Array, spacing_mm: Array) -> Array:
    """The contour without its plain margin. Whatever lies deep inside it stays, as necrosis."""
    outside_mm = ndimage.distance_transform_edt(~contour, spacing_mm)
    around = image[~contour & (outside_mm <= LOOSE_MM) & (image > FLUID_BELOW)]
    tissue = max(np.median(around), DARKEST_TISSUE) if around.size else 1
    lift = min(EDGE_SHARE * (np.percentile(image[contour], 95) - tissue), MAX_EDGE_LIFT)
    bright = contour & (image > tissue + lift)
    enclosed = ndimage.binary_fill_holes(bright | ndimage.binary_closing(bright, TOUCHING))
    deep = ndimage.distance_transform_edt(contour, spacing_mm) > LOOSE_MM
    return contour & (enclosed | deep)
