"""The real sentry-cli, and Breakpad's protocol, against `serve` and `run`."""

import gzip
import hashlib
import io
import itertools
import json
import os
import random
import subprocess
import zipfile
from urllib.parse import urlsplit

import pytest
from proxies import PathProxy
from running import Run
from serving import APP_ID, APP_SYMBOLS, BEARER, BOUNDARY, FORM, TOKEN, Server
from support import ENVIRONMENT, event

CHUNKS = "/api/0/organizations/o/chunk-upload/"
SOURCE = "volatile int *canvas;\nint draw(void) {\n\treturn *canvas < 1; // the bug\n}\n"


def sentry_cli(url, *words, token=TOKEN, **options):
    variables = {name: value for name, value in ENVIRONMENT.items() if "proxy" not in name.lower()}
    variables |= {"SENTRY_URL": url, "SENTRY_AUTH_TOKEN": token, "SENTRY_ORG": "o"}
    variables |= {"SENTRY_PROJECT": "p", "SENTRY_DISABLE_UPDATE_CHECK": "1"}
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(["sentry-cli", *words], env=variables, timeout=120, **options)
    return done.returncode, done.stdout


@pytest.fixture
def server(crashmill, started):
    return started(Server(crashmill, "--upload-token", TOKEN, "--max-upload-size", 40))


def build(folder, *commands):
    (folder / "draw.c").write_text(SOURCE)
    for command in commands:
        subprocess.run(command.split(), cwd=folder, check=True)


ELF = "gcc -g -shared -fPIC -Wl,--build-id draw.c -o draw.so"


def files_in(store, folder=""):
    return [each for each in (store / folder).rglob("*") if each.is_file() and each.name[0] != "."]


def test_three_platforms_and_their_sources_through_two_servers(
    crashmill, server, started, tmp_path
):
    folder = tmp_path / "build"
    folder.mkdir()
    (folder / "padding").write_bytes(random.randbytes(20 << 20))
    build(
        folder,
        ELF,
        "objcopy --add-section .padding=padding draw.so",
        "clang-19 -g --target=arm64-apple-macos11 -c draw.c -o mac.o",
        "clang-19 --target=arm64-apple-macos11 -fuse-ld=lld -nostdlib -shared mac.o -o draw.dylib",
        "dsymutil-19 draw.dylib",
        "clang-19 -g -gcodeview --target=x86_64-windows-msvc -c draw.c -o win.obj",
        "lld-link-19 /debug /dll /noentry /export:draw win.obj /out:draw.dll",
    )
    other = started(Server(crashmill, "--upload-token", TOKEN))
    proxy = started(PathProxy("", itertools.cycle([server.port, other.port])))
    upload = [proxy.url, "debug-files", "upload", "--wait", "--include-sources", folder]
    status, said = sentry_cli(*upload)
    assert status == 0, said
    listed = [each["detail"] for each in crashmill.list()]
    assert len(listed) == 3 and all("lines" in each for each in listed), listed
    assert [each.read_text() for each in files_in(crashmill.store, "sources")] == [SOURCE] * 3
    assert files_in(crashmill.store, "chunks") == []
    status, said = sentry_cli(*upload)
    assert status == 0 and "Nothing to upload" in said, said


@pytest.mark.parametrize("is_upload", [False, True], ids=["folder", "upload"])
def test_symbols_add_keeps_sources_only_when_asked(crashmill, server, tmp_path, is_upload):
    build(tmp_path, ELF)
    store = [
        "--store",
        *([server.url, "--upload-token", TOKEN] if is_upload else [crashmill.store]),
    ]
    crashmill.run("symbols", "add", *store, tmp_path / "draw.so")
    assert files_in(crashmill.store, "sources") == []
    done = crashmill.run("symbols", "add", *store, "--sources", tmp_path / "draw.so")
    assert b"1 source file of" in done.stdout
    (own,) = files_in(crashmill.store, "sources")
    assert own.read_text() == SOURCE
    own.unlink()
    assert (
        sentry_cli(server.url, "debug-files", "upload", "--include-sources", tmp_path / "draw.so")[
            0
        ]
        == 0
    )
    assert files_in(crashmill.store, "sources") == [own]
    assert "stdin" in crashmill.run("symbols", "add", *store, "--sources", "-", status=2).stderr


def test_release_commands_succeed(server, tmp_path):
    git = "git -c user.name=a -c user.email=a@a.test"
    build(
        tmp_path,
        "git init -q",
        "git remote add origin http://127.0.0.1/a/b",
        "git add draw.c",
        f"{git} commit -qm first",
    )
    for words in (
        "info",
        "releases new app@1.0+7",
        "releases set-commits app@1.0+7 --auto",
        "releases finalize app@1.0+7",
        "deploys new -r app@1.0+7 -e production",
    ):
        status, said = sentry_cli(server.url, *words.split(), cwd=tmp_path)
        assert status == 0, said


