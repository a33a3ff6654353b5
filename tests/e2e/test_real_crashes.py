"""The example program, built in many ways and crashed for real."""

import collections
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import oracle
import pytest
from support import ROOT, event, functions_of, schema

EXAMPLE = ROOT / "docs/example"
FAULTY_FUNCTIONS = {
    "null-pointer": "viewer::grid::set",
    "failed-assert": "viewer::index::put",
    "uncaught-exception": "viewer::config::parse",
    "double-free": "viewer::cache::evict",
    "strlen-null": "viewer::titlewidth",
    "in-lambda": "viewer::blendlayers::{lambda}",
    "second-thread": "viewer::decodetiles",
    "stack-overflow": "viewer::measure",
}
BUILDS = [
    f"{compiler} {flags}"
    for compiler in ("g++", "clang++-19 -fuse-ld=lld")
    for flags in ("-O0", "-O2", "-O2 -flto", "-O2 -fno-pie -no-pie", "-O0 -flto -fno-pie -no-pie")
]


def crash(*command):
    done = subprocess.run(command, capture_output=True)
    assert done.returncode < 0, done
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def handler(tmp_path_factory):
    path = tmp_path_factory.mktemp("handler") / "handler.o"
    oracle.output(
        "gcc",
        "-g",
        "-O2",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-c",
        EXAMPLE / "crash_handler.c",
        "-o",
        path,
    )
    return path


@pytest.fixture(scope="module")
def programs(made_once, handler):
    def build(folder, number):
        flags = ["-g", "-fno-optimize-sibling-calls", "-Wl,--build-id", "-pthread"]
        sources = [EXAMPLE / "viewer.cpp", handler]
        oracle.output(*BUILDS[number].split(), *flags, *sources, "-o", folder / f"viewer{number}")

    def build_all(folder):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda number: build(folder, number), range(len(BUILDS))))

    return made_once("viewers", build_all)


def test_each_bug_makes_exactly_one_group(crashmill, programs):
    events = [
        crash(programs / f"viewer{number}", bug, flags) | {"tags": {"bug": bug}}
        for number, flags in enumerate(BUILDS)
        for bug in FAULTY_FUNCTIONS
    ]
    schema("event").validate(events[0])
    crashmill.add(programs)
    without_libc = crashmill.results(events)
    crashmill.add(oracle.real_debug_files()["libc"])
    with_libc = crashmill.results(events)
    assert "__libc_start_call_main" in functions_of(with_libc[0])
    assert "__libc_start_call_main" not in functions_of(without_libc[0])

    groups = collections.defaultdict(lambda: collections.defaultdict(list))
    for result in without_libc + with_libc:
        assert "provisional" not in result
        groups[result["tags"]["bug"]][tuple(result["signature"])].append(result["release"])
    for bug, function in FAULTY_FUNCTIONS.items():
        assert [names[:1] for names in groups[bug]] == [(function,)], groups[bug]
    for key in ("signature_id", "family_id"):
        assert len({result[key] for result in without_libc + with_libc}) == len(FAULTY_FUNCTIONS)


def test_the_text_names_the_fix(crashmill, programs):
    crashmill.add(programs / "viewer0")
    report = json.dumps(crash(programs / "viewer0", "failed-assert")).encode()
    text = crashmill.run(
        "symbolicate", "--store", crashmill.store, "-", stdin=report
    ).stdout.decode()
    source = (EXAMPLE / "viewer.cpp").read_text().splitlines()
    line = 1 + next(number for number, each in enumerate(source) if "assert(slot" in each)
    assert f"viewer::Index::put(int) at {EXAMPLE}/viewer.cpp:{line}\n" in text
    assert "viewer::index::put | main" in text
    assert "no symbols for libc.so.6 " in text and ": run crashmill symbols add" in text


WHOLE_STACK = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
static void on_signal(int number) {
    void *frames[32];
    Dl_info in;
    for (int i = 0, count = backtrace(frames, 32); i < count && dladdr(frames[i], &in); i++)
        printf("%s!%#tx\n", in.dli_fname, (char *)frames[i] - (char *)in.dli_fbase);
    exit(0);
}
__asm__(".text\n.type neighbour,@function\nneighbour: ret\n.size neighbour,1\n"
        ".type at_first_byte,@function\nat_first_byte: .cfi_startproc\n.long 0\n.cfi_endproc\n"
        ".size at_first_byte,4");
void at_first_byte(void);
int main(void) {
    signal(SIGSEGV, on_signal);
    signal(SIGILL, on_signal);
    at_first_byte();
}
"""


@pytest.mark.parametrize("libc", ["debug file", "stripped", "absent"])
def test_a_stack_that_holds_the_handler_starts_at_the_fault(crashmill, tmp_path, libc):
    (tmp_path / "app.c").write_text(WHOLE_STACK)
    oracle.output("gcc", "-g", tmp_path / "app.c", "-o", tmp_path / "app")
    frames = oracle.output(tmp_path / "app").split()
    images = [frame.split("!")[0] for frame in frames]
    oracle.output("objcopy", "-R", ".gnu_debuglink", images[1], tmp_path / "stripped")
    files = {"debug file": [oracle.real_debug_files()["libc"]], "stripped": ["stripped"]}
    crashmill.add("app", *files.get(libc, []))
    ids = {image: oracle.build_id(image) for image in images}
    result = crashmill.result(event(frames, ids, arch="x86_64"))
    assert result["signature"] == ["at_first_byte", "main"]


RUST = """
extern "C" { fn crash_handler_install(fd: i32, project: *const u8, release: *const u8); }
struct Store<T>(Vec<T>);
trait Fetch { fn fetch(&self, at: usize) -> u8; }
impl<T: Copy + Into<u8>> Fetch for Store<T> {
    #[inline(never)]
    fn fetch(&self, at: usize) -> u8 { self.0[at].into() }
}
fn abort_on_panic() { std::panic::set_hook(Box::new(|_| std::process::abort())); }
fn main() {
    abort_on_panic();
    unsafe { crash_handler_install(1, b"p\\0".as_ptr(), b"1\\0".as_ptr()) };
    let read = |at| Store(vec![1u8]).fetch(at) + 1;
    println!("{}", read(std::env::args().count() + 4));
}
"""


FETCH = "    fn fetch(&self, at: usize) -> u8 { self.0[at].into() }"


def test_a_rust_panic(crashmill, tmp_path, handler):
    (tmp_path / "app.rs").write_text(RUST)
    results = []
    for level, mangling in (("0", []), ("0", ["-Csymbol-mangling-version=v0"]), ("2", [])):
        flags = [
            f"-Copt-level={level}",
            f"-Clink-arg={handler}",
            "-Clink-arg=-lc",
            *mangling,
        ]
        oracle.output("rustc", "-g", *flags, tmp_path / "app.rs", "-o", tmp_path / "app")
        crashmill.add("app")
        results.append(crashmill.result(crash(tmp_path / "app")))
    for each in results:
        assert each["signature"] == ["app::store::fetch", "app::main::{closure}", "app::main"]
        assert each["culprit"]["line"] == 1 + RUST.splitlines().index(FETCH)
    assert len({each["family_id"] for each in results}) == 1
