"""Apple's and Android's reports, written here in the layouts that those systems print."""

import itertools
import json

import pytest
from support import ROOT, breakpad, functions_of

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
CRASH_TEXT = f"""Process:             My Viewer [71]
Version:             2.4 (7)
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


LOGCAT_FORMS = {
    "threadtime": "12-01 04:30:00.120 {pid:5} {pid:5} F {tag:8}: ",
    "time": "12-01 04:30:00.120 F/{tag:8}({pid:5}): ",
    "brief": "F/{tag:8}({pid:5}): ",
    "long date": "2026-12-01 04:30:00.120 -0500 {pid:5} {pid:5} F {tag:8}: ",
    "old Studio": "2026-12-01 04:30:00.120 {pid}-{pid}/? A/{tag}: ",
    "Studio": "2026-12-01 04:30:00.120 {pid:5}-{pid:<5} {tag:23} pid-{pid:<20} A  ",
}
each_logcat_form = pytest.mark.parametrize("form", LOGCAT_FORMS.values(), ids=LOGCAT_FORMS)


def logged(form, pid, tag, text):
    prefix = form.format(pid=pid, tag=tag).encode()
    return [prefix + line for line in text.splitlines(True)]


def signatures_of(crashmill, log):
    return [result["signature"] for result in crashmill.results(log)]


def test_two_reports_in_a_log_are_two_crashes(crashmill, libone, dsym):
    apple = CRASH_TEXT.encode()
    reports = [tombstone(), tombstone("1250"), apple, apple.replace(b"1110", b"1010")]
    alone = [crashmill.result(each) for each in reports]
    assert len({each["signature_id"] for each in alone}) == 4
    assert crashmill.results(b"".join(reports)) == alone


@each_logcat_form
def test_tombstones_that_interleave_stay_apart(crashmill, libone, form):
    texts = [tombstone(), tombstone("1250").replace(b"4012", b"977")]
    stray = b"#00 pc 0000000000001000  /system/lib64/libutils.so (android::CallStack::log+8)\n"
    rows = zip(
        logged(form, 4100, "DEBUG", texts[0]),
        logged(form, 981, "DEBUG", texts[1]),
        logged(form, 600, "netd", stray + b"up\n" * (texts[0].count(b"\n") - 1)),
        strict=True,
    )
    log = b"--------- beginning of crash\n" + b"".join(itertools.chain(*rows))
    assert crashmill.results(log) == [crashmill.result(each) for each in texts]


ART_DUMP = b"""runtime.cc:669] Runtime aborting...
runtime.cc:669] Aborting thread:
runtime.cc:669] "tile loader" prio=5 tid=14 Runnable
runtime.cc:669]   native: #00 pc 006a1200  /apex/com.android.art/lib64/libart.so (art::Runtime::Abort+12)
runtime.cc:669]   native: #01 pc 00001100  /data/app/x/base.apk!libone.so (Tiles::load+4)
runtime.cc:669]   native: #02 pc 000e205c  /system/lib64/libc.so (__pthread_start(void*)+36)
Fatal signal 6 (SIGABRT), code -1 (SI_QUEUE) in tid 4020 (tile loader), pid 4012 (example.viewer)
"""
HWASAN = f"""==4012==ERROR: HWAddressSanitizer: tag-mismatch on address 0x3c00 at pc 0x7000001050
READ of size 4 at 0x3c00 tags: 5b/7f (ptr/mem) in thread T1
    #0 0x7000001050  (/data/app/x/libone.so+0x1050) (BuildId: {BUILD_ID})
    #1 0x7000001250  (/data/app/x/libone.so+0x1250) (BuildId: {BUILD_ID})
    #2 0x71000e205c  (/apex/com.android.runtime/lib64/bionic/libc.so+0xe205c)

