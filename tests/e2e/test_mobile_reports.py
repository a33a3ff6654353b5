"""Apple's and Android's reports, written here in the layouts that those systems print."""

import json

import pytest
from support import breakpad, functions_of

UUID = "6a1c0e52-77b4-3d09-9c11-5be0a2f4d7c3"
BUILD_ID = "f1c3bcc0279865fe3058404b2831d9e64135386c"
IPS_HEADER = {
    "app_name": "My Viewer",
    "bug_type": "309",
    "app_version": "2.4",
    "build_version": "7",
}
IPS = {
    "incident": "0E1B7C55-2A4D-4F36-8D90-3C7A61B2E8F4",
    "captureTime": "2026-12-01 10:30:00.4410 +0100",
    "cpuType": "ARM-64",
    "exception": {"type": "EXC_CRASH", "signal": "SIGABRT"},
    "asi": {"libsystem_c.dylib": ["abort() called"]},
    "faultingThread": 1,
    "threads": [
        {"id": 70, "frames": [{"imageOffset": 0x4000, "imageIndex": 2}]},
        {
            "id": 71,
            "triggered": True,
            "frames": [
                {"imageOffset": 0x90, "symbol": "abort", "imageIndex": 1},
                {"imageOffset": 0x1110, "imageIndex": 0},
                {"imageOffset": 0x1210, "imageIndex": 0},
            ],
        },
    ],
    "usedImages": [
        {"base": 1 << 32, "size": 0x8000, "uuid": UUID, "path": "/x/My Viewer.app/My Viewer"},
        {"base": 6 << 32, "size": 0x8000, "uuid": "11" * 16, "path": "/usr/lib/libsystem_c.dylib"},
        {"base": 0, "size": 0, "uuid": "00000000-0000-0000-0000-000000000000", "source": "A"},
    ],
}
THROWN = (
    "0   CoreFoundation  \t0x0000000180000010 __exceptionPreprocess + 164\n"
    "1   My Viewer       \t0x0000000100001100 0x100000000 + 4352\n"
    "2   My Viewer       \t0x0000000100001210 My Viewer + 4624\n"
)
CRASH_TEXT = f"""Version:             2.4 (7)
Code Type:           ARM-64 (Native)
Exception Type:  EXC_CRASH (SIGABRT)
Triggered by Thread:  1

EXCEPTION
Thread 0:
0   libsystem_kernel.dylib\t0x00000001a0000010 mach_msg2_trap + 8

Thread 1 Crashed::  Dispatch queue: tiles
0   libsystem_c.dylib     \t0x00000001b0000090 abort + 180 (abort.c:118)
1   My Viewer             \t0x3c51000100001110 0x100000000 + 0x1110
2   My Viewer             \t0x0000000100001210 0x100000000 + 4624

Binary Images:
       0x100000000 -        0x100007fff +My Viewer (2.4) <{UUID}> /x/My Viewer.app/My Viewer
       0x180000000 -        0x180007fff CoreFoundation arm64e <{"2" * 32}> /System/Library/CF
               0x0 - 0xffffffffffffffff ??? (*) <00000000-0000-0000-0000-000000000000> ???
"""


@pytest.fixture
def dsym(crashmill):
    functions = ["thrower", "aborter", "main"]
    crashmill.add_text(breakpad(UUID.replace("-", "") + "0", functions, arch="arm64"))


def ips(body):
    return f"{json.dumps(IPS_HEADER)}\n{json.dumps(body, indent=2)}\n".encode()


def test_an_ips_file(crashmill, dsym):
    result = crashmill.result(ips(IPS))
    wanted = {
        "id": IPS["incident"],
        "release": "2.4 (7)",
        "timestamp": "2026-12-01T09:30:00Z",
        "arch": "arm64",
        "reason": "EXC_CRASH (SIGABRT)",
        "message": "abort() called",
        "signature": ["aborter", "main"],
    }
    assert {key: result[key] for key in wanted} == wanted
    assert result["threads"][1]["frames"][1]["image"] == "My Viewer"
    assert result["threads"][0]["frames"][0]["address"] == "0x4000"
    saved = b"\xff\xfe" + ips(IPS).decode().replace("\n", "\r\n  ").encode("utf-16-le")
    assert crashmill.result(saved) == result
    assert crashmill.results(ips(IPS) * 2) == [result] * 2
    assert crashmill.result(IPS)["signature"] == ["aborter", "main"]
    assert "cut short" in crashmill.result(ips(IPS)[:400], status=1)["error"]["message"]


def test_apple_text(crashmill, dsym):
    for header in ("", json.dumps(IPS_HEADER | {"bug_type": "109"}) + "\n"):
        result = crashmill.result((header + CRASH_TEXT).encode())
        assert (result["release"], result["signature"]) == ("2.4 (7)", ["aborter", "main"])
        abort, signed, _ = result["threads"][1]["frames"]
        assert (abort["function"], abort["file"], abort["line"]) == ("abort", "abort.c", 118)
        assert (signed["image"], signed["offset"]) == ("My Viewer", "0x1110")


