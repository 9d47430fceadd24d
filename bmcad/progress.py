"""How long work tells its caller where it has got to."""

from collections.abc import Callable, Collection, Iterator

type Progress = Callable[[str, int, int], None]
"""Called with the stage, the amount done and the total."""


def silent(stage: str, done: int, total: int) -> None:
    pass


def counted[T](items: Collection[T], stage: str, progress: Progress) -> Iterator[T]:
    for done, item in enumerate(items):
        progress(stage, done, len(items))
        yield item
    progress(stage, len(items), len(items))
