"""Grammar for messages."""


def number_of(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def dosage(dose_gy: float | None, fractions: int | None) -> str:
    """Such as '20 Gy in 1 fraction'; empty where neither is known."""
    parts = [dose_gy and f"{dose_gy:g} Gy", fractions and number_of(fractions, "fraction")]
    return " in ".join(str(part) for part in parts if part)
