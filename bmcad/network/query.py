"""Find a patient's earlier brain MRI in an archive, and retrieve the likely series."""

import datetime as dt
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydicom import Dataset
from pynetdicom import build_context, build_role, evt
from pynetdicom.association import Association

from bmcad.config import Archive, SeriesRule
from bmcad.dicom.classify import classify
from bmcad.dicom.files import MR_CLASSES
from bmcad.dicom.header import Identity, dataset_of, date, text
from bmcad.dicom.pixels import SYNTAXES
from bmcad.dicom.series_words import Verdict, words_of
from bmcad.errors import BmcadError
from bmcad.network.peers import PeerError, associate
from bmcad.network.receive import Receiver

FIND, MOVE, GET = (f"1.2.840.10008.5.1.4.1.2.2.{n}" for n in (1, 2, 3))
PENDING = (0xFF00, 0xFF01)
HEAD = re.compile(
    r"brain|head|neuro|skull|crani|cr.ne|cereb|c.r.b|hirn|kopf|sch.?.del|enc.[fp]h?al|stereo|gamma|hippocamp|"
    r"\b(srs|srt|wbrt|cns|iacs?|orbits?|pituitary|sella)\b"
)
ELSEWHERE = re.compile(
    r"\b(\w?spine|lumba\w*|thora\w*|knees?|shoulders?|hips?|ankles?|wrists?|abdom\w*|liver|pelvi\w*|prostate?|"
    r"breasts?|cardiac|heart)\b(?!\W*(ca|cancer|carcinoma|primary|tumou?r|mets?|metast\w*)\b)"
)
"""An organ before a word for cancer is the patient's history, and not what was imaged."""


type Claim = Callable[[str], bool]
type Responses = Iterator[tuple[Dataset, Dataset | None]]


class OutOfTimeError(BmcadError):
    """It ends the whole search, where a peer's error ends only one retrieval."""


def may_be_of_the_head(description: str) -> bool:
    words = words_of(description)
    return bool(HEAD.search(words) or not ELSEWHERE.search(words))


def _query(level: str, **keys: Any) -> Dataset:
    return dataset_of(SpecificCharacterSet="ISO_IR 192", QueryRetrieveLevel=level, **keys)


