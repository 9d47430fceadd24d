"""Copy the data folder, and fill one from a copy."""

import shutil
from contextlib import suppress
from pathlib import Path

from bmcad.errors import BmcadError, DamagedError
from bmcad.storage import checksums, durable
from bmcad.storage.store import DATABASE, Store, check_database

BACKUP_MARK = "bmcad-backup"


def _empty_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BmcadError(f"{folder} is not an empty folder; choose another, or move what is in it away")
    durable.make_folder(folder)
    folder.chmod(0o700)


def _copy_studies(source: Path, target: Path) -> list[Path]:
    """Returns the files that were damaged. They are copied too."""
    damaged = []
    for path in (source / "studies").rglob("*"):
        copy = target / path.relative_to(source)
        # A running node deletes images and leftovers meanwhile.
        with suppress(FileNotFoundError):
            if path.is_file() and path.suffix != ".part" and not copy.exists():
                content = path.read_bytes()
                durable.make_folder(copy.parent)
                durable.write_file(copy, content)
                shutil.copystat(path, copy)
                if not checksums.holds_its_checksum(path.suffix, content):
                    damaged.append(path)
    return damaged


def backup(store: Store, target: Path) -> None:
    """Safe while the node runs: files are copied before and after the database, so none that it names is missed."""
    if target.resolve().is_relative_to(store.folder.resolve()):
        raise BmcadError("a backup must lie outside the data folder")
    check_database(store.database)
    _empty_folder(target)
    damaged = _copy_studies(store.folder, target)
    store.copy_database(target / DATABASE)
    check_database(target / DATABASE, deep=True)
    damaged += _copy_studies(store.folder, target)
    durable.write_file(target / BACKUP_MARK, b"This backup is complete.\n")
    if damaged:
        raise DamagedError(
            f"the backup in {target} is complete, but {len(damaged)} of its files were damaged already; "
            "keep the backup before it, and run `bmcad check --deep`"
        )


def restore(source: Path, folder: Path) -> None:
    if not (source / BACKUP_MARK).exists():
        raise BmcadError(f"{source} is not a complete bmcad backup")
    _empty_folder(folder)
    restoring = folder / "restoring.sqlite"
    durable.write_file(restoring, (source / DATABASE).read_bytes())
    try:
        check_database(restoring, deep=True)
    except DamagedError as error:
        for path in folder.iterdir():
            path.unlink()
        raise DamagedError(f"the database in {source} is damaged; restore an earlier backup") from error
    _copy_studies(source, folder)
    restoring.replace(folder / DATABASE)
    durable.sync_folder(folder)
