"""Symbols that go to the store by way of `serve`."""

import gzip
import json
import subprocess
import zipfile

import oracle
import pytest
from services import WebServer
from serving import APP_ID, APP_SYMBOLS, BEARER, TOKEN, Server, crash, in_chunks
from support import ENVIRONMENT, Crashmill, functions_of


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upload")
    (folder / "app.c").write_text(
        "int twice(int n) { return 2 * n; }\nint main() { return twice(0); }\n"
    )
    recipe = """
        gcc -g app.c -o app
        gcc -g -O1 -gsplit-dwarf -c app.c -o split.o && gcc split.o -o split
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem \
            -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1
    """
    subprocess.run(["sh", "-ec", recipe], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def serve(crashmill, started):
    return lambda *words: started(Server(crashmill, "--upload-token", TOKEN, *words))


@pytest.fixture
def build_machine(build, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    return Crashmill(build, tmp_path / "elsewhere")


def stored(crashmill):
    paths = crashmill.store.glob("[bi][ld]*/*/[!.]*")
    return {path.relative_to(crashmill.store): path.read_bytes() for path in paths}


def curl(*words):
    command = ["curl", "-sS", "--fail-with-body", "-H", f"Authorization: Bearer {TOKEN}", *words]
    done = subprocess.run(command, capture_output=True, env=ENVIRONMENT)
    assert done.returncode == 0, done
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_mappings_go_over_https(serve, crashmill, build_machine, files):
    locally = build_machine.add(files / "app")
    expected = stored(build_machine)
    server = serve("--tls-cert", files / "cert.pem", "--tls-key", files / "key.pem")
    build_machine.store = f"https://{server.address}/"

    def refusal(*words):
        return build_machine.add(files / "app", *words, status=1)[0]["error"]["message"]

    assert "certificate" in refusal("--upload-token", TOKEN)
    build_machine.variables = {"SSL_CERT_FILE": str(files / "cert.pem")}
    assert "HTTP 401: the upload token is wrong" in refusal("--upload-token", TOKEN[:-1])
    assert "--upload-token" in refusal()
    assert not stored(crashmill)

    build_machine.variables["CRASHMILL_UPLOAD_TOKEN"] = TOKEN
    assert build_machine.add(files / "app", "--require", "lines") == locally
    assert stored(crashmill) == expected != {}
    assert {line["change"] for line in build_machine.add(files / "app")} == {"unchanged"}
    assert TOKEN[:-1] not in server.log.read_text()


def test_only_the_mapping_is_sent(serve, build_machine, files, tmp_path):
    large = tmp_path / "large"
    large.write_bytes((files / "app").read_bytes() + bytes(2 << 20))
    server = serve("--max-upload-size", "1")
    for body in large.read_bytes(), in_chunks(large.read_bytes()):
        reply = server.post("/v1/symbols", body, BEARER)
        assert reply.status == 413 and "--max-upload-size" in reply.message
    build_machine.store = server.url
    assert build_machine.add(large, "--upload-token", TOKEN)[0]["change"] == "added"


def test_curl_uploads_files_and_zips(serve, crashmill, files, tmp_path):
    server = serve()
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../../app.sym", APP_SYMBOLS)
        archive.writestr("README", "no symbols")
    (line,) = curl("--data-binary", f"@{tmp_path / 'all.zip'}", f"{server.url}/v1/symbols")
    assert (line["source"], line["change"]) == ("upload!../../app.sym", "added")
    assert functions_of(server.symbolicate(crash()).lines[0]) == ["draw", "main"]

    line = curl("-T", files / "app", f"{server.url}/v1/symbols/")[0]
    assert (line["name"], line["change"]) == ("app", "added") and "lines" in line["detail"]
    (address,) = (
        int(row.split()[0], 16)
        for row in oracle.output("nm", files / "app").splitlines()
        if row.endswith(" twice")
    )
    (frame,) = crashmill.lookup(line["id"], [address])[0]
    assert (frame["function"], frame["line"]) == ("twice", 1)
    lines = curl(
        "-F", f"a=@{files / 'app'}", "-F", f"b=@{tmp_path / 'all.zip'}", f"{server.url}/v1/symbols"
    )
    assert {(each["source"].split("!")[0], each["change"]) for each in lines} == {
        ("app", "unchanged"),
        ("all.zip", "unchanged"),
    }


def test_an_upload_opens_no_path_that_it_names(serve, build_machine, files):
    assert ".dwo" not in build_machine.add(files / "split")[0].get("notes", "")
    reply = serve().post("/v1/symbols/split", (files / "split").read_bytes(), BEARER)
    assert ".dwo" in reply.lines[0]["notes"]


def test_the_server_checks_what_it_is_sent(serve, crashmill, build_machine):
    build_machine.add_text(APP_SYMBOLS)
    (mapping,) = (path.read_bytes() for path in build_machine.store.glob("blobs/*/*"))
    server = serve()
    cases = [
        (mapping, {}, 401, "Bearer"),
        (mapping, {"Authorization": "Bearer " + TOKEN * 2}, 401, "wrong"),
        (mapping[:-1] + bytes([mapping[-1] ^ 1]), BEARER, 400, "checksum"),
        (mapping[:40], BEARER, 400, "damaged"),
        (b"", BEARER, 400, "empty"),
        (b"hello", BEARER, 400, "not a debug file"),
        (gzip.compress(b" " * (16 << 20)) * 256, BEARER, 400, "no debug file"),
    ]
    for body, headers, status, cause in cases:
        reply = server.post("/v1/symbols", body, headers)
        assert reply.status == status and cause in reply.message, cause
    assert not stored(crashmill)
    assert server.post("/v1/symbols", mapping, BEARER).status == 200
    assert crashmill.lookup(APP_ID, [0x1000])[0][0]["function"] == "draw"


def test_a_conversion_that_passes_its_limits_costs_only_that_upload(serve):
    server = serve("--convert-memory", "100", "--convert-timeout", "1")
    bomb = gzip.compress(b"\x7fELF\2\1\1") + gzip.compress(bytes(16 << 20)) * 1024
    reply = server.post("/v1/symbols", bomb, BEARER)
    assert reply.status == 413 and "--convert-" in reply.message
    assert server.get("/healthz")[0] == 200


@pytest.mark.parametrize("path", ["/v1/symbols", "/v1/symbolicate"])
def test_without_a_token_symbols_can_be_neither_added_nor_read(crashmill, started, path):
    server = started(Server(crashmill))
    for headers in {}, BEARER, {"Authorization": "Bearer "}:
        reply = server.post(path, crash(), headers)
        assert reply.status == 403 and "--upload-token" in reply.message


def test_a_client_key_shows_no_symbols(serve, crashmill):
    crashmill.add_text(APP_SYMBOLS)
    server = serve("--client-key", "shipped")
    for query, headers in [
        ("", {}),
        ("?key=shipped", {}),
        ("?sentry_key=shipped", {}),
        ("", {"Authorization": "Bearer shipped"}),
    ]:
        reply = server.post("/v1/symbolicate" + query, crash(), headers)
        assert reply.status == 401 and b"draw" not in reply.body
    assert functions_of(server.symbolicate(crash()).lines[0]) == ["draw", "main"]


def test_an_upload_makes_no_new_store_where_one_is_away(serve, crashmill):
    server = serve()
    assert server.post("/v1/symbols", APP_SYMBOLS, BEARER).status == 200
    crashmill.store.rename(crashmill.folder / "away")
    crashmill.store.mkdir()
    assert server.post("/v1/symbols", APP_SYMBOLS, BEARER).status == 503
    assert not list(crashmill.store.iterdir())


def test_another_web_server_is_not_taken_for_serve(build_machine, files, started, tmp_path):
    build_machine.store = started(WebServer(tmp_path)).url
    lines = build_machine.add(files / "app", "--upload-token", TOKEN, status=1)
    assert "crashmill serve" in lines[0]["error"]["message"]
