"""Sentry's real SDKs against `run`: a quiet session, a handled error and a crash from each.

SENTRY_NATIVE may name a folder like build/sentry-native, with a later version of that SDK."""

import html
import os
import re
import subprocess
import sys
from pathlib import Path

import oracle
import pytest
from running import Run, numbered
from services import http_get
from support import ROOT, json_lines, wait_for

APPS, BUILT = ROOT / "tests/e2e/sdk_apps", ROOT / "build/sdk-apps"
NATIVE = Path(os.environ.get("SENTRY_NATIVE", ROOT / "build/sentry-native"))
BACKENDS = sorted(each.parent.name for each in NATIVE.glob("*/libsentry.so"))
# The command, its source, and what it needs.
OTHERS = {
    "python": ([sys.executable, APPS / "shop.py"], APPS / "shop.py", APPS),
    "node": (["node", APPS / "shop.js"], APPS / "shop.js", BUILT / "node_modules"),
    "go": ([BUILT / "shop-go"], APPS / "shop.go", BUILT / "shop-go"),
    "rust": (
        [ROOT / "build/rust/debug/shop"],
        ROOT / "tests/e2e/sentry_app/src/bin/shop.rs",
        ROOT / "build/rust/debug/shop",
    ),
}


def start(run, command, what, backend=""):
    variables = {"SENTRY_DSN": f"http://{run.key}@{run.address}/7", "PATH": os.environ["PATH"]}
    variables |= {"NODE_PATH": BUILT / "node_modules"}
    if (NATIVE / backend / "handler").exists():
        variables["CRASH_HANDLER"] = NATIVE / backend / "handler"
    options = {"cwd": run.crashmill.folder, "env": variables, "capture_output": True}
    subprocess.run([*command, what], timeout=120, **options)


def build_native(run, backend, *flags):
    program, folder = run.crashmill.folder / "shop", NATIVE / backend
    libraries = [f"-I{NATIVE}", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lsentry"]
    oracle.output("gcc", "-g", *flags, APPS / "shop.c", *libraries, "-o", program)
    run.upload(program.read_bytes())
    return [program]


def releases(run):
    rows = run.api("releases?project=7")["releases"]
    return [(row["release"], row["crashes"], row["sessions"], row["crash_free"]) for row in rows]


def check_page(run, source, sessions, crash_free):
    def families():
        return run.api("groups?fold=family&kind=all&tag=edition:home&tag=environment:beta")[
            "families"
        ]

    wait_for(lambda: len(families()) == 2 or run.totals()[1], 30)
    lines = source.read_text().splitlines()
    for kind, function in ("crash", "charge"), ("handled", "load_coupon"):
        (family,) = (each for each in families() if each["kind"] == kind)
        culprit = family["culprit"]
        assert function in culprit["function"] and family["count"] == 1
        assert lines[culprit["line"] - 1].endswith(f"bug: {kind}")
        page = http_get(f"{run.page_url}/family?project=7&kind=all&id={family['family_id']}")[1]
        link = html.unescape(re.search(r'href="(crash\?.+?)"', page)[1])
        assert "opened the cart" in http_get(f"{run.page_url}/{link}")[1]
    wait_for(lambda: releases(run) == [("shop@1.0", 1, sessions, pytest.approx(crash_free))], 30)
    shown = f"{int(crash_free * 10000) / 100:.2f}%" if sessions else "unknown"
    assert shown in http_get(f"{run.page_url}/releases")[1]


@pytest.mark.parametrize("name", OTHERS)
def test_an_sdk(crashmill, started, name):
    command, source, needed = OTHERS[name]
    if not needed.exists():
        pytest.skip("scripts/test builds the program")
    run = started(Run(crashmill))
    if name == "rust":
        run.upload(needed.read_bytes())
    for what in "fine", "handled", "crash":
        start(run, command, what)
    check_page(run, source, *((None, None) if name == "go" else (3, 2 / 3)))


@pytest.mark.parametrize("backend", BACKENDS)
def test_sentry_native(crashmill, started, backend):
    run = started(Run(crashmill))
    command = build_native(run, backend)
    for what in "handled", "crash", "fine":  # Some backends send a crash at the next start.
        start(run, command, what, backend)
    check_page(run, APPS / "shop.c", 3, 2 / 3)


@pytest.mark.parametrize("backend", BACKENDS)
def test_sentry_native_keeps_what_the_intake_could_not(crashmill, started, backend):
    if "set_http_retry" not in (NATIVE / "sentry.h").read_text():
        pytest.skip("retries need version 0.13.5")
    if backend == "native":
        pytest.skip("its daemon keeps nothing for a retry, even if no server listens")
    run = started(Run(crashmill, "--data-size", 64))
    command = build_native(run, backend, "-DWITH_RETRIES")
    run.stop()
    (run.folder / "filler").write_bytes(bytes(64 << 20))
    run.start()
    assert run.post(json_lines([numbered(1)])).status == 503
    for what in "crash", "fine":
        start(run, command, what, backend)
    run.stop()
    (run.folder / "filler").unlink()
    run.start()
    assert run.totals() == (0, 0)
    start(run, command, "fine", backend)
    run.await_totals(1)
    wait_for(lambda: releases(run) == [("shop@1.0", 1, 3, pytest.approx(2 / 3))], 30)
