"""Registers, stack words and variables, held against gdb's."""

import oracle
import pytest
from support import schema
from test_real_dumps import HERE, LIBRARIES, ask_gdb

SOURCE = """
#include <stdbool.h>
#include <stdint.h>
#define APART __attribute__((noinline))
enum mode { SLOW = -1, FAST = 2 };
typedef const unsigned short width;
int *volatile nowhere;
volatile long seed = 41, sink;
APART int store(int value, const char *label, enum mode mode) {
    int8_t small = (int8_t)-value;
    sink = (long)label + mode;
    sink = small;
    return *nowhere = value;
}
static inline int doubled(int half, bool is_loud) {
    int whole = 2 * half;
    sink = whole;
    return store(whole, "tiles", is_loud ? FAST : SLOW) + whole;
}
APART int forget(long gone, width columns, double ratio) {
    sink = gone + columns + (long)ratio;
    int lost = (int)seed;
    sink = lost;
    return doubled((int)seed, seed < 0) + 1;
}
APART int hop(long given) { return forget(given + 1, 640, 0.5); }
APART long rows(long count, unsigned long long mask, int (*next)(long)) {
    static int calls;
    long total = -7;
    calls++;
    for (int row = 3; row < count; row++) {
        long cell = row * seed;
        total += next(cell) + forget(cell, 80, 1.5) + cell;
    }
    return total & mask;
}
APART int pass(long value) { return (int)(sink = value); }
int main(int count, char **words) {
    const int limit = 9;
    return (int)rows(limit + count, -(unsigned long long)seed, count > 1 ? hop : pass) + !words;
}
"""


def crash_and_ask(folder, compiler, *words):
    (folder / "app.c").write_text(SOURCE)
    oracle.output(*compiler.split(), "-g", "-Wl,--build-id", folder / "app.c", "-o", folder / "app")
    steps = ["-ex", "run", "-ex", f"gcore {folder}/core", "-x", HERE / "variables.py"]
    return ask_gdb(*steps, "--args", folder / "app", *words)


def trace(crashmill, *words):
    result = crashmill.result((crashmill.folder / "core").read_bytes(), "--frame-trace", *words)
    schema("frame-trace").validate(result["frame_trace"])
    return result


@pytest.mark.parametrize(
    ("compiler", "words"),
    [
        ("gcc -O0", []),
        ("gcc -O2", []),
        ("gcc -O2 -gdwarf-4 -no-pie", []),
        ("gcc -O2 -flto", []),
        ("clang-19 -O0", []),
        ("clang-19 -O2", []),
        ("gcc -O2", ["by a tail call"]),
    ],
)
def test_variables_and_registers_match_gdb(crashmill, tmp_path, compiler, words):
    theirs = crash_and_ask(tmp_path, compiler, *words)
    crashmill.add("app", LIBRARIES[0])
    frames = trace(crashmill, "--debug-file", "app")["frame_trace"][0]["frames"]
    ours = [
        [each["function"], each["kind"], each["name"], each.get("value", each["state"])]
        for frame in frames
        for each in frame["variables"]
    ]
    if (
        words
    ):  # The caller's record is of another call, and gdb goes through the function that is gone.
        assert ["forget", "parameter", "gone", "optimised_out"] in ours
        ours, theirs["variables"] = (
            [each for each in both if each[0] != "forget"] for both in (ours, theirs["variables"])
        )
    unanswered = [each[:3] for each in theirs["variables"] if each[3] == "no answer"]
    ours = [[*each[:3], "no answer"] if each[:3] in unanswered else each for each in ours]
    assert len(unanswered) <= 1
    if compiler == "clang-19 -O2":
        # clang names a register that the callee has overwritten. gdb reads it, and does not get 82.
        wrong = next(each for each in theirs["variables"] if each[2] == "whole")
        assert wrong[3] != "82"
        wrong[3] = "not_in_dump"
    assert sorted(ours) == sorted(theirs["variables"]) and len(ours) >= 14
    assert ("optimised_out" in {value for *_, value in ours}) == ("-O2" in compiler)
    for frame, registers in zip(frames, theirs["registers"], strict=False):
        assert registers.items() <= frame["registers"].items()
    assert "rax" in frames[0]["registers"] and "rax" not in frames[1]["registers"]
    for frame, caller in zip(frames[:3], frames[1:], strict=False):
        assert frame["stack"][0]["at"] == frame["registers"]["rsp"]
        assert [frame["stack"][-1][key] for key in ("value", "offset", "function")] == [
            caller["registers"]["rip"],
            caller["offset"],
            caller["function"],
        ]


def test_the_text_and_the_flags(crashmill, tmp_path):
    crash_and_ask(tmp_path, "gcc -O2")
    crashmill.add("app", LIBRARIES[0])
    command = ["symbolicate", "--store", crashmill.store, "core"]
    text = crashmill.run(*command, "--frame-trace", "--debug-file", "app").stdout.decode()
    assert "forget(gone = 123, columns = 80)" in text and "lost = <optimised out>" in text
    assert "registers" not in crashmill.run(*command).stdout.decode()
    assert not any(frame["variables"] for frame in trace(crashmill)["frame_trace"][0]["frames"])
    assert "needs --frame-trace" in crashmill.run(*command, "--debug-file", "app", status=2).stderr
    assert (
        "takes an ELF file"
        in crashmill.run(*command, "--frame-trace", "--debug-file", "app.c", status=1).stderr
    )
    # Another build's variables would be wrong.
    oracle.output("gcc", "-g", "-Wl,--build-id", tmp_path / "app.c", "-o", tmp_path / "other")
    done = crashmill.run(*command, "--frame-trace", "--debug-file", "other")
    assert b" = " not in done.stdout and "is of none of the dump's images" in done.stderr


def test_windbg_parameters_are_kept(crashmill):
    stack = b""" # Child-SP          RetAddr           Call Site
00 000000e4`c0aff240 00007ffe`cc8f0aa2 app!draw(
\t\t\tint row = 0n3, 
\t\t\tchar * label = 0x00000000`00000000 "hunter2")+0x2e
01 000000e4`c0aff280 00007ffe`cc8f0ab2 app!main(void)+0x1f
"""
    assert "hunter2" not in str(crashmill.result(stack))
    first, second = crashmill.result(stack, "--frame-trace")["frame_trace"][0]["frames"]
    assert first["parameters"].splitlines() == [
        "int row = 0n3",
        'char * label = 0x00000000`00000000 "hunter2"',
    ]
    assert "parameters" not in second


def test_json_masks_variables_and_parameters(crashmill, tmp_path):
    source = "int main(void) { volatile int password = 4711, rows = 815; *(volatile int *)8 = 1; }"
    (tmp_path / "app.c").write_text(source)
    oracle.output("gcc", "-g", "-Wl,--build-id", tmp_path / "app.c", "-o", tmp_path / "app")
    oracle.output("gdb", "-batch", "-ex", "run", "-ex", f"gcore {tmp_path}/core", tmp_path / "app")
    crashmill.add("app")
    frame = trace(crashmill, "--debug-file", "app")["frame_trace"][0]["frames"][0]
    values = {each["name"]: each["value"] for each in frame["variables"]}
    assert values == {"password": "[secret]", "rows": "815"}

    stack = b""" # Child-SP          RetAddr           Call Site
00 000000e4`c0aff240 00007ffe`cc8f0aa2 app!greet(char * to = 0x10 "ada@example.com")+0x2e
"""
    (frame,) = crashmill.result(stack, "--frame-trace")["frame_trace"][0]["frames"]
    assert frame["parameters"] == 'char * to = 0x10 "[email]"'
