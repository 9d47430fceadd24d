"""A DICOM node that segments brain metastases and reports their RANO-BM response."""

__version__ = "0.1.0"
