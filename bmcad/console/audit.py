"""The audit trail's page. No route changes the trail."""

from flask import Blueprint, Response, g, render_template
from flask.typing import ResponseReturnValue

from bmcad.admin.audit_export import export_audit
from bmcad.console import arguments
from bmcad.storage import audit

pages = Blueprint("audit", __name__, url_prefix="/admin")


@pages.get("/audit")
def trail() -> ResponseReturnValue:
    with g.store.read() as transaction:
        page = audit.page(transaction, _filters(), arguments.page_number())
    return render_template("admin/audit.html", page=page, actions=list(audit.Action))


@pages.get("/audit.csv")
def export() -> ResponseReturnValue:
    lines = export_audit(g.store, _filters(), g.user.name)
    return Response(lines, mimetype="text/csv", headers={"Content-Disposition": "attachment; filename=audit.csv"})


def _filters() -> audit.Filters:
    actor, action, patient = map(arguments.words, ("user", "action", "patient"))
    return audit.Filters(actor, action, patient, arguments.date("since"), arguments.date("until"))
