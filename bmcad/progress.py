"""How long work tells its caller where it has got to."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Literal

type Progress = Callable[[str, int, int], None]
"""Called with the stage, the amount done and the total."""


@dataclass(frozen=True)
class Update:
    """How work stands that a person has left to the node."""

    words: str
    state: Literal["busy", "done", "problem"]


def silent(stage: str, done: int, total: int) -> None:
    pass


def counted[T](items: Collection[T], stage: str, progress: Progress) -> Iterator[T]:
    for done, item in enumerate(items):
        progress(stage, done, len(items))
        yield item
    progress(stage, len(items), len(items))
