"""The table of lesions, as the picture and the PDF have it."""

from bmcad.reporting import lesion_words
from bmcad.tracking.findings import Findings, LesionFinding

TITLES = ("#", "Place", "Role", "Size", "Volume", "Change", "Treatment")


def row_of(findings: Findings, lesion: LesionFinding) -> tuple[str, ...]:
    """Of several treatments it names the latest."""
    *earlier, latest = [lesion_words.treatment(one) for one in lesion.treatments] or [""]
    unknown = "none known" if lesion.outline and lesion.counts else ""
    return (
        str(lesion.number),
        lesion_words.location(lesion),
        findings.look(lesion),
        lesion_words.size(lesion),
        lesion_words.volume(lesion),
        ", ".join(filter(None, [lesion_words.trend(lesion), lesion_words.change(lesion)])),
        f"{latest} (+{len(earlier)})" if earlier else latest or unknown,
    )
