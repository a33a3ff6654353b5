"""Frames of tail calls, against gdb's and against the source."""

import json
import re
from pathlib import Path

import oracle
import pytest
from dumps import crashed_thread
from profiles import shell
from support import RESULT_SCHEMA, event
from test_real_dumps import LIBRARIES, ask_gdb

# Each case runs in a thread of its own and stays in `stay`, so that one core holds them all.
SOURCES = {
    "cases.h": """
        #define APART __attribute__((noinline))
        #define WORK(n) (work += n)
        extern volatile int work, yes, no;
        void stay(void), far(void), exported(void), call_back(void (*)(void)), in_library(void);
    """,
    "library.c": """
        #include "cases.h"
        #include <unistd.h>
        volatile int work, yes = 1, no, staying;
        #define STAY() for (__sync_fetch_and_add(&staying, 1); yes;) pause()
        APART void stay(void) { STAY(); }
        APART static void hidden(void) { WORK(1); STAY(); }
        APART void exported(void) { WORK(2); hidden(); }
        APART void call_back(void (*function)(void)) { WORK(3); function(); }
    """,
    "far.c": """
        #include "cases.h"
        APART static void first(void) { WORK(4); stay(); WORK(5); }
        APART void far(void) { WORK(6); first(); }
    """,
    "app.c": """
        #define _GNU_SOURCE
        #include "cases.h"
        #include <pthread.h>
        #include <unistd.h>
        #define CASE(name, call) APART static void *name(void *unused) { \\
            pthread_setname_np(pthread_self(), #name); call; WORK(7); return unused; }
        #define FUNCTION(name) APART static void name(void)
        extern volatile int staying;
        FUNCTION(end) { stay(); WORK(8); }
        FUNCTION(other_end) { stay(); WORK(9); }
        void (*volatile pointer)(void) = end;

        CASE(direct, end())
        FUNCTION(first) { WORK(10); end(); }
        CASE(one, first())
        FUNCTION(second) { WORK(11); first(); }
        CASE(two, second())
        CASE(other_unit, far())
        FUNCTION(either) { if (yes) { WORK(12); end(); } else { WORK(13); other_end(); } }
        CASE(branch, either())
        static inline __attribute__((always_inline)) void inlined(void) { WORK(14); end(); }
        FUNCTION(holder) { WORK(15); inlined(); }
        CASE(with_inline, holder())

        FUNCTION(left) { WORK(16); end(); }
        FUNCTION(fork_in) { if (yes) left(); else first(); }
        CASE(two_paths, fork_in())
        FUNCTION(left_of) { WORK(17); first(); }
        FUNCTION(fork_of) { if (yes) left_of(); else second(); }
        FUNCTION(before) { WORK(18); fork_of(); }
        CASE(diamond, before())
        FUNCTION(ping);
        FUNCTION(pong) { static int turn; if (turn++ < 2) ping(); else end(); }
        FUNCTION(ping) { WORK(19); pong(); }
        CASE(cycle, ping())

        void (*volatile to_first)(void) = first;
        CASE(by_pointer, to_first())
        FUNCTION(maybe_pointer) { if (yes) pointer(); else first(); }
        CASE(tail_pointer, maybe_pointer())
        FUNCTION(maybe_library) { if (yes) call_back(end); else first(); }
        CASE(called_back, maybe_library())
        __attribute__((nodebug)) void undescribed(void);
        FUNCTION(maybe_unknown) { if (yes) undescribed(); else first(); }
        void end_of_unknown(void) { WORK(20); end(); }
        CASE(unknown, maybe_unknown())
        void (*table[])(void) = {other_end, end};
        FUNCTION(maybe_table) { if (yes) table[yes](); else first(); }
        CASE(by_table, maybe_table())

        FUNCTION(leave) { WORK(21); stay(); }
        CASE(to_library, leave())
        CASE(in_export, exported())
        FUNCTION(leave_to_export) { WORK(22); exported(); }
        CASE(both_images, leave_to_export())

        __attribute__((noinline, cold)) static void rare(void) { stay(); WORK(23); }
        FUNCTION(split) { if (yes) { rare(); WORK(24); rare(); } WORK(25); }
        FUNCTION(to_split) { WORK(26); split(); }
        CASE(cold_part, to_split())

        int *volatile nowhere;
        FUNCTION(store) { *nowhere = 1; }
        FUNCTION(update) { WORK(27); store(); }
        int main(void) {
            void *(*cases[])(void *) = {direct, one, two, other_unit, branch, with_inline, two_paths,
                diamond, cycle, by_pointer, tail_pointer, called_back, unknown, by_table, to_library,
                in_export, both_images, cold_part};
            int count = sizeof cases / sizeof *cases;
            for (int i = 0; i < count; i++) {
                pthread_attr_t small;
                pthread_attr_init(&small);
                pthread_attr_setstacksize(&small, 1 << 17);
                pthread_create(&(pthread_t){0}, &small, cases[i], 0);
            }
            while (staying < count) usleep(1000);
            update();
            return work;
        }
    """,
    "undescribed.c": "void end_of_unknown(void); void undescribed(void) { end_of_unknown(); }",
}
# What is certain, innermost first. The other cases have no such frame.
RECOVERED = {
    "app": ["update"],
    "one": ["first"],
    "two": ["first", "second"],
    "other_unit": ["far"],
    "branch": ["either"],
    "with_inline": ["inlined", "holder"],
    "diamond": ["first", "before"],
    "cycle": ["pong", "ping"],
    "to_library": ["leave"],
    "in_export": ["exported"],
    "both_images": ["exported", "leave_to_export"],
    "cold_part": ["to_split"],
}
BUILDS = [
    "gcc",
    "gcc -gdwarf-4",
    "gcc -gsplit-dwarf",
    "clang-19",
    "clang-19 -gdwarf-4 -fno-pie -no-pie",
]


