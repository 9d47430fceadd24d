"""The data folder: one SQLite database, and a folder of files for each study."""

import fcntl
import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy import event
from sqlalchemy.orm import Session

from bmcad.errors import BmcadError, DamagedError
from bmcad.storage import durable
from bmcad.storage.search import holds_words

DATABASE = "tracker.sqlite"
LOCK = "node.lock"
MIGRATIONS = Path(__file__).parent / "migrations"
LOCK_WAIT_SECONDS = 20
DAMAGED_DATABASE = "the tracker's database is damaged; stop the node, move the data folder away and run `bmcad restore`"

type Transaction = Session
"""Outside this package it is only handed on, to the functions here."""

DatabaseError = sqlalchemy.exc.OperationalError
"""The database is locked, full or unreadable. Its `orig` says which."""


def opaque(uid: str) -> str:
    """A file name for a UID. Text from the wire never becomes a path."""
    return hashlib.sha256(uid.encode(errors="replace")).hexdigest()[:32]


class Store:
    def __init__(self, folder: Path, *, create: bool = False) -> None:
        """With `create`, the store is made or migrated; without, it must exist and be up to date."""
        self.folder, self.database = folder, folder / DATABASE
        try:
            if create:
                durable.make_folder(folder)
                folder.chmod(0o700)
                os.close(os.open(self.database, os.O_CREAT | os.O_RDWR, 0o600))
            elif not self.database.exists():
                raise BmcadError(f"{folder} holds no tracker yet; start `bmcad serve` once, or correct node.data_dir")
            url = sqlalchemy.URL.create("sqlite", database=str(self.database))
            arguments = {"timeout": LOCK_WAIT_SECONDS, "isolation_level": None}
            self.engine = sqlalchemy.create_engine(url, connect_args=arguments, hide_parameters=True, max_overflow=-1)
            event.listen(self.engine, "connect", _configure)
            event.listen(self.engine, "handle_error", _name_damage)
            self._bring_up_to_date(create)
        except OSError as error:
            raise BmcadError(f"the data folder {folder} cannot be used: {error.strerror}; check its owner") from error
        except sqlalchemy.exc.DatabaseError as error:
            raise BmcadError(f"the tracker in {folder} cannot be opened: {error.orig}") from error

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._transaction("BEGIN") as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Takes the write lock first, so that what it reads still holds when it commits."""
        with self._transaction("BEGIN IMMEDIATE") as session:
            yield session
            session.commit()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Transaction]:
        with Session(self.engine, expire_on_commit=False) as session:
            session.connection().exec_driver_sql(begin)
            yield session

    def study_folder(self, study_uid: str) -> Path:
        name = opaque(study_uid)
        return self.folder / "studies" / name[:2] / name

    def images_folder(self, study_uid: str) -> Path:
        return self.study_folder(study_uid) / "images"

    def copy_database(self, path: Path) -> None:
        path.touch(mode=0o600)
        with closing(sqlite3.connect(self.database)) as source, closing(sqlite3.connect(path)) as target:
            source.backup(target)

    def compact(self) -> bool:
        """Rewrite the database, so that no deleted row is left in it. False if its log could not be emptied."""
        with closing(sqlite3.connect(self.database, timeout=3 * LOCK_WAIT_SECONDS, isolation_level=None)) as database:
            database.execute("VACUUM")
            is_busy, *_ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        return not is_busy

    def is_served(self) -> bool:
        """Whether a node holds the lock on this folder."""
        try:
            with (self.folder / LOCK).open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def close(self) -> None:
        self.engine.dispose()

    def _bring_up_to_date(self, migrate: bool) -> None:
        known = sorted(path.name.split("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
        with self.read() as session:
            versioned = session.scalar(
                sqlalchemy.text("SELECT count(*) FROM sqlite_master WHERE name = 'alembic_version'")
            )
            version = session.scalar(sqlalchemy.text("SELECT version_num FROM alembic_version")) if versioned else None
        if version == known[-1]:
            return
        if version and version not in known:
            raise BmcadError(f"the tracker in {self.folder} is from a newer bmcad (format {version}); upgrade bmcad")
        if not migrate:
            raise BmcadError(f"the tracker in {self.folder} is from an older bmcad; start `bmcad serve` to migrate it")
        if version:
            check_database(self.database)
            self.copy_database(self.folder / f"before-migration-{version}.sqlite")
        from alembic import command, config  # Slow to import, and seldom needed.

        settings = config.Config()
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self.write() as session:
            settings.attributes["connection"] = session.connection()
            command.upgrade(settings, "head")


def check_database(path: Path, deep: bool = False) -> None:
    """Reads every page. `deep` also compares each index with its table, and follows each key."""
    try:
        with closing(
            sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", timeout=LOCK_WAIT_SECONDS, uri=True)
        ) as database:
            (verdict,) = database.execute("PRAGMA integrity_check(1)" if deep else "PRAGMA quick_check(1)").fetchone()
            is_sound = verdict == "ok" and not (deep and database.execute("PRAGMA foreign_key_check").fetchone())
    except sqlite3.DatabaseError as error:
        if not _is_damage(error):
            raise BmcadError(f"the tracker's database cannot be read: {error}") from error
        is_sound = False
    if not is_sound:
        raise DamagedError(DAMAGED_DATABASE)


def _is_damage(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def _name_damage(context: sqlalchemy.engine.ExceptionContext) -> None:
    if _is_damage(context.original_exception):
        raise DamagedError(DAMAGED_DATABASE)


def _configure(connection: sqlite3.Connection, record: Any) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")
    connection.create_function("holds_words", 2, holds_words, deterministic=True)
