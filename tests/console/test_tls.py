"""The console over TLS, and behind a proxy that adds it."""

import re
import socket
import subprocess
from contextlib import ExitStack, suppress

import pytest
import requests
import trustme

from bmcad.admin import users
from bmcad.config import Config, Console, Tls
from bmcad.console import access
from bmcad.console.app import create_app
from bmcad.service.web import THREADS, serve_http
from bmcad.simulation.pacs import LOOPBACK, free_port
from tests.support.needs import program, until

PASSWORD = "a-long-password"
NGINX = """daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
http {{ access_log off; {temporary}
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate {folder}/server.pem; ssl_certificate_key {folder}/server.pem;
    location / {{
      proxy_pass http://127.0.0.1:{behind};
      proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
    }}
  }}
}}"""


@pytest.fixture
def serve(store, tmp_path, patient_with_a_report):
    def start(**settings):
        console = Console(port=free_port(), **settings)
        stack.callback(serve_http(console, create_app(store, Config(console=console)), lambda: None, console.tls).stop)
        return console.port

    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert(LOOPBACK).private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    users.add_user(store, "reader", "reader", PASSWORD, "admin")
    with ExitStack() as stack:
        yield start


def log_in(port, folder, name="reader", **headers):
    """No request may take as long as the server waits for a silent caller."""
    browser = requests.Session()
    browser.verify, browser.trust_env = str(folder / "ca.pem"), False
    form = browser.get(f"https://{LOOPBACK}:{port}/patients/1", timeout=9)
    token = re.search(r'name="csrf" value="([^"]+)"', form.text)[1]
    return browser, browser.post(
        form.url, {"name": name, "password": PASSWORD, "csrf": token}, headers=headers, timeout=9
    )


def assert_usable(port, folder):
    browser, page = log_in(port, folder)
    assert (page.url, "KNOWN-1" in page.text) == (f"https://{LOOPBACK}:{port}/patients/1", True)
    assert [cookie.secure for cookie in browser.cookies] == [True]
    assert browser.get(f"https://{LOOPBACK}:{port}/exams/1/sum.png", timeout=60).content.startswith(b"\x89PNG")


def test_over_tls_silent_and_plain_callers_hold_nobody_up(serve, tmp_path):
    port = serve(tls=Tls(certificate=tmp_path / "server.pem"))
    with ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection((LOOPBACK, port))) for _ in range(2 * THREADS)]
        idle[0].sendall(b"\x16\x03\x01")  # The start of a handshake.
        with pytest.raises(requests.ConnectionError):
            requests.get(f"http://{LOOPBACK}:{port}/login", timeout=9, proxies={"http": ""})
        assert_usable(port, tmp_path)


def test_behind_nginx_a_caller_cannot_choose_the_address_that_is_locked(serve, tmp_path, monkeypatch):
    def is_up():
        with suppress(ConnectionError), socket.create_connection((LOOPBACK, port)):
            return True

    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = " ".join(f"{kind}_temp_path {tmp_path}/{kind};" for kind in kinds)
    settings = NGINX.format(folder=tmp_path, port=port, behind=serve(behind_proxy=True), temporary=temporary)
    (tmp_path / "nginx.conf").write_text(settings)
    with subprocess.Popen([program("nginx", "nginx"), "-e", "stderr", "-c", tmp_path / "nginx.conf"]) as proxy:
        try:
            until(is_up, 30)
            assert_usable(port, tmp_path)
            monkeypatch.setattr(access, "FAILURES_PER_ADDRESS", 2)
            forged = [{"X-Forwarded-For": f"127.0.0.{n}"} for n in (2, 3, 4)]
            tries = [log_in(port, tmp_path, f"nobody{n}", **headers)[1] for n, headers in enumerate(forged)]
            assert [one.status_code for one in tries] == [401, 401, 429]
        finally:
            proxy.kill()
