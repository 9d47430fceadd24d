"""The spool and its quiet timers."""

import logging
import shutil
import threading
import time
from dataclasses import dataclass, field

from pydicom import Dataset

from bmcad import limits
from bmcad.config import Node
from bmcad.dicom.header import is_own, text
from bmcad.network.receive import OUT_OF_RESOURCES, OWN_RESULT, Receiver, RefusedError
from bmcad.service.notices import Notices
from bmcad.service.routes import KEPT_CLASSES, ROUTES, SPOOLED_CLASSES
from bmcad.storage import checksums, durable, jobs, rt_objects
from bmcad.storage.states import JobState
from bmcad.storage.store import Store, opaque

log = logging.getLogger(__name__)

SECONDS_PER_DAY = 86400


@dataclass
class _Open:
    """A study whose job says that it is being received."""

    images: int
    writing: int = 0
    last_image: float = field(default_factory=time.monotonic)


class Intake:
    def __init__(self, store: Store, node: Node) -> None:
        self.store, self.node = store, node
        self.lock = threading.Lock()
        self.received = 0
        self.notices = Notices(store)
        self.receiver = Receiver(self.keep, KEPT_CLASSES, self.notices.add)
        with store.read() as transaction:
            unfinished = jobs.being_received(transaction)
            self.open = {study_uid: self._count(study_uid) for study_uid in unfinished}

    def keep(self, header: Dataset, content: bytes) -> str | None:
        """The job is committed before the image is written, so no image on disk is ever without one."""
        study_uid = text(header, "StudyInstanceUID")
        if shutil.disk_usage(self.store.folder).free - len(content) < self.node.min_free_gb * 1e9:
            raise RefusedError(OUT_OF_RESOURCES, f"under {self.node.min_free_gb:g} GB of disk is free")
        if (sop_class := text(header, "SOPClassUID")) not in SPOOLED_CLASSES:
            if sop_class not in ROUTES:
                return "its data set is of another class than its request"
            return ROUTES[sop_class](self.store, header, content)
        if is_own(header):
            return OWN_RESULT
        folder = self.store.images_folder(study_uid)
        path = folder / f"{opaque(text(header, 'SOPInstanceUID'))}.dcm"
        with self.lock:
            # Erasing a patient removes the folder and the job, even in mid-transfer.
            if study_uid not in self.open or not folder.is_dir():
                with self.store.write() as transaction:
                    job_id = jobs.reopen(transaction, study_uid, text(header, "PatientID"), JobState.RECEIVING)
                    jobs.label(transaction, job_id, text(header, "PatientName"), text(header, "AccessionNumber"))
                durable.make_folder(folder)
                self.open[study_uid] = self._count(study_uid)
                log.info("Job %d: receiving", job_id)
            study = self.open[study_uid]
            if not path.exists():
                if study.images >= limits.IMAGES_PER_STUDY:
                    raise RefusedError(OUT_OF_RESOURCES, f"the study has over {limits.IMAGES_PER_STUDY} images")
                study.images += 1
            study.writing += 1
        try:
            checksums.write_dicom(path, content)
        finally:
            with self.lock:
                study.writing -= 1
                study.last_image = time.monotonic()
                self.received += 1
        return None

    def queue_quiet_studies(self, at_once: frozenset[str] = frozenset()) -> bool:
        """Hand over the studies that have gone quiet, and those known to be whole. True if there were any."""
        with self.lock:
            limit = time.monotonic() - self.node.quiet_seconds
            quiet = [
                uid
                for uid, study in self.open.items()
                if not study.writing and (study.last_image <= limit or uid in at_once)
            ]
            if quiet:
                with self.store.write() as transaction:
                    jobs.queue(transaction, quiet)
                for study_uid in quiet:
                    del self.open[study_uid]
        return bool(quiet)

    def delete_old_images(self) -> None:
        """Comparisons, pictures and amended reports need only the exam's facts, which stay."""
        oldest_kept = time.time() - SECONDS_PER_DAY * self.node.keep_images_days
        while True:
            with self.lock, self.store.write() as transaction:
                if (job := jobs.next_with_images_before(transaction, oldest_kept)) is None:
                    return
                shutil.rmtree(self.store.images_folder(job.study_uid), ignore_errors=True)
                for name in rt_objects.forget_unused_cts(transaction, job.study_uid):
                    (self.store.study_folder(job.study_uid) / name).unlink(missing_ok=True)
                job.images_since = None
                jobs.save(transaction, job)

    def _count(self, study_uid: str) -> _Open:
        return _Open(sum(1 for _ in self.store.images_folder(study_uid).glob("*.dcm")))
