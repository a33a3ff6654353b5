"""Sanitizers and gdb, run for real on the example program and on small ones."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import oracle
import pytest
from support import ENVIRONMENT, ROOT, functions_of

EXAMPLE = ROOT / "docs/example"
BUILDS = {
    "plain": "g++",
    "gcc-asan": "g++ -fsanitize=address",
    "clang-asan": "clang++-19 -fsanitize=address",
}
BUGS = {
    "null-pointer": "viewer::grid::set",
    "failed-assert": "viewer::index::put",
    "uncaught-exception": "viewer::config::parse",
    "double-free": "viewer::cache::evict",
    "strlen-null": "viewer::titlewidth",
}


def printed(*command, **variables):
    # Old sanitizer runtimes cannot start under a new kernel's wide ASLR.
    return subprocess.run(
        ["setarch", "-R", *command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=ENVIRONMENT | variables,
        timeout=120,
    ).stdout


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewers")
    oracle.output("gcc", "-g", "-c", EXAMPLE / "crash_handler.c", "-o", folder / "handler.o")

    def build(name):
        sources = [EXAMPLE / "viewer.cpp", folder / "handler.o"]
        oracle.output(*BUILDS[name].split(), "-g", "-pthread", *sources, "-o", folder / name)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(build, BUILDS))
    return folder


def gdb(program, bug, *commands, libc_symbols=False):
    words = ["gdb", "-nx", "-batch", "-iex", "set auto-load off"]
    words += [] if libc_symbols else ["-iex", "set debug-file-directory /nonexistent"]
    for command in (f"run {bug} > /dev/null", *commands):
        words += ["-ex", command]
    return printed(*words, program)


def asan(program, bug, more=""):
    # At 2, the sanitizer keeps these signals from the example's own handler.
    return printed(program, bug, ASAN_OPTIONS="handle_segv=2:handle_abort=2" + more)


def native_result(crashmill, programs, bug):
    crashmill.add(programs / "plain")
    event = subprocess.run([programs / "plain", bug], capture_output=True).stdout
    return crashmill.result(json.loads(event))


@pytest.mark.parametrize("bug", BUGS)
def test_one_bug_has_one_signature_in_every_format(crashmill, programs, bug):
    native = native_result(crashmill, programs, bug)
    assert native["signature"][0] == BUGS[bug] and native["signature"][-1] == "main"
    crashmill.add(programs / "clang-asan")
    reports = {
        "gdb": gdb(programs / "plain", bug, "bt"),
        "gcc": asan(programs / "gcc-asan", bug),
        "clang": asan(programs / "clang-asan", bug, ":symbolize=0"),
    }
    for name, report in reports.items():
        result = crashmill.result(report)
        assert result["signature"] == native["signature"], (name, report.decode())
        assert result["signature_id"] == native["signature_id"]


def test_the_forms_of_a_gdb_backtrace(crashmill, programs):
    forms = ["bt", "bt full", "thread apply all bt", "set width 50", "bt"]
    commands = [word for form in forms for word in (form, "echo ~~~\\n")]
    session = gdb(programs / "plain", "failed-assert", *commands, libc_symbols=True)
    bt, full, every, _, wrapped, _ = session.split(b"~~~\n")
    for report in (bt, full, every, wrapped, session):
        result = crashmill.result(report)
        assert result["signature"] == ["viewer::index::put", "main"], report.decode()
        assert result["threads"][0]["frames"][-1]["file"].endswith("viewer.cpp")
    result = crashmill.result(bt)
    assert result["reason"] == "SIGABRT" and "Assertion `slot > 0' failed" in result["message"]


def test_gdb_blames_the_thread_that_crashed(crashmill, programs):
    session = gdb(programs / "plain", "second-thread", "thread apply all -ascending bt")
    result = crashmill.result(session)
    assert [thread.get("crashed", False) for thread in result["threads"]] == [False, True]
    assert result["signature"] == native_result(crashmill, programs, "second-thread")["signature"]


def test_a_stack_overflow_in_every_format(crashmill, programs):
    wanted = native_result(crashmill, programs, "stack-overflow")["signature"]
    for report in (
        gdb(programs / "plain", "stack-overflow", "bt 1100"),
        asan(programs / "clang-asan", "stack-overflow"),
    ):
        assert crashmill.result(report)["signature"] == wanted == ["viewer::measure"]


FAULTS = """
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
int shared;
void *volatile kept;
static inline __attribute__((always_inline)) int add(int a) { return a + 2147483647; }
void *bump(void *unused) { shared++; return unused; }
void race(void) { pthread_t t[2]; for (int i = 0; i < 2; i++) pthread_create(t + i, 0, bump, 0);
                  for (int i = 0; i < 2; i++) pthread_join(t[i], 0); }
void leak(void) { for (int i = 0; i < 99; i++) kept = malloc(7); }
void unset(void) { if (*(int *)malloc(4)) puts(""); }
void reuse(void) { kept = malloc(4); free(kept); shared = *(int *)kept; }
void show(void) { kept = malloc(4); free(kept); printf("%s.", (char *)kept); }
int main(int count, char **words) { FAULT; return 0; }
"""


@pytest.mark.parametrize(
    ("flags", "fault", "reason", "signature"),
    [
        ("gcc -fsanitize=thread", "race()", "data race", ["bump"]),
        ("clang-19 -fsanitize=thread", "race()", "data race", ["bump"]),
        (
            "clang-19 -fsanitize=hwaddress -fsanitize-hwaddress-experimental-aliasing",
            "reuse()",
            "tag-mismatch",
            ["reuse", "main"],
        ),
        ("gcc -fsanitize=leak", "leak()", "memory-leak", ["leak", "main"]),
        ("clang-19 -fsanitize=memory", "unset()", "use-of-uninitialized-value", ["unset", "main"]),
        ("gcc -fsanitize=undefined", "shared = add(count)", "undefined-behavior", ["add", "main"]),
        (
            "clang-19 -fsanitize=address,undefined -no-pie",
            "shared = add(count); show()",
            "heap-use-after-free",
            ["show", "main"],
        ),
    ],
)
def test_each_sanitizer(crashmill, tmp_path, flags, fault, reason, signature):
    (tmp_path / "app.c").write_text(FAULTS.replace("FAULT", fault))
    oracle.output(*flags.split(), "-g", "-pthread", tmp_path / "app.c", "-o", tmp_path / "app")
    report = printed(tmp_path / "app")
    *earlier, result = crashmill.results(report)
    assert [each["reason"] for each in earlier] == ["undefined-behavior"] * fault.count(";")
    assert (result["reason"], result["signature"]) == (reason, signature), report.decode()
    first = result["threads"][0]["frames"][functions_of(result).index(signature[0])]
    assert first["file"].endswith("app.c")
    assert first.get("inline", False) == (signature[0] == "add")
