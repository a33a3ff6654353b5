"""Reports whose first or innermost frames are not the culprit. The signatures are model-labelled."""

import json

import pytest


def apple(*frames, header=""):
    rows = [
        f"{n}   {image}\t0x{0x180000000 + n * 0x1000:x} {text}"
        for n, (image, text) in enumerate(frames)
    ]
    return (
        f"Process: Viewer [7]\nException Type: EXC_CRASH (SIGABRT)\n{header}\nThread 0 Crashed:\n"
        + "\n".join(rows)
    )


def kernel(*lines):
    return "".join(
        f"[   9.1] {line}{'+0x10/0x90' if line.startswith((' ', 'RIP')) else ''}\n"
        for line in lines
    )


def gdb(*frames):
    return "".join(
        f"#{n}  0x{0x5000 + n:016x} in {name} () at {file}:3\n"
        for n, (name, file) in enumerate(frames)
    )


def windbg(*calls):
    rows = [
        f"fffff802`1b2e6c88 fffff802`18a1172{n} : 00000000`00000000 00000000`00000000 00000000`00000000 00000000`00000000 : {call}"
        for n, call in enumerate(calls)
    ]
    return "STACK_TEXT:\n" + "\n".join(rows) + "\n"


DRAW = gdb(("draw", "a.c"), ("flush", "a.c"), ("main", "a.c"))
OOPS = [
    "BUG: kernel NULL pointer dereference, address: 0",
    "RIP: 0010:poll_card",
    "Call Trace:",
    " work",
    " kthread",
]
CASES = {
    "TestFlight's line -1": (
        apple(("Viewer", "save + 220 (:-1)"), ("Viewer", "main + 8 (:-1)")),
        "save main",
    ),
    "SwiftUI's entry": (
        apple(
            ("CoreData", "commit + 4"),
            ("Viewer", "static ViewerApp.$main() + 4"),
            ("Viewer", "main + 4"),
        )
        + "\n\nBinary Images:\n0x180000000 - 0x180000fff CoreData arm64 <a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1> /System/Library/Frameworks/CoreData.framework/CoreData\n",
        "commit main",
    ),
    "a hung task": (
        kernel(
            "INFO: task sync:8 blocked for more than 120 seconds.",
            "Call Trace:",
            " schedule",
            " wait_for_log",
            " kthread",
            "Kernel panic - not syncing: hung_task: blocked tasks",
            "Call Trace:",
            " panic",
            " watchdog",
            " kthread",
        ),
        "wait_for_log",
    ),
    "a lockup": (
        kernel(
            "Kernel panic - not syncing: Hard LOCKUP",
            "Call Trace:",
            " panic",
            " watchdog_overflow_callback",
            " nmi_handle",
            "RIP: 0010:spin_on_card",
            " work",
            " kthread",
        ),
        "spin_on_card work",
    ),
    "a program's fault before the oops": (
        kernel("traps: viewer[42] general protection fault ip:5 sp:7 error:0", *OOPS),
        "poll_card work",
    ),
    "a bug check": (
        windbg(
            "nt!KeBugCheckEx",
            "nt!KiPageFault+0x4",
            "card!Release+0x8",
            "nt!KiSystemServiceCopyEnd+0x25",
            "0x00007ff8`12345678",
        ),
        "release",
    ),
    "names that an SDK has too": (
        gdb(("handle_signal", "a.c"), ("backtrace::push", "a.cc"), ("main", "a.c")),
        "handle_signal backtrace::push main",
    ),
    "folders that glibc has too": (gdb(("parse", "./elf/reader.c"), ("main", "a.c")), "parse main"),
    "a harmless stop first": (
        f"Program received signal SIGUSR1, User defined signal 1.\n{gdb(('idle', 'a.c'), ('main', 'a.c'))}"
        f"Program received signal SIGSEGV, Segmentation fault.\n{DRAW}",
        "draw flush main",
    ),
    "a short backtrace first": (
        gdb(("draw", "a.c"), ("flush", "a.c")) + "(More stack frames follow...)\n" + DRAW,
        "draw flush main",
    ),
    "Abseil and GLib": (
        gdb(
            ("Die", "absl/log/internal/log_message.cc"),
            ("absl::log_internal::LogMessage::Flush", "x.cc"),
            ("g_assertion_message_expr", "y.c"),
            ("draw", "a.c"),
            ("main", "a.c"),
        ),
        "draw main",
    ),
    "a vendor's driver": (
        "signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0\nbacktrace:\n"
        "    #00 pc 0000000000001650  /vendor/lib64/egl/libGLESv2_card.so (BuildId: a1a1a1a1a1a1a1a1)\n"
        "    #01 pc 0000000000001650  /data/app/x/libviewer.so (draw+8)\n"
        "    #02 pc 0000000000001650  /apex/com.android.runtime/lib64/bionic/libc.so (__start_thread+64)\n",
        "draw",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_culprit_heads_the_signature(crashmill, name):
    report, signature = CASES[name]
    assert crashmill.result(report.encode())["signature"] == signature.split()


def test_apples_termination_reason_is_kept(crashmill):
    header = "Termination Reason: Namespace DYLD, Code 1 Library missing\nLibrary not loaded: /lib/libgfx.dylib\n"
    text = crashmill.result(apple(("Viewer", "main + 4"), header=header).encode())
    assert (
        text["message"]
        == "Namespace DYLD, Code 1 Library missing\nLibrary not loaded: /lib/libgfx.dylib"
    )
    body = {
        "threads": [{"frames": []}],
        "usedImages": [{"base": 0x1000, "size": 0x1000, "name": "Viewer"}],
        "termination": {"namespace": "FRONTBOARD", "reasons": ["code:0x8BADF00D"]},
        "lastExceptionBacktrace": "(0x1020 0x1070)",
    }
    ips = crashmill.result(f'{{"bug_type":"309"}}\n{json.dumps(body)}'.encode())
    assert ips["message"] == "FRONTBOARD\ncode:0x8BADF00D"
    assert [each["offset"] for each in ips["threads"][-1]["frames"]] == ["0x20", "0x70"]
