"""The console as a WSGI application."""

import logging
import secrets
import time

from flask import Flask, Response, g, render_template
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.proxy_fix import ProxyFix

from bmcad.config import Config
from bmcad.console import access, admin, images, patients
from bmcad.errors import BmcadError
from bmcad.reporting import lesion_words, narrative, plan_table
from bmcad.storage.store import Store

log = logging.getLogger(__name__)

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self'; style-src 'self'; script-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def create_app(store: Store, config: Config) -> Flask:
    assert config.console is not None
    app = Flask(__name__)
    app.secret_key = secrets.token_bytes()
    app.config.update(
        SESSION_COOKIE_NAME="bmcad",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=bool(config.console.tls or config.console.behind_proxy),
        MAX_CONTENT_LENGTH=1 << 16,
    )
    if config.console.behind_proxy:
        app.wsgi_app = ProxyFix(app.wsgi_app)  # type: ignore[method-assign]
    app.jinja_env.globals.update(narrative=narrative, lesion_words=lesion_words, plan_table=plan_table)
    app.jinja_env.filters["when"] = lambda seconds: (
        time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds)) if seconds else ""
    )
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    attempts = access.Attempts()

    @app.before_request
    def provide() -> None:
        g.store, g.config, g.attempts = store, config, attempts

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(Exception)
    def explain(error: Exception) -> tuple[str, int]:
        if isinstance(error, HTTPException):
            return render_template("error.html", message=error.description), error.code or 500
        if isinstance(error, BmcadError):
            return render_template("error.html", message=f"{str(error)[:1].upper()}{str(error)[1:]}."), 400
        log.error("A console page failed", exc_info=error)
        return render_template("error.html", message="Something went wrong. The node's log says where."), 500

    for part in (access, patients, images, admin):
        app.register_blueprint(part.pages)
    return app
