"""The line where each function is declared."""

import json
import shutil
from pathlib import PurePath, PureWindowsPath

import oracle
import pytest
from profiles import shell
from support import ROOT, event

# `__LINE__` marks the lines that declare a function.
SOURCES = {
    "shapes.h": """
        void at(int line);
        struct Box {
            Box(); int area(int); int area(long);
            int inside() { at(__LINE__);
                return 1; }
            template <typename T> T scale(T);
        };
        template <typename T>
        T Box::scale(T x) { at(__LINE__);
            return x * 2; }
    """,
    "body.inc": "at(0); at(0);\n",
    "shapes.cpp": """
        #include "shapes.h"
        Box::Box() { at(__LINE__); at(0); }
        int
        Box::area(int x) { at(__LINE__);
            return x + inside(); }
        int Box::area(long x) { at(__LINE__);
            return x + scale(x); }
        static int twin(int x) { at(__LINE__);
            return x + 1; }
        int lambdas(int x) {
            auto first = [x](int y) { at(__LINE__);
                return twin(x + y); };
            auto second = [x](int y) { at(__LINE__);
                return x - y; };
            return first(1) + second(2);
        }
        int included(int x) {
            #include "body.inc"
            return x + 2;
        }
    """,
    "main.cpp": """
        #include "shapes.h"
        volatile int sink;
        __attribute__((noinline)) void at(int line) { sink = line; }
        static int twin(int x) { at(__LINE__);
            return x + 3; }
        int lambdas(int), included(int), none();
        int main(int argc, char **) {
            Box box;
            return twin(argc) + lambdas(argc) + included(argc) + box.area(argc) + box.area(2L) + none();
        }

        int none() { at(__LINE__); return 4; }
    """,
}
MARKED = {
    (name, number)
    for name, text in SOURCES.items()
    for number, line in enumerate(text.splitlines(), 1)
    if "__LINE__" in line
}


def write_sources(folder):
    for name, text in SOURCES.items():
        (folder / name).write_text(text)


def frames_beside_llvms(crashmill, path, addresses):
    text = oracle.output(
        *("llvm-symbolizer-19", "--output-style=JSON", "--no-debuginfod", f"--obj={path}"),
        stdin="".join(f"{address:#x}\n" for address in addresses),
    )
    base = oracle.load_base(path)
    chains = crashmill.lookup(path, [address - base for address in addresses])
    for line, ours in zip(text.splitlines(), chains, strict=True):
        theirs = json.loads(line)["Symbol"]
        if len(theirs) == len(ours):
            yield from zip(ours, theirs, strict=True)


def disagreements(pairs):
    """Where LLVM knows a line. It gives one for code in another file too, which we do not."""
    for ours, theirs in pairs:
        declared_in = PurePath(theirs["StartFileName"]).name
        if not declared_in:  # LLVM does not read a file's number from an abbreviation.
            wanted = [theirs["StartLine"], None]
        else:
            wanted = [
                theirs["StartLine"] if declared_in == PurePath(theirs["FileName"]).name else None
            ]
        if theirs["StartLine"] and ours.get("function_line") not in wanted:
            yield ours, theirs


def declarations(frames):
    return {
        (PureWindowsPath(each["file"]).name, each["function_line"])
        for each in frames
        if "function_line" in each
    }


@pytest.mark.parametrize(
    "compiler",
    ["g++ -O0", "g++ -O2 -gdwarf-4", "g++ -O2 -flto", "clang++-19 -O0", "clang++-19 -O2"],
)
def test_compilers_agree(crashmill, tmp_path, compiler):
    write_sources(tmp_path)
    shell(tmp_path, f"{compiler} -g shapes.cpp main.cpp -o app")
    addresses = [address for each in oracle.code_ranges(tmp_path / "app") for address in each]
    pairs = list(frames_beside_llvms(crashmill, tmp_path / "app", addresses))
    assert list(disagreements(pairs)) == []
    frames = [ours for ours, _ in pairs]
    assert {PurePath(each["file"]).name for each in frames if each.get("no_parameters")} == {
        "main.cpp"
    }
    assert {each["function_line"] for each in frames if each.get("no_parameters")} == {13}
    unmarked = {("main.cpp", 4), ("main.cpp", 8), ("shapes.cpp", 11), ("shapes.cpp", 18)}
    assert declarations(frames) - unmarked == MARKED
    assert {each.get("function_line") for each in frames if "body.inc" in each.get("file", "")} == {
        None
    }


