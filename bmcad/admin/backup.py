"""Copy the data folder, and fill one from a copy."""

import shutil
from contextlib import suppress
from pathlib import Path

from bmcad.errors import BmcadError
from bmcad.storage import durable
from bmcad.storage.store import DATABASE, Store

BACKUP_MARK = "bmcad-backup"


def _empty_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BmcadError(f"{folder} is not an empty folder; choose another, or move what is in it away")
    durable.make_folder(folder)
    folder.chmod(0o700)


def _copy_studies(source: Path, target: Path) -> None:
    for path in (source / "studies").rglob("*"):
        copy = target / path.relative_to(source)
        # A running node deletes images and leftovers meanwhile.
        with suppress(FileNotFoundError):
            if path.is_file() and path.suffix != ".part" and not copy.exists():
                durable.make_folder(copy.parent)
                durable.write_file(copy, path.read_bytes())
                shutil.copystat(path, copy)


def backup(store: Store, target: Path) -> None:
    """Safe while the node runs: files are copied before and after the database, so none that it names is missed."""
    if target.resolve().is_relative_to(store.folder.resolve()):
        raise BmcadError("a backup must lie outside the data folder")
    _empty_folder(target)
    _copy_studies(store.folder, target)
    store.copy_database(target / DATABASE)
    _copy_studies(store.folder, target)
    durable.write_file(target / BACKUP_MARK, b"This backup is complete.\n")


def restore(source: Path, folder: Path) -> None:
    if not (source / BACKUP_MARK).exists():
        raise BmcadError(f"{source} is not a complete bmcad backup")
    _empty_folder(folder)
    _copy_studies(source, folder)
    durable.write_file(folder / DATABASE, (source / DATABASE).read_bytes())
