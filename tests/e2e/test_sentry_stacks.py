"""Stacks that an SDK walked itself, in the shapes that sentry-native's backends send."""

import json

import pytest
from dumps import Minidump, crashed_thread, physical
from support import breakpad, functions_of

APP, LIBC = "a1" * 20, "c3" * 20
BASE, LIBC_BASE, SP = 0x400000, 0x600000, 0x7F0000
FUNCTIONS = ["poke", "parse", "load", "main", "wait", "on_signal"]
POKE, PARSE, LOAD, MAIN, WAIT, ON_SIGNAL = (BASE + 0x1010 + 0x100 * n for n in range(6))
RAISE, ABORT, START, TRAMPOLINE = (LIBC_BASE + at for at in (0x111, 0x222, 0x333, 0x444))
IMAGES = [
    {"code_file": name, "code_id": id, "image_addr": hex(base), "image_size": 0x10000}
    for name, id, base in (("/opt/app", APP, BASE), ("/lib/libc.so.6", LIBC, LIBC_BASE))
]
# Each function has only its return address on the stack.
RULES = "STACK CFI INIT 1000 600 .cfa: $rsp 8 + .ra: .cfa 8 - ^\n"


@pytest.fixture(autouse=True)
def symbols(crashmill):
    crashmill.add_text(breakpad(APP, FUNCTIONS) + RULES)


def stack(addresses, first=None, rest=None, **registers):
    """`first` and `rest` are the frames' trust. A frame may be given whole."""
    frames = [
        ({"trust": trust} if (trust := rest if number else first) else {})
        | (each if isinstance(each, dict) else {"instruction_addr": hex(each)})
        for number, each in enumerate(addresses)
    ]
    return {"frames": frames[::-1], "registers": {k: hex(v) for k, v in registers.items()}}


def unwound(*addresses):
    return stack(addresses, "context", "cfi", rip=addresses[0])


def event(stacktrace, signal="SIGSEGV", **fields):
    exception = {
        "type": signal,
        "value": f"Fatal crash: {signal}",
        "mechanism": {"type": "signalhandler", "synthetic": True},
        "stacktrace": stacktrace,
    }
    return {
        "sdk": {"name": "sentry.native"},
        "contexts": {"os": {"name": "Linux"}},
        "exception": {"values": [exception]},
        "debug_meta": {"images": IMAGES},
    } | fields


def dump(pc, words):
    process = Minidump().module("/opt/app", BASE, APP).module("/lib/libc.so.6", LIBC_BASE, LIBC)
    return process.thread([*words, 0], pc=pc, sp=SP).exception(11)


def envelope(event, dump):
    head = {"type": "attachment", "attachment_type": "event.minidump", "length": len(bytes(dump))}
    lines = [json.dumps(each).encode() for each in ({}, {"type": "event"}, event, head)]
    return b"\n".join([*lines, bytes(dump)])


def addresses_of(thread):
    bases = {"app": BASE, "libc.so.6": LIBC_BASE, None: 0}
    return [bases[image] + offset for image, offset, _ in physical(thread)]


ABORTED = [RAISE, ABORT, PARSE, MAIN, START]


@pytest.mark.parametrize(
    ("words", "client", "wanted"),
    [
        ([RAISE, LOAD, ABORT, PARSE, MAIN], unwound(*ABORTED), ABORTED),
        ([POKE], unwound(POKE, PARSE, MAIN), [POKE, PARSE, MAIN]),
        ([POKE], unwound(POKE, PARSE, 0x1234, MAIN), [POKE, PARSE]),
        ([POKE, PARSE, MAIN], unwound(POKE, LOAD, LOAD, MAIN), [POKE, PARSE, MAIN]),
        ([POKE, PARSE, MAIN], unwound(POKE, PARSE), [POKE, PARSE, MAIN]),
        ([POKE], unwound(LOAD, PARSE, MAIN), [POKE]),
        ([POKE], stack([POKE, LOAD, MAIN], "context", "fp"), [POKE]),
        ([0, PARSE, LOAD, MAIN], stack([LOAD, MAIN], "fp", "fp", rip=0), [0, PARSE, LOAD, MAIN]),
        ([POKE, PARSE, MAIN], None, [POKE, PARSE, MAIN]),
    ],
    ids=[
        "a library with no rules",
        "a dump with no stack",
        "the client lost its way",
        "our rules disagree",
        "the client stopped early",
        "the stack of another moment",
        "frame pointers",
        "a null call",
        "no stack in the event",
    ],
)
def test_the_better_of_two_walks_is_used(crashmill, words, client, wanted):
    report = envelope(event(client, tags={"edition": "home"}), dump(words[0], words[1:]))
    result = crashmill.result(report)
    assert addresses_of(crashed_thread(result)) == wanted
    assert (result["message"], result["tags"]["edition"]) == ("Fatal crash: SIGSEGV", "home")


def test_the_clients_walk_is_used_for_every_thread_and_in_every_mode(crashmill):
    threads = [{"id": 1, "crashed": True}, {"id": 2, "stacktrace": unwound(ABORT, WAIT, START)}]
    process = dump(RAISE, [LOAD]).thread([0], id=2, pc=ABORT, sp=SP + 0x1000)
    report = envelope(event(unwound(*ABORTED), threads=threads, message="no title"), process)
    result = crashmill.result(report)
    assert list(map(addresses_of, result["threads"])) == [ABORTED, [ABORT, WAIT, START]]
    assert [image["name"] for image in result["images"]] == ["libc.so.6", "app"]
    assert (result["culprit"]["function"], result["message"]) == ("parse", "no title")

    alone = crashmill.result(report, "--crashed-thread-only")
    assert (alone["threads"], alone["family_id"]) == (result["threads"][:1], result["family_id"])
    (traced,) = map(json.loads, crashmill.result_bytes(report, "--frame-trace"))
    assert [len(thread["frames"]) for thread in traced.pop("frame_trace")] == [5, 3]
    assert traced == result

    # The second walk comes from the cache, which must not keep the first client's frames.
    (crashmill.folder / "both").write_bytes(report)
    (crashmill.folder / "dump").write_bytes(bytes(process))
    words = "symbolicate", "--store", crashmill.store
    assert crashmill.json(*words, "both", "dump") == [result, *crashmill.json(*words, "dump")]


