"""Gather the studies in folders and zip files, as the node's receiver does for a PACS."""

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bmcad.dicom.files import Instance, find_files, read_instance
from bmcad.dicom.header import Study, is_own, text
from bmcad.errors import BmcadError
from bmcad.progress import Progress, counted

HEADERS_KEPT = 2000
"""Any more are read again when their turn comes, so that memory stays flat."""


@dataclass
class StudyFiles:
    study: Study
    files: list[Instance | str] = field(default_factory=list)
    digest: int = 0
    """Of its objects' UIDs and sizes, in any order. bmcad's own results do not change it."""

    def add(self, instance: Instance, keep_header: bool) -> None:
        self.files.append(instance if keep_header else str(instance.path))
        if not is_own(instance.header):
            name = f"{text(instance.header, 'SOPInstanceUID')} {instance.path.stat().st_size}"
            self.digest += int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest())

    def take(self) -> list[Instance]:
        files, self.files = self.files, []
        return list(filter(None, (read_instance(Path(one)) if isinstance(one, str) else one for one in files)))


@contextmanager
def studies_in(paths: Sequence[Path], progress: Progress, leave_out: Path | None = None) -> Iterator[list[StudyFiles]]:
    """By date. `leave_out` is a folder of results that may lie among them."""
    with tempfile.TemporaryDirectory(prefix="bmcad-") as scratch:
        studies: dict[str, StudyFiles] = {}
        files = list(dict.fromkeys(map(str, find_files(paths, Path(scratch), leave_out))))
        for count, path in enumerate(counted(files, "Reading headers", progress) if files else ()):
            if instance := read_instance(Path(path)):
                uid = text(instance.header, "StudyInstanceUID")
                if uid not in studies:
                    studies[uid] = StudyFiles(Study.read(instance.header))
                studies[uid].add(instance, keep_header=count < HEADERS_KEPT)
        if paths and not studies:
            advice = "; for NIfTI, give a table" if any(".nii" in name[-7:] for name in files) else ""
            where = ", ".join(map(str, paths))
            raise BmcadError(f"no DICOM study in {where}: none of its {len(files)} files is a DICOM image{advice}")
        yield sorted(studies.values(), key=lambda one: (str(one.study.date), one.study.uid))
