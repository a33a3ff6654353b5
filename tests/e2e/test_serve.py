"""The routes of `serve`, and what they refuse."""

import gzip
import http.client
import json
import os
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor

import openapi_spec_validator
import pytest
from services import is_open
from serving import (
    APP_SYMBOLS,
    BEARER,
    FORM,
    OPENAPI,
    SENTRY_ROUTES,
    TOKEN,
    Reply,
    Server,
    check_is_documented,
    crash,
    form,
    grouped,
    in_chunks,
    wrappers,
)
from support import ROOT, functions_of, wait_for

MIB = 1 << 20
DUMP = "upload_file_minidump"


@pytest.fixture
def serve(crashmill, started):
    crashmill.add_text(APP_SYMBOLS)
    return lambda *words, **options: started(
        Server(crashmill, "--upload-token", TOKEN, *words, **options)
    )


def test_the_openapi_file_has_the_real_routes(serve):
    openapi_spec_validator.validate(OPENAPI, (ROOT / "schemas/openapi.json").as_uri())
    server = serve()
    assert [line.split()[0] for line in server.get("/")[1].splitlines()] == list(OPENAPI["paths"])
    for template, operations in OPENAPI["paths"].items():
        path = template.format(project="1", name="app", org="o", id="0")
        methods = [name.upper() for name in operations] + ["HEAD"] * ("get" in operations)
        for method in ("GET", "HEAD", "POST", "PUT", "DELETE"):
            reply = server.request(method, path)
            assert reply.status != 404 and (reply.status != 405) == (method in methods), path
        assert reply.headers["Allow"] == ", ".join(methods)
    assert server.post("/v1/crashes/more", crash()).status == 404


def test_symbolicate_needs_no_kafka_and_gives_the_commands_bytes(serve, crashmill):
    server = serve()
    two = crash(id="a") + b"\n" + crash(id="b")
    expected = crashmill.result_bytes(two)
    assert functions_of(json.loads(expected[0])) == ["draw", "main"]
    saved_ways = [two, gzip.compress(two), two.decode().replace("\n", "\r\n").encode("utf-16")]
    for body in saved_ways:
        reply = server.symbolicate(body)
        assert (reply.status, reply.body.splitlines()) == (200, expected)
    reply = server.symbolicate(form({}, {"file": two}), FORM)
    assert reply.body.splitlines() == expected

    reply = server.symbolicate(two + b'\n{"threads": 1}')
    assert (reply.status, reply.body.splitlines()[:2]) == (400, expected)
    assert "threads" in reply.message
    named = json.loads(server.symbolicate(crash(release="1"), query="?project=p&release=2").body)
    assert (named["project"], named["release"]) == ("p", "1")
    upload = form({"prod": "p", "ver": "2"}, {"upload_file_minidump": crash(release="1")})
    named = json.loads(server.symbolicate(upload, FORM).body)
    assert (named["project"], named["release"]) == ("p", "2")
    stored = json.dumps({"schema": "crashmill.report/1", "ref": "reports/00/" + "0" * 32}).encode()
    assert "reports/00" not in server.symbolicate(stored).message
    reply = server.post("/v1/crashes", crash())
    assert reply.status == 503 and "--brokers" in reply.message


def test_a_server_with_no_brokers_is_not_ready(serve):
    server = serve()
    reply = server.request("GET", "/readyz")
    assert reply.status == 503 and "--brokers" in reply.message
    assert server.get("/healthz")[0] == 200


def test_sentrys_routes_give_no_status_for_a_failure_that_may_pass(serve):
    server = serve()
    for path in [*SENTRY_ROUTES, "/behind/a/proxy/api/1/envelope?sentry_key=k"]:
        with pytest.raises(http.client.RemoteDisconnected):
            server.post(path, crash())
        assert server.post(path, b"{").status == 400
    assert server.metric("http_requests_total", status=503) == 5
    assert server.log.read_text().count("closed with no status") == 5


def test_reports_reach_the_grouped_topic(serve, topics, start_worker):
    server = serve(*topics.flags).await_drained()
    named = server.post("/v1/crashes?project=p&release=2", crash(id="r1", release="1")).id
    twins = [server.post("/v1/crashes", crash()).id for _ in range(2)]
    deflated = server.post(
        "/v1/crashes", zlib.compress(crash()), {"Content-Encoding": "deflate"}
    ).id
    large = server.post("/v1/crashes", in_chunks(crash(padding=os.urandom(MIB).hex()))).id
    mixed = server.post(
        "/v1/crashes", b"\n".join([crash(id="m1"), b'{"threads": 1}', crash(id="m2")])
    )
    assert mixed.status == 400 and [line.get("id") for line in mixed.lines] == ["m1", None, "m2"]

    assert [id for id, line in wrappers(topics).items() if "ref" in line] == [large]
    results = grouped(topics, start_worker, 7)
    assert set(results) == {"r1", *twins, deflated, large, "m1", "m2"}
    assert all(each["signature"] == ["draw", "main"] for each in results.values())
    assert (results[named]["project"], results[named]["release"]) == ("p", "1")
    assert "received_at" in results[named]


