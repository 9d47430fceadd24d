"""Find a patient's earlier brain MRI in an archive, and retrieve the likely series."""

import datetime as dt
import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydicom import Dataset
from pynetdicom import build_context, build_role, evt
from pynetdicom.association import Association

from bmcad.config import Archive, SeriesRule
from bmcad.dicom.classify import classify
from bmcad.dicom.files import MR_CLASSES
from bmcad.dicom.header import Identity, dataset_of, date, text
from bmcad.dicom.pixels import SYNTAXES
from bmcad.dicom.series_words import Verdict
from bmcad.network.peers import PeerError, associate
from bmcad.network.receive import Keep, store_handler

FIND, MOVE, GET = (f"1.2.840.10008.5.1.4.1.2.2.{n}" for n in (1, 2, 3))
PENDING = (0xFF00, 0xFF01)
HEAD = re.compile("brain|head|neuro|skull|crani|cereb|hirn|kopf|sch.?.del|enc.phal|stereo|gamma", re.IGNORECASE)
ELSEWHERE = re.compile(
    "spine|lumb|thora|knee|shoulder|hip|ankle|wrist|abdom|liver|pelvi|prostat|breast|cardi|heart", re.IGNORECASE
)


def _query(level: str, **keys: Any) -> Dataset:
    return dataset_of(SpecificCharacterSet="ISO_IR 192", QueryRetrieveLevel=level, **keys)


class PriorSearch:
    def __init__(self, own_title: str, archive: Archive, rules: Sequence[SeriesRule]) -> None:
        self.own_title, self.archive, self.rules = own_title, archive, rules
        self.deadline = time.monotonic() + archive.time_limit_seconds

    def fetch(self, identity: Identity, until: dt.date, claim: Callable[[str], bool], keep: Keep) -> None:
        """Retrieve each study for which `claim` says yes, the latest first. Raises where any could not be had."""
        if re.search(r"[*?\\]", identity.patient_id):
            raise PeerError("the patient ID holds a wildcard, so it cannot be searched for")
        by_get = self.archive.retrieve == "get"
        contexts = [build_context(FIND), build_context(GET if by_get else MOVE)]
        contexts += [build_context(sop_class, syntax) for sop_class in MR_CLASSES for syntax in SYNTAXES if by_get]
        roles = [build_role(sop_class, scp_role=True) for sop_class in MR_CLASSES if by_get]
        handlers = [(evt.EVT_C_STORE, store_handler(keep, MR_CLASSES))]
        with associate(self.own_title, self.archive, contexts, handlers, roles) as link:
            if len({FIND, GET, MOVE} & {str(context.abstract_syntax) for context in link.accepted_contexts}) < 2:
                raise PeerError(f"the archive does not offer C-FIND and C-{self.archive.retrieve.upper()}")
            for study_uid in self._studies(link, identity, until):
                series = self._series(link, study_uid)
                for series_uid in series if series and claim(study_uid) else []:
                    query = _query("SERIES", StudyInstanceUID=study_uid, SeriesInstanceUID=series_uid)
                    answers = link.send_c_get(query, GET) if by_get else link.send_c_move(query, self.own_title, MOVE)
                    list(self._answers(answers))

    def _studies(self, link: Association, identity: Identity, until: dt.date) -> list[str]:
        blank = dict.fromkeys(["StudyInstanceUID", "StudyDescription", "PatientBirthDate", "IssuerOfPatientID"], "")
        query = _query(
            "STUDY", PatientID=identity.patient_id, StudyDate=f"-{until:%Y%m%d}", ModalitiesInStudy="MR", **blank
        )
        found = [
            (day, text(study, "StudyInstanceUID"))
            for study in self._answers(link.send_c_find(query, FIND))
            if identity.agrees_with(Identity.read(study)) and (day := date(study, "StudyDate")) and day <= until
            if HEAD.search(words := text(study, "StudyDescription")) or not ELSEWHERE.search(words)
        ]
        return [study_uid for _, study_uid in sorted(found, reverse=True)[: self.archive.max_studies + 1]]

    def _series(self, link: Association, study_uid: str) -> list[str]:
        """Those that may have a role, provided that one may be a post-contrast T1."""
        query = _query("SERIES", StudyInstanceUID=study_uid, Modality="MR", SeriesInstanceUID="", SeriesDescription="")
        readings = {
            text(series, "SeriesInstanceUID"): classify(series, self.rules)
            for series in self._answers(link.send_c_find(query, FIND))
            if text(series, "Modality") in ("MR", "")
        }
        if not any(reading.may_be_t1 for reading in readings.values()):
            return []
        return [series_uid for series_uid, reading in readings.items() if reading.verdict is not Verdict.OTHER]

    def _answers(self, responses: Iterator[tuple[Dataset, Dataset | None]]) -> Iterator[Dataset]:
        for status, identifier in responses:
            code = status.get("Status")
            if time.monotonic() > self.deadline:
                raise PeerError(f"the archive took longer than {self.archive.time_limit_seconds:g} s")
            if code not in (0, *PENDING):
                raise PeerError(
                    "the archive stopped answering" if code is None else f"the archive answered 0x{code:04X}"
                )
            if code in PENDING and identifier:
                yield identifier