class PriorSearch:
    def __init__(self, own_title: str, archive: Archive, rules: Sequence[SeriesRule]) -> None:
        self.own_title, self.archive, self.rules = own_title, archive, rules
        self.deadline = time.monotonic() + archive.time_limit_seconds

    def fetch(self, identities: Sequence[Identity], until: dt.date, claim: Claim, receiver: Receiver) -> None:
        """Retrieve each study for which `claim` says yes, the latest first. Any failure is raised at the end."""
        if any(re.search(r"[*?\\]", identity.patient_id) for identity in identities):
            raise PeerError("the patient ID holds a wildcard, so it cannot be searched for")
        studies: list[str] | None = None
        problems = []
        while studies != []:
            with self._associate(receiver) as link:
                if studies is None:
                    studies, most = self._studies(link, identities, until), self.archive.max_studies
                    if len(studies) > most + 1:  # The exam's own study is among them.
                        problems.append(PeerError(f"there are over {most} earlier studies; raise archive.max_studies"))
                    del studies[most + 1 :]
                while studies and link.is_established:
                    try:
                        self._retrieve(link, studies.pop(0), claim)
                    except PeerError as error:
                        problems.append(error)
            if studies:
                self._seconds_left()
        if problems:
            raise problems[0]

    @contextmanager
    def _associate(self, receiver: Receiver) -> Iterator[Association]:
        by_get = self.archive.retrieve == "get"
        contexts = [build_context(FIND), build_context(GET if by_get else MOVE)]
        contexts += [build_context(sop_class, syntax) for sop_class in MR_CLASSES for syntax in SYNTAXES if by_get]
        roles = [build_role(sop_class, scp_role=True) for sop_class in MR_CLASSES if by_get]
        with associate(self.own_title, self.archive, contexts, [(evt.EVT_C_STORE, receiver.on_store)], roles) as link:
            if len({FIND, GET, MOVE} & {str(context.abstract_syntax) for context in link.accepted_contexts}) < 2:
                raise PeerError(f"the archive does not offer C-FIND and C-{self.archive.retrieve.upper()}")
            link.network_timeout = None  # Each wait for an answer has its own limit.
            yield link

    def _retrieve(self, link: Association, study_uid: str, claim: Claim) -> None:
        """Each of its series is tried, whatever became of the one before."""
        series, problems = self._series(link, study_uid), []
        for series_uid in series if series and claim(study_uid) else []:
            query = _query("SERIES", StudyInstanceUID=study_uid, SeriesInstanceUID=series_uid)
            if not link.is_established:
                raise PeerError("the archive stopped answering")
            by_get = self.archive.retrieve == "get"
            answers = link.send_c_get(query, GET) if by_get else link.send_c_move(query, self.own_title, MOVE)
            try:
                # An archive that is reading from tape says nothing meanwhile.
                list(self._answers(link, answers, patience_seconds=self.archive.time_limit_seconds))
            except PeerError as error:
                problems.append(error)
        if problems:
            raise problems[0]

    def _find(self, link: Association, query: Dataset) -> list[Dataset]:
        if not link.is_established:
            raise PeerError("the archive stopped answering")
        return list(self._answers(link, link.send_c_find(query, FIND), self.archive.timeout_seconds))

    def _studies(self, link: Association, identities: Sequence[Identity], until: dt.date) -> list[str]:
        """With those under a like identity, so that the report can say that they exist."""
        blank = dict.fromkeys(["StudyInstanceUID", "StudyDescription", "PatientBirthDate", "IssuerOfPatientID"], "")
        found = set()
        for identity in identities:
            keys = {"PatientID": identity.patient_id, "StudyDate": f"-{until:%Y%m%d}", "ModalitiesInStudy": "MR"}
            for study in self._find(link, _query("STUDY", **keys, **blank)):
                theirs, day, study_uid = Identity.read(study), date(study, "StudyDate"), text(study, "StudyInstanceUID")
                is_theirs = identity.agrees_with(theirs) or identity.slip_from(theirs)
                if (
                    is_theirs
                    and study_uid
                    and day
                    and day <= until
                    and may_be_of_the_head(text(study, "StudyDescription"))
                ):
                    found.add((day, study_uid))
        return [study_uid for _, study_uid in sorted(found, reverse=True)]

    def _series(self, link: Association, study_uid: str) -> list[str]:
        """Those that may have a role, provided that one may be a post-contrast T1."""
        query = _query("SERIES", StudyInstanceUID=study_uid, Modality="MR", SeriesInstanceUID="", SeriesDescription="")
        readings = {
            text(series, "SeriesInstanceUID"): classify(series, self.rules)
            for series in self._find(link, query)
            if text(series, "Modality") in ("MR", "") and text(series, "SeriesInstanceUID")
        }
        if not any(reading.may_be_t1 for reading in readings.values()):
            return []
        return [series_uid for series_uid, reading in readings.items() if reading.verdict is not Verdict.OTHER]

    def _answers(self, link: Association, responses: Responses, patience_seconds: float) -> Iterator[Dataset]:
        link.dimse_timeout = min(patience_seconds, self._seconds_left())
        code = None
        for status, identifier in responses:
            link.dimse_timeout, code = min(patience_seconds, self._seconds_left()), status.get("Status")
            if code in PENDING and identifier:
                yield identifier
        if code is None:
            link.abort()
            raise PeerError("the archive stopped answering")
        if code != 0:
            raise PeerError(f"the archive answered 0x{code:04X}")

    def _seconds_left(self) -> float:
        if (seconds := self.deadline - time.monotonic()) <= 0:
            raise OutOfTimeError(f"the archive took longer than {self.archive.time_limit_seconds:g} s")
        return seconds
