"""Walking made-up stacks: the traps that others fell into, guesses, and the walk cache."""

import json
import random

import pytest
from dumps import Minidump, crashed_thread, physical, results_of, saved, word_size
from services import Service, WebServer
from support import breakpad, signature_id, wait_for

APP, LIBC = "a1" * 20, "b2" * 20
NAMES = ["leaf", "draw", "flush", "load", "frame", "main", "_start", "stale"]
CPUS = ["x86", "x86_64", "arm", "arm64"]
SP_NAMES = {"x86": "$esp", "x86_64": "$rsp", "arm": "sp", "arm64": "sp"}
BASE, LIBC_BASE, SP = 0x400000, 0x600000, 0x7F0000
FRAME_WORDS = 4


def offset(name):
    return 0x1010 + 0x100 * NAMES.index(name)


def at(name, base=BASE):
    return base + offset(name)


def rules(cpu="x86_64", **special):
    """Every function has a frame of four words, with its return address last."""
    word = word_size(cpu)
    usual = f".cfa: {SP_NAMES[cpu]} {FRAME_WORDS * word} + .ra: .cfa -{word} + ^"
    special = {"_start": f".cfa: {SP_NAMES[cpu]} {word} + .ra: .undef"} | special
    return "".join(
        f"STACK CFI INIT {offset(name) - 16:x} 100 {special.get(name, usual)}\n" for name in NAMES
    )


def stack_of(callers, base=BASE, filler=lambda: 7):
    return [word for name in callers for word in (filler(), filler(), filler(), at(name, base))]


def process(cpu="x86_64", system="linux", base=BASE):
    return (
        Minidump(cpu, system)
        .module("/opt/app", base, APP)
        .module("/lib/libc.so.6", base + LIBC_BASE - BASE, LIBC)
    )


def walked(crashmill, dump):
    frames = crashed_thread(crashmill.result(bytes(dump)))["frames"]
    return [(each.get("function", each.get("image")), each["trust"]) for each in frames]


@pytest.mark.parametrize("cpu", CPUS)
def test_nothing_is_invented_above_the_start(crashmill, cpu):
    crashmill.add_text(breakpad(APP, NAMES, arch=cpu) + rules(cpu))
    dump = process(cpu).thread(
        stack_of(["main", "_start", "stale", "stale"]), pc=at("leaf"), sp=SP, fp=SP + 64
    )
    assert walked(crashmill, dump) == [("leaf", "context"), ("main", "cfi"), ("_start", "cfi")]


@pytest.mark.parametrize("cpu", CPUS)
def test_a_frame_pointer_to_itself_ends_the_walk(crashmill, cpu):
    crashmill.add_text(breakpad(APP, NAMES, arch=cpu))
    word = word_size(cpu)
    stack = [SP + 2 * word, at("draw"), SP + 2 * word, LIBC_BASE + 0x10, 0, 0]
    dump = process(cpu, "macos").thread(stack, pc=at("leaf"), sp=SP, fp=SP, lr=at("draw"))
    assert walked(crashmill, dump) == [("leaf", "context"), ("draw", "fp"), ("libc.so.6", "fp")]


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("move", ["0 +", "16 -"])
def test_rules_that_do_not_move_the_stack_end_the_walk(crashmill, cpu, move):
    stuck = f".cfa: {SP_NAMES[cpu]} {move} .ra: {SP_NAMES[cpu]} ^"
    crashmill.add_text(breakpad(APP, NAMES, arch=cpu) + rules(cpu, draw=stuck))
    frames = walked(
        crashmill, process(cpu).thread([*stack_of(["draw"]), at("draw")], pc=at("leaf"), sp=SP)
    )
    assert frames == [("leaf", "context"), ("draw", "cfi"), ("draw", "scan")]


@pytest.mark.parametrize("trust", ["cfi", "fp", "scan"])
@pytest.mark.parametrize(
    ("base", "signature"), [(0x100000000, 0x3C51 << 48), (0x7F12340000, 0x00A5C38 << 36)]
)
def test_signatures_are_stripped_on_every_path(crashmill, trust, base, signature):
    crashmill.add_text(
        breakpad(APP, NAMES, arch="arm64") + (rules("arm64") if trust == "cfi" else "")
    )
    stack = [7, 7, 0, at("main", base) | signature, 0, 0]
    fp = {"fp": SP + 16 | 0xB4 << 56} if trust == "fp" else {"fp": 1}
    dump = process("arm64", base=base).thread(stack, pc=at("leaf", base) | signature, sp=SP, **fp)
    assert physical(crashed_thread(crashmill.result(bytes(dump))))[:2] == [
        ("app", offset("leaf"), "context"),
        ("app", offset("main"), trust),
    ]


