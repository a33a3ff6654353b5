"""Reading minidumps and microdumps: other projects', made-up and damaged ones."""

import gzip
import json
import random
import re
import struct

import pytest
from dumps import Minidump, crashed_thread, physical, results_of
from support import CORPUS, RESULT_SCHEMA, breakpad, needs_corpus, report_of

CASES = sorted(each.name for each in CORPUS.glob("*m*dump-*")) or ["absent"]
APP = "a1" * 20
BASE, SP = 0x400000, 0x7F0000


def own_name(frame):
    """The oracles differ in scopes, template arguments and parameters."""
    name = re.sub(r"::h[0-9a-f]{16}$|\(anonymous namespace\)", "", frame.get("function", ""))
    while (shorter := re.sub(r"(::)?<[^<>]*>|\([^()]*\)", "", name)) != name:
        name = shorter
    return name.split("::")[-1]


@needs_corpus
@pytest.mark.parametrize("case", CASES)
def test_the_corpus(crashmill, case):
    expected = json.loads((CORPUS / case / "expected.json").read_text())
    if (CORPUS / case / "symbols").exists():
        assert any(
            "unwind" in each["detail"] for each in crashmill.add(CORPUS / case / "symbols")
        ) != ("dsym" in case)
    result = crashmill.result(report_of(case))
    trusts = [each["trust"] for each in expected["crashed_thread"]] + ["scan"]
    theirs = expected["crashed_thread"][: trusts.index("scan")]
    ours = crashed_thread(result)["frames"][: len(theirs)]
    # With no rules for its image, a leaf's return address is a guess.
    words = {"frame_pointer": "fp", "leaf": "scan"}
    assert [(each["image"], each["offset"], each["trust"]) for each in ours] == [
        (each["image"], each["offset"], words.get(each["trust"], each["trust"])) for each in theirs
    ]
    for our, their in zip(ours, theirs, strict=True):
        assert (own_name(our), our.get("line")) == (own_name(their), their.get("line"))

    other = expected["other"]
    assert len(result["threads"]) == other["thread_count"]
    assert result["threads"][other["crashed_thread_index"]]["crashed"]
    assert result["arch"] == other["arch"].replace("amd64", "x86_64")
    if "reason" in other:
        assert result["reason"] == other["reason"].removesuffix(" /0x00000000")
        assert result["fault_address"] == other["crash_address"]
    assert (result["bucket"] == "cluster") == (CORPUS / case / "symbols").exists()


@needs_corpus
def test_one_program_on_three_systems_has_one_signature(crashmill):
    cases = ["minidump-linux-x86_64", "minidump-macos-x86_64-dsym", "minidump-windows-x86-pdb"]
    crashmill.add(*(CORPUS / case / "symbols" for case in cases))
    for result in results_of(crashmill, [gzip.compress(report_of(case)) for case in cases]):
        assert result["signature"] == ["crash", "start", "main"] and "provisional" not in result


@needs_corpus
def test_a_microdump_as_people_save_it(crashmill):
    crashmill.add(CORPUS / "microdump-android-arm64/symbols")
    text = report_of("microdump-android-arm64").decode()
    prefix = "W/google-breakpad( 3728): "
    forms = [
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
        text.replace(prefix, "").encode(),
        text.replace(prefix, "    ").encode(),
        text.replace(prefix, "12-01 09:30:00.123  3728  3728 F google-breakpad: ").encode(),
        text.replace(prefix, "[09:30:00] ").encode(),
        ("A title\n" + text.replace("\n", "\nI/chatty  (  12): S 10 20\n", 9) + "bye\n").encode(),
    ]
    clean, *others = results_of(crashmill, [text.encode(), *forms])
    assert clean["bucket"] == "cluster" and others == [clean] * len(forms)


def plain(cpu="x86_64", system="linux"):
    dump = Minidump(cpu, system).module("/opt/app", BASE, APP)
    return dump.thread([0] * 8, pc=BASE + 0x1010, sp=SP)


