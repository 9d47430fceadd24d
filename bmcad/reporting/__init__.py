"""Findings as text, pictures, DICOM objects and JSON."""