def test_the_link_register_counts_only_in_a_leaf(crashmill):
    crashmill.add_text(breakpad(APP, NAMES, arch="arm64"))

    def names(lr):
        dump = process("arm64", "ios").thread([0, at("main")], pc=at("leaf"), sp=SP, fp=SP, lr=lr)
        return [name for name, _ in walked(crashmill, dump)]

    assert names(at("draw")) == ["leaf", "draw", "main"]
    assert names(at("main")) == names(at("leaf") - 4) == ["leaf", "main"]


@pytest.mark.parametrize("cpu", CPUS)
def test_a_call_of_a_null_pointer(crashmill, cpu):
    crashmill.add_text(breakpad(APP, NAMES, arch=cpu) + rules(cpu))
    pushed = [at("draw")] if cpu.startswith("x86") else []
    dump = process(cpu).thread(pushed + stack_of(["main", "_start"]), pc=0, sp=SP, lr=at("draw"))
    assert [name for name, _ in walked(crashmill, dump)] == [None, "draw", "main", "_start"]


def test_stack_win_records(crashmill):
    search = "$T0 .raSearch = $eip $T0 ^ = $esp $T0 4 + ="
    records = f"""STACK WIN 0 1000 100 0 0 8 4 4 0 0 0
STACK WIN 4 1100 100 0 0 0 0 4 0 1 {search}
STACK WIN 4 1200 100 0 0 0 0 0 0 1 {search}
"""
    crashmill.add_text(breakpad(APP, NAMES, arch="x86") + records)
    # The leaf's two arguments look like return addresses, and `flush` has pushed a word more.
    stack = [7, 7, at("draw"), at("stale"), at("stale"), 7, at("flush"), 7, at("main")]
    assert walked(crashmill, process("x86", "windows").thread(stack, pc=at("leaf"), sp=SP)) == [
        ("leaf", "context"),
        ("draw", "cfi"),
        ("flush", "cfi"),
        ("main", "cfi-scan"),
    ]


def with_stale_words(top, callers, count=40):
    """One crash, with other leftovers in its frames each time."""
    chance = random.Random(1)
    leftovers = [0, 7, SP + 64, LIBC_BASE + 0x40, *map(at, NAMES)]
    return [
        process().thread(stack_of(callers, filler=lambda: chance.choice(leftovers)), pc=top, sp=SP)
        for _ in range(count)
    ]


def outcomes(results):
    assert len({json.dumps(each["threads"]) for each in results}) > 3, "the guesses should differ"
    return {
        (
            each["signature_id"],
            each.get("provisional", False),
            each.get("failure", {}).get("reason"),
        )
        for each in results
    }


def test_stale_words_never_change_a_signature(crashmill):
    callers = ["draw", "flush", "load", "frame", "main", "_start"]
    in_libc = with_stale_words(LIBC_BASE + 0x1010, callers)
    in_app = with_stale_words(at("leaf"), callers)

    crashmill.add_text(breakpad(APP, NAMES))
    results = results_of(crashmill, in_app)
    assert outcomes(results) == {(None, False, "missing_symbols")}
    assert results[0]["failure"]["message"].startswith(f"no unwind rules for app {APP}")

    # With no rule for `load`, four frames are sure.
    crashmill.add_text(
        breakpad(APP, NAMES)
        + "".join(each for each in rules().splitlines(True) if " 1300 " not in each)
    )
    assert outcomes(results_of(crashmill, in_app)) == {
        (signature_id(["leaf", *callers[:3]]), False, None)
    }

    crashmill.add_text(breakpad(APP, NAMES) + rules())
    results = results_of(crashmill, in_libc)
    assert outcomes(results) == {(None, False, "missing_symbols")}
    assert results[0]["failure"]["message"].startswith("no unwind rules for libc.so.6")

    crashmill.add_text(breakpad(LIBC, ["abort"], "libc.so.6") + rules())
    assert {tuple(each["signature"]) for each in results_of(crashmill, in_libc)} == {
        tuple(callers[:-1])
    }


def test_a_frame_pointer_out_of_a_system_library_may_skip_the_culprit(crashmill):
    crashmill.add_text(breakpad(APP, NAMES))
    stack = [at("draw"), 7, SP + 32, at("main"), 0, 0]
    in_memcpy = crashmill.result(
        bytes(process().thread(stack, pc=LIBC_BASE + 16, sp=SP, fp=SP + 16))
    )
    assert in_memcpy["failure"]["message"].startswith("no unwind rules for libc.so.6")
    in_app = crashmill.result(bytes(process().thread(stack, pc=at("draw"), sp=SP, fp=SP + 16)))
    assert in_app["signature"] == ["draw", "main"] and in_app["provisional"]


