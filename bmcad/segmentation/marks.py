"""What a labelled scan says of a voxel. Any other is 0."""

LESION = 1
UNSURE = 2
"""Neither training nor scoring has an opinion on it."""