# {"event_id": "e1", "release": "r@3", "user": {"id": "u3"}}
PACKED_EVENT = b"\x83\xa8event_id\xa2e1\xa7release\xa3r@3\xa4user\x81\xa2id\xa2u3"


def test_an_uploads_annotations_reach_its_wrapper(serve, topics):
    server = serve(*topics.flags).await_drained()
    dump, ours, sentrys = {DUMP: crash()}, "/v1/crashes", "/api/7/minidump?sentry_key=k"
    crashpads = {"prod": "Electron", "ver": "33", "guid": "u"}
    cases = [
        (ours, form(crashpads, {"log.txt": b"\r\n--", **dump}), ("Electron", "33", "u")),
        (ours + "?project=mine", form(crashpads, dump), ("mine", "33", "u")),
        (ours + "?product=B&version=2&guid=g", form({}, dump), ("B", "2", "g")),
        (ours, form(crashpads, {DUMP: form({}, dump, "inner")}), ("Electron", "33", "u")),
        (ours, form({}, {DUMP: gzip.compress(crash(project="own"))}), ("own", None, None)),
        (
            "/behind/a/proxy" + sentrys,
            form({}, {"__sentry-event": PACKED_EVENT, **dump}),
            ("7", "r@3", "u3"),
        ),
    ]
    ids = [server.post(path, body, FORM).id for path, body, _ in cases]
    sent = wrappers(topics)
    for id, (path, _, expected) in zip(ids, cases, strict=True):
        assert tuple(map(sent[id].get, ("project", "release", "user"))) == expected, path
    assert ids[-1] == "e1"


def test_bad_requests_are_refused_with_their_cause(serve):
    server = serve()
    gzipped = {"Content-Encoding": "gzip"}
    bomb = gzip.compress(b" " * 16 * MIB) * 256
    stored = json.dumps({"schema": "crashmill.report/1", "ref": "reports/00/" + "0" * 32}).encode()
    cases = [
        (b"", {}, 400, "empty"),
        (b"hello", {}, 400, "not a crash report"),
        (stored, {}, 400, "store"),
        (crash(), gzipped, 400, "damaged"),
        (crash(), {"Content-Encoding": "br"}, 415, "gzip, deflate or zstd"),
        (form({}, {DUMP: crash()})[:-70], FORM, 400, "cut short"),
        (form({"prod": "a"}, {}), FORM, 400, DUMP),
        (b"[" + b"{}," * 1001 + b"]", {}, 413, "1000 reports"),
        (bomb, gzipped, 413, "64 MiB"),
        (bomb, {}, 413, "64 MiB"),
        (form({}, {DUMP: bomb}), FORM, 413, "64 MiB"),
        (b"", {"Content-Length": str(1 << 40)}, 413, "64 MiB"),
        (bytes(65 * MIB), {}, 413, "64 MiB"),
        (in_chunks(bytes(65 * MIB)), {}, 413, "64 MiB"),
    ]
    for body, headers, status, cause in cases:
        reply = server.post("/v1/crashes", body, headers)
        assert reply.status == status and cause in reply.message, cause
    for path in ("/v1/symbolicate", "/api/1/envelope/", "/api/1/store/", "/api/1/minidump/"):
        assert server.post(path, bomb, gzipped | BEARER).status == 413
    assert server.symbolicate(crash()).status == 200
    assert [server.post("/api/1/envelope/", each).status for each in (b"{}\n", b"{")] == [200, 400]
    assert server.metric("http_requests_total", route="/v1/crashes", status=413) == 7


def test_only_the_client_keys_may_send(serve, topics):
    server = serve(*topics.flags, env={"CRASHMILL_CLIENT_KEY": "first, second"}).await_drained()

    def envelope(key):
        header = {"dsn": f"http://{key}@127.0.0.1/1"} if key else {}
        event = {"platform": "native", "stacktrace": {"frames": [{"function": "main"}]}}
        return "\n".join(map(json.dumps, [header, {"type": "event"}, event])).encode()

    def statuses(key):
        auth = {"X-Sentry-Auth": f"Sentry sentry_version=7, sentry_key={key}, sentry_client=a/1"}
        replies = [
            server.post("/v1/crashes", crash(), {"Authorization": f"Bearer {key}"}),
            server.post(f"/v1/crashes?key={key}", form({}, {DUMP: crash()}), FORM),
            server.post(f"/api/1/minidump/?sentry_key={key}", crash()),
            server.post("/api/1/store/", crash(), auth),
            server.post("/api/1/envelope/", envelope(None), auth),
            server.post("/api/1/envelope/", envelope(key)),
        ]
        return {reply.status for reply in replies}

    assert [statuses(key) for key in ("", "firs", "firstx", "FIRST")] == [{403}] * 4
    assert server.post("/api/1/envelope/?sentry_key=first", envelope("second")).status == 403
    assert "wrong" in server.post("/v1/crashes?key=x", bytes(20 * MIB)).message
    assert topics.read("raw") == []
    assert statuses("first") == statuses("second") == {200}
    assert len(topics.read("raw")) == 12
    assert server.get("/readyz")[0] == 200 and "firs" not in server.log.read_text()


