"""How a typed search finds a patient, and how a long list is cut into pages."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from sqlalchemy import Boolean, ColumnElement, Select, func, select
from sqlalchemy.orm import InstrumentedAttribute

from bmcad.storage.tables import PatientRow

PAGE_ROWS = 50
ACCENTS = re.compile("[\u0300-\u036f]")

type Text = InstrumentedAttribute[str]


@dataclass(frozen=True)
class Page[Row]:
    rows: list[Row]
    number: int
    """Counted from 1."""
    has_more: bool

    @classmethod
    def of(cls, rows: list[Row], number: int) -> Page[Row]:
        """From the rows of a query that `on_page` has cut."""
        return cls(rows[:PAGE_ROWS], number, len(rows) > PAGE_ROWS)


def on_page[*Columns](query: Select[*Columns], number: int) -> Select[*Columns]:
    """With one row over, which tells whether there are more."""
    return query.offset((number - 1) * PAGE_ROWS).limit(PAGE_ROWS + 1)


def holds_words(text: str, search: str) -> bool:
    """Each word of the search stands somewhere in the text, in any order: DICOM puts the family name first.

    The database knows this function under the same name.
    """
    words, plain = _words(search), _folded(text)
    return bool(words) and all(map(plain.__contains__, words))


def has_words(search: str, first: Text, *others: Text) -> ColumnElement[bool]:
    joined: ColumnElement[str] = first.expression
    for column in others:
        joined = joined + " " + column
    return func.holds_words(joined, search, type_=Boolean)


@lru_cache(maxsize=16)
def _words(search: str) -> list[str]:
    return _folded(search).replace("^", " ").replace(",", " ").split()


def _folded(text: str) -> str:
    """Without case or accents, so that 'muller' finds MÜLLER."""
    return text.lower() if text.isascii() else ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))


def patients_found(search: str) -> Select[int]:
    """By name or ID. A record that was joined to another finds that one."""
    holder = func.coalesce(PatientRow.joined_to, PatientRow.id)
    return select(holder).where(has_words(search, PatientRow.name, PatientRow.external_id))
