"""The DICOM objects that bmcad writes."""
