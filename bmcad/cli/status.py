"""The node's state, as text."""

from typing import Any

from bmcad.cli.common import table
from bmcad.reporting.words import number_of, when

type Rows = list[dict[str, Any]]


def show_status(status: dict[str, Any]) -> None:
    state = f"running, on {status['device'] or 'no device yet'}" if status["running"] else "NOT running"
    print(f"bmcad {status['version']} is {state}; {status['disk_free_gb']} GB free")
    for problem in filter(None, (status["disk_problem"], status["database_problem"], status["device_problem"])):
        print(f"WARNING: {problem}")
    print("Studies:", ", ".join(f"{count} {state}" for state, count in status["queue"].items()))
    if status["held_reports"]:
        print(f"Held for release: {number_of(status['held_reports'], 'report')}")
    if status["commitments_unanswered"]:
        print(f"Requests for storage commitment still to answer: {status['commitments_unanswered']}")
    for problem in status["report_problems"]:
        print(f"A patient's reports cannot be written: {problem}")
    show_jobs(status["problems"])
    _show_destinations(status["destinations"])
    if status["latest_turned_away"]:
        print("\nTurned away:", ", ".join(f"{count} {outcome}" for outcome, count in status["turned_away"].items()))
        show_turned_away(status["latest_turned_away"])


def show_jobs(jobs: Rows) -> None:
    _show({"Job": "job", "State": "state", "Study": "study_uid", "Reason": "reason"}, jobs)


def show_turned_away(rows: Rows) -> None:
    columns = {"Last": "last_at", "Outcome": "outcome", "Count": "count", "What": "what", "From": "caller"}
    _show(columns | {"Study": "study_uid", "Reason": "reason"}, rows)


def _show_destinations(destinations: Rows) -> None:
    if not destinations:
        print("\nNo destination is set, so results are kept and not sent.")
    columns = {"Destination": "name", "Pending": "pending", "Uncommitted": "uncommitted", "Given up": "given_up"}
    _show(columns | {"Last sent": "last_sent_at", "Problem": "error"}, destinations)
    stuck = [delivery | {"name": one["name"]} for one in destinations for delivery in one["stuck"]]
    _show({"Delivery": "delivery", "To": "name", "Object": "kind", "Study": "study_uid", "Problem": "error"}, stuck)


def _show(keys_by_title: dict[str, str], rows: Rows) -> None:
    if rows:
        print()
        keys = keys_by_title.values()
        table(
            list(keys_by_title), ([when(row[key]) if key.endswith("_at") else row[key] for key in keys] for row in rows)
        )
