"""What the node does with an object that is not an MR image, by its SOP class. Any other class is dropped."""

from collections.abc import Callable, Mapping

from pydicom import Dataset

from bmcad.dicom.contours import SEG_CLASSES
from bmcad.review.corrections import keep_correction
from bmcad.storage.store import Store

type Route = Callable[[Store, Dataset, bytes], None]
"""Given the object's header and its file. It returns once the object is on disk or is not wanted, and else raises."""

ROUTES: Mapping[str, Route] = dict.fromkeys(SEG_CLASSES, keep_correction)
