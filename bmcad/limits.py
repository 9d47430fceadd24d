"""Sizes past which input is refused. Each lies well above real use."""

OBJECT_BYTES = 1 << 30
OBJECT_PIXELS = 1 << 30
IMAGES_PER_STUDY = 50_000
SERIES_VOXELS = 1 << 28
FIELD_OF_VIEW_MM = 600
ASSOCIATIONS = 64
ZIP_BYTES = 1 << 35
LESIONS = 250