@pytest.mark.parametrize(
    ("cpu", "system", "exception", "reason", "address"),
    [
        ("x86_64", "linux", (11, 1, 0x10), "SIGSEGV / SEGV_MAPERR", 0x10),
        ("arm", "android", (6, 2**32 - 6, 0x3E800001234), "SIGABRT / SI_TKILL", None),
        ("arm64", "android", (7, 1, 3), "SIGBUS / BUS_ADRALN", 3),
        ("arm", "android", (7, 1, SP + 9), "SIGBUS / BUS_ADRALN", SP + 9),
        ("x86", "linux", (8, 1, 9), "SIGFPE / FPE_INTDIV", 9),
        ("x86_64", "linux", (2**32 - 1,), "DUMP_REQUESTED", None),
        (
            "x86_64",
            "windows",
            (0xC0000005, 0, 5, (0, 0x18)),
            "EXCEPTION_ACCESS_VIOLATION_READ",
            0x18,
        ),
        (
            "x86",
            "windows",
            (0xC0000005, 0, 5, (8, 2**64 - 16)),
            "EXCEPTION_ACCESS_VIOLATION_EXEC",
            2**32 - 16,
        ),
        (
            "arm64",
            "windows",
            (0xC0000409, 0, 5, (7,)),
            "STATUS_STACK_BUFFER_OVERRUN / FAST_FAIL_FATAL_APP_EXIT",
            5,
        ),
        ("x86_64", "windows", (0xC0DEC0DE, 0, 5), "0xc0dec0de", 5),
        ("arm64", "ios", (6, 1, 5), "EXC_BREAKPOINT / EXC_ARM_BREAKPOINT", 5),
        ("x86_64", "macos", (3, 1, 5), "EXC_ARITHMETIC / EXC_I386_DIV", 5),
        ("arm64", "macos", (0, 0, 5, (10, 6 << 24, 0)), "EXC_CRASH / SIGABRT", 5),
        ("x86_64", "windows", (0xC00000FD, 0, 5), "EXCEPTION_STACK_OVERFLOW", 5),
        ("arm64", "android", (11, 2, SP - 16), "SIGSEGV / SEGV_ACCERR (stack overflow)", SP - 16),
        (
            "arm",
            "ios",
            (1, 2, SP - 8),
            "EXC_BAD_ACCESS / KERN_PROTECTION_FAILURE (stack overflow)",
            SP - 8,
        ),
        ("x86_64", "linux", (11, 1, SP + 64), "SIGSEGV / SEGV_MAPERR", SP + 64),  # Past its top.
    ],
)
def test_the_reason(crashmill, cpu, system, exception, reason, address):
    result = crashmill.result(bytes(plain(cpu, system).exception(*exception)))
    assert (result["reason"], result.get("fault_address")) == (reason, address and hex(address))
    assert result["arch"] == cpu and result["os"].lower() == f"{system} 10.0.19041"


def test_threads_are_matched_by_id(crashmill):
    dump = Minidump().module("app", BASE, APP)
    for number, id in enumerate((70, 0, 1)):
        dump.thread([0], id, name=f"wörker 🧵{id}", pc=BASE + number, sp=SP + 0x100 * number)
    dump.names.reverse()
    result = crashmill.result(bytes(dump.exception(11, thread=0, pc=BASE + 0x99, sp=SP + 0x100)))
    assert [
        (each["id"], each["name"], each["crashed"], physical(each)[0][1])
        for each in result["threads"]
    ] == [
        (70, "wörker 🧵70", False, 0),
        (0, "wörker 🧵0", True, 0x99),  # The exception's own context.
        (1, "wörker 🧵1", False, 2),
    ]
    unlisted = crashmill.result(bytes(dump.exception(11, thread=2, pc=BASE + 0x77, sp=SP)))
    assert crashed_thread(unlisted)["id"] == 2 and physical(crashed_thread(unlisted))[0][1] == 0x77


def test_unloaded_modules(crashmill):
    def image_at(dump, pc):
        return crashmill.result(bytes(dump.exception(0xC0000005, pc=pc, sp=SP)))["images"][0]

    dump = (
        plain(system="windows")
        .unloaded_module("old.dll", BASE)
        .unloaded_module("plugin.dll", 0x500000)
    )
    assert image_at(dump, BASE + 1)["name"] == "app"
    assert image_at(dump, 0x500001) == {
        "name": "plugin.dll",
        "id": "5ab3807710000",
        "symbols": "missing",
        "unloaded": True,
    }
    assert "id" not in image_at(dump.unloaded_module("other.dll", 0x4F8000, time=7), 0x500001)


def test_annotations_are_kept_and_secrets_are_not(crashmill):
    report, client = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0", "11111111-2222-3333-4444-555555555555"
    dump = plain().thread(b"password=hunter2" * 4, id=2, pc=BASE, sp=SP + 0x1000)
    dump.annotate(
        report,
        client,
        {"ver": "2.4.1", "prod": "viewer"},
        {"gpu": "<b>"},
        {"LOG_FATAL": "no tiles"},
    )
    dump.streams[0x47670007] = dump.streams[0x47670006] = b"TOKEN=hunter2\0"
    crashmill.variables = {"CRASHMILL_USER_KEY": "k"}
    result = crashmill.result(bytes(dump))
    assert (result["id"], result["release"], result["message"]) == (report, "2.4.1", "no tiles")
    assert result["tags"] == {
        "ver": "2.4.1",
        "prod": "viewer",
        "gpu": "<b>",
        "LOG_FATAL": "no tiles",
        "os.version": "10.0.19041",
    }
    assert result["user"] == crashmill.result({"threads": [], "user": client})["user"]
    for form in ([], ["--json"]):
        done = crashmill.run(
            "symbolicate", "--store", crashmill.store, "-", *form, stdin=bytes(dump)
        )
        said = done.stdout.decode() + done.stderr
        assert "hunter2" not in said and b"hunter2"[::-1].hex() not in said and client not in said


