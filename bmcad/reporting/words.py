"""Grammar for messages."""

import time

SECONDS_IN = {"days": 86400, "h": 3600, "min": 60}


def number_of(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def dosage(dose_gy: float | None, fractions: int | None) -> str:
    """Such as '20 Gy in 1 fraction'; empty where neither is known."""
    parts = [dose_gy and f"{dose_gy:g} Gy", fractions and number_of(fractions, "fraction")]
    return " in ".join(str(part) for part in parts if part)


def when(seconds: float | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds)) if seconds else ""


def person(name: str) -> str:
    """From DICOM's form, with its parts in the same order."""
    return " ".join(name.partition("=")[0].replace("^", " ").split()) or "No name"


def sentence(words: object) -> str:
    return f"{str(words)[:1].upper()}{str(words)[1:]}."


def duration(seconds: float | None) -> str:
    """In the largest unit of which there are at least two."""
    if seconds is None:
        return ""
    unit, length = next((one for one in SECONDS_IN.items() if seconds >= 2 * one[1]), ("s", 1))
    return f"{seconds / length:.0f} {unit}"