SUMMARY: HWAddressSanitizer: tag-mismatch (/data/app/x/libone.so+0x1050)
"""


@pytest.mark.parametrize("form", [*LOGCAT_FORMS.values(), ""], ids=[*LOGCAT_FORMS, "bare"])
def test_what_a_process_logs_before_it_aborts_is_of_its_crash(crashmill, libone, form):
    other = logged(form, 990, "DEBUG", tombstone("1250").replace(b"4012", b"977"))
    by_tombstone, by_hwasan = (
        ["second_assert", "com.example.tiles.run"],
        ["first_assert", "thrower"],
    )
    for own, message, signature in [
        (ART_DUMP, "JNI DETECTED ERROR", by_tombstone),
        (HWASAN.encode(), "oops", by_hwasan),
        (HWASAN.encode(), HWASAN, by_hwasan),
        (b"", HWASAN, by_hwasan),
    ]:
        log = logged(form, 4012, "viewer", own)
        log += logged(form, 4100, "DEBUG", tombstone(message=message)) + other
        assert signatures_of(crashmill, b"".join(log)) == [
            signature,
            ["thrower", "com.example.tiles.run"],
        ]


def test_an_anr_trace_blames_only_the_apps_main_thread(crashmill):
    text = (ROOT / "tests/field/android-threads-joined/report.txt").read_bytes()
    system = text.replace(b"7310", b"512").replace(b":12.0", b":14.0").replace(b"moor::", b"os::")
    assert crashmill.results(text + system) == [crashmill.result(text)]
    assert len(crashmill.results(text + system.replace(b"10:11:", b"11:40:"))) == 2
    assert crashmill.result(text[: text.index(b'"main"')])["failure"]["reason"] == "no_frames"


def test_a_lost_first_row_is_not_taken_for_a_bad_call(crashmill):
    text = (ROOT / "tests/field/android-lost-top-frame/report.txt").read_bytes()
    assert crashmill.result(text.replace(b"  Unknown\n", b""))["bucket"] == "symbolication_failure"


def test_a_far_export_in_an_ips_file_is_no_name(crashmill):
    frames = [
        {"imageOffset": 0x7000, "imageIndex": 0, "symbol": name, "symbolLocation": distance}
        for name, distance in [("far", 3_000_000), ("doubtful", 20_000), ("main", 40)]
    ]
    result = crashmill.result(ips(IPS | {"threads": [{"triggered": True, "frames": frames}]}))
    assert result["failure"]["reason"] == "missing_symbols"
    assert [each.get("function") for each in result["threads"][0]["frames"]] == [None, None, "main"]


@pytest.mark.parametrize(
    ("framework", "kernel", "is_system"),
    [
        (0x1C4000000, 0x1E0000000, True),
        (0x224000000, 0x210000000, True),
        (0x7FF820000000, 0x7FF810000000, True),
        (0x104000000, 0x1E0000000, False),
        (0x190000000, 0x7FF810000000, False),
        (0x204000000, 0x3A0000000, False),
    ],
    ids=["arm64", "high on arm64", "x86-64", "embedded", "plug-in on x86-64", "Sentry's sums"],
)
def test_the_shared_cache_shows_the_systems_frameworks(crashmill, framework, kernel, is_system):
    report = f"""Thread 0 Crashed:
0   libsystem_kernel.dylib  {kernel:#x} __pthread_kill + 8
1   RoomPlan                {framework:#x} scan + 12
2   Viewer                  0x100001000 main + 32
"""
    assert ("scan" not in crashmill.result(report.encode())["signature"]) == is_system


def test_crashlytics_offsets_reach_the_store_by_their_uuid(crashmill, dsym):
    rows = [
        f"{number}  {'Viewer':30} {offset} (Missing UUID {UUID.replace('-', '')})\n"
        for number, offset in enumerate(["0x1110", "0x1210"])
    ]
    result = crashmill.result("".join(["Crashed: com.apple.main-thread\n", *rows]).encode())
    assert result["signature"] == ["aborter", "main"]