@pytest.mark.parametrize(
    ("annotations", "is_cut"),
    [
        ({str(n): "v" for n in range(1000)}, False),
        ({str(n): "v" for n in range(1001)}, True),
        ({"long": "v" * 30000}, True),
        ({"k" * 2000: "v"}, True),
    ],
)
def test_annotations_past_a_limit_mark_the_result(crashmill, annotations, is_cut):
    result = crashmill.result(bytes(plain().annotate("1" * 32, "2" * 32, annotations, {}, {})))
    result.get("tags", {}).pop("os.version", None)
    assert result.get("truncated", False) == is_cut == (result.get("tags") != annotations)


def test_a_full_memory_dump_and_no_system_information(crashmill):
    crashmill.add_text(
        breakpad(APP, ["f", "main"]) + "STACK CFI INIT 1000 100 .cfa: $rsp 8 + .ra: .cfa -8 + ^\n"
    )
    dump = Minidump().module("app", BASE, APP).thread(b"", pc=BASE + 0x1010, sp=SP)
    (memory_at,) = struct.unpack("<4xI", dump.put(bytes(5) + struct.pack("<Q", BASE + 0x1110)))
    dump.streams[9] = struct.pack("<6Q", 2, memory_at, 0x1000, 5, SP, 8)
    assert crashmill.result(bytes(dump))["signature"] == ["f", "main"]
    (context_at,) = struct.unpack("<I", dump.threads[0][-4:])
    dump.body[context_at + 48 : context_at + 52] = struct.pack("<I", 0x10000F)
    del dump.streams[7]
    assert crashmill.result(bytes(dump))["signature"] == ["f", "main"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda dump: dump.threads.clear(), "no threads"),
        (
            lambda dump: dump.threads.extend(dump.threads * 10_000),
            "more threads than the limit of 10000",
        ),
        (
            lambda dump: dump.modules.extend(dump.modules * 10_000),
            "more images than the limit of 10000",
        ),
        (lambda dump: dump.streams.update({7: struct.pack("<H54x", 3)}), "CPU type 0x3"),
    ],
)
def test_refusals_name_the_cause(crashmill, change, cause):
    dump = plain()
    change(dump)
    assert cause in crashmill.result(bytes(dump), status=1)["error"]["message"]


def damaged(whole, chance, count):
    """Cut short, or with bytes and words changed, mostly where the tables are."""
    for _ in range(count):
        copy = bytearray(
            whole[: chance.choice([len(whole), len(whole), chance.randrange(5, len(whole))])]
        )
        for _ in range(chance.choice([0, 1, 4, 30])):
            at = chance.randrange(4, min(len(copy), chance.choice([300, 4000, len(copy)])))
            copy[at : at + 4] = chance.choice(
                [b"\xff" * 4, bytes(4), chance.randbytes(4), b"\0\0\0\x80"]
            )
        yield bytes(copy)


def check_damaged(crashmill, whole, count):
    paths = [crashmill.folder / f"damaged{number}" for number in range(count + 1)]
    for path, each in zip(
        paths, [whole[:12], *damaged(whole, random.Random(1), count)], strict=True
    ):
        path.write_bytes(each)
    lines = crashmill.json(
        "symbolicate", "--store", crashmill.store, "--crashed-thread-only", *paths, status=1
    )
    results = [each for each in lines if "error" not in each]
    assert len(lines) == len(paths) and len(results) > count / 4
    assert all(each["error"]["message"] for each in lines if "error" in each)
    for result in results[:10]:
        RESULT_SCHEMA.validate(result)


@needs_corpus
@pytest.mark.parametrize("case", [each for each in CASES if not each.startswith("sentry")])
def test_damage_gives_a_result_or_an_error(crashmill, case):
    if (CORPUS / case / "symbols").exists():
        crashmill.add(CORPUS / case / "symbols")
    check_damaged(crashmill, report_of(case), 150)


@needs_corpus
def test_a_dump_that_is_cut_short_keeps_its_crash(crashmill):
    crashmill.add(CORPUS / "minidump-linux-x86_64/symbols")
    whole = report_of("minidump-linux-x86_64")
    assert crashmill.result(whole[: len(whole) * 3 // 4])["signature"] == ["crash", "start", "main"]