def test_an_endless_stack_is_cut(crashmill):
    crashmill.add_text(breakpad(APP, NAMES) + rules())
    dump = (
        process()
        .thread(stack_of(["flush", "draw"] * 600), pc=at("draw"), sp=SP)
        .exception(11, 1, SP - 8)
    )
    result = crashmill.result(bytes(dump))
    assert result["signature"] == ["draw", "flush"] and "provisional" not in result
    assert crashed_thread(result)["truncated"] and len(crashed_thread(result)["frames"]) == 1024


def wrapped(id, dump):
    return json.dumps({"schema": "crashmill.report/1", "id": id}).encode() + b"\n" + bytes(dump)


def varied_dumps(count):
    """Stacks that share their top frames, at many load addresses, walked in every way."""
    chance = random.Random(2)
    for number in range(count):
        base, sp = BASE + 0x1000 * chance.randrange(99), SP + 0x100000 + 16 * chance.randrange(999)
        leftovers = [
            7,
            0,
            sp + 32,
            sp + 64,
            at("stale", base),
            base + LIBC_BASE - BASE + 0x1010,
            chance.getrandbits(64),
        ]
        callers = [
            "draw",
            *chance.choices(["flush", "load"], k=chance.randrange(3)),
            "main",
            "_start",
        ]
        stack = stack_of(callers, base, lambda leftovers=leftovers: chance.choice(leftovers))
        top = chance.choice([at("leaf", base), leftovers[5]])
        stack = stack[: chance.choice([len(stack), len(stack), 6])]
        yield wrapped(
            f"v{number}",
            process(base=base).thread(stack, pc=top, sp=sp, fp=chance.choice(leftovers)),
        )


def uncached(crashmill, reports):
    paths = saved(crashmill, reports)
    return sorted(
        crashmill.run(
            "symbolicate", "--store", crashmill.store, "--json", *paths
        ).stdout.splitlines()
    )


def test_the_walk_cache_never_changes_a_result(crashmill, topics, redis, start_worker):
    crashmill.add_text(breakpad(APP, NAMES) + rules())
    reports = list(varied_dumps(600))
    for turn in range(2):
        worker = start_worker("--redis", redis.address, "--threads", 1)
        topics.produce(reports[300 * turn :][:300])
        worker.await_events(300)
        assert worker.metric("cache_lookups_total", level="walk", tier="memory", result="hit") > 100
        assert (
            worker.metric("cache_lookups_total", level="walk", tier="redis", result="hit") > 0
        ) >= turn
        worker.stop()
    assert topics.results() == uncached(crashmill, reports)


def test_late_rules_redo_the_walk(crashmill, topics, redis, start_worker, started):
    crashmill.add_text(breakpad(APP, NAMES) + rules())
    crashmill.add_text(breakpad(LIBC, ["abort"], "libc.so.6"))
    stack = [at("stale"), *stack_of(["draw", "main", "_start"])[1:]]
    dump = process().thread(stack, pc=LIBC_BASE + 0x1010, sp=SP)
    dump.put(random.Random(3).randbytes(3 << 20))  # It goes by way of the store.
    flags = [*topics.flags, "--store", crashmill.store]
    worker = start_worker("--redis", redis.address)
    crashmill.run("send", *flags, "-", stdin=bytes(dump))
    worker.await_events(1)
    assert [
        (each["name"], each["symbols"]) for each in crashmill.json("symbols", "missing", *flags)
    ] == [("libc.so.6", "no_unwind")]
    watcher = started(
        Service(
            [crashmill.program, "reprocess", *flags, "--watch", "--redis", redis.address],
            crashmill.folder / "watch.log",
        )
    )
    wait_for(lambda: "published 0" in watcher.log.read_text())

    crashmill.add_text(breakpad(LIBC, ["abort"], "libc.so.6") + rules())
    (message,) = wait_for(lambda: topics.read("grouped"))
    assert json.loads(message.value())["signature"] == ["draw", "main"]

    def is_grouped_by_the_worker():
        crashmill.run("send", *flags, "-", stdin=bytes(dump))
        return worker.metric("events_total", outcome="cluster")

    wait_for(is_grouped_by_the_worker, 30)


def test_a_symbol_server_is_asked_for_the_rules(crashmill, tmp_path, started):
    web = started(WebServer(tmp_path / "web"))
    web.put(f"buildid/{APP}/debuginfo", breakpad(APP, NAMES))
    web.put(f"buildid/{APP}/executable", breakpad(APP, []) + rules())
    dump = bytes(process().thread(stack_of(["draw", "main", "_start"]), pc=at("leaf"), sp=SP))
    source = ("--source", f"debuginfod={web.url}")
    crashmill.result(
        {"images": [{"name": "app", "id": APP}], "threads": [{"frames": ["app!0x1010"]}]}, *source
    )
    assert web.requests == [f"/buildid/{APP}/debuginfo"]
    assert crashmill.result(dump, *source)["signature"] == ["leaf", "draw", "main"]
    assert web.requests[1:] == [f"/buildid/{APP}/executable"]
    crashmill.store = tmp_path / "empty"
    assert crashmill.result(dump, *source)["signature"] == ["leaf", "draw", "main"]


