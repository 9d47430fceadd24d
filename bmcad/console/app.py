"""The console as a WSGI application."""

import logging
import secrets

from flask import Flask, Response, flash, g, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.proxy_fix import ProxyFix

from bmcad.config import Config
from bmcad.console import access, accounts, admin, arguments, audit, corrections, images, patients, reading, viewer
from bmcad.console.viewings import Viewings
from bmcad.errors import BmcadError, UnknownPatientError
from bmcad.reporting import lesion_words, narrative, plan_table, words
from bmcad.storage.store import Store

log = logging.getLogger(__name__)

FORM_BYTES = 1 << 16
POLICY = (
    "default-src 'none'; img-src 'self'; style-src 'self'; script-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def create_app(store: Store, config: Config, accepts_links: bool = False) -> Flask:
    """With `accepts_links`, an address that holds a session's token logs in."""
    assert config.console is not None
    app = Flask(__name__)
    app.secret_key = secrets.token_bytes()
    app.config.update(
        SESSION_COOKIE_NAME="bmcad",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=bool(config.console.tls or config.console.behind_proxy),
        MAX_CONTENT_LENGTH=FORM_BYTES,
        ACCEPTS_LINKS=accepts_links,
    )
    if config.console.behind_proxy:
        app.wsgi_app = ProxyFix(app.wsgi_app)  # type: ignore[method-assign]
    app.url_map.converters["key"] = arguments.KeyConverter
    app.jinja_env.globals.update(
        narrative=narrative,
        lesion_words=lesion_words,
        plan_table=plan_table,
        number_of=words.number_of,
        this_page=arguments.this_page,
    )
    app.jinja_env.filters.update(when=words.when, person=words.person, sentence=words.sentence, duration=words.duration)
    app.jinja_env.filters["treatment"] = lesion_words.treatment
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    attempts, viewings = access.Attempts(), Viewings()

    @app.before_request
    def provide() -> None:
        g.store, g.config, g.attempts, g.viewings = store, config, attempts, viewings

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        if response.mimetype == "application/pdf":  # Some browsers apply the policy to their own PDF viewer.
            response.headers["Content-Security-Policy"] = "frame-ancestors 'none'"
        return response

    app.register_error_handler(Exception, _explain)
    for part in (access, reading, patients, viewer, corrections, images, admin, accounts, audit):
        app.register_blueprint(part.pages)
    return app


def _explain(error: Exception) -> ResponseReturnValue:
    """A form that is refused leads back to its page, where that still exists."""
    if isinstance(error, HTTPException):
        message, status = str(error.description), error.code or 500
    elif isinstance(error, UnknownPatientError):
        message, status = words.sentence(error), 404
    elif isinstance(error, BmcadError):
        message, status = words.sentence(error), 400
        if request.method == "POST" and not arguments.wants_json():
            flash(f"Not done: {error}.", "problem")
            return redirect(arguments.this_page())
    else:
        log.error("A console page failed", exc_info=error)
        message, status = "Something went wrong. The node's log says where.", 500
    g.page = arguments.own_path(None)  # The form may be the very thing that could not be read.
    return {"problem": message} if arguments.wants_json() else render_template("error.html", message=message), status
