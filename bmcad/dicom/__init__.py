"""Series to volumes, and results to DICOM objects."""
