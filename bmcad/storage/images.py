"""The stored pixels behind a patient's findings."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from bmcad.imaging.volume import Volume
from bmcad.storage.encoding import ExamFacts, Head, from_json, unpack_volume
from bmcad.storage.store import Store
from bmcad.storage.tables import Detection, Exam


@lru_cache(maxsize=16)
def _read(path: Path) -> Head:
    return Head.unpack(path.read_bytes())


def load_head(store: Store, exam: Exam) -> Head:
    """A head file is never rewritten under its name, so the latest few are kept in memory."""
    return _read(store.study_folder(exam.study_uid) / from_json(ExamFacts, exam.facts).head_file)


def load_level_sets(session: Session, outline_keys: Iterable[int]) -> dict[int, Volume]:
    rows = session.execute(select(Detection.id, Detection.level_set).where(Detection.id.in_(list(outline_keys))))
    return {key: unpack_volume(content) for key, content in rows}
