"""Who may do what: every route but the login needs a user, and every form a token."""

import hmac
import logging
import secrets
import threading
import time
from collections import deque

from flask import Blueprint, abort, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from bmcad.admin import users

log = logging.getLogger(__name__)
pages = Blueprint("access", __name__)

FAILURES_PER_NAME = 5
FAILURES_PER_ADDRESS = 30
WINDOW_SECONDS = 300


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
        return redirect(url_for("access.login"))
    expected = session.setdefault("csrf", secrets.token_urlsafe())
    if request.method == "POST" and not hmac.compare_digest(request.form.get("csrf", "").encode(), expected.encode()):
        abort(400, "This form is out of date. Go back, reload the page and try again.")
    if request.blueprint == "admin" and g.user.role != users.ADMIN:
        abort(403, "Only an administrator may do that.")
    return None


@pages.route("/login", methods=["GET", "POST"])
def login() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("login.html")
    name = request.form.get("name", "").strip().lower()[:64]
    if not g.attempts.allow(name, request.remote_addr or ""):
        return render_template("login.html", problem="Too many attempts. Try again in five minutes."), 429
    token = users.log_in(g.store, name, request.form.get("password", ""), g.config.console.session_minutes)
    if token is None:
        log.warning("A console login from %r failed", request.remote_addr)
        return render_template("login.html", problem="That name and password do not match."), 401
    g.attempts.forgive(name)
    session.clear()
    session["login"] = token
    return redirect(url_for("patients.exams"))


@pages.post("/logout")
def logout() -> ResponseReturnValue:
    users.log_out(g.store, session["login"])
    session.clear()
    return redirect(url_for("access.login"))