START = f"POST /v1/symbolicate HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n".encode()
HEAD = START + b"Content-Length: %d\r\n\r\n"


def begin(server, start):
    client = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    client.sendall(start)
    return client


def reply_on(client):
    with client:
        answer = http.client.HTTPResponse(client)
        answer.begin()
        reply = Reply(answer.status, answer.headers, answer.read())
    check_is_documented("POST", "/v1/symbolicate", reply)
    return reply


def trickle(client):
    """Never silent for long, until it is answered."""
    client.settimeout(0.1)
    while True:
        try:
            client.recv(1, socket.MSG_PEEK)
            client.settimeout(60)
            return reply_on(client)
        except TimeoutError:
            client.sendall(b"a")


def test_a_body_with_no_end_is_cut_off(serve):
    head = START + b"Transfer-Encoding: chunked\r\n\r\n"
    client = begin(serve(), head + b"%x\r\n" % (1 << 40) + bytes(65 * MIB))
    assert trickle(client).status == 413


def test_slow_requests_are_cut_off(serve):
    server = serve("--request-timeout", "1")
    starts = [b"POST /v1/symbolicate", b"POST /v1/symbolicate HTTP/1.1\r\nX-Slow: ", HEAD % 99999]
    silent = [begin(server, start) for start in starts]
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(trickle, [begin(server, start) for start in starts]))
    assert [each.status for each in replies + list(map(reply_on, silent))] == [408] * 6


def test_what_may_be_a_slow_sentry_request_gets_no_status(serve):
    server = serve("--request-timeout", "0.5")
    line = b"POST /api/1/envelope/?sentry_key=k HTTP/1.1\r\n"
    starts = [b"", line, line + b"Host: x\r\nContent-Length: 99\r\n\r\n{}"]
    for client in [begin(server, start) for start in starts]:
        with client:
            assert client.recv(99) == b""
    assert server.metric("http_timeouts_total") == 3
    wait_for(lambda: "closed with no status, in place of 408" in server.log.read_text())


def test_open_requests_hold_up_no_other_and_outlast_sigterm(serve):
    server = serve("--request-timeout", "600")
    body = crash()
    head = (HEAD % len(body)).replace(b"Host", b"Expect: 100-continue\r\nHost")
    slow = [begin(server, head) for _ in range(40)]
    for client in slow:
        assert client.recv(99).startswith(b"HTTP/1.1 100")
        client.sendall(body[:9])
    assert server.symbolicate(body).status == 200
    for client in slow[1:]:
        client.close()
    server.process.terminate()
    wait_for(lambda: not is_open(server.port))
    slow[0].sendall(body[9:])
    assert reply_on(slow[0]).status == 200
    assert server.process.wait(60) == 0


def test_a_second_signal_names_what_it_cuts_off(crashmill, request):
    server = Server(crashmill, "--upload-token", TOKEN, "--request-timeout", "600")
    request.addfinalizer(server.process.kill)  # `serve` would ask for a clean exit.
    with begin(server, (HEAD % 99).replace(b"Host", b"Expect: 100-continue\r\nHost")) as client:
        assert client.recv(99).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        wait_for(lambda: not is_open(server.port))
        server.process.terminate()
        assert server.process.wait(60) == 1
    log = server.log.read_text()
    assert "open requests get no answer" in log
    assert "Kafka" not in log.splitlines()[-1]


@pytest.mark.parametrize(
    "words, status, cause",
    [
        (["--listen", "8080x"], 2, "HOST:PORT"),
        (["--client-key", ","], 2, "blank"),
        (["--tls-cert", "/dev/null"], 2, "PEM"),
        (["--brokers", "127.0.0.1:0", "-X", "nothing=1"], 2, "nothing"),
        (["--brokers", "127.0.0.1:0", "--spool", "/dev/null/x"], 1, "--spool"),
        (["--brokers", "127.0.0.1:0", "--spool", "s"], 2, "outside the store"),
    ],
)
def test_wrong_settings_fail_at_the_start(crashmill, words, status, cause):
    done = crashmill.run("serve", "--store", "s", "--listen", "127.0.0.1:0", *words, status=status)
    assert cause in done.stderr
