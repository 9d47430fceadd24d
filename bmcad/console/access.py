"""Who may do what: every route but the login needs a user, and every form a token."""

import hmac
import logging
import secrets
import threading
import time
from collections import deque

from flask import Blueprint, abort, current_app, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from bmcad.admin import users
from bmcad.console.arguments import own_path, this_page, wants_json
from bmcad.errors import BmcadError
from bmcad.storage.states import UserRole

log = logging.getLogger(__name__)
pages = Blueprint("access", __name__)

FAILURES_PER_NAME = 5
FAILURES_PER_ADDRESS = 30
WINDOW_SECONDS = 300
LONGEST_NAME = 64
TOO_MANY = "Too many attempts. Try again in five minutes."
WHY = {
    "needed": "Log in to open that page.",
    "ended": "Your session has ended. Log in to go back to that page.",
    "undone": "Your session had ended, so that was not done. Log in to go back to that page.",
    "changed": "Your password is changed. Log in with the new one.",
}


class Attempts:
    """Recent logins that have not succeeded. Each counts from when it starts, so guessing in parallel gains nothing."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.recent: deque[tuple[float, str, str]] = deque()

    def allow(self, name: str, address: str) -> bool:
        with self.lock:
            while self.recent and self.recent[0][0] < time.monotonic() - WINDOW_SECONDS:
                self.recent.popleft()
            names, addresses = [one[1] for one in self.recent], [one[2] for one in self.recent]
            if names.count(name) >= FAILURES_PER_NAME or addresses.count(address) >= FAILURES_PER_ADDRESS:
                return False
            self.recent.append((time.monotonic(), name, address))
            return True

    def forgive(self, name: str) -> None:
        with self.lock:
            self.recent = deque(one for one in self.recent if one[1] != name)


@pages.before_app_request
def guard() -> ResponseReturnValue | None:
    if request.endpoint == "static":
        return None
    g.user = users.user_of(g.store, session["login"]) if "login" in session else None
    if g.user is None and request.endpoint != "access.login":
        return _ask_to_log_in()
    session.setdefault("csrf", secrets.token_urlsafe())
    if request.method == "POST" and request.endpoint != "access.login" and not _has_its_token():
        abort(400, "This form is out of date. Go back, reload the page and try again.")
    if request.path.startswith("/admin") and g.user.role != UserRole.ADMIN:
        abort(403, "Only an administrator may do that.")
    return None


def _has_its_token() -> bool:
    token = request.headers.get("X-CSRF") or request.form.get("csrf", "")
    return hmac.compare_digest(token.encode(), session["csrf"].encode())


def _ask_to_log_in() -> ResponseReturnValue:
    if wants_json():
        abort(401, "Your session has ended.")
    if request.full_path == "/?" and "login" not in session:
        return redirect(url_for("access.login"))
    why = "undone" if request.method == "POST" else "ended" if "login" in session else "needed"
    return redirect(url_for("access.login", why=why, next=this_page()))


@pages.route("/login", methods=["GET", "POST"])
def login() -> ResponseReturnValue:
    if current_app.config["ACCEPTS_LINKS"] and users.user_of(g.store, request.args.get("token", "")):
        session["login"] = request.args["token"]
        return redirect(url_for("reading.exams"))
    if request.method != "POST":
        return render_template("login.html", notice=WHY.get(request.args.get("why", "")))
    if not _has_its_token():
        return render_template("login.html", notice="This page was open for too long. Please log in again.")
    name, address = request.form.get("name", "").strip().lower()[:LONGEST_NAME], request.remote_addr or ""
    account = _account(name)
    if not g.attempts.allow(account, address):
        return render_template("login.html", problem=TOO_MANY), 429
    token = users.log_in(g.store, name, request.form.get("password", ""), g.config.console.session_minutes, address)
    if token is None:
        log.warning("A console login from %r failed", address)
        return render_template("login.html", problem="That name and password do not match."), 401
    g.attempts.forgive(account)
    session.clear()
    session["login"] = token
    return redirect(own_path(request.args.get("next")))


def _account(name: str) -> str:
    """Attempts count against a name with its password, so that a new password lifts a lock."""
    user = users.user_named(g.store, name)
    return f"{name} {user.password_hash if user else ''}"


@pages.post("/logout")
def logout() -> ResponseReturnValue:
    users.log_out(g.store, session["login"], g.user.name)
    session.clear()
    return redirect(url_for("access.login"))


@pages.route("/password", methods=["GET", "POST"])
def own_password() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("password.html")
    if not g.attempts.allow(_account(g.user.name), request.remote_addr or ""):
        abort(429, TOO_MANY)
    if not users.has_password(g.user, request.form.get("old", "")):
        raise BmcadError("that is not your present password")
    users.change_user(g.store, g.user.name, g.user.name, password=request.form.get("password", ""))
    session.clear()
    return redirect(url_for("access.login", why="changed"))
