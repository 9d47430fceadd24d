"""The administrator's page of accounts."""

from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from bmcad.admin import users
from bmcad.errors import BmcadError
from bmcad.storage.states import UserRole

pages = Blueprint("accounts", __name__, url_prefix="/admin/accounts")


@pages.get("")
def accounts() -> ResponseReturnValue:
    return render_template("admin/accounts.html", users=users.list_users(g.store), roles=list(UserRole))


@pages.post("/<any(add, reset, role, remove):action>")
def change(action: str) -> ResponseReturnValue:
    name, author = request.form["name"].strip(), g.user.name
    if action != "add" and name.lower() == author:
        raise BmcadError("your own role and account are for another administrator to change")
    match action:
        case "add":
            users.add_user(g.store, name, _role(), request.form["password"], author)
            flash(f"{name} can log in, as {_role()}.")
        case "reset":
            user = users.change_user(g.store, name, author, password=request.form["password"])
            flash(f"{name} can log in with the new password, as {user.role}.")
        case "role":
            flash(f"{name} is now {users.change_user(g.store, name, author, _role()).role}.")
        case "remove":
            users.remove_user(g.store, name, author)
            flash(f"Removed {name}.")
    return redirect(url_for(".accounts"))


def _role() -> UserRole:
    return UserRole(request.form["role"]) if request.form["role"] in UserRole else abort(400)
