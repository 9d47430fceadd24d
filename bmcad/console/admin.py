"""The administrator's page."""

from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from bmcad.admin import queue
from bmcad.admin.status import node_status
from bmcad.errors import BmcadError
from bmcad.network.send import ping

pages = Blueprint("admin", __name__, url_prefix="/admin")


@pages.get("")
def overview() -> ResponseReturnValue:
    return render_template("admin.html", status=node_status(g.store, g.config))


@pages.post("/echo")
def echo() -> ResponseReturnValue:
    destination = next((one for one in g.config.destinations if one.name == request.form["name"]), None) or abort(404)
    try:
        ping(g.config.node.ae_title, destination)
        flash(f"{destination.name} answers.")
    except BmcadError as error:
        flash(f"{destination.name}: {error}.", "problem")
    return redirect(url_for(".overview"))


@pages.post("/retry")
def retry() -> ResponseReturnValue:
    if job := request.form.get("job"):
        queue.retry_study(g.store, job)
    else:
        queue.retry_sending(g.store)
    flash("Queued.")
    return redirect(url_for(".overview"))


@pages.post("/give-up")
def give_up() -> ResponseReturnValue:
    number = request.form.get("delivery", 0, type=int)
    queue.give_up(g.store, [number] if 0 < number < 10**17 else [], None, g.user.name)
    flash(f"Delivery {number} is given up.")
    return redirect(url_for(".overview"))
