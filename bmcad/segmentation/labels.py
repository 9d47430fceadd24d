"""Which of other people's labels are lesions, by their names."""

import re

NOT_LESION = r"o?edema|cavity|snfh|flair|ptv|ctv|\bbed\b"


def names_a_lesion(label: str) -> bool:
    """Of a label in an nnU-Net data set, where all that is not background is some part of a tumour."""
    return not re.search(f"background|ignore|whole|^wt$|^ed$|^rc$|{NOT_LESION}", label, re.IGNORECASE)
