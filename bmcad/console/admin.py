"""The administrator's pages on the node and its queue."""

from dataclasses import asdict

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from bmcad.admin import queue
from bmcad.admin.status import node_status
from bmcad.console import arguments
from bmcad.errors import BmcadError
from bmcad.network.send import ping
from bmcad.progress import Update
from bmcad.storage import turnaround, turned_away, unfinished

pages = Blueprint("admin", __name__, url_prefix="/admin")
DAYS_SHOWN = 14


@pages.get("")
def overview() -> ResponseReturnValue:
    with g.store.read() as transaction:
        days = turnaround.last_days(transaction, DAYS_SHOWN)
    return render_template("admin/overview.html", status=node_status(g.store, g.config), days=days, update=_update())


@pages.get("/studies")
def studies() -> ResponseReturnValue:
    with g.store.read() as transaction:
        page = unfinished.page(transaction, arguments.words("state"), arguments.page_number())
    return render_template("admin/studies.html", page=page, update=_update())


@pages.get("/turned-away")
def not_taken() -> ResponseReturnValue:
    with g.store.read() as transaction:
        page = turned_away.page(transaction, arguments.words("q"), arguments.page_number())
    return render_template("admin/turned_away.html", page=page)


@pages.get("/update")
def update() -> ResponseReturnValue:
    return asdict(found) if (found := _update()) else {}


def _update() -> Update | None:
    """`retried` is a job's number, or else stands for sending."""
    if job_id := request.args.get("retried", type=arguments.key):
        return queue.study_update(g.store, job_id)
    return queue.sending_update(g.store, g.config) if "retried" in request.args else None


@pages.post("/echo")
def echo() -> ResponseReturnValue:
    name = request.form["name"]
    destination = next((one for one in g.config.destinations if one.name == name), None)
    if destination is None:
        raise BmcadError(f"the config has no destination {name!r} any more; it was renamed or removed")
    try:
        ping(g.config.node.ae_title, destination)
        flash(f"{name} answers.")
    except BmcadError as error:
        flash(f"{name}: {error}.", "problem")
    return redirect(url_for(".overview"))


@pages.post("/retry")
def retry() -> ResponseReturnValue:
    if job := request.form.get("job"):
        queue.retry_study(g.store, job, g.user.name)
        return redirect(url_for(".studies", retried=job, state=request.form.get("state") or None))
    queue.retry_sending(g.store)
    return redirect(url_for(".overview", retried="sending"))


@pages.post("/give-up")
def give_up() -> ResponseReturnValue:
    number = request.form.get("delivery", 0, type=arguments.key)
    queue.give_up(g.store, [number], None, g.user.name)
    flash(f"Delivery {number} is given up.")
    return redirect(url_for(".overview"))