def test_damaged_rules_are_no_rules_until_they_are_added_again(crashmill):
    crashmill.add_text(breakpad(APP, NAMES) + rules())
    dump = bytes(process().thread(stack_of(["main", "_start"]), pc=at("leaf"), sp=SP))
    (blob,) = [each for each in crashmill.store.glob("blobs/*/*") if b"UNWIND" in each.read_bytes()]
    blob.write_bytes(blob.read_bytes()[:-1] + b"!")
    assert crashmill.result(dump)["failure"]["message"].startswith("no unwind rules for app")
    crashmill.add_text(breakpad(APP, NAMES) + rules())
    assert crashmill.result(dump)["signature"] == ["leaf", "main"]


def test_a_rule_that_keeps_no_frame_pointer_below_a_library_with_none(crashmill):
    crashmill.add_text(breakpad(APP, NAMES, arch="arm64") + rules("arm64"))
    stack = [*stack_of(["flush", "main"]), 0, LIBC_BASE + 0x40]
    dump = process("arm64").thread(stack, pc=LIBC_BASE + 16, sp=SP, lr=at("draw"), fp=SP + 64)
    assert crashmill.result(bytes(dump))["failure"]["message"].startswith(
        "no unwind rules for libc.so.6"
    )


def test_objc_msgsend_keeps_its_caller(crashmill):
    crashmill.add_text(breakpad(APP, NAMES))
    dump = (
        Minidump("x86_64", "macos")
        .module("app", BASE, APP)
        .module("/usr/lib/libobjc.A.dylib", LIBC_BASE, LIBC)
    )
    dump.thread([at("draw"), 7, 0, at("main")], pc=LIBC_BASE + 16, sp=SP, fp=SP + 16)
    assert crashmill.result(bytes(dump))["signature"] == ["draw", "main"]


def test_assembly_with_no_rule_does_not_borrow_a_frame_pointer(crashmill):
    crashmill.add_text(breakpad(APP, NAMES) + rules().split("\n", 1)[1])
    dump = process().thread([at("draw"), 7, 7, 0, at("main")], pc=at("leaf"), sp=SP, fp=SP + 24)
    assert walked(crashmill, dump)[:3] == [("leaf", "context"), ("draw", "scan"), ("main", "cfi")]


def test_an_old_signal_frame_within_a_named_function_is_ignored(crashmill):
    crashmill.add_text(breakpad(APP, NAMES) + rules())
    crashmill.add_text(breakpad(LIBC, ["qsort"], "libc.so.6"))
    signal_frame = [0] * 20 + [SP + 512, at("stale"), 0, 0x33]
    dump = process().thread([7, 7, 7, LIBC_BASE + 0x1010, *signal_frame], pc=at("leaf"), sp=SP)
    assert crashmill.result(bytes(dump))["signature"] == ["leaf"]


def test_a_smashed_return_address_gets_no_caller_from_further_up_the_stack(crashmill):
    crashmill.add_text(
        breakpad(APP, NAMES) + rules("x86_64", draw=".cfa: $rsp 24 + .ra: .cfa -8 + ^")
    )
    smashed = 0x4141414141414141
    in_body, at_return = (
        process("x86_64", "windows")
        .thread([smashed, 7, at("stale"), 0], pc=at("draw"), sp=SP)
        .memory(at("draw"), code)
        for code in (b"\x90", b"\xc3")
    )
    walks = [crashed_thread(each)["frames"] for each in results_of(crashmill, [in_body, at_return])]
    assert [frames[1].get("function") for frames in walks] == ["stale", None]
    assert int(walks[1][1]["address"], 16) == smashed


@pytest.mark.parametrize("has_rules", [False, True])
def test_an_overflow_in_a_prologue(crashmill, has_rules):
    body = ".cfa: x29 16 + .ra: .cfa -8 + ^ x29: .cfa -16 + ^"
    crashmill.add_text(
        breakpad(APP, NAMES, arch="arm64")
        + (rules("arm64", draw=body, flush=body) if has_rules else "")
    )
    stack = [word for n in range(1100) for word in (SP + 16 * n + 16, at(["draw", "flush"][n % 2]))]
    dump = process("arm64", "ios").thread(stack, pc=at("draw"), sp=SP, fp=SP, lr=at("flush"))
    result = crashmill.result(bytes(dump.exception(1, 2, SP - 16)))
    assert result["signature"] == ["draw", "flush"] and "provisional" not in result
