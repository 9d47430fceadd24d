"""The daemon's HTTP listeners: /healthz, /metrics, and the console if it is handed one."""

import logging
import shutil
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from cheroot import wsgi
from cheroot.server import HTTPConnection
from cheroot.ssl.builtin import BuiltinSSLAdapter
from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from bmcad import limits
from bmcad.admin.status import node_status
from bmcad.config import Config, Listener, Tls
from bmcad.errors import BmcadError
from bmcad.network.peers import tls_context
from bmcad.service.intake import Intake
from bmcad.storage.turnaround import last_days

log = logging.getLogger(__name__)

THREADS = 16
DAYS_MEASURED = 7


class _Metrics(Collector):
    def __init__(self, config: Config, intake: Intake) -> None:
        self.config, self.intake = config, intake

    def collect(self) -> Iterator[Metric]:
        status = node_status(self.intake.store, self.config)
        yield CounterMetricFamily("bmcad_images_received", "MR images received since start-up", self.intake.received)
        yield GaugeMetricFamily(
            "bmcad_disk_free_bytes", "Free space in the data folder", shutil.disk_usage(self.intake.store.folder).free
        )
        studies = GaugeMetricFamily("bmcad_studies", "Studies by state", labels=["state"])
        for state, count in status["queue"].items():
            studies.add_metric([state], count)
        yield studies
        yield GaugeMetricFamily("bmcad_damaged_studies", "Studies with a damaged file", status["damaged_studies"])
        yield GaugeMetricFamily("bmcad_stuck_reports", "Patients whose reports fail", len(status["report_problems"]))
        turned_away = GaugeMetricFamily("bmcad_turned_away", "Objects and calls, in 90 days", labels=["outcome"])
        for outcome, count in status["turned_away"].items():
            turned_away.add_metric([outcome], count)
        yield turned_away
        pending = GaugeMetricFamily("bmcad_deliveries_pending", "Objects still to send", labels=["destination"])
        age = GaugeMetricFamily("bmcad_oldest_delivery_seconds", "Age of the oldest of them", labels=["destination"])
        for destination in status["destinations"]:
            pending.add_metric([destination["name"]], destination["pending"])
            since = destination["oldest_pending_at"]
            age.add_metric([destination["name"]], time.time() - since if since else 0)
        yield from (pending, age)
        yield GaugeMetricFamily("bmcad_held_reports", "Reports that wait for release", status["held_reports"])
        yield from self._by_day()

    def _by_day(self) -> Iterator[Metric]:
        labels = ["days_ago", "stage"]
        exams = GaugeMetricFamily("bmcad_exams_by_day", "A day's exams that have reached a stage", labels=labels)
        waits = GaugeMetricFamily("bmcad_turnaround_seconds", "Their median time to it", labels=labels)
        with self.intake.store.read() as transaction:
            days = last_days(transaction, DAYS_MEASURED)
        for days_ago, day in enumerate(days):
            for stage, count in {"arrived": day.arrived, **day.reached}.items():
                exams.add_metric([str(days_ago), stage], count)
                if (seconds := day.median_seconds.get(stage)) is not None:
                    waits.add_metric([str(days_ago), stage], seconds)
        yield from (exams, waits)


def metrics_app(config: Config, intake: Intake) -> WSGIApplication:
    registry = CollectorRegistry()
    registry.register(_Metrics(config, intake))
    ProcessCollector(registry=registry)
    return make_wsgi_app(registry)


class _LateHandshake(BuiltinSSLAdapter):
    """cheroot shakes hands on the thread that accepts, where one silent caller stalls all. Here a worker does."""

    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, str]]:
        wrapped = self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        return wrapped, {"wsgi.url_scheme": "https", "HTTPS": "on"}


class _Connection(HTTPConnection):
    def communicate(self) -> bool:
        """Returns whether to keep the connection."""
        if isinstance(self.socket, ssl.SSLSocket) and self.socket.version() is None:
            try:
                self.socket.do_handshake()
            except OSError:
                return False
        return super().communicate()

    def close(self) -> None:
        """Else what a browser did not wait for is written again when it is collected, and fails with a traceback."""
        with suppress(OSError):
            self.wfile.close()
        super().close()


class _Server(wsgi.Server):
    ConnectionClass = _Connection

    def process_conn(self, conn: Any) -> None:
        """A new connection takes a thread only once it has spoken. Browsers open some that they never use."""
        if conn.last_used is None:
            self.put_conn(conn)
        else:
            super().process_conn(conn)


def serve_http(
    listener: Listener, app: WSGIApplication, problem: Callable[[], str | None], tls: Tls | None = None
) -> wsgi.Server:
    def with_health(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] != "/healthz":
            return app(environ, start_response)
        found = problem()
        start_response(
            "503 Service Unavailable" if found else "200 OK", [("Content-Type", "text/plain; charset=utf-8")]
        )
        return [f"{found or 'ok'}\n".encode()]

    server = _Server(
        (listener.host, listener.port), with_health, numthreads=THREADS, server_name="bmcad", request_queue_size=64
    )
    server.max_request_header_size, server.max_request_body_size = 1 << 16, limits.EDIT_BYTES
    server.error_log = lambda *_, **__: log.debug("A web connection failed")  # type: ignore[method-assign]
    if tls:
        context = tls_context(tls, server=True)
        server.ssl_adapter = _LateHandshake(str(tls.certificate), str(tls.key or tls.certificate))
        server.ssl_adapter.context = context
    try:
        server.prepare()
    except OSError as error:
        raise BmcadError(f"cannot listen on {listener.host}:{listener.port}; is that port in use?") from error
    threading.Thread(target=server.serve, name="http", daemon=True).start()
    return server
