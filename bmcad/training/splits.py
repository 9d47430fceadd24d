"""Which patients train a model, which choose its threshold, and which test it."""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bmcad.errors import BmcadError
from bmcad.training.labelled import LabelledScan

VALIDATION_SHARE = 0.15
SCANS_POWER = 0.3
"""A patient with ten scans counts as two with one."""

type DataSet = Sequence[LabelledScan]


@dataclass(frozen=True)
class Split:
    """Each part has a list of scans for each data set."""

    train: list[list[LabelledScan]]
    validation: list[list[LabelledScan]]
    test: list[list[LabelledScan]]


def split_by_patient(
    scans: DataSet, seed: int, test_share: float, validation_share: float = VALIDATION_SHARE
) -> dict[str, list[LabelledScan]]:
    patients = sorted(_patients(scans), key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())
    validation = min(max(round(validation_share * len(patients)), validation_share > 0), len(patients) - 1)
    test = min(round(test_share * len(patients)), len(patients) - validation - 1)
    parts = {
        "test": patients[:test],
        "validation": patients[test : test + validation],
        "train": patients[test + validation :],
    }
    return {part: [scan for scan in scans if scan.patient in members] for part, members in parts.items()}


def split(
    data: Sequence[DataSet], validation: Sequence[DataSet], test: Sequence[DataSet], seed: int, test_share: float
) -> Split:
    """Where no validation or test sets are given, each data set gives up a share of its patients."""
    proportions = (0 if test else test_share, 0 if validation else VALIDATION_SHARE)
    parts = [split_by_patient(scans, seed, *proportions) for scans in data]
    result = Split(
        train=[part["train"] for part in parts],
        validation=[list(scans) for scans in validation or [part["validation"] for part in parts] if scans],
        test=[list(scans) for scans in test or [part["test"] for part in parts] if scans],
    )
    if not result.validation:
        raise BmcadError("the data set has one patient; training needs at least two, so that one can set the threshold")
    _refuse_shared_patients(result)
    return _with_unique_names(result)


def weights(sets: Sequence[DataSet]) -> dict[str, float]:
    """How often to draw each scan. A data set's share grows with the root of its patients, so a small one is heard."""
    result: dict[str, float] = {}
    for scans in sets:
        counts = Counter(scan.patient for scan in scans)
        own = {scan.name: counts[scan.patient] ** (SCANS_POWER - 1) for scan in scans}
        scale = math.sqrt(len(counts)) / sum(own.values())
        result |= {name: round(weight * scale, 6) for name, weight in own.items()}
    return result


def joined(sets: Sequence[DataSet]) -> list[LabelledScan]:
    return [scan for scans in sets for scan in scans]


def _patients(scans: DataSet) -> set[str]:
    return {scan.patient for scan in scans}


def _refuse_shared_patients(parts: Split) -> None:
    part_of: dict[str, str] = {}
    for part, sets in vars(parts).items():
        for scan in joined(sets):
            if (other := part_of.setdefault(scan.patient, part)) != part:
                raise BmcadError(
                    f"the patient of case {scan.name} is among both the {other} and the {part} patients, which would "
                    "flatter the figures; if these are two people, rename one"
                )


def _with_unique_names(parts: Split) -> Split:
    """Two data sets may each have a case of the same name."""
    seen: Counter[str] = Counter()

    def named(scan: LabelledScan) -> LabelledScan:
        seen[scan.name] += 1
        return scan if seen[scan.name] == 1 else replace(scan, name=f"{scan.name} ({seen[scan.name]})")

    return Split(*([[named(scan) for scan in scans] for scans in sets] for sets in vars(parts).values()))
