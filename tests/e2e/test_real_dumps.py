"""Dumps and core files of real crashes, held against gdb's backtraces."""

import gzip
import json
import re
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import oracle
import pytest
from dumps import crashed_thread, physical, results_of
from support import ENVIRONMENT, ROOT
from test_dumps import check_damaged
from test_real_crashes import EXAMPLE, FAULTY_FUNCTIONS, crash

HERE = Path(__file__).parent
WRITER = ROOT / "build/rust/debug/dump-writer"
FLAGS = ["-g", "-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-Wl,--build-id"]
LIBRARIES = [
    next(Path("/usr/lib").glob(f"*-linux-gnu/{name}")) for name in ("libc.so.6", "libstdc++.so.6")
]
needs_writer = pytest.mark.skipif(not WRITER.exists(), reason="minidump-writer needs a recent Rust")

# It crashes at once, or in a handler of that crash, perhaps on a stack of its own.
NESTED = r"""
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#define APART __attribute__((noinline))
int *volatile nowhere;
volatile int one = 1;
APART int store(int value) { return *nowhere = value; }
APART int compare(const void *a, const void *b) { return store(*(int *)a - *(int *)b) + 1; }
APART int sort(int *cells) { qsort(cells, 2, sizeof *cells, compare); return cells[0]; }
APART int grow(int size) { int *cells = alloca(size); cells[0] = cells[1] = one; return sort(cells) + cells[1]; }
APART int align(int size) { _Alignas(256) volatile int cell = size; return grow(cell * 64) + cell; }
APART void give_up(int number) { if (number) GIVE_UP(); }
APART void handle(int number) { give_up(number); one = 2; }
int main(int count, char **words) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, 0);
    if (count > 1)
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handle, .sa_flags = atoi(words[1])}, 0);
    return align(one) + 1;
}
"""
NESTED_SIGNATURE = ["store", "compare", "sort", "grow", "align", "main"]
SA_SIGINFO, SA_ONSTACK = 4, 0x8000000


def ask_gdb(*words, program="gdb"):
    """What the script that gdb is given answers."""
    command = [
        program,
        "-batch",
        "-nx",
        "-iex",
        "set debug-file-directory /nonexistent",
        *map(str, words),
    ]
    said = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT, timeout=120)
    found = re.search(r"^ANSWER (.*)", said.stdout, re.M)
    assert found, said
    return json.loads(found.group(1))


def gcore(core, *command):
    steps = (
        ["-ex", "handle SIGSEGV nostop pass"] if len(command) > 1 and command[1].isdigit() else []
    )
    steps += ["-ex", "run", "-x", HERE / "backtraces.py", "-ex", f"gcore {core}"]
    return ask_gdb(*steps, "--args", *command)


def offsets(thread):
    return [offset for _, offset, _ in physical(thread)][:100]


def trusts(thread):
    return {trust for _, _, trust in physical(thread)[1:]}


