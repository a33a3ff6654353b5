"""`symbols add`, `symbols list`, `lookup`, the store, and Breakpad files."""

import gzip
import os
import pty
import subprocess
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import oracle
import pytest
from support import breakpad, event, functions_of

APP = "a1" * 20
CRASH = event(["app!0x1010"], {"app": APP})
STRIPPED = f"MODULE Linux x86_64 {APP} app\nPUBLIC 1000 0 f\n"
SYMBOLS = """MODULE windows x86 5A9832E5287241C1838ED98914E9B7FFa app.pdb
INFO CODE_ID 5AB380779000 app.exe
FILE 0 c:\\my src\\a.cc
FILE 1 b.h
INLINE_ORIGIN 0 middle(int)
INLINE_ORIGIN 1 _Z5innerv
FUNC 1000 30 4 outer(char const *, int)
INLINE 1 21 1 1 1014 4
INLINE 0 11 0 0 1010 10
1000 10 10 0
1010 10 31 1
FUNC m 1040 10 0 folded()
PUBLIC 1040 0 folded
PUBLIC 2000 0 ?run@@YAXH@Z
STACK WIN 4 1000 30 0 0 0 0 0 0 1 $eip 4 + ^ =
"""
OUTER = {"function": "outer(char const *, int)", "file": "c:\\my src\\a.cc", "function_line": 10}
EXPECTED = {
    0xFFF: [],
    0x1000: [OUTER | {"line": 10}],
    0x1015: [
        {"function": "inner()", "file": "b.h", "line": 31, "function_line": 31, "inline": True},
        {"function": "middle(int)", "file": "b.h", "line": 21, "function_line": 21, "inline": True},
        OUTER | {"line": 11},
    ],
    0x1025: [{"function": OUTER["function"]}],
    0x1030: [],
    0x1040: [{"function": "folded()", "ambiguous": True}],
    0x1050: [],
    0x2004: [{"function": "run(int)"}],
}


@pytest.mark.parametrize(
    "saved",
    [
        SYMBOLS.encode(),
        b"\xef\xbb\xbf" + SYMBOLS.replace("\n", "\r\n").encode(),
        SYMBOLS.encode("utf-16"),
        ("Symbols of 2.4\n\n  " + SYMBOLS.replace("\n", " \n  ")).encode(),
        gzip.compress(SYMBOLS.encode()),
    ],
    ids=["clean", "BOM and CRLF", "UTF-16", "title and indentation", "gzip"],
)
def test_breakpad_records(crashmill, tmp_path, saved):
    (tmp_path / "any name").write_bytes(saved)
    crashmill.add("any name")
    assert crashmill.lookup("5a9832e5-2872-41c1-838e-d98914e9b7ff-a", EXPECTED) == list(
        EXPECTED.values()
    )
    (entry,) = crashmill.list()
    assert (entry["name"], entry["arch"], entry["detail"]) == (
        "app.pdb",
        "x86",
        ["symbols", "lines", "inlines"],
    )


def test_a_windows_code_id_needs_the_name_and_an_age_must_match(crashmill):
    crashmill.add_text(SYMBOLS)
    images = [
        {"name": "APP.EXE", "code_id": "5ab380779000"},
        {"name": "other.dll", "code_id": "5ab380779000"},
        {"name": "app.exe", "id": "5A9832E5287241C1838ED98914E9B7FF1", "code_id": "5ab380779000"},
    ]
    results = crashmill.results(
        {"images": [each], "threads": [{"frames": [f"{each['name']}!0x1000"]}]} for each in images
    )
    assert [each["images"][0]["symbols"] for each in results] == ["found", "missing", "missing"]


def test_two_builds_that_share_a_debug_id_stay_apart(crashmill):
    other = APP[:-2] + "ff"
    crashmill.add_text(breakpad(APP, ["ours"]))
    crashmill.add_text(breakpad(other, ["theirs"]))
    results = crashmill.results(
        event(["app!0x1010"], {"app": id}) for id in (APP, other, APP[:-2] + "00", APP[:32] + "0")
    )
    assert [functions_of(each) for each in results] == [["ours"], ["theirs"], [None], [None]]


@pytest.mark.parametrize("order", [1, -1])
def test_the_poorer_file_never_wins(crashmill, order):
    for text in [STRIPPED, breakpad(APP, ["f"])][::order]:
        crashmill.add_text(text)
    assert crashmill.result(CRASH)["threads"][0]["frames"][0]["line"] == 1


def test_uploads_at_the_same_time(crashmill, tmp_path):
    for number in range(12):
        (tmp_path / str(number)).write_text(breakpad(APP, [f"f{n}" for n in range(number + 1)]))
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(crashmill.add, reversed(range(12))))
    assert crashmill.lookup(APP, [0x1B00])[0][0]["function"] == "f11"


@pytest.mark.parametrize("folder", ["blobs", "ids"])
@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:40] + b'"' + data[41:], lambda _: b""]
)
def test_damage_is_bad_symbols_and_adding_again_repairs_it(crashmill, folder, damage):
    crashmill.add_text(breakpad(APP, ["main"]))
    (path,) = (crashmill.store / folder).glob("*/[!.]*")
    path.write_bytes(damage(path.read_bytes()))
    result = crashmill.result(CRASH)
    assert (result["failure"]["reason"], result["images"][0]["symbols"]) == ("bad_symbols", "bad")
    crashmill.add_text(breakpad(APP, ["main"]))
    assert crashmill.result(CRASH)["signature"] == ["main"]