@pytest.mark.parametrize(
    "report",
    [
        ips(IPS | {"asiBacktraces": [THROWN]}),
        ips(
            IPS
            | {
                "lastExceptionBacktrace": [
                    {"imageOffset": at, "imageIndex": 0} for at in (4352, 4624)
                ]
            }
        ),
        CRASH_TEXT.replace("EXCEPTION", "Last Exception Backtrace:\n" + THROWN).encode(),
        CRASH_TEXT.replace("EXCEPTION", "Application Specific Backtrace 1:\n" + THROWN).encode(),
        CRASH_TEXT.replace(
            "EXCEPTION", "Last Exception Backtrace:\n(0x180000010 0x100001100 0x100001210)"
        ).encode(),
    ],
    ids=["ips text", "ips frames", "iOS", "macOS", "addresses"],
)
def test_an_uncaught_exception_heads_the_signature(crashmill, dsym, report):
    result = crashmill.result(report)
    assert result["signature"] == ["thrower", "main"]
    assert functions_of(result, 1) == ["abort", "aborter", "main"]


def test_a_report_cut_before_its_crashed_thread_blames_no_other(crashmill):
    result = crashmill.result(CRASH_TEXT[: CRASH_TEXT.index("Thread 1 Crashed")].encode())
    assert result["failure"]["reason"] == "no_frames"


TOMBSTONE = f"""*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***
ABI: 'arm64'
Timestamp: 2026-12-01 04:30:00.120044311-0500
pid: 4012, tid: 4020, name: tile loader  >>> com.example.viewer <<<
signal 6 (SIGABRT), code -1 (SI_QUEUE), fault addr --------
Abort message: 'MESSAGE'
    x0  0000000000000000  x1  0000000000000fb4
backtrace:
  #00 pc 000000000005af64  /apex/com.android.runtime/lib64/bionic/libc.so (abort+168) (BuildId: 11)
  #01 pc 000000000000PCPC  /data/app/x/base.apk!libone.so (offset 0x8000) (BuildId: {BUILD_ID})
  #02 pc 0000000000002010  /data/app/x/oat/arm64/base.odex (offset 0x2000)
  #03 pc 0000000002003110  /memfd:jit-cache (deleted) (offset 0x2000000) (com.example.Tiles.run+48)
  #04 pc 00000000000e205c  /apex/com.android.runtime/lib64/bionic/libc.so (__pthread_start(void*)+36)
--- --- --- --- --- --- --- --- --- --- --- --- --- --- --- ---
pid: 4012, tid: 4012, name: example.viewer  >>> com.example.viewer <<<
backtrace:
  #00 pc 0000000000000abc  <unknown>
"""


@pytest.fixture
def libone(crashmill):
    functions = ["first_assert", "second_assert", "thrower"]
    crashmill.add_text(breakpad("C0BCC3F19827FE653058404B2831D9E60", functions, arch="arm64"))


def tombstone(pc="1100", message="oops"):
    return TOMBSTONE.replace("PCPC", pc).replace("MESSAGE", message).encode()


def test_a_library_in_an_apk_is_found_by_id(crashmill, libone):
    result = crashmill.result(tombstone())
    crashed, other = result["threads"]
    frame = crashed["frames"][1]
    assert (frame["image"], frame["offset"]) == ("libone.so", "0x1100")
    assert result["signature"] == ["second_assert", "com.example.tiles.run"]
    assert (crashed["id"], crashed["name"]) == (4020, "tile loader")
    assert (other["id"], other["frames"][0]["address"]) == (4012, "0xabc")
    assert (result["timestamp"], result["reason"]) == ("2026-12-01T09:30:00Z", "SIGABRT")


def test_two_asserts_and_an_exception_are_three_groups(crashmill, libone):
    messages = {
        "1050": 'a.cc:3: assertion "x > 0" failed',
        "1150": "Check failed: y\nnative: #00 pc 0000000000000010  /system/lib64/libart.so",
        "1250": "terminating due to uncaught exception of type std::runtime_error: no",
    }
    results = [crashmill.result(tombstone(*each)) for each in messages.items()]
    assert [result["message"] for result in results] == list(messages.values())
    assert len({result["signature_id"] for result in results} - {None}) == 3


def test_the_play_consoles_excerpt(crashmill):
    report = b"""backtrace:
  #00  pc 0x0000000000001650  /data/app/x/lib/arm64/libone.so (Grid::operator+(int) const+12)
  #00  pc 0x00000000000e205c  /apex/com.android.runtime/lib64/bionic/libc.so (__start_thread+64)
"""
    assert functions_of(crashmill.result(report)) == [
        "Grid::operator+(int) const",
        "__start_thread",
    ]


def test_a_log_with_two_tombstones_gives_the_first(crashmill, libone):
    assert crashmill.result(tombstone() + tombstone("1250")) == crashmill.result(tombstone())