def test_line_tables_alone_say_nothing_of_parameters(crashmill, tmp_path):
    write_sources(tmp_path)
    shell(tmp_path, "g++ -g1 shapes.cpp main.cpp -o app")
    chains = crashmill.lookup(
        tmp_path / "app", [each.start for each in oracle.symbols(tmp_path / "app")]
    )
    frames = [each for chain in chains for each in chain]
    assert ("main.cpp", 13) in declarations(frames)
    assert not any("no_parameters" in each for each in frames)


@pytest.mark.parametrize("name", ["libc", "libstdc++"])
def test_real_debug_files(crashmill, name):
    path = oracle.real_debug_files()[name]
    pairs = list(frames_beside_llvms(crashmill, path, oracle.random_addresses(path, 2000)))
    assert sum("function_line" in ours for ours, _ in pairs) > 0.95 * len(pairs)
    assert list(disagreements(pairs)) == []


RUST = """
mod csv {
    #[inline(never)]
    pub fn parse(p: *mut u32) {
        unsafe { p.write_volatile(1) } }
}
mod ini {
    #[inline(never)]
    pub fn parse(p: *mut u32) {
        unsafe { p.write_volatile(2) } }
}
fn main() {
    let p = std::hint::black_box(64usize) as *mut u32;
    let call: &dyn Fn() = &|| {
        csv::parse(p);
        ini::parse(p);
    };
    std::hint::black_box(call)();
}
"""


@pytest.mark.parametrize("level", ["2", "line-tables-only"])
def test_rust_keeps_its_paths_and_lines(crashmill, tmp_path, level):
    (tmp_path / "mill.rs").write_text(RUST)
    shell(tmp_path, f"rustc -O -Cdebuginfo={level} -Cprefer-dynamic mill.rs")
    own = [each for each in oracle.symbols(tmp_path / "mill") if each.name.startswith("_ZN4mill")]
    chains = crashmill.lookup(tmp_path / "mill", [each.start for each in own])
    found = {chain[-1]["function"]: chain[-1].get("function_line") for chain in chains}
    lines = {"csv::parse": 4, "ini::parse": 9, "main": 12, "main::{{closure}}": 14}
    assert set(found) == {f"mill::{name}" for name in lines}
    assert level != "2" or found == {f"mill::{name}": line for name, line in lines.items()}


def test_a_pdb_gives_an_inlined_functions_line_and_a_real_ones_lowest(crashmill, tmp_path):
    write_sources(tmp_path)
    shell(
        tmp_path,
        "clang++-19 --target=x86_64-pc-windows-msvc -g -gcodeview -O2 -c shapes.cpp main.cpp &&"
        " lld-link-19 /debug /entry:main /subsystem:console /nodefaultlib shapes.o main.o /out:app.exe",
    )
    frames = [
        each for chain in crashmill.lookup("app.pdb", range(0x1000, 0x1400)) for each in chain
    ]
    assert declarations(frames) >= MARKED - {("shapes.cpp", 3), ("main.cpp", 13)}  # One line each.


def test_breakpad_gives_the_lowest_own_line(crashmill):
    crashmill.add_text(
        f"MODULE Linux x86_64 {'aa' * 20} app\nFILE 0 a.c\nFILE 1 b.c\nFILE 2 c.h\n"
        "INLINE_ORIGIN 0 inner\n"
        "FUNC 1000 40 0 twin\nINLINE 0 21 0 0 1010 10\n"
        "1000 10 24 0\n1010 8 7 2\n1018 8 5 2\n1020 10 30 0\n1030 10 2 1\n"
        "FUNC 2000 20 0 twin\n2000 10 50 0\n2010 10 55 0\n"
        "FUNC 3000 20 0 twin\n3000 10 4 1\n3010 10 3 1\nFUNC 4000 20 0 coarse\n4000 20 9 1\n"
    )
    frames = [f"app!{offset:#x}" for offset in (0x1002, 0x1012, 0x1032, 0x2012, 0x3002, 0x4002)]
    reports = [event(frames, {"app": "aa" * 20}), event(frames[::-1], {"app": "aa" * 20})]
    first, cached = (
        [each.get("function_line") for each in result["threads"][0]["frames"]]
        for result in crashmill.results(reports)
    )
    assert first == [21, 5, 21, None, 50, 3, None]
    assert cached == [None, 3, 50, None, 5, 21, 21]


def test_adding_a_file_again_gives_an_old_mapping_its_lines(crashmill):
    released = ROOT / "tests/released/dee3064"
    shutil.copytree(released / "store", crashmill.store)
    (before,) = crashmill.lookup("A1" * 16 + "0", [0x1010])
    assert [each.get("function_line") for each in before] == [None, None]
    assert crashmill.add(released / "sources/app.sym")[0]["change"] == "replaced"
    (after,) = crashmill.lookup("A1" * 16 + "0", [0x1010])
    assert all(0 < each["function_line"] <= each["line"] for each in after)