def crash_in(folder, compiler):
    for name, text in SOURCES.items():
        (folder / name).write_text(text)
    compiler += " -g -O2 -w -Wl,--build-id"
    shell(
        folder,
        f"{compiler.replace('-no-pie', '')} -shared -fPIC library.c -o library.so && {compiler} -g0 -c undescribed.c &&"
        f" {compiler} app.c far.c undescribed.o ./library.so -Wl,-rpath,{folder} -o app",
    )
    script = Path(__file__).parent / "tail_frames.py"
    answer = ask_gdb(
        *("-cd", folder, "-ex", "run", "-x", script, "-ex", "gcore core", folder / "app")
    )
    (folder / "gdb.json").write_text(json.dumps(answer))


@pytest.fixture
def crashed(made_once, crashmill):
    def crashed(compiler):
        name = "tail-" + compiler.replace(" ", "")
        folder = made_once(name, lambda folder: crash_in(folder, compiler))
        crashmill.add(folder / "app", folder / "library.so")
        return folder

    return crashed


def result_of_core(crashmill, folder, *words):
    crashmill.add(LIBRARIES[0])
    (result,) = crashmill.json("symbolicate", "--store", crashmill.store, folder / "core", *words)
    return result


def by_case(result):
    """A thread's case is the program's outermost function."""
    for thread in result["threads"]:
        own = [each["function"] for each in thread["frames"] if each.get("image") == "app"]
        yield "app" if thread["crashed"] else own[-1], thread["frames"]


def recovered(frames):
    return [each["function"] for each in frames if each.get("tail_call")]


@pytest.mark.parametrize("compiler", BUILDS)
def test_what_is_certain_is_recovered_and_nothing_else(crashmill, crashed, compiler):
    folder = crashed(compiler)
    result = result_of_core(crashmill, folder)
    RESULT_SCHEMA.validate(result)
    cases = dict(by_case(result))
    assert {
        name: recovered(frames) for name, frames in cases.items() if recovered(frames)
    } == RECOVERED
    lines = SOURCES["app.c"].splitlines()
    for frame in (each for frames in cases.values() for each in frames if each.get("tail_call")):
        assert not frame["file"].endswith("app.c") or frame["function"] in lines[frame["line"] - 1]
    if compiler == "clang-19":  # gdb 13 cannot read the tail calls of clang's DWARF 5.
        return
    ours = {
        name: [
            [each["image"], int(each["offset"], 16)]
            for each in frames
            if each.get("tail_call") and not each.get("inline")
        ]
        for name, frames in cases.items()
    }
    theirs = json.loads((folder / "gdb.json").read_text())
    if "clang" in compiler:  # gdb believes clang's lists, which lack these two jumps.
        assert theirs["unknown"] and theirs["by_table"]
        theirs |= {"unknown": [], "by_table": []}
    assert ours == theirs


def test_a_build_with_tail_calls_groups_with_one_without(crashmill, crashed):
    builds = ("gcc", "clang-19", "gcc -fno-optimize-sibling-calls")
    results = [result_of_core(crashmill, crashed(each), "--crashed-thread-only") for each in builds]
    assert [each["signature"] for each in results] == [["store", "update", "main"]] * 3
    assert len({(each["signature_id"], each["family_id"]) for each in results}) == 1


def event_of(folder, frames, **fields):
    ids = {name: oracle.build_id(folder / name) for name in ("app", "library.so")}
    return event(frames, ids, **fields)


def addresses(frames):
    return [f"{each['image']}!{each['offset']}" for each in frames if not each.get("inline")]


def on_the_stack(frames):
    return addresses(
        each for each in frames if not each.get("tail_call") and "libc" not in each["image"]
    )


def test_events_give_the_same_frames_with_and_without_caches(crashmill, crashed):
    folder = crashed("gcc")
    cases = dict(by_case(result_of_core(crashmill, folder)))
    stacks = [
        ["libc.so.6!0x10"] * (name != "app") + on_the_stack(each) for name, each in cases.items()
    ]
    events = [event_of(folder, each, id="1") for each in stacks]
    # The second round's threads are cached, and of the third's only the frames.
    longer = [event_of(folder, [*each, "libc.so.6!0x20"]) for each in stacks]
    results = [json.loads(each) for each in crashmill.result_bytes(events * 40 + longer)]
    assert results[: len(events)] * 40 == results[: -len(longer)]
    for name, *both in zip(cases, results, results[-len(longer) :], strict=False):
        assert [recovered(each["threads"][0]["frames"]) for each in both] == [
            RECOVERED.get(name, [])
        ] * 2


