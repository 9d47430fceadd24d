"""A scan that someone has labelled."""

import datetime as dt
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bmcad.errors import BmcadError
from bmcad.imaging.volume import Volume


@dataclass(frozen=True)
class LabelledScan:
    name: str
    patient: str
    read: Callable[[], tuple[Volume, Volume]]
    """The image, and on its grid the labels 0, LESION and UNSURE."""
    structures: tuple[tuple[str, str | None], ...] = ()
    """Where its labels have names: each, with the reason why it is left out, or None if it is a lesion."""
    date: dt.date | None = None


@contextmanager
def in_case(name: str) -> Iterator[None]:
    """Any fault of the input names its case."""
    try:
        yield
    except BmcadError as error:
        raise BmcadError(f"case {name}: {error}") from error
