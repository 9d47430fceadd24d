"""Stored decisions, made into what the derivation needs.

A decision names a lesion by one of its detections, which stays put however tracks are later joined or renumbered.
"""

import datetime as dt
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any

from bmcad.rano.model import ClinicalState, Knowledge, Steroids, Therapy, Treatment
from bmcad.storage.tables import Decision


class Kind(StrEnum):
    REJECT = "reject"
    CONFIRM = "confirm"
    LINK = "link"
    UNLINK = "unlink"
    ADD = "add"
    TARGETS = "targets"
    BASELINE = "baseline"
    PROGRESSION = "progression"
    TREATMENT = "treatment"
    STEROIDS = "steroids"
    CLINICAL = "clinical"
    METASTASES = "metastases"
    UNDO = "undo"


class Decided:
    def __init__(self, rows: Iterable[Decision], drafts: bool) -> None:
        self.rows: list[Decision] = []
        undone = set()
        for row in sorted(rows, key=lambda row: -row.id):
            if (drafts or row.sent_at is not None) and row.id not in undone:
                self.rows.insert(0, row)
                if row.kind == Kind.UNDO:
                    undone.add(row.details["decision"])

    def of(self, kind: Kind) -> list[dict[str, Any]]:
        return [row.details for row in self.rows if row.kind == kind]

    def outline_keys(self, kind: Kind) -> set[int]:
        return {key for details in self.of(kind) for key in details["detections"]}

    def named(self) -> set[int]:
        """The detections that any decision is about."""
        return {key for row in self.rows for key in row.details.get("detections", ())}

    def links(self, track_of: Mapping[int, int]) -> dict[int, int]:
        """For each track that a reader joined to another, the one that names them both."""
        same_as: dict[int, int] = {}
        for details in self.of(Kind.LINK):
            tracks = {track_of[key] for key in details["detections"] if key in track_of}
            names = {same_as.get(track, track) for track in tracks}
            same_as |= {track: min(names) for track in (*tracks, *same_as) if same_as.get(track, track) in names}
        return same_as

    def rejected(self, track_of: Mapping[int, int]) -> set[int]:
        """The tracks on which the last word was a rejection."""
        verdicts = {
            track_of[key]: row.kind
            for row in self.rows
            if row.kind in (Kind.REJECT, Kind.CONFIRM)
            for key in row.details["detections"]
            if key in track_of
        }
        return {track for track, kind in verdicts.items() if kind == Kind.REJECT}

    def knowledge(self, number_of: Mapping[int, int]) -> Knowledge:
        """`number_of` gives the lesion that each detection belongs to."""

        def numbers(keys: Iterable[int]) -> tuple[int, ...]:
            return tuple(dict.fromkeys(number_of[key] for key in keys if key in number_of))

        def by_exam(kind: Kind, read: Callable[[dict[str, Any]], Any]) -> dict[int, Any]:
            return {details["exam"]: read(details) for details in self.of(kind)}

        return Knowledge(
            confirmed_lesions=frozenset(numbers(self.outline_keys(Kind.CONFIRM) | self.outline_keys(Kind.ADD))),
            confirmed_progression=frozenset(by_exam(Kind.PROGRESSION, dict)),
            baselines=frozenset(by_exam(Kind.BASELINE, dict)),
            targets=by_exam(Kind.TARGETS, lambda details: numbers(details["detections"])),
            steroids=by_exam(Kind.STEROIDS, lambda details: Steroids(details["value"])),
            clinical=by_exam(Kind.CLINICAL, lambda details: ClinicalState(details["value"])),
            treatments=tuple(
                Treatment(
                    Therapy(details["value"]), dt.date.fromisoformat(details["date"]), lesion, _date(details["until"])
                )
                for details in self.of(Kind.TREATMENT)
                for lesion in (numbers(details["detections"]) if details["detections"] else [None])
            ),
            metastases=bool(self.of(Kind.METASTASES)),
        )


def entered(knowledge: Knowledge, exam_id: int, date: dt.date | None) -> Sequence[str]:
    """What people entered that bears on one exam, in words."""
    lines = [
        f"{one.therapy}{f' of lesion {one.lesion}' if one.lesion else ''} on {one.date}"
        for one in knowledge.treatments
        if date and one.date < date
    ]
    for name, values in (("steroids", knowledge.steroids), ("clinical state", knowledge.clinical)):
        if exam_id in values:
            lines.append(f"{name} {values[exam_id].replace('-', ' ')}")
    return lines


def _date(text: str | None) -> dt.date | None:
    return dt.date.fromisoformat(text) if text else None
