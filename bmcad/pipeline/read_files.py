"""Gather the studies in folders and zip files, as the node's receiver does for a PACS."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bmcad.dicom.files import Instance, find_files, read_instance
from bmcad.dicom.header import Study, text
from bmcad.errors import BmcadError
from bmcad.progress import Progress, counted

HEADERS_KEPT = 5000


@contextmanager
def studies_in(paths: Sequence[Path], progress: Progress) -> Iterator[Studies]:
    with tempfile.TemporaryDirectory(prefix="bmcad-") as scratch:
        studies = Studies()
        files = list(dict.fromkeys(find_files(paths, Path(scratch))))
        for path in counted(files, "Reading headers", progress):
            if instance := read_instance(path):
                studies.add(instance)
        if not studies.dates:
            raise BmcadError(
                f"no DICOM study in {', '.join(map(str, paths))}: none of its {len(files)} files is a DICOM image"
            )
        yield studies


class Studies:
    """Files by study. Past the first few thousand, headers are read again later, so that memory stays flat."""

    def __init__(self) -> None:
        self.dates: dict[str, str] = {}
        self.files: dict[str, list[Instance | Path]] = {}
        self.count = 0

    def add(self, instance: Instance) -> None:
        uid = text(instance.header, "StudyInstanceUID")
        if uid not in self.dates:
            self.dates[uid] = str(Study.read(instance.header).date)
        self.count += 1
        self.files.setdefault(uid, []).append(instance if self.count <= HEADERS_KEPT else instance.path)

    def by_date(self) -> list[str]:
        return sorted(self.dates, key=lambda uid: (self.dates[uid], uid))

    def take(self, uid: str) -> list[Instance]:
        return list(filter(None, (read_instance(one) if isinstance(one, Path) else one for one in self.files.pop(uid))))
