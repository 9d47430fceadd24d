"""The generated patients of the demo."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from bmcad.simulation.head import generate_head, motion, scan
from bmcad.simulation.lesions import Lesion
from bmcad.simulation.series import mr_series

SITES = [(-28.0, -38.0, 26.0), (30.0, 30.0, 34.0), (-22.0, 44.0, -38.0)]
LOOKS = [(2.1, 2), (1.9, 3), (2.0, 5)]


@dataclass(frozen=True)
class GeneratedPatient:
    number: int
    diameters_mm: dict[str, tuple[float, float, float]]
    """By date, for each of the three sites."""

    def exams(self) -> Iterator[list[Dataset]]:
        head = generate_head(self.number)
        for visit, (date, diameters) in enumerate(self.diameters_mm.items()):
            lesions = [
                Lesion(site, size, *look) for site, size, look in zip(SITES, diameters, LOOKS, strict=True) if size
            ]
            yield mr_series(
                scan(head, lesions, move=motion(np.random.default_rng(visit)), seed=visit),
                StudyDate=date,
                PatientID=f"GENERATED-{self.number}",
                PatientName=f"Generated^Patient {self.number}",
                AccessionNumber=f"G{self.number}{date}",
            )


FIRST = GeneratedPatient(1, {"20260105": (20, 12, 0), "20260330": (13, 7, 9)})
OTHERS = [
    GeneratedPatient(
        2, {"20250901": (24, 15, 0), "20251117": (17, 10, 0), "20260202": (12, 6, 0), "20260420": (11, 0, 8)}
    ),
    GeneratedPatient(3, {"20260112": (0, 18, 11), "20260406": (0, 11, 6)}),
]