def test_the_page_shows_the_source_and_links_to_it(crashmill, started, browser, tmp_path):
    folder = tmp_path / "build"
    folder.mkdir()
    build(folder, ELF)
    run = started(Run(crashmill))
    upload = ["debug-files", "upload", "--include-sources", folder]
    assert sentry_cli(run.url, *upload, token=run.secrets["UPLOAD_TOKEN"])[0] == 0
    notes, rows = (
        subprocess.check_output([*words, folder / "draw.so"], text=True)
        for words in (["readelf", "-n"], ["llvm-dwarfdump-19", "--debug-line"])
    )
    offset = next(row.split()[0] for row in rows.splitlines() if row.split()[1:2] == ["3"])
    frames = [f"draw.so!{offset}", {"function": "main"}]
    run.send([event(frames, {"draw.so": notes.split()[-1]}, project="p", release="app@1.0")])
    run.await_totals(1)
    pattern = "https://git.test/app/blob/v{version}/{file}#L{line}"
    settings = ["--project", "p", "--source-url", pattern, "--source-root", folder]
    crashmill.run("groups", "set", "--db", run.folder / "groups.db", *settings)
    browser.open(run.page_url)
    browser.follow("a.name")
    assert browser.texts(".source .here") == [SOURCE.splitlines()[2]]
    assert (
        browser.run("document.querySelector('.culprit a').href")
        == "https://git.test/app/blob/v1.0/draw.c#L3"
    )


def sha1(content):
    return hashlib.sha1(content).hexdigest()


def send_chunk(server, content, name=None, field="file"):
    head = f'Content-Disposition: form-data; name="{field}"; filename="{name or sha1(content)}"'
    body = f"--{BOUNDARY}\r\n{head}\r\n\r\n".encode() + content + f"\r\n--{BOUNDARY}--".encode()
    return server.post(CHUNKS, body, FORM | BEARER)


def assemble(server, name, chunks):
    body = json.dumps({name: {"name": "a", "chunks": list(map(sha1, chunks))}})
    return server.post("/api/0/projects/o/p/files/difs/assemble/", body, BEARER).lines[0][name]


def bundle(name, content):
    packed = io.BytesIO(b"SYSB\2\0\0\0")
    with zipfile.ZipFile(packed, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("files/good.c", "good")
        archive.writestr(name, content)
        listed = {each: {"path": each} for each in ("files/good.c", name)}
        archive.writestr("manifest.json", json.dumps({"debug_id": APP_ID, "files": listed}))
    return packed.getvalue()


def test_what_is_refused_writes_nothing(crashmill, server, tmp_path):
    build(tmp_path, ELF)
    status, said = sentry_cli(server.url, "debug-files", "upload", tmp_path / "draw.so", token="no")
    assert status and "the upload token is wrong" in said
    assert "has the SHA-1" in send_chunk(server, b"one", sha1(b"other")).message
    assert send_chunk(server, gzip.compress(bytes(99 << 20)), field="file_gzip").status == 413
    assert not crashmill.store.exists()
    for content, cause in {
        bundle("files/../../evil.c", "x"): "leads out of the source bundle",
        bundle("files/zeros.c", bytes(300 << 20)): "more than the limit of 256 MiB",
    }.items():
        assert send_chunk(server, content).status == 200
        state = assemble(server, sha1(content), [content])
        assert state["state"] == "error" and cause in state["detail"]
    large = bytes(8 << 20)
    send_chunk(server, large)
    assert "--max-upload-size" in assemble(server, sha1(b""), [large] * 6)["detail"]
    assert "whose SHA-1 is" in assemble(server, sha1(b""), [large])["detail"]
    assert {each.parent.name for each in files_in(crashmill.store)} == {
        "chunks",
        crashmill.store.name,
    }


def test_chunks_are_private_and_abandoned_ones_go(crashmill, server):
    send_chunk(server, APP_SYMBOLS.encode())
    (kept,) = files_in(crashmill.store, "chunks")
    assert b"MODULE" not in kept.read_bytes()
    day, name = kept.name.split("-")
    os.rename(kept, kept.with_name(f"{int(day) - 2}-{name}"))
    state = assemble(server, sha1(APP_SYMBOLS.encode()), [APP_SYMBOLS.encode()])
    assert state["state"] == "not_found" and files_in(crashmill.store, "chunks") == []


def test_the_steps_of_sym_upload(crashmill, server):
    """It finds its values with patterns that need the space after the colon."""
    status = f"/v1/symbols/app/{APP_ID}:checkStatus?key={TOKEN}"
    assert b'"status": "MISSING"' in server.request("GET", status).body
    assert server.post("/v1/uploads:create?key=no", b"").status == 401
    started = server.post(f"/v1/uploads:create?key={TOKEN}", b"")
    assert (
        b'"uploadUrl": "' + server.url.encode() in started.body
        and b'"uploadKey": "' in started.body
    )
    url = urlsplit(started.lines[0]["uploadUrl"])
    symbols = APP_SYMBOLS + "STACK CFI INIT 1000 100 .cfa: $rsp 8 + .ra: .cfa -8 + ^\n"
    assert server.request("PUT", f"{url.path}?{url.query}", symbols).status == 200
    ended = f"/v1/uploads/{started.lines[0]['uploadKey']}:complete?key={TOKEN}"
    assert b'"result": "OK"' in server.post(ended, b'{ symbol_id: {debug_file: "app"} }').body
    assert b'"status": "FOUND"' in server.request("GET", status).body
    assert [each["name"] for each in crashmill.list()] == ["app"]
