"""The reports of Go, Rust and the JVM, from real crashes, beside a core file of the same crash."""

import shutil

import oracle
import pytest
from counting import Groups
from local_cores import gdb
from support import json_lines
from test_real_reports import printed

GO = """package main

import (
    "os"
    "sync"
)

type cart struct{ items []int }

//go:noinline
func (c *cart) total(bug string) int {
    switch bug {
    case "nil":
        return *(*int)(nil)
    case "index":
        return c.items[len(bug)]
    case "unlock":
        new(sync.Mutex).Unlock()
    case "map":
        map[int]int(nil)[1] = 2
    }
    panic(bug)
}

func main() { os.Exit(new(cart).total(os.Args[1])) }
"""
GO_BUGS = {"nil": 14, "index": 16, "unlock": 18, "map": 20, "own": 22}

RUST = """#[inline(never)]
fn total(bug: &str, items: &[usize]) -> usize {
    match bug {
        "unwrap" => *items.first().unwrap(),
        "again" => *items.last().unwrap(),
        "index" => items[bug.len()],
        _ => panic!("no {bug}"),
    }
}
fn main() {
    println!("{}", total(&std::env::args().nth(1).unwrap(), std::hint::black_box(&[])));
}
"""
RUST_BUGS = {"unwrap": 4, "again": 5, "index": 6, "own": 7}

JAVA = """class Press {
    static native int pack(int size);
    public static void main(String[] words) { System.load(words[0]); pack(3); }
}
"""
JNI = """int *volatile nowhere;
int press_block(int size) { return *nowhere + size; }
int Java_Press_pack(void *env, void *class, int size) { return press_block(size) + 1; }
"""


def core_of(crashmill, program, *words, setup=()):
    """The result for a core that gdb writes when the program aborts."""
    core = crashmill.folder / "core"
    steps = [*setup, "handle all nostop noprint pass", "handle SIGABRT stop", "run"]
    gdb(
        "-readnever",
        *(f"-ex={step}" for step in [*steps, f"gcore {core}"]),
        "--args",
        program,
        *words,
    )
    (result,) = crashmill.json("symbolicate", "--store", crashmill.store, core)
    core.unlink()
    return result


def check_families(results_by_line, function):
    for line, results in results_by_line.items():
        places = {(each["culprit"]["function"], each["culprit"]["line"]) for each in results}
        assert places == {(function, line)}
        assert len({each["family_id"] for each in results}) == 1
    assert len({each[0]["family_id"] for each in results_by_line.values()}) == len(results_by_line)


def test_go(crashmill, tmp_path):
    (tmp_path / "main.go").write_text(GO)
    app = tmp_path / "app"
    oracle.output("go", "build", "-ldflags=-B=0x0123456789abcdef", "-o", app, tmp_path / "main.go")
    crashmill.add(app)
    found = {
        line: [
            *(crashmill.result(printed(app, bug, GOTRACEBACK=way)) for way in ("single", "system")),
            core_of(crashmill, app, bug, setup=["set environment GOTRACEBACK=crash"]),
        ]
        for bug, line in GO_BUGS.items()
    }
    check_families(found, "main.(*cart).total")
    assert "index out of range [5] with length 0" in found[GO_BUGS["index"]][0]["message"]


@pytest.mark.parametrize("level", ["0", "3"])
def test_rust(crashmill, tmp_path, level):
    (tmp_path / "shop.rs").write_text(RUST)
    app = tmp_path / "shop"
    flags = ["--edition=2021", "-g", "-Cpanic=abort", f"-Copt-level={level}"]
    oracle.output("rustc", *flags, tmp_path / "shop.rs", "-o", app)
    crashmill.add(app)
    found = {
        line: [
            *(crashmill.result(printed(app, bug, RUST_BACKTRACE=way)) for way in ("1", "full")),
            crashmill.result(gdb("-ex=run", "-ex=bt", "--args", app, bug).encode()),
        ]
        for bug, line in RUST_BUGS.items()
    }
    check_families(found, "shop::total")

    # A dump's id counts lines from the function's first, which no text has. The database joins them.
    both = [
        [texts[0], core_of(crashmill, app, bug)]
        for bug, texts in zip(RUST_BUGS, found.values(), strict=True)
    ]
    groups = Groups(crashmill, "groups.db")
    groups.run("ingest", "-", stdin=json_lines(each for pair in both for each in pair))
    assert sorted(sorted(each["family_ids"]) for each in groups.top("--by", "family")) == sorted(
        sorted(each["family_id"] for each in pair) for pair in both
    )

    bare = crashmill.result(printed(app, "own", RUST_BACKTRACE="0"))
    assert bare["reason"] == "panic" and "no own" in bare["message"]
    assert "shop.rs:7" in bare["message"]


@pytest.mark.skipif(not shutil.which("javac"), reason="there is no Java compiler")
def test_java(crashmill, tmp_path):
    (tmp_path / "Press.java").write_text(JAVA)
    (tmp_path / "press.c").write_text(JNI)
    library, log = tmp_path / "libpress.so", tmp_path / "hs_err.log"
    oracle.output("gcc", "-g", "-shared", "-fPIC", tmp_path / "press.c", "-o", library)
    oracle.output("javac", tmp_path / "Press.java")
    java = ["java", "-Xmx32m", "-Xshare:off", "-XX:-CreateCoredumpOnCrash", f"-XX:ErrorFile={log}"]
    said = printed(*java, "-cp", tmp_path, "Press", library)
    whole = crashmill.result(log.read_bytes())
    assert (whole["reason"], whole["fault_address"]) == ("SIGSEGV", "0x0")
    assert whole["signature"][:3] == ["press_block", "java_press_pack", "press.pack"]
    (thread,) = crashmill.result(said)["threads"]
    assert [each["function"] for each in thread["frames"]] == ["press_block"]