@pytest.fixture(scope="module", params=["g++", "clang++-19 -fuse-ld=lld -no-pie"])
def viewer(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewer")
    oracle.output("gcc", *FLAGS, "-c", EXAMPLE / "crash_handler.c", "-o", folder / "handler.o")
    oracle.output(
        *request.param.split(),
        *FLAGS,
        "-pthread",
        EXAMPLE / "viewer.cpp",
        folder / "handler.o",
        "-o",
        folder / "viewer",
    )
    oracle.output(
        "gcc",
        "-D_GNU_SOURCE",
        "-shared",
        "-fPIC",
        HERE / "dump_writer/hand_over.c",
        "-o",
        folder / "hand_over.so",
    )
    return folder / "viewer"


def write_minidump(viewer, bug, name):
    oracle.output(WRITER, viewer.parent / name, viewer.parent / "hand_over.so", viewer, bug)
    return viewer.parent / name


@needs_writer
def test_a_dump_a_core_file_and_an_event_agree(crashmill, viewer):
    crashmill.add(viewer, *LIBRARIES)

    def check(bug):
        core = crashmill.folder / f"{bug}.core"
        theirs = gcore(core, viewer, bug)
        files = [core, write_minidump(viewer, bug, f"{bug}.dmp")]
        from_core, from_dump = crashmill.json("symbolicate", "--store", crashmill.store, *files)
        core.unlink()
        assert [(each["id"], offsets(each)) for each in from_core["threads"]] == list(
            map(tuple, theirs)
        )
        # An overflow may strike at any store of the function.
        skipped = bug == "stack-overflow"
        assert offsets(crashed_thread(from_dump))[skipped:] == theirs[0][1][skipped:]
        event = crashmill.result(crash(viewer, bug))
        assert event["signature"][0] == FAULTY_FUNCTIONS[bug]
        for result in (from_core, from_dump):
            assert trusts(crashed_thread(result)) == {"cfi"}
            assert result["signature_id"] == event["signature_id"] and "provisional" not in result
            assert ("stack overflow" in result["reason"]) == (bug == "stack-overflow")
            assert result["reason"].split()[0] == event["reason"].split()[0]

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(check, FAULTY_FUNCTIONS))


@needs_writer
def test_another_load_address_hits_the_cache(crashmill, viewer, topics, redis, start_worker):
    crashmill.add(viewer, *LIBRARIES)
    dumps = [
        write_minidump(viewer, "failed-assert", f"{number}.dmp").read_bytes() for number in range(3)
    ]
    assert len({re.search(rb"(\w+)-.*libc.so", each).group(1) for each in dumps}) == 3

    def hits(worker, tier):
        return worker.metric("cache_lookups_total", level="walk", tier=tier, result="hit")

    first = start_worker("--redis", redis.address)
    for number in range(2):
        topics.produce([dumps[number]])
        assert hits(first.await_events(number + 1), "memory") == number
    first.stop()
    topics.produce([dumps[2]])
    fresh = start_worker("--redis", redis.address).await_events(1)
    assert hits(fresh, "redis") == 1 and fresh.metric("mapping_opens_total") == 0
    assert sorted(map(json.loads, topics.results()), key=str) == sorted(
        results_of(crashmill, dumps), key=str
    )


@pytest.mark.parametrize(
    "flags", [None, SA_SIGINFO, SA_ONSTACK], ids=["plain", "handler", "own stack"]
)
def test_alloca_callbacks_and_signal_frames(crashmill, tmp_path, flags):
    (tmp_path / "app.c").write_text(NESTED)
    oracle.output("gcc", *FLAGS, "-DGIVE_UP=abort", tmp_path / "app.c", "-o", tmp_path / "app")
    subprocess.run(
        "objcopy --only-keep-debug app app.debug && strip app", shell=True, check=True, cwd=tmp_path
    )
    ((_, theirs),) = gcore(tmp_path / "core", tmp_path / "app", *([str(flags)] if flags else []))
    assert "unwind" not in crashmill.add("app.debug")[0]["detail"]
    crashmill.add("app", LIBRARIES[0])
    assert next(each for each in crashmill.list() if each["name"] == "app")["detail"][-2:] == [
        "inlines",
        "unwind",
    ]
    core = (tmp_path / "core").read_bytes()
    result = crashmill.result(core)
    assert offsets(crashed_thread(result)) == theirs and result["signature"] == NESTED_SIGNATURE
    # Past the limit, only the stacks are read.
    large = core + bytes(64 << 20)
    assert (
        crashmill.result(gzip.compress(large, 1) if flags else large)["threads"]
        == result["threads"]
    )
    if not flags:
        check_damaged(crashmill, core, 100)


def allow_core_files():
    resource.setrlimit(resource.RLIMIT_CORE, (1 << 28, 1 << 28))