def test_a_dump_with_no_threads_leaves_the_events_stack(crashmill):
    own = event(unwound(POKE, MAIN), event_id="ab" * 16)
    assert crashmill.result(envelope(own, Minidump())) == crashmill.result(own)


@pytest.mark.parametrize(
    ("client", "culprit"),
    [
        (stack([LOAD, MAIN], "fp", "fp", rip=0), None),
        (stack([RAISE, LOAD, MAIN], "context", "fp", rip=RAISE), None),
        (stack([RAISE, ABORT, PARSE, MAIN], "context", "fp", rip=RAISE), "parse"),
        (stack([PARSE, MAIN], "cfi", "cfi", rip=0), "parse"),
        (stack([LOAD, MAIN], "fp", "fp", pc=0, lr=PARSE), "parse"),
        (stack([RAISE, LOAD, MAIN], "context", "fp", pc=RAISE, lr=PARSE), "parse"),
        (stack([RAISE, PARSE, MAIN], "context", "fp", pc=RAISE, lr=ABORT), "parse"),
        (stack([0], pc=0, lr=PARSE), "parse"),
    ],
)
def test_a_frame_pointer_never_blames_the_callers_caller(crashmill, client, culprit):
    assert (crashmill.result(event(client)).get("culprit") or {}).get("function") == culprit


@pytest.mark.parametrize(
    ("report", "is_trusted"),
    [
        (event(stack([POKE, PARSE])), True),
        (event(stack([POKE, PARSE]), sdk={}), False),
        (event(stack([POKE, PARSE], "context", "fp")), False),
        (event(stack([POKE, PARSE]) | {"frames_omitted": [1, 9]}), False),
    ],
)
def test_an_sdks_short_stack_is_trusted_if_it_is_whole(crashmill, report, is_trusted):
    result = crashmill.result(report)
    assert result["signature"] == ["poke", "parse"] if is_trusted else not result["family_id"]


def test_an_overflow_is_one_family_wherever_the_stack_ran_out(crashmill):
    cycle = [PARSE, LOAD] * 64
    stacks = [stack(cycle), stack(cycle[::-1]), stack([POKE, *cycle[1:]])]
    stacks += [stack([LOAD], rip=LOAD, rsp=SP - 32)]
    results = crashmill.results(map(event, stacks))
    assert {result["reason"] for result in results} == {"SIGSEGV (stack overflow)"}
    assert len({result["family_id"] for result in results}) == 1

    others = [event(stack([*cycle[:99], MAIN])), event(stack(cycle), "SIGABRT")]
    others += [event(stack([LOAD], rip=LOAD, rsp=SP + 32)), event(stack([0], rip=0, rsp=SP - 32))]
    assert not any("overflow" in result["reason"] for result in crashmill.results(others))


@pytest.mark.parametrize("has_registers", [True, False])
def test_a_handler_in_the_program_merges_no_crashes(crashmill, has_registers):
    def crash(*below):
        registers = {"rip": below[0] if below else 0} if has_registers else {}
        sdk = {"name": "sentry.native", "version": "0.9.1" if has_registers else "0.4.9"}
        return event(stack([WAIT, ON_SIGNAL, TRAMPOLINE, *below], **registers), sdk=sdk)

    # A fault at a function's first byte belongs to that function.
    reports = [crash(POKE, MAIN, START), crash(PARSE - 0x10, MAIN, START), crash()]
    stacks = list(map(functions_of, crashmill.results(reports)))
    assert stacks == [["poke", "main", None], ["parse", "main", None], []]

    crashmill.store = crashmill.folder / "empty"
    crashmill.store.mkdir()
    assert len({result["unresolved_id"] for result in crashmill.results(reports)}) == 3


@pytest.mark.parametrize("registers", [{}, {"rip": POKE}, {"pc": POKE + 1}])
def test_what_called_main_is_no_trampoline(crashmill, registers):
    report = event(stack([POKE, PARSE, MAIN, START, START + 9, WAIT], **registers))
    assert crashmill.result(report)["signature"] == ["poke", "parse", "main"]


def test_a_name_that_may_be_false_is_dropped(crashmill):
    def named(function, address, **fields):
        return {"function": function, "instruction_addr": hex(address)} | fields

    frames = [
        named("at_first_byte", 0x90000, symbol_addr="0x90000"),
        named("after_a_call_that_never_returns", 0x90100, symbol_addr="0x90100"),
        named("far_export", 0x90200, symbol_addr="0x80000"),
        named("near", 0x90300, symbol_addr="0x90280"),
        named("of_unknown_start", 0x90400, trust="cfi"),
        named("with_a_line", 0x90500, trust="cfi", lineno=4),
    ]
    names = functions_of(crashmill.result(event(stack(frames))))
    assert names == ["at_first_byte", None, None, "near", None, "with_a_line"]


def test_registers_or_the_loader_show_the_cpu(crashmill):
    loader = {"images": [{"code_file": "/lib/ld-linux-aarch64.so.1"}]}
    reports = [event(unwound(POKE)), event(stack([POKE]), debug_meta=loader), event(stack([POKE]))]
    assert [each.get("arch") for each in crashmill.results(reports)] == ["x86_64", "arm64", None]
