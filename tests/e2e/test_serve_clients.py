"""Other people's clients, unchanged, through `serve` to the grouped topic."""

import gzip
import json
import os
import socket
import subprocess
import uuid
from pathlib import Path

import oracle
import pytest
from serving import APP_ID, APP_SYMBOLS, FORM, Server, form, grouped, in_chunks, wrappers
from stored_reports import stored_report
from support import CORPUS, ENVIRONMENT, ROOT, json_lines, needs_corpus, wait_for

KEY = "0f1e2d3c4b5a69788796a5b4c3d2e1f0"
WITHOUT_PROXIES = {
    name: value for name, value in ENVIRONMENT.items() if "proxy" not in name.lower()
}
CRASHPAD = Path("/usr/lib/chromium/chrome_crashpad_handler")
SENTRY_APP = ROOT / "build/rust/debug/sentry_app"


@pytest.fixture
def server(crashmill, topics, started):
    return started(Server(crashmill, *topics.flags, "--client-key", KEY)).await_drained()


def run_client(server, *command, key=KEY):
    variables = {
        "SENTRY_DSN": f"http://{key}@{server.address}/42",
        "SENTRY_DISABLE_UPDATE_CHECK": "1",
    }
    return subprocess.run(
        command, env=WITHOUT_PROXIES | variables, capture_output=True, text=True, timeout=120
    )


@pytest.mark.skipif(not SENTRY_APP.exists(), reason="scripts/test builds the Sentry SDK's program")
def test_the_sentry_sdk_reports_a_real_crash(server, crashmill, topics, start_worker, tmp_path):
    shipped = tmp_path / "tiles"
    oracle.output("strip", SENTRY_APP, "-o", shipped)
    crashmill.add(SENTRY_APP)
    assert "index out of bounds" in run_client(server, shipped).stderr

    (result,) = grouped(topics, start_worker, 1).values()
    assert result["signature"][:3] == [
        f"sentry_app::{f}" for f in ("tile_at", "draw_tiles", "main")
    ]
    assert (result["project"], result["release"]) == ("42", "tiles@1.0")
    assert "index out of bounds" in result["message"]
    source = (ROOT / "tests/e2e/sentry_app/src/main.rs").read_text().splitlines()
    (frame,) = (f for f in result["threads"][0]["frames"] if "tile_at" in f.get("function", ""))
    assert source[frame["line"] - 1].endswith("// bug: index")


def test_sentry_cli_sends_envelopes(server, crashmill, topics, start_worker, tmp_path):
    crashmill.add_text(APP_SYMBOLS)
    image = {"type": "symbolic", "name": "app", "id": str(uuid.UUID(APP_ID[:32]))}
    frames = [{"instruction_addr": address} for address in ("0x401110", "0x401010")]
    event = {
        "event_id": "ab" * 16,
        "platform": "native",
        "exception": {"values": [{"type": "SIGSEGV", "stacktrace": {"frames": frames}}]},
        "debug_meta": {"images": [image | {"image_addr": "0x400000", "image_size": 0x2000}]},
    }
    session = {
        "sid": str(uuid.uuid4()),
        "started": "2026-12-01T09:30:00Z",
        "errors": 0,
        "attrs": {"release": "1"},
    }

    def send(kind, payload, **options):
        (tmp_path / kind).write_bytes(json_lines([{}, {"type": kind}, payload]))
        return run_client(server, "sentry-cli", "send-envelope", tmp_path / kind, **options)

    send("event", event | {"event_id": "cd" * 16}, key="1" * 32)
    assert server.metric("http_requests_total", status=403) == 1
    for done in send("event", event), send("session", session):
        assert done.returncode == 0, done.stderr
    assert server.metric("intake_ignored_total") == 1
    ((id, result),) = grouped(topics, start_worker, 1).items()
    assert (uuid.UUID(id).hex, result["project"]) == ("ab" * 16, "42")
    assert result["signature"] == ["draw", "main"]


