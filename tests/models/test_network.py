"""Proxies and certificates, with a proxy and an authority of our own."""

import contextlib
import select
import socket
import socketserver
import ssl
import threading

import httpcore2
import pytest
import trustme

from perch_lsp.models import ModelError
from perch_lsp.network import proxy_for
from tests.models.lab import Lab, every_api, texts
from tests.support.scripted import ScriptedModel

pytestmark = pytest.mark.anyio


@pytest.fixture
def authority(tmp_path):
    made = trustme.CA()
    made.cert_pem.write_to_path(tmp_path / "ca.pem")
    return made


@pytest.fixture
def secure(authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1", "models.test").configure_cert(context)
    with ScriptedModel(tls=context) as server:
        yield server


@pytest.fixture
def proxy(secure):
    """Tunnels every CONNECT to `secure`, whatever name it asks for."""

    class Tunnel(socketserver.StreamRequestHandler):
        def handle(self):
            head = list(iter(lambda: self.rfile.readline().strip(), b""))
            server.asked.append(head[0].decode())
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            far = socket.create_connection(("127.0.0.1", secure.port))
            other = {far: self.connection, self.connection: far}
            with far, contextlib.suppress(OSError):
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads = True
        server.asked = []
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@every_api
async def test_a_proxy_and_a_private_authority(models, environ, secure, proxy, tmp_path, api):
    environ.update(HTTPS_PROXY=proxy.url, SSL_CERT_FILE=str(tmp_path / "ca.pem"))
    reply = await Lab(models, secure).ask(api, base_url="https://models.test/v1")
    assert texts(reply) == ["Done."]
    assert proxy.asked == ["CONNECT models.test:443 HTTP/1.1"]


@every_api
async def test_a_connection_gets_five_seconds(lab, monkeypatch, api):
    connect, limits = httpcore2.AnyIOBackend.connect_tcp, []

    def noting(*arguments, **named):
        limits.append(named["timeout"])
        return connect(*arguments, **named)

    monkeypatch.setattr(httpcore2.AnyIOBackend, "connect_tcp", noting)
    await lab.ask(api)
    assert limits == [5]


async def test_loopback_goes_past_the_proxy(models, environ, secure, proxy, tmp_path):
    environ.update(ALL_PROXY=proxy.url, SSL_CERT_FILE=str(tmp_path / "ca.pem"))
    assert texts(await Lab(models, secure).ask()) == ["Done."]
    assert proxy.asked == []


async def test_an_unknown_authority_is_refused_at_once(models, secure):
    lab = Lab(models, secure)
    with pytest.raises(ModelError, match=r"is not trusted.*SSL_CERT_FILE"):
        await lab.ask()
    assert not lab.retries


async def test_a_missing_certificate_file(lab, environ, tmp_path):
    environ["SSL_CERT_FILE"] = str(tmp_path / "gone.pem")
    with pytest.raises(ModelError, match=r"gone\.pem.*SSL_CERT_FILE"):
        await lab.ask(base_url=f"https://127.0.0.1:{lab.server.port}/v1")


async def test_a_proxy_that_cannot_be_used_is_not_quoted(lab, environ):
    environ["HTTPS_PROXY"] = "gopher://me:password@127.0.0.1"
    with pytest.raises(ModelError, match="can't use the proxy") as caught:
        await lab.ask(base_url="https://models.test/v1")
    assert "password" not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "no_proxy", "proxied"),
    [
        ("https://api.models.test", "", True),
        ("https://api.models.test", "other.test, models.test", False),
        ("https://api.models.test", ".models.test", False),
        ("https://api.models.test", "dels.test", True),
        ("https://api.models.test", "api.models.test:443", False),
        ("https://api.models.test", "api.models.test:8443", True),
        ("https://api.models.test", "*", False),
        ("https://192.0.2.7", "192.0.2.0/24", False),
        ("https://192.0.2.7", "198.51.100.0/24", True),
        ("https://192.0.2.7:8443", "192.0.2.7:8443", False),
        ("https://192.0.2.7:8443", "192.0.2.7:443", True),
        ("https://[2001:db8::443]", "2001:db8::443", False),
        ("https://[2001:db8::7]:8443", "[2001:db8::7]:8443", False),
        ("https://[2001:db8::7]", "2001:db8::/32", False),
        ("https://models.test", ".models.test", False),
        ("https://api.models.test", "https://api.models.test", False),
        ("https://api.models.test", "http://api.models.test", True),
        ("https://localhost:8080", "", False),
        ("https://[::1]:8080", "", False),
    ],
)
def test_no_proxy(url, no_proxy, proxied):
    chosen = proxy_for(url, {"https_proxy": "proxy.test:3128", "NO_PROXY": no_proxy})
    assert chosen == ("http://proxy.test:3128" if proxied else None)
