"""lldb, Valgrind, glog, glibc's backtrace and ASan, run for real on one crash."""

import subprocess

import oracle
import pytest
from support import ROOT
from test_real_reports import printed

PROGRAM = r"""
#include <csignal>
#include <cstring>
#include <execinfo.h>
#include <glog/logging.h>
#include <unistd.h>
extern "C" void crash_handler_install(int, const char *, const char *);
int *volatile nowhere;
volatile int sink;
struct Cart {
    void total(int count);
};
void Cart::total(int count) {
    sink = count;
    CHECK(count < 3) << "too many";
    sink = *nowhere;
}
void checkout(int count) { Cart().total(count); }
static void print(int) {
    void *frames[32];
    backtrace_symbols_fd(frames, backtrace(frames, 32), 2);
    _exit(1);
}
int main(int count, char **words) {
    if (!strcmp(words[1], "glog"))
        google::InstallFailureSignalHandler();
    if (!strcmp(words[1], "glibc"))
        signal(SIGSEGV, print);
    if (!strcmp(words[1], "event"))
        crash_handler_install(1, "shop", "1");
    checkout(count);
}
"""
SIGNATURE = ["cart::total", "checkout", "main"]
LINE = 1 + PROGRAM.splitlines().index("    sink = *nowhere;")
LLDB = ["lldb-19", "-b", "-x", "-o", "settings set target.disable-aslr false", "-o", "run"]
LLDB += ["-k", "bt", "-k", "bt all", "-k", "quit", "--"]


@pytest.fixture(scope="module")
def shop(made_once):
    def build(folder):
        (folder / "shop.cpp").write_text(PROGRAM)
        for source in (ROOT / "docs/example/crash_handler.c", folder / "shop.cpp"):
            oracle.output("gcc", "-g", "-c", source, "-o", folder / f"{source.stem}.o")
        for name, flags in {"shop": [], "shop-asan": ["-fsanitize=address"]}.items():
            objects = folder.glob("*.o")
            oracle.output("g++", "-rdynamic", *objects, *flags, "-lglog", "-o", folder / name)

    return made_once("shop", build) / "shop"


def test_one_crash_has_one_family_in_every_tool(crashmill, shop):
    crashmill.add(shop)
    native = crashmill.result(subprocess.run([shop, "event"], capture_output=True).stdout)
    assert (native["signature"], native["culprit"]["line"]) == (SIGNATURE, LINE)
    reports = {
        "lldb": printed(*LLDB, shop, "plain"),
        "valgrind": printed("valgrind", shop, "plain"),
        "asan": printed(f"{shop}-asan", "plain"),
        "glog": printed(shop, "glog"),
        "glibc": printed(shop, "glibc"),
    }
    for name, report in reports.items():
        result = crashmill.result(report)
        assert result["signature"] == SIGNATURE, report.decode()
        assert result["family_id"] == native["family_id"]
        assert result["culprit"].get("line") == (None if name.startswith("gl") else LINE)

    in_one_log = crashmill.results(reports["valgrind"] + reports["asan"])
    assert sorted(each["reason"] for each in in_one_log) == ["Invalid read", "SEGV"]


def test_a_failed_check_is_one_crash(crashmill, shop):
    result = crashmill.result(printed(shop, "glog", "again"))
    assert result["signature"] == SIGNATURE
    assert result["message"] == "Check failed: count < 3 too many"
