"""Whether a patient's reports have arrived."""

from collections.abc import Sequence
from dataclasses import dataclass

from bmcad.progress import Update
from bmcad.reporting.words import when
from bmcad.storage.reports import IssuedReport, Sending
from bmcad.storage.states import DeliveryState


@dataclass(frozen=True)
class Version:
    report: IssuedReport
    number: int | None
    """As its objects give it. None if another took its place before it left."""
    arrival: list[Update]


def versions(reports: Sequence[IssuedReport]) -> list[Version]:
    """Of reports in the order issued; the latest first."""
    latest = {report.exam_id: report for report in reports}
    sent: dict[int, int] = {}
    listed = []
    for report in reports:
        number = sent.get(report.exam_id, 0) + 1
        if report.has_left:
            sent[report.exam_id] = number
        if report.sendings or report is latest[report.exam_id]:
            listed.append(Version(report, number, arrival_of(report)))
        else:
            listed.append(Version(report, None, [Update("replaced before it was sent", "done")]))
    return listed[::-1]


def arrival_of(report: IssuedReport) -> list[Update]:
    """For each destination."""
    by_destination: dict[str, list[Sending]] = {}
    for sending in report.sendings:
        by_destination.setdefault(sending.destination, []).append(sending)
    return [_at(name, sendings) for name, sendings in by_destination.items()] or [Update("kept here, not sent", "done")]


def after_sending(reports: Sequence[IssuedReport], newer_than: int, is_due: bool, problem: str | None) -> Update:
    """What became of a draft that was sent, or of reports that were released, when `newer_than` was the last."""
    if is_due:
        if problem:
            return Update(f"The reports could not be written: {problem}.", "problem")
        return Update("The reports are being written.", "busy")
    new = [report for report in reports if report.id > newer_than]
    if not new:
        return Update("No report changes, so nothing is sent.", "done")
    # An amendment waits behind any object of its exam that cannot be delivered.
    waiting = [one for one in reports if DeliveryState.PENDING in one.states and one.id <= newer_than]
    ahead = [one for one in waiting if one.exam_id in {report.exam_id for report in new}]
    states = {update.state for report in (*new, *ahead) for update in arrival_of(report)}
    lines = (
        f"The report of {report.result['study_date']}: {'; '.join(one.words for one in arrival_of(report))}."
        for report in (*new, *ahead)
    )
    return Update(" ".join(lines), "problem" if "problem" in states else "busy" if "busy" in states else "done")


def _at(destination: str, sendings: list[Sending]) -> Update:
    states, error = {one.state for one in sendings}, next((one.error for one in sendings if one.error), None)
    if DeliveryState.HELD in states:
        return Update(f"held for release, and not yet at {destination}", "done")
    if DeliveryState.GIVEN_UP in states:
        given_up = ", ".join(one.kind for one in sendings if one.state == DeliveryState.GIVEN_UP)
        return Update(f"{given_up} not delivered to {destination}, and given up", "problem")
    if DeliveryState.PENDING in states:
        if error:
            return Update(f"not delivered to {destination}, and still being tried ({error})", "problem")
        return Update(f"on the way to {destination}", "busy")
    uncommitted = ", which has yet to commit to it" if DeliveryState.UNCOMMITTED in states else ""
    return Update(f"stored at {destination} on {when(max(one.sent_at or 0 for one in sendings))}{uncommitted}", "done")
