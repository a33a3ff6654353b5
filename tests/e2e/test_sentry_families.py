"""Real crashes from Sentry's SDKs, with only the program's symbols: each bug is one family, which
blames the line that the program's source marks."""

import http.server
import re
import shutil
import subprocess
import threading
from pathlib import Path

import oracle
import pytest
from support import ROOT

NATIVE_APP, NATIVE_SDK = ROOT / "tests/e2e/sentry_native_app", ROOT / "build/sentry-native"
RUST_SOURCE, RUST_BUILDS = ROOT / "tests/e2e/sentry_app/src/main.rs", ROOT / "build/rust/debug"
CRASHPAD = Path("/usr/lib/chromium/chrome_crashpad_handler")


def marked_lines(source):
    lines = {}
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if mark := re.search(r"// bug: (\w+)$", line):
            lines.setdefault(mark[1], []).append(number)
    return lines


def run(program, bug, folder, variables):
    folder.mkdir(parents=True)
    subprocess.run([program, bug], cwd=folder, env=variables, capture_output=True, timeout=120)


def symbolicate(crashmill, reports):
    results = crashmill.json("symbolicate", "--store", crashmill.store, *reports.values())
    return dict(zip(reports, results, strict=True))


def check_culprits(results, source):
    """The keys end in the bug's name."""
    lines = marked_lines(source)
    culprits = {key: result.get("culprit") or {} for key, result in results.items()}
    assert not {
        key: culprit or results[key]["failure"]
        for key, culprit in culprits.items()
        if Path(culprit.get("file", "")).name != source.name
        or culprit["line"] not in lines[key[-1]]
    }


def check_one_family_for_each_bug(results):
    pairs = {(key[-1], result["family_id"]) for key, result in results.items()}
    assert len(pairs) == len({bug for bug, _ in pairs}) == len({id for _, id in pairs}), pairs


@pytest.mark.skipif(not (NATIVE_SDK / "sentry.h").exists(), reason="scripts/test builds the SDK")
def test_sentry_natives_backends(crashmill, tmp_path):
    source, starter = NATIVE_APP / "notes.cc", tmp_path / "starter.so"
    oracle.output("gcc", "-shared", "-fPIC", NATIVE_APP / "crashpad_starter.c", "-o", starter)
    backends = {name: {"LD_LIBRARY_PATH": NATIVE_SDK / name} for name in ("inproc", "breakpad")}
    if CRASHPAD.exists():
        backends["crashpad"] = backends["inproc"] | {
            "LD_PRELOAD": starter,
            "CRASH_HANDLER": CRASHPAD,
        }
    reports = {}
    for compiler, level in ("g++", "-O2"), ("clang++-19", "-O0"):
        program = tmp_path / compiler / "notes"
        program.parent.mkdir()
        libraries = [f"-I{NATIVE_SDK}", f"-L{NATIVE_SDK}/inproc", "-lsentry", "-lz"]
        oracle.output(compiler, level, "-g", "-pthread", source, *libraries, "-o", program)
        crashmill.add(program)
        oracle.output("strip", program)
        for backend, variables in backends.items():
            for bug in marked_lines(source):
                folder = program.parent / backend / bug
                run(program, bug, folder, variables)
                pattern = "*.dmp" if backend == "crashpad" else "*.envelope"
                (reports[compiler, backend, bug],) = folder.rglob(pattern)
    results = symbolicate(crashmill, reports)

    # This backend's walk ends at the null pointer, so its report does not hold the caller.
    for key in [key for key in results if key[1:] == ("inproc", "callback")]:
        lost = results.pop(key)
        assert lost["unresolved_id"] and not lost["family_id"]
    check_culprits(results, source)
    check_one_family_for_each_bug(results)
    for (_, backend, bug), result in results.items():
        assert ("stack overflow" in result["reason"]) == (bug == "overflow")
        assert backend == "crashpad" or result["tags"]["edition"] == "home"


class Inbox(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.envelope = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def inbox():
    with http.server.HTTPServer(("127.0.0.1", 0), Inbox) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


PANICS = {
    "index": "the len is 3 but the index is 7",
    "panic": "the zoom 7 is too large",
    "unwrap": "on a `None` value",
    "next_unwrap": "on a `None` value",
    "expect": "a size is a number",
    "overflow": "attempt to add with overflow",
    "lookup": "no entry found for key",
    "thread": "on a `None` value",
}


@pytest.mark.skipif(
    not (RUST_BUILDS / "sentry_app_optimised").exists(), reason="scripts/test builds the program"
)
@pytest.mark.parametrize("has_images", [True, False], ids=["debug-images", "own names"])
def test_the_rust_sdk(crashmill, inbox, tmp_path, has_images):
    variables = {"SENTRY_DSN": f"http://key@127.0.0.1:{inbox.server_port}/1"}
    variables |= {} if has_images else {"WITHOUT_IMAGES": "1"}
    reports = {}
    for build in "sentry_app", "sentry_app_optimised":
        program = shutil.copy(RUST_BUILDS / build, tmp_path / "tiles")
        if has_images:
            crashmill.add(program)
            oracle.output("strip", program)
        for bug in marked_lines(RUST_SOURCE):
            run(program, bug, tmp_path / build / bug, variables)
            reports[build, bug] = tmp_path / build / bug / "envelope"
            reports[build, bug].write_bytes(vars(inbox).pop("envelope"))
    results = symbolicate(crashmill, reports)
    check_culprits(results, RUST_SOURCE)
    check_one_family_for_each_bug(results)
    for (_, bug), result in results.items():
        assert PANICS[bug] in result["message"]
