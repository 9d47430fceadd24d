"""What a running node knows of itself, for `status` to read. They are files, since the database may be the trouble."""

from enum import StrEnum

from bmcad.storage import durable
from bmcad.storage.store import Store


class Topic(StrEnum):
    DEVICE = "device"
    DEVICE_PROBLEM = "device-problem"
    DATABASE_PROBLEM = "database-problem"


def read(store: Store, topic: Topic) -> str | None:
    try:
        return (store.folder / f"{topic}.txt").read_text()
    except FileNotFoundError:
        return None


def write(store: Store, topic: Topic, words: str | None) -> None:
    path = store.folder / f"{topic}.txt"
    if words is None:
        path.unlink(missing_ok=True)
    elif words != read(store, topic):
        durable.write_file(path, words.encode())
