"""Find the candidates in the chosen series."""

from bmcad import limits
from bmcad.errors import UnsuitableError
from bmcad.segmentation.candidates import Candidate
from bmcad.segmentation.detection import detect
from bmcad.segmentation.model import Scan, Segmenter

MAX_WEAK_CANDIDATES = 80


def segment(model: Segmenter, scan: Scan) -> list[Candidate]:
    """The lesions, and then the strongest of the weak candidates."""
    found = detect(model, scan)
    kept = sum(candidate.kept for candidate in found)
    if kept > limits.LESIONS:
        raise UnsuitableError(f"the model marks {kept} spots; over {limits.LESIONS} the result is not to be trusted")
    return found[: kept + MAX_WEAK_CANDIDATES]
