"""How a typed search finds a patient, and how a long list is cut into pages."""

import unicodedata
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, and_, func, literal, select
from sqlalchemy.orm import InstrumentedAttribute

from bmcad.storage.tables import PatientRow

PAGE_ROWS = 50
MOST_WORDS = 6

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


def folded(text: str) -> str:
    """Without case or accents, so that 'muller' finds MÜLLER. The database knows it under the same name."""
    if text.isascii():
        return text.lower()
    return "".join(one for one in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(one))


def has_words(search: str, first: Text, *others: Text) -> ColumnElement[bool]:
    """Each word stands somewhere in the columns, in any order: DICOM puts the family name first."""
    joined: ColumnElement[str] = first.expression
    for column in others:
        joined = joined + " " + column
    words = folded(search).replace("^", " ").replace(",", " ").split()[:MOST_WORDS]
    return and_(literal(bool(words)), *(func.instr(func.folded(joined), word) > 0 for word in words))


def patients_found(search: str) -> Select[int]:
    """By name or ID. A record that was joined to another finds that one."""
    holder = func.coalesce(PatientRow.joined_to, PatientRow.id)
    return select(holder).where(has_words(search, PatientRow.name, PatientRow.external_id))
