"""Which of other people's labels and structures are lesions, by their names."""

import re
from collections.abc import Mapping

import numpy as np


def _word(pattern: str) -> str:
    return rf"(?<![a-z])(?:{pattern})(?![a-z])"


LESION = re.compile(
    rf"gtv|metasta|lesion|l[aä]sion|tumou?r|neoplasm|necro|enhanc|{_word('m?mets?|bm|mass|core|et|tc|wt|netc?|ncr')}"
)
ANATOMY = (
    "brain|hirn|cerebrum|stem|normal|healthy|tissue|body|external|skin|skull|bone|vessel|vascul|arter|vein|sinus|"
    rf"ventricle|csf|matter|chiasm|optic|cochlea|hippocamp|pituit|cord|orbit|{_word('eyes?|lens|wb|nt|oar|wm|gm')}"
)
AROUND_A_LESION = "oedema or a cavity"
WITH_A_MARGIN = "a target with a margin"
MINUS = r"\s*-\s*|[\W_]+(?:sub|less|wo|no)[\W_]*"
PLANNING_AIDS = _word(r"rings?(?![\W_]*enh)|shell|opti?|eval|prv|help|iso|isocent\w+")
NOT_A_LESION = {
    AROUND_A_LESION: rf"o?edema|[oö]dem|cavit|resect|snfh|flair|{_word('bed|cav|ed|rc|t2')}",
    WITH_A_MARGIN: rf"[pci]tv|margin|expan|gtv\w*\s*\+\s*\d|{_word('exp')}",
    "a difference of structures": rf"minus|excl|(?:{ANATOMY})\w*(?:{MINUS})(?:all[\W_]*)?[gcp]tv|ptv\w*\s*-\s*[gc]tv",
    "an aid to planning": rf"^(?:z+|x+)(?:[\W_]|gtv)|avoid|dummy|{PLANNING_AIDS}",
    "an isodose": rf"isodose|%|\[gy\]|^dose|{_word('idl')}|^v\d+",
    "an earlier outline": _word("old|prev|previous|prior"),
}
EXCLUSIONS = {reason: re.compile(pattern) for reason, pattern in NOT_A_LESION.items()}
LONGEST_NAME = 256
NO_LABEL = ("background", "ignore")
WHOLE = re.compile(rf"whole|{_word('wt')}")
CORE = re.compile(rf"core|enhanc|metasta|{_word('tc|et')}")


def _words(name: str) -> str:
    """A capital starts a word, as in LeftFrontalMet."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:LONGEST_NAME]).lower()


def names_a_lesion(name: str) -> bool:
    return bool(LESION.search(_words(name))) and not why_no_lesion(name)


def why_no_lesion(name: str) -> str | None:
    """None where the name does not rule a lesion out. "Brainstem met" is one, and "Brain-GTV" is not."""
    words = _words(name)
    if reason := next((reason for reason, pattern in EXCLUSIONS.items() if pattern.search(words)), None):
        return reason
    return "normal anatomy" if re.search(ANATOMY, words) and not LESION.search(words) else None


def names_a_target(name: str, is_typed_as_one: bool) -> bool:
    """Of a plan's structure. A margin and a cavity's bed are targets, and so is the whole brain."""
    words = _words(name)
    reasons = {reason for reason, pattern in EXCLUSIONS.items() if pattern.search(words)}
    is_named_as_one = WITH_A_MARGIN in reasons or bool(LESION.search(words))
    return (is_typed_as_one or is_named_as_one) and reasons <= {WITH_A_MARGIN, AROUND_A_LESION}


def lesion_labels(labels: Mapping[str, object]) -> set[str]:
    """Of an nnU-Net data set's labels or regions. A name that says nothing counts only where none says lesion."""
    possible = {name for name in labels if name.lower() not in NO_LABEL and not why_no_lesion(name)}
    named = set(filter(names_a_lesion, possible)) or possible
    # Beside its core, a "whole tumour" is the core with the oedema around it.
    wholes = {name for name in named if WHOLE.search(_words(name))}
    has_core = any(CORE.search(_words(name)) for name in named - wholes)
    return named - {name for name in wholes if has_core and not _is_plain_metastasis(name, labels[name])}


def _is_plain_metastasis(name: str, value: object) -> bool:
    return "metasta" in name.lower() and np.size(np.array(value)) == 1
