"""Thousands of idle or trickling connections keep no one else from being served."""

import contextlib
import http.client
import resource
import socket
import ssl

import grpc
import pytest
from counting import result
from profiles import METHOD, labelled
from services import Certificate, Service, free_port, http_get
from serving import NoKafka, Server, crash

FEW_FILES = ["prlimit", "--nofile=1024"]
LINE = b"POST /v1/crashes HTTP/1.1\r\n"
STARTS = [b"", b"P", LINE + b"X-Slow: ", LINE + b"Host: x\r\nContent-Length: 9999\r\n\r\n{"]


class Crowd:
    def __init__(self, port, starts=STARTS):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.port, self.starts, self.clients = port, starts, []

    def grow(self, count):
        for number in range(count):
            client = socket.create_connection(("127.0.0.1", self.port), timeout=60)
            self.clients.append(client)
            with contextlib.suppress(ConnectionError):
                client.sendall(self.starts[number % len(self.starts)])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in self.clients:
            client.close()


@pytest.fixture
def no_kafka(started):
    return started(NoKafka())


def begin_upload(connection, body):
    """Sends all but the last byte."""
    connection.putrequest("POST", "/v1/crashes")
    connection.putheader("Content-Length", len(body))
    connection.endheaders(body[:-1])
    return connection


def end_upload(connection, body):
    with contextlib.closing(connection):
        connection.send(body[-1:])
        return connection.getresponse().status


@pytest.mark.parametrize("scheme, launcher", [("http", []), ("https", FEW_FILES)])
def test_reports_get_through(crashmill, started, no_kafka, tmp_path, scheme, launcher):
    words = [*no_kafka.flags, "--request-timeout", "600"]
    certificate = Certificate(tmp_path, "intake")
    words += ["--tls-cert", certificate.both] * (scheme == "https")
    server = started(Server(crashmill, *words, launcher=launcher))

    def connect():
        if scheme == "http":
            return http.client.HTTPConnection(server.address, timeout=60)
        context = ssl.create_default_context(cafile=certificate.file)
        return http.client.HTTPSConnection(server.address, timeout=60, context=context)

    body = crash(padding="x" * 100_000)
    oldest = begin_upload(connect(), body)
    with Crowd(server.port, STARTS if scheme == "http" else [b"", b"\x16\3"]) as crowd:
        crowd.grow(2300)
        assert end_upload(begin_upload(connect(), crash()), crash()) == 200
        assert end_upload(oldest, body) == 200
        assert crowd.clients[0].recv(1) == b""
    assert "closing the slowest" in server.log.read_text()


def test_sessions_get_through(crashmill, started, no_kafka):
    port = free_port()
    words = [*no_kafka.flags, "--grpc", f"127.0.0.1:{port}", "--grpc-timeout", "600"]
    server = started(Server(crashmill, *words, launcher=FEW_FILES))
    with Crowd(port, [b"", b"PRI * "]) as crowd, Crowd(server.port) as beside:
        crowd.grow(1100)
        beside.grow(600)
        with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
            session = labelled({("main",): 1}).SerializeToString()
            assert channel.unary_unary(METHOD)(session, timeout=60) == b""


@pytest.mark.parametrize("command", ["page", "worker"])
def test_probes_get_through(crashmill, started, no_kafka, groups, tmp_path, command):
    port = free_port()
    if command == "page":
        groups.ingest([result("main")])
        words, path = ["groups", "serve", "--db", groups.db, "--listen"], "/api/groups"
    else:
        words, path = ["worker", *no_kafka.flags, "--store", "store", "--metrics"], "/metrics"
    line = [*FEW_FILES, crashmill.program, *words, f"127.0.0.1:{port}"]
    started(Service(line, tmp_path / "log", port))
    with Crowd(port, STARTS[:3]) as crowd:
        crowd.grow(1100)
        assert http_get(f"http://127.0.0.1:{port}/healthz")[0] == 200
        assert http_get(f"http://127.0.0.1:{port}{path}")[0] == 200