def test_only_a_plain_call_is_followed(crashmill, crashed):
    folder = crashed("gcc")
    cases = dict(by_case(result_of_core(crashmill, folder)))
    store, update, main = addresses(cases["app"])[:3]
    leaver = on_the_stack(cases["to_library"])[-1]
    stacks = {
        "plain": [store, main],
        "shown already": [store, update, main],
        "gap": [store, {}, main],
        "scanned": [store, {"address": main, "trust": "scan"}],
        "by a frame pointer": [store, {"address": main, "trust": "fp"}],
        "interrupted": [store, {"address": main, "exact": True}],
        "from another function": [main, main],
        "perhaps a trampoline": [store, "libc.so.6!0x10", leaver],
        "named as the import": [{"address": "other.so!0x10", "function": "stay"}, leaver],
    }
    results = crashmill.results([event_of(folder, each) for each in stacks.values()])
    found = {
        name: recovered(each["threads"][0]["frames"])
        for name, each in zip(stacks, results, strict=True)
    }
    assert {name: each for name, each in found.items() if each} == {
        "plain": ["update"],
        "named as the import": ["leave"],
    }


def test_frame_numbers_count_it_and_a_result_replays(crashmill, crashed):
    folder = crashed("gcc")
    whole = result_of_core(crashmill, folder)
    assert whole["walk"]["outermost"] == [len(addresses(crashed_thread(whole)["frames"])) - 1]
    _, end, one = on_the_stack(dict(by_case(whole))["one"])
    failing = event_of(folder, [end, one, "late!0x10"])
    failing["images"].append({"name": "late", "id": "aa" * 20})
    failed, *cached = map(json.loads, crashmill.result_bytes([failing] * 300))
    assert (failed["failure"]["frame"], failed["failure"]["image"]) == (3, "late")
    assert cached == [failed] * 299
    for result, name in ((whole, "update"), (failed, "first")):
        (crashmill.folder / "result.json").write_text(json.dumps(result))
        said = crashmill.run("explain", "result.json").stdout.decode()
        assert re.search(rf"#1 .*app!{name} at .* \(tail call\)", said)
        assert (result["signature_id"] or "no symbols for late") in said

    words = ("--store", crashmill.store, "--crashed-thread-only", "--frame-trace", folder / "core")
    frames, trace = crashmill.run("symbolicate", *words).stdout.decode().split("Frame trace")
    assert re.search(r"#1 .* update at .* \(tail call\)", frames)
    assert re.findall(r"#(\d) +\S+ +(\w+)", trace)[:2] == [("0", "store"), ("2", "main")]


@pytest.mark.parametrize("compiler", ["gcc", "clang-19", "clang-19 -fno-plt"])
def test_a_function_that_ends_in_the_c_library_is_blamed_without_its_symbols(
    crashmill, tmp_path, compiler
):
    (tmp_path / "app.c").write_text(
        "#include <string.h>\nchar *volatile nowhere; char text[99];\nvolatile int size = 99;\n"
        "__attribute__((noinline)) void copy(void) { memcpy(nowhere, text, size); }\n"
        "int main(void) { copy(); return size; }\n"
    )
    shell(tmp_path, f"{compiler} -g -O2 -Wl,--build-id app.c -o app")
    shell(
        tmp_path,
        "gdb -batch -nx -iex 'set debug-file-directory /nonexistent' -ex run -ex 'gcore core' app",
    )
    crashmill.add("app")
    (result,) = crashmill.json("symbolicate", "--store", crashmill.store, "core")
    assert recovered(crashed_thread(result)["frames"]) == ["copy"]
    assert (result["culprit"]["function"], result["culprit"]["line"]) == ("copy", 4)


def test_a_folded_function_is_not_named(crashmill, tmp_path):
    (tmp_path / "app.c").write_text(
        "#define APART __attribute__((noinline))\nvolatile int sink;\n"
        "APART void end(void) { sink = 1; }\nAPART void a(void) { sink = 2; end(); }\n"
        "APART void b(void) { sink = 2; end(); }\nint main(void) { b(); return sink; }\n"
    )
    found = {}
    for folding in ("none", "all"):
        shell(
            tmp_path,
            f"clang-19 -g -O2 -ffunction-sections -fuse-ld=lld -Wl,--build-id,--icf={folding} app.c -o app",
        )
        (added,) = crashmill.add("app")
        end, main = (oracle.symbol(tmp_path / "app", name) for name in ("end", "main"))
        events = [
            event([f"app!{end.start:#x}", f"app!{main.start + at:#x}"], {"app": added["id"]})
            for at in range(main.size)
        ]
        found[folding] = [
            name
            for each in crashmill.results(events)
            for name in recovered(each["threads"][0]["frames"])
        ]
    assert found == {"none": ["b"], "all": []}
