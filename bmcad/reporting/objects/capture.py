"""The summary picture as a Secondary Capture image, for viewers that draw no SEG."""

from pydicom import Dataset, uid

from bmcad.imaging.volume import Array
from bmcad.reporting.objects.common import Issue, date_and_time, pixel_module


def build_capture(issue: Issue, picture: Array) -> Dataset:
    """`picture` has a byte each for red, green and blue."""
    rows, columns, _ = picture.shape
    colour = {"SamplesPerPixel": 3, "PhotometricInterpretation": "RGB", "PlanarConfiguration": 0}
    capture = issue.build(
        "picture",
        uid.SecondaryCaptureImageStorage,
        "summary",
        **date_and_time("Content"),
        **{**pixel_module(rows, columns, bits=8), **colour},
        Modality="OT",
        ImageType=["DERIVED", "SECONDARY", "OTHER"],
        ConversionType="SYN",
        BodyPartExamined="BRAIN",
        PatientOrientation=["L", "P"],
        BurnedInAnnotation="YES",
    )
    capture.add_new("PixelData", "OB", picture.tobytes())
    return capture
