"""Header values as scanners and archives really write them, made safe to use."""

import datetime as dt
import math
import re
from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from pydicom import Dataset
from pydicom.charset import default_encoding
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.tag import BaseTag, Tag
from pydicom.uid import generate_uid
from pydicom.valuerep import AMBIGUOUS_VR, BYTES_VR, VR

MANUFACTURER = "bmcad"
DEVICE_UID = generate_uid(entropy_srcs=["bmcad"])
TABLE_ISSUER = "cohort table"
"""Of an ID that a person has typed, and so means, even if it is 0."""
PLACEHOLDER_ID = re.compile(
    r"[\W_0]*|(anon(ym\w*)?|unknown|unk|none|null|n/?a|no[ _-]?id|id|"
    r"temp|test|patient|removed|x+|de-?identified)[\W_0]*",
    re.IGNORECASE,
)
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
ELEMENTS_IN_MEMORY = 20_000


def values(dataset: Dataset, keyword: str) -> Sequence[Any]:
    """An element's values; none where it is absent, empty or unreadable."""
    tag, is_plain = _entry(keyword)
    try:
        element = dataset.get_item(tag, keep_deferred=True)
        if element is None:
            return ()
        if is_plain and isinstance(element, RawDataElement) and element.value:
            encodings = dataset.original_character_set or default_encoding
            return _parsed(element._replace(value_tell=0), encodings if isinstance(encodings, str) else (*encodings,))
        return _listed(dataset[tag].value)
    except Exception:  # pydicom parses on access, and a malformed element may raise anything.
        return ()


@cache
def _entry(keyword: str) -> tuple[BaseTag, bool]:
    """The tag, and whether its bytes can be read without the rest of the data set."""
    return Tag(keyword), dictionary_VR(keyword) not in {VR.SQ, *AMBIGUOUS_VR, *BYTES_VR}


@lru_cache(ELEMENTS_IN_MEMORY)
def _parsed(element: RawDataElement, encodings: str | tuple[str, ...]) -> Sequence[Any]:
    """The images of a series repeat nearly every element, and parsing one takes far longer than looking it up."""
    encoding = encodings if isinstance(encodings, str) else list(encodings)
    return _listed(convert_raw_data_element(element, encoding=encoding).value)


def _listed(value: Any) -> Sequence[Any]:
    if isinstance(value, MutableSequence):
        return tuple(value)
    return () if value is None or value == "" else (value,)


def text(dataset: Dataset, keyword: str) -> str:
    return CONTROL_CHARACTER.sub(" ", " ".join(map(str, values(dataset, keyword)))).strip()


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    try:
        found = [float(value) for value in values(dataset, keyword)]
    except TypeError, ValueError:
        return []
    return found if all(map(math.isfinite, found)) else []


def number(dataset: Dataset, keyword: str) -> float | None:
    return next(iter(numbers(dataset, keyword)), None)


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    return [value for value in values(dataset, keyword) if isinstance(value, Dataset)]


def item(dataset: Dataset, keyword: str) -> Dataset:
    """The first item of a sequence, or an empty one."""
    return next(iter(items(dataset, keyword)), Dataset())


def is_own(dataset: Dataset) -> bool:
    """Whether bmcad made it. An image needs only one of two marks, since a router may rewrite the other.

    Contours go by their manufacturer alone: a program in which someone has edited them may keep the second mark.
    """
    equipment = (text(one, "DeviceUID") for one in items(dataset, "ContributingEquipmentSequence"))
    is_marked = text(dataset, "Modality") == "MR" and DEVICE_UID in equipment
    return is_marked or text(dataset, "Manufacturer") == MANUFACTURER


def date(dataset: Dataset, keyword: str) -> dt.date | None:
    digits = re.sub(r"[.\-/]", "", text(dataset, keyword))[:8]
    try:
        found = dt.date.fromisoformat(digits) if re.fullmatch(r"\d{8}", digits) else None
    except ValueError:
        return None
    return found if found and found.year >= 1880 else None


def time(dataset: Dataset, keyword: str) -> str:
    value = text(dataset, keyword).replace(":", "")
    return value if re.fullmatch(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?", value) else ""


@dataclass(frozen=True)
class Identity:
    patient_id: str
    issuer: str
    birth_date: dt.date | None

    @classmethod
    def read(cls, dataset: Dataset) -> Identity:
        return cls(text(dataset, "PatientID"), text(dataset, "IssuerOfPatientID"), date(dataset, "PatientBirthDate"))

    @property
    def is_placeholder(self) -> bool:
        return self.issuer != TABLE_ISSUER and PLACEHOLDER_ID.fullmatch(self.patient_id) is not None

    def agrees_with(self, other: Identity) -> bool:
        """The same ID, and no issuer or birth date that says otherwise."""
        pairs = ((self.issuer, other.issuer), (self.birth_date, other.birth_date))
        return self.patient_id == other.patient_id and all(a == b for a, b in pairs if a and b)

    @property
    def likeness(self) -> str:
        """The ID without its letter case, punctuation and leading zeros."""
        return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"[\W_]", "", self.patient_id.casefold()))

    def slip_from(self, other: Identity) -> str | None:
        """How the two differ, if a slip in typing could explain it."""
        if self.likeness != other.likeness or self.is_placeholder or other.is_placeholder:
            return None
        born, other_born = self.birth_date, other.birth_date
        differences = []
        if self.patient_id != other.patient_id:
            differences.append("the ID is written another way")
        if self.issuer and other.issuer and self.issuer != other.issuer:
            differences.append("the issuer differs")
        if born and other_born and born != other_born:
            if (born.year, born.month, born.day) == (other_born.year, other_born.day, other_born.month):
                return " and ".join([*differences, "the day and month of birth are swapped"])
            # Another birth date as well as another ID or issuer is another person.
            return None if differences else "the birth date differs"
        return " and ".join(differences) or "the issuer or the birth date is missing"


@dataclass(frozen=True)
class Study:
    """What every result copies from its source. Invalid values are blanked; IDs are never altered."""

    uid: str
    identity: Identity
    patient_name: str
    sex: str
    accession: str
    study_id: str
    study_date: dt.date | None
    study_time: str
    description: str
    referring_physician: str
    date: dt.date | None
    """The study's date or, failing that, another date of acquisition."""

    @classmethod
    def read(cls, dataset: Dataset) -> Study:
        dates = [date(dataset, key) for key in ("StudyDate", "SeriesDate", "AcquisitionDate", "AcquisitionDateTime")]
        sex = text(dataset, "PatientSex").upper()
        return cls(
            uid=text(dataset, "StudyInstanceUID"),
            identity=Identity.read(dataset),
            patient_name=text(dataset, "PatientName"),
            sex=sex if sex in ("M", "F", "O") else "",
            accession=text(dataset, "AccessionNumber"),
            study_id=text(dataset, "StudyID"),
            study_date=dates[0],
            study_time=time(dataset, "StudyTime"),
            description=text(dataset, "StudyDescription")[:64],
            referring_physician=text(dataset, "ReferringPhysicianName"),
            date=next(filter(None, dates), None) or date(dataset, "ContentDate"),
        )


def dataset_of(**elements: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in elements.items():
        setattr(dataset, keyword, value)
    return dataset