@pytest.mark.parametrize(
    ("cpu", "compiler"),
    [
        ("aarch64", "aarch64-linux-gnu-gcc"),
        (
            "aarch64",
            "aarch64-linux-gnu-gcc -mbranch-protection=standard -fno-asynchronous-unwind-tables -fno-unwind-tables",
        ),
        ("arm", "arm-linux-gnueabihf-gcc -funwind-tables"),
        ("i386", "i686-linux-gnu-gcc"),
    ],
)
def test_other_cpus_under_qemu(crashmill, tmp_path, cpu, compiler):
    (tmp_path / "app.c").write_text(NESTED)
    # qemu leaves an image's first page out of its core file if that page holds code.
    oracle.output(
        *compiler.split(),
        *FLAGS,
        "-static",
        "-Wl,-z,separate-code",
        "-DGIVE_UP=__builtin_trap",
        tmp_path / "app.c",
        "-o",
        tmp_path / "app",
    )
    crashmill.add("app")
    base = oracle.load_base(tmp_path / "app")

    def crash_there(*words):
        done = subprocess.run(
            [f"qemu-{cpu}", "-s", "131072", "./app", *words],
            cwd=tmp_path,
            preexec_fn=allow_core_files,
            capture_output=True,
        )
        assert done.returncode < 0
        (core,) = tmp_path.glob("qemu_*.core")
        return core.rename(tmp_path / "app.core")

    core = crash_there()
    plain = crashmill.result(core.read_bytes())
    ours = crashed_thread(plain)
    if (
        "branch-protection" not in compiler
    ):  # gdb cannot strip signatures without the kernel's note.
        ((_, theirs),) = ask_gdb(
            "-x", HERE / "backtraces.py", tmp_path / "app", core, program="gdb-multiarch"
        )
        assert [base + each & ~(cpu == "arm") for each in offsets(ours)] == theirs
    assert trusts(ours) == {"cfi"} and plain["signature"][:2] == NESTED_SIGNATURE[:2]

    for flags in (0, SA_SIGINFO, SA_ONSTACK):
        result = crashmill.result(crash_there(str(flags)).read_bytes())
        assert physical(crashed_thread(result))[-len(physical(ours)) + 1 :] == physical(ours)[1:]
        assert result["signature"] == plain["signature"]


def test_a_stack_overflow_on_arm_whichever_files_are_added(crashmill, tmp_path):
    (tmp_path / "app.c").write_text(
        "int pong(int); __attribute__((noinline)) int ping(int n) { return pong(n + 1) + n; }\n"
        "__attribute__((noinline)) int pong(int n) { return ping(n + 1) ^ n; }\n"
        "int main(int n, char **v) { return ping(n) + !v; }\n"
    )
    build = f"arm-linux-gnueabihf-gcc {' '.join(FLAGS)} -funwind-tables -static -Wl,-z,separate-code app.c -o app"
    strip = "arm-linux-gnueabihf-objcopy --strip-debug app symbols && arm-linux-gnueabihf-objcopy --only-keep-debug app app.debug"
    subprocess.run(f"{build} && {strip}", shell=True, check=True, cwd=tmp_path)
    subprocess.run(
        ["qemu-arm", "-s", "131072", "./app"],
        cwd=tmp_path,
        preexec_fn=allow_core_files,
        capture_output=True,
    )
    (core,) = tmp_path.glob("qemu_*.core")
    for name in ("symbols", "app.debug", "app"):
        crashmill.add(name)
        names = [
            each.get("function")
            for each in crashed_thread(crashmill.result(core.read_bytes()))["frames"]
        ]
        assert {tuple(names[:6])} <= {("ping", "pong") * 3, ("pong", "ping") * 3}, name


def test_a_signal_that_was_sent_has_no_fault_address(crashmill, tmp_path):
    ask_gdb(
        "-ex",
        "run",
        "-x",
        HERE / "backtraces.py",
        "-ex",
        f"gcore {tmp_path}/core",
        "--args",
        "/bin/sh",
        "-c",
        "kill -SEGV $$",
    )
    result = crashmill.result((tmp_path / "core").read_bytes())
    assert result["reason"] == "SIGSEGV" and "fault_address" not in result