@needs_corpus
def test_sentry_cli_sends_what_sentry_native_wrote(server, topics):
    ids = set()
    for path in CORPUS.glob("sentry-envelope-*/report.envelope"):
        header, items = path.read_bytes().split(b"\n", 1)
        ids.add(uuid.UUID(json.loads(header)["event_id"]))
        copy = server.log.with_name("envelope")  # The captured DSN has another key.
        copy.write_bytes(
            json_lines([json.loads(header) | {"dsn": f"http://{KEY}@{server.address}/42"}]) + items
        )
        assert run_client(server, "sentry-cli", "send-envelope", "--raw", copy).returncode == 0
    assert len(ids) == 2 and set(map(uuid.UUID, wrappers(topics))) == ids


@needs_corpus
def test_a_20_mb_dump_as_crashpad_and_curl_send_it(
    server, crashmill, topics, start_worker, tmp_path
):
    case = CORPUS / "minidump-linux-x86_64"
    crashmill.add(case / "symbols")
    dump = (case / "report.dmp").read_bytes() + os.urandom(20_000_000)
    body = form({"guid": "g", "prod": "viewer", "ver": "2.4"}, {"upload_file_minidump": dump})
    reply = server.post(
        f"/v1/crashes?key={KEY}",
        in_chunks(gzip.compress(body, 1)),
        FORM | {"Content-Encoding": "gzip"},
    )
    assert reply.headers["Content-Length"] == "32"
    (tmp_path / "a.dmp").write_bytes(dump)
    url = f"{server.url}/api/viewer/minidump/?sentry_key={KEY}"
    file = f"upload_file_minidump=@{tmp_path / 'a.dmp'}"
    curls = run_client(server, "curl", "-sf", "-F", "ver=2.4", "-F", file, url).stdout

    assert stored_report(crashmill.store, wrappers(topics)[reply.id]["ref"]) == dump
    results = grouped(topics, start_worker, 2)
    expected = json.loads((case / "expected.json").read_text())["crashed_thread"][:3]
    for result in results[reply.id], results[curls]:
        assert (result["project"], result["release"]) == ("viewer", "2.4")
        assert result["signature"] == [frame["function"] for frame in expected]
        assert [f["line"] for f in result["threads"][0]["frames"][:3]] == [
            f["line"] for f in expected
        ]


@pytest.mark.skipif(not CRASHPAD.exists(), reason="Debian's chromium has Crashpad's handler")
def test_crashpads_own_handler_uploads_a_real_crash(
    server, crashmill, topics, start_worker, tmp_path
):
    program, database = tmp_path / "viewer", tmp_path / "database"
    oracle.output("gcc", "-g", "-O1", ROOT / "tests/e2e/crashpad_client.c", "-o", program)
    crashmill.add(program)
    handler = [CRASHPAD, f"--database={database}"]
    run_client(server, program, *handler, "--annotation=prod=viewer", "--annotation=ver=2.4")
    (dump,) = database.glob("pending/*.dmp")
    with dump.open("ab") as padded:
        padded.write(os.urandom(20_000_000))
    with (database / "settings.dat").open("r+b") as settings:  # As SetUploadsEnabled does.
        settings.seek(8)
        settings.write(b"\1")

    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    handler += [
        f"--url={server.url}/v1/crashes?key={KEY}",
        f"--initial-client-fd={theirs.fileno()}",
    ]
    uploader = subprocess.Popen(handler, env=WITHOUT_PROXIES, pass_fds=[theirs.fileno()])
    with ours, theirs:
        try:
            (record,) = wait_for(lambda: list(database.glob("completed/*.meta")))
            wait_for(lambda: list(database.glob("completed/*.dmp")))
        finally:
            uploader.kill()
            uploader.wait()
    ((id, result),) = grouped(topics, start_worker, 1).items()
    assert result["signature"] == ["poke", "draw", "main"]
    assert (result["project"], result["release"]) == ("viewer", "2.4")
    assert record.read_bytes().endswith(id.encode())