def test_folders_and_archives(crashmill, tmp_path):
    folder = tmp_path / "out"
    (folder / "deep").mkdir(parents=True)
    (folder / "deep/a.sym").write_text(breakpad("aa", ["f"]))
    (folder / "deep/loop").symlink_to(folder)
    (folder / "link.sym").symlink_to("deep/a.sym")
    (folder / "notes.txt").write_text("module of notes")
    (folder / "log.gz").write_bytes(gzip.compress(b"text"))
    os.mkfifo(folder / "pipe")
    with zipfile.ZipFile(tmp_path / "app.apk", "w", zipfile.ZIP_DEFLATED) as apk:
        apk.writestr("classes.dex", "dex")
        apk.writestr("../lib/é.sym", breakpad("bb", ["f"]))
    with tarfile.open(folder / "all.tar.gz", "w:gz") as tar:
        tar.add(tmp_path / "app.apk", "app.apk")
    assert [(each["source"], each["id"]) for each in crashmill.add("out")] == [
        ("out/all.tar.gz!app.apk!../lib/é.sym", "bb"),
        ("out/deep/a.sym", "aa"),
    ]
    assert [each["change"] for each in crashmill.add(".")] == ["unchanged"] * 3


def test_one_bad_file_does_not_stop_the_rest(crashmill, tmp_path):
    files = {
        "text": "hello",
        "empty": "",
        "broken": STRIPPED + "FUNC zz\n",
        "cut.zip": "PK\3\4",
        "good": STRIPPED,
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    lines = {each["source"]: each for each in crashmill.add("absent", *files, status=1)}
    causes = {
        "absent": "No such file",
        "text": "not a debug file",
        "empty": "empty",
        "broken": "line 3: malformed FUNC",
        "cut.zip": "damaged archive",
    }
    assert all(cause in lines[name]["error"]["message"] for name, cause in causes.items()), lines
    assert "no line information" in lines["good"]["notes"] and len(crashmill.list()) == 1


def test_require(crashmill, tmp_path):
    (tmp_path / "stripped").write_text(STRIPPED)
    (tmp_path / "debug").write_text(breakpad(APP, ["f"]))
    words = ("symbols", "add", "--store", "s", "--require", "lines", "stripped")
    assert "stripped: it has no lines" in crashmill.run(*words, status=1).stderr
    crashmill.run(*words, "debug")


def test_require_unwind(crashmill, tmp_path):
    (tmp_path / "app.c").write_text("int main(void) {}")
    program, debug = tmp_path / "app", tmp_path / "app.debug"
    oracle.output("gcc", "-g", "-Wl,--build-id", tmp_path / "app.c", "-o", program)
    oracle.output("objcopy", "--only-keep-debug", program, debug)
    oracle.output("strip", program)
    words = ("symbols", "add", "--require", "lines", "--require", "unwind", "--store")
    assert "it has no unwind rules" in crashmill.run(*words, "a", debug, status=1).stderr
    assert "it has no lines" in crashmill.run(*words, "b", program, status=1).stderr
    crashmill.run(*words, "c", debug, program)


def test_a_file_is_converted_once(crashmill):
    path = oracle.real_debug_files()["libc"]
    crashmill.add(path)
    # Converting it takes far more memory than this.
    assert crashmill.add(path, "--convert-memory", 10)[0]["change"] == "unchanged"


def test_limits_on_converting(crashmill, tmp_path, build):
    os.mkfifo(tmp_path / "never ends")
    (tmp_path / "good").write_text(STRIPPED)
    slow, good = crashmill.add("never ends", "good", "--convert-timeout", 1, status=1)
    assert "--convert-timeout" in slow["error"]["message"] and good["change"] == "added"
    if build.name != "sanitized":  # ASan cannot run under a memory limit.
        (large,) = crashmill.add(
            oracle.real_debug_files()["libc"], "--convert-memory", 10, status=1
        )
        assert "--convert-memory" in large["error"]["message"]


def test_progress_shows_only_on_a_terminal(crashmill, tmp_path):
    (tmp_path / "a").write_text(STRIPPED)
    words = ["symbols", "add", "--store", "s", "a"]
    assert crashmill.run(*words).stderr == ""
    screen, terminal = pty.openpty()
    subprocess.run([crashmill.program, *words], stderr=terminal, cwd=tmp_path, check=True)
    assert b"] 0 of 1 files" in os.read(screen, 1000)


def test_lookup_inputs(crashmill, tmp_path):
    (tmp_path / "a.sym").write_text(SYMBOLS)
    clean = crashmill.run("lookup", "a.sym", "0x1000", "1015").stdout
    assert b"0x1015  inner() at b.h:31 (inlined)\n" in clean
    for typed in (
        "Offset\r\n  0X1000 \r\n\r\n1015".encode("utf-8-sig"),
        "1000\n1015\n".encode("utf-16"),
    ):
        assert crashmill.run("lookup", "a.sym", stdin=typed).stdout == clean
    done = crashmill.run("lookup", "a.sym", stdin=b"1000\n0x1g\n1015\n", status=1)
    assert done.stdout == clean and "-:2: '0x1g' is not a hex offset" in done.stderr
    assert (
        "no symbols for abcd"
        in crashmill.run("lookup", "--store", ".", "abcd", "0", status=1).stderr
    )
