"""Other projects' reports, as they stand and as people save them."""

import gzip
import json
import random
import re

import pytest
from support import CORPUS, needs_corpus, report_of, signature_id

pytestmark = needs_corpus

# A signature, or the reason why there is none. Model-labelled, from each report's own text.
VERDICTS = {
    "apple-crash-ios-armv7": [
        "-[crasher throwexception]",
        "-[appdelegate(ui) crashcommands]_block_invoke",
        "-[commandentry executewithviewcontroller:]",
        "-[commandtvc tableview:didselectrowatindexpath:]",
        "main",
    ],
    "apple-crash-macos-x86_64": "missing_symbols",
    "asan-android-unsymbolized": "no_build_id",
    "asan-heap-use-after-free": ["main"],
    "kernel-oops-arm64": ["faulty_write", "ksys_write", "__arm64_sys_write"],
    "kernel-oops-x86_64": ["pool_io_hints"],
    "sentry-envelope-native-windows": [
        "trigger_crash",
        "qtprivate::qcallableobject::impl",
        "qobject::qt_static_metacall",
        "qmetaobject::activate",
        "qabstractbutton::clicked",
        "qabstractbutton::click",
        "qabstractbutton::mousereleaseevent",
        "qwidget::event",
    ],
    "sentry-event-cocoa-arm64": "missing_symbols",
    "sentry-event-ios-arm64-swift": [
        "crash",
        "-[crldetailviewcontroller docrash]",
        "main",
    ],
    "tombstone-arm": "no_build_id",
    "tombstone-arm64": "no_build_id",
    "tombstone-proto-arm64": [
        "java_io_sentry_samples_android_nativesample_crash",
        "io.sentry.samples.android.mainactivity.lambda$oncreate",
        "io.sentry.samples.android.mainactivity$$externalsyntheticlambda.onclick",
        "main",
    ],
    "windbg-k-x86": [
        "directui::buttonbase::onclick",
        "directui::togglebutton::onclick",
        "directui::appbartogglebutton::onclick",
        "directui::buttonbase::performpointerupaction",
        "directui::buttonbase::onpointerreleased",
        "directui::controlgenerated::onpointerreleasedprotected",
        "directui::control::fireevent",
        "directui::dxamlcore::fireevent",
    ],
}
TEXT_CASES = [case for case in VERDICTS if "sentry" not in case and "proto" not in case]


def crashed_thread(result):
    (thread,) = [thread for thread in result["threads"] if thread.get("crashed")]
    return thread


def check_frame(got, wanted):
    keys = ["image", "offset", "line", "trust"] + ([] if "image" in wanted else ["address"])
    assert {key: got.get(key) for key in keys if key in wanted} == {
        key: wanted[key] for key in keys if key in wanted
    }
    if not wanted.get("function", "").startswith("_T"):  # The oracle leaves Swift mangled.
        assert wanted.get("function", "") in got.get("function", "")
        assert ("function" in got) == ("function" in wanted)
    assert got.get("file", "").endswith(wanted.get("file", "").split("/")[-1])
    assert got.get("inline", False) == wanted.get("inline", False)
    assert (got["trust"] == "scan") == wanted.get("unreliable", wanted.get("trust") == "scan")


@pytest.mark.parametrize("case", VERDICTS)
def test_frames_bucket_and_signature(crashmill, case):
    expected = json.loads((CORPUS / case / "expected.json").read_text())
    if (CORPUS / case / "symbols").is_dir():
        crashmill.add(CORPUS / case / "symbols")
    result = crashmill.result(report_of(case))
    for got, wanted in zip(
        crashed_thread(result)["frames"], expected["crashed_thread"], strict=True
    ):
        check_frame(got, wanted)
    other = expected.get("other", {})
    assert result.get("reason") == other.get("reason", result.get("reason"))
    assert len(result["threads"]) == other.get("thread_count", len(result["threads"]))
    ids = {image["name"]: image.get("id") for image in result["images"]}
    for frame in expected["crashed_thread"]:
        assert "build_id" not in frame or ids[frame["image"]] == frame["build_id"]
    if isinstance(VERDICTS[case], str):
        assert result["bucket"] == "symbolication_failure"
        assert result["failure"]["reason"] == VERDICTS[case]
    else:
        assert (result["bucket"], result["signature"]) == ("cluster", VERDICTS[case])
        assert result["signature_id"] == signature_id(VERDICTS[case])


def prefixed(pattern):
    def save(text):
        lines = enumerate(text.splitlines(), 95)
        return "".join(pattern.format(number) + line + "\n" for number, line in lines).encode()

    return save


SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16BE": lambda text: b"\xfe\xff" + text.encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "no-break spaces": lambda text: text.replace("  ", "\xa0 ").encode(),
    "double spacing": lambda text: text.replace("\n", "\n\n").encode(),
    "indented": prefixed("    "),
    "tabs": prefixed("\t"),
    "quoted": prefixed("> "),
    "coloured": prefixed("\x1b[1;31m"),
    "dmesg": prefixed("[{0:5}.004211] "),
    "syslog": prefixed("Dec  1 09:30:00 web-1 kernel: [{0:5}.1] "),
    "logcat": prefixed("12-01 09:30:00.{0}  4012  4012 F DEBUG   : "),
    "brief logcat": prefixed("I/DEBUG   ( 4012): "),
    "CI": prefixed("2026-12-01T09:30:00.{0}Z "),
    "bracketed time": prefixed("[2026-12-01 09:30:00.{0}] [error] "),
    "compose": prefixed("web_1  | "),
    "braces": prefixed("{{worker {0}}} "),
    "in a mail": lambda text: f"Hello,\n\nit crashed:\n\n{text}\n\nAny idea? Thanks!\n".encode(),
    "fenced": lambda text: f"[bug] It crashed\n```\n{text}\n```\n".encode(),
    "after a JSON log": lambda text: f'Log:\n{{"msg": "started"}}\n{text}'.encode(),
}


@pytest.mark.parametrize("case", TEXT_CASES)
def test_text_as_people_save_it(crashmill, tmp_path, case):
    for name, save in SAVED.items():
        (tmp_path / name).write_bytes(save(report_of(case).decode()))
    results = crashmill.json("symbolicate", "--store", crashmill.store, *SAVED)
    clean = crashmill.result(report_of(case))
    assert [name for name, got in zip(SAVED, results, strict=True) if got != clean] == []


@pytest.mark.parametrize("case", VERDICTS)
def test_a_wrapped_report_stays_whole(crashmill, case):
    wrapper = b'{"schema":"crashmill.report/1","id":"w1","project":"viewer"}\n'
    bare = crashmill.result(report_of(case))
    assert crashmill.result(wrapper + report_of(case)) == bare | {"id": "w1", "project": "viewer"}


@pytest.mark.parametrize("case", VERDICTS)
def test_damage_gives_a_result_or_an_error(crashmill, tmp_path, case):
    report, dice = report_of(case), random.Random(case)
    paths = [tmp_path / f"damaged{number}" for number in range(24)]
    for number, path in enumerate(paths):
        damaged = bytearray(report[: dice.randrange(len(report))] if number % 2 else report)
        for _ in range(number):
            damaged.insert(dice.randrange(len(damaged) + 1), dice.choice(b"\0\n ()[]#!+:x\xff"))
        path.write_bytes(damaged)
    (tmp_path / "empty").write_bytes(b"")  # So that the exit status is known.
    lines = crashmill.json("symbolicate", "--store", crashmill.store, *paths, "empty", status=1)
    assert len(lines) > len(paths)
    assert all("bucket" in line or line["error"]["message"] for line in lines)


def windbg_sample(first, last):
    text = (CORPUS.parent / "sources/trace-patterns.txt").read_text()
    start = text.index(first)
    return text[start : text.index(last, start)]


@pytest.mark.parametrize(
    ("first", "last", "count"),
    [
        ("0:000> kPL", "The stack trace comes", 23),
        ('0:000> !for_each_frame "dv"', "We can also apply", 23),
        ("0:000> kc", "\n16 ntdll!RtlUserThreadStart", 22),
        ("0:000> .cxr", "\n16 ntdll!RtlUserThreadStart", 22),
    ],
)
def test_windbg_samples_of_one_crash(crashmill, first, last, count):
    result = crashmill.result(windbg_sample(first, last).encode())
    frames = crashed_thread(result)["frames"]
    assert (len(frames), result["signature"]) == (count, ["foo", "main"])
    assert [(frame["image"], frame["function"]) for frame in frames[11:13]] == [
        ("KERNELBASE", "wil::details::DebugBreak"),
        ("FrameTrace", "foo"),
    ]


def test_the_windbg_sample_with_no_heading(crashmill):
    text = windbg_sample("We introduced", "This similar")
    result = crashmill.result(text.encode())
    frames = [(frame["image"], frame["function"]) for frame in crashed_thread(result)["frames"]]
    assert frames == re.findall(r"(\w+)!([\w:]+)", text) and len(frames) == 43
    assert result["signature"][:3] == ["fwlock", "fwdynportadd", "ipnathlp!fwopendynamicfwport"]


def test_an_envelopes_minidump_takes_the_events_metadata(crashmill):
    crashmill.variables = {"CRASHMILL_USER_KEY": "k"}
    case = "sentry-envelope-minidump-windows-x86_64"
    expected = json.loads((CORPUS / case / "expected.json").read_text())
    result = crashmill.result(report_of(case))
    # The oracle's later frames are guesses.
    for got, wanted in zip(
        crashed_thread(result)["frames"], expected["crashed_thread"][:2], strict=False
    ):
        assert (got["image"], got["offset"]) == (wanted["image"], wanted["offset"])
    assert result["reason"].startswith("EXCEPTION_ACCESS_VIOLATION")
    assert result["fault_address"] == "0x20"
    assert result["failure"]["reason"] == "missing_symbols"
    assert result["id"] == "6c5ea451-7c26-4e7f-c3b5-ad503d497976"
    assert (result["release"], result["tags"]["backend"]) == ("sentry-playground@1.2.3", "breakpad")
    assert result["timestamp"].startswith("2025-10-15T12:05:52") and result["user"]
