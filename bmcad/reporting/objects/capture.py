"""The summary picture as a Secondary Capture image, for viewers that draw no SEG."""

import highdicom as hd
import numpy as np
from PIL import Image
from pydicom import Dataset

from bmcad.reporting.objects.common import Issue


def build_capture(issue: Issue, picture: Image.Image) -> Dataset:
    capture = hd.sc.SCImage(
        pixel_array=np.asarray(picture),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        study_instance_uid=issue.study.uid,
        patient_orientation=("L", "P"),
        **issue.arguments("picture"),
    )
    capture.BodyPartExamined, capture.BurnedInAnnotation, capture.ConversionType = "BRAIN", "YES", "SYN"
    return issue.finish(capture, "summary")
