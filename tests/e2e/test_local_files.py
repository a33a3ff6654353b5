"""With no --store, a report's own files give its names."""

import ctypes
import json
import os
import re
import shutil
import struct

import oracle
import pytest
from dumps import Minidump
from local_cores import (
    NULL_READ,
    PYTHON,
    frames_by_gdb,
    frames_of,
    gdb,
    names_and_lines,
    write_core,
)
from profiles import shell
from services import WebServer, free_port
from serving import TOKEN, Server
from support import RESULT_SCHEMA, json_lines
from test_platforms import BUG, PLATFORMS, id_in

SOURCES = {
    "library.c": """
        int *volatile nowhere;
        static inline __attribute__((always_inline)) void store(int value) { *nowhere = value; }
        __attribute__((noinline)) static int update(int value) { store(value); return value + 1; }
        int library_call(int value) { return update(value) * 3; }
    """,
    "app.c": """
        int library_call(int);
        volatile int work;
        __attribute__((noinline)) static int prepare(int n) { return library_call(n) + 1; }
        __attribute__((noinline)) static int forward(int n) { work++; return prepare(n); }
        int main(int count, char **words) { return forward(count) + 2; }
    """,
}
CALLS = ["store", "update", "library_call", "prepare", "forward", "main"]
COMPILE = "gcc -g -O2 -Wl,--build-id"
SPLIT = "objcopy --only-keep-debug app part && objcopy -S --add-gnu-debuglink=part app"
REBUILD = f"sed -i s/prepare/impostor/ app.c && {COMPILE} app.c ./library.so -o app"


def build_and_crash(folder):
    for name, text in SOURCES.items():
        (folder / name).write_text(text)
    shell(folder, f"{COMPILE} -shared -fPIC library.c -o library.so")
    shell(folder, f"{COMPILE} app.c {folder}/library.so -o app")
    write_core(folder / "core", folder / "app")
    (folder / "gdb.json").write_text(json.dumps(frames_by_gdb(folder / "app", folder / "core")))


@pytest.fixture
def original(made_once):
    return made_once("local-core", build_and_crash)


@pytest.fixture
def home(original, crashmill, made_once):
    """A copy of the crash's folder, with a core that names the copy."""

    def fill_cache(folder):
        crashmill.run("symbolicate", only_libc, env={"XDG_CACHE_HOME": str(folder)})

    def core_in(folder):
        """A path of the same length keeps the core's notes whole."""
        old, new = bytes(original), bytes(folder.ljust(len(bytes(original)), "/"), "ascii")
        assert len(old) == len(new)
        return (original / "core").read_bytes().replace(old, new)

    only_libc = crashmill.folder / "libc.core"
    only_libc.write_bytes(core_in("/nonexistent"))
    shutil.copytree(made_once("local-libc", fill_cache), crashmill.folder / "user-cache")
    folder = shutil.copytree(original, crashmill.folder / "home")
    (folder / "core").write_bytes(core_in("/proc/self/cwd/home"))
    return folder


def run(crashmill, *words, **options):
    """The crashed thread's frames, and what was said on stderr."""
    done = crashmill.run("symbolicate", "--json", *words, **options)
    result = json.loads(done.stdout)
    RESULT_SCHEMA.validate(result)
    return frames_of(result), done.stderr


def own_names(frames):
    own = [each for each in frames if each.get("image") in ("app", "library.so")]
    return [each["function"] for each in own if each.get("function") not in (None, "_start")]


def calls(crashmill, *words, **options):
    return own_names(run(crashmill, *(words or ["home/core"]), **options)[0])


def event_in(path, id, offset):
    image = {"name": str(path), "id": id, "base": "0x100000", "size": "0x10000"}
    return {"images": [image], "threads": [{"frames": [hex(0x100000 + offset)]}]}


def test_the_frames_are_gdb_s(crashmill, original):
    frames, said = run(crashmill, original / "core")
    expected = [tuple(each) for each in json.loads((original / "gdb.json").read_text())]
    assert names_and_lines(frames) == expected and own_names(frames) == CALLS and not said
    assert frames[0]["inline"] and frames[4]["tail_call"]
    cache = crashmill.folder / "user-cache"
    assert not any(each.stat().st_mode & 0o077 for each in [cache, *cache.rglob("*")])


@pytest.mark.skipif(not PYTHON.exists(), reason="Debian's python3.11 is absent")
def test_python_s_frames_are_gdb_s(crashmill, tmp_path):
    core = tmp_path / "core"
    write_core(core, PYTHON, "-S", "-c", NULL_READ)
    frames, expected = run(crashmill, core)[0], frames_by_gdb(PYTHON, core)
    assert len(expected) > 30 and any(each.get("inline") for each in frames)
    # gdb 13 cannot follow some tail calls after link-time optimisation. The code must show those.
    shared, further, calls, callee = [], [], [], None
    for frame in frames:
        calls.append(frame)
        if frame.get("inline"):
            continue
        theirs = expected[len(shared) :][: len(calls)]
        if frame.get("tail_call") and names_and_lines(calls) != theirs:
            further.append((frame["function"], callee))
        else:
            shared += calls
        callee, calls = frame.get("function"), []
    assert names_and_lines(shared) == expected
    for caller, callee in further:
        code = gdb("-readnever", "-ex", f"disassemble {caller}", PYTHON)
        if "Dump of" not in code:  # It is not exported.
            code = gdb("-ex", f"disassemble {caller}", PYTHON)
        assert re.search(rf"\sj\w+ +0x\w+ <{callee}>", code), (caller, callee)


LAYOUTS = {
    "a debug link": SPLIT,
    "a debug link into .debug": f"{SPLIT} && mkdir .debug && mv part .debug",
    "a debug file with no link": "objcopy --only-keep-debug app app.debug && strip app",
    "a link to the program": f"{SPLIT} && mkdir real && mv app part real && ln -s real/app app",
    "dwz": f"cp app twin && dwz -m shared app twin && {SPLIT}",
    "the current folder": "mv app ..",
    "a compressed core": "zstd -q --rm core && mv core.zst core",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_where_files_are_found(crashmill, home, layout):
    shell(home, LAYOUTS[layout])
    assert calls(crashmill) == CALLS


def test_a_program_beside_the_core(crashmill, home):
    shell(home, f"mkdir ../bug && mv core app ../bug && {REBUILD}")
    assert calls(crashmill, "bug/core") == CALLS


def test_mini_debug_info(crashmill, home):
    shell(home, "objcopy --only-keep-debug app part && strip -g part && xz part")
    shell(home, "objcopy -S --add-section .gnu_debugdata=part.xz app")
    assert calls(crashmill) == [each for each in CALLS if each != "forward"]


def test_a_rebuilt_program_gives_no_names(crashmill, home):
    old = oracle.build_id(home / "app")
    shell(home, f"mv app old && {REBUILD}")
    frames, said = run(crashmill, "home/core")
    assert own_names(frames) == CALLS[:3]
    text = crashmill.run("symbolicate", "home/core").stdout.decode()
    for each in (said, text):
        assert "rebuilt or replaced" in each and old in each and "impostor" not in each
        assert oracle.build_id(home / "app") in each
    shell(home, "mv old app")
    assert calls(crashmill) == CALLS


def test_a_file_with_no_id_in_the_report_gives_no_names(crashmill, home):
    core = (home / "core").read_bytes()
    first_page = (home / "library.so").read_bytes()[:1024]
    assert first_page in core
    (home / "core").write_bytes(core.replace(first_page, bytes(1024)))
    frames, said = run(crashmill, "home/core")
    assert frames[0]["image"] == "library.so" and not set(own_names(frames)) & set(CALLS[:3])
    assert "no build id for /proc/self/cwd/home" in said

    offset = oracle.symbol(home / "app", "main").start
    row = f"    #0 0x55d000001000  ({home}/app+{offset:#x})"
    report = "==1==ERROR: AddressSanitizer: SEGV on unknown address 0x0\n{}\n"
    frames, said = run(crashmill, "-", stdin=report.format(row).encode())
    assert own_names(frames) == [] and "no build id" in said
    row += f" (BuildId: {oracle.build_id(home / 'app')})"
    assert calls(crashmill, "-", stdin=report.format(row).encode()) == ["main"]


@pytest.mark.parametrize("path", ["{}/app (deleted)", "home/app", "./app", "C:\\build\\app"])
def test_paths_as_reports_spell_them(crashmill, home, path):
    app = home / "app"
    dump = Minidump().module(path.format(home), 0x100000, oracle.build_id(app))
    dump.thread([0], sp=0x8000, pc=0x100000 + oracle.symbol(app, "main").start).exception(11)
    (home / "crash.dmp").write_bytes(bytes(dump))
    assert run(crashmill, "home/crash.dmp")[0][0]["function"] == "main"


@pytest.mark.parametrize("platform", ["macos arm64", "windows x64"])
def test_a_dsym_or_a_pdb_beside_the_program(crashmill, tmp_path, platform):
    recipe, _, program, _ = PLATFORMS[platform]
    (tmp_path / "bug.cpp").write_text(BUG)
    shell(tmp_path, recipe)
    path = tmp_path / program
    entry = re.search(
        r"(?:entryoff |AddressOfEntryPoint: )(\w+)",
        oracle.output("llvm-readobj-19", "-h", path)
        if program.endswith(".exe")
        else oracle.output("llvm-objdump-19", "--macho", "-p", path),
    )
    report = json_lines([event_in(path, id_in(path), int(entry.group(1), 0))])
    frame = run(crashmill, "-", stdin=report)[0][-1]
    assert frame["function"].startswith("main") and frame["file"].endswith("bug.cpp")


def test_the_kernel_s_own_library(crashmill, tmp_path):
    (tmp_path / "app.c").write_text(
        "#include <time.h>\nint main(void) { return time((time_t *)8) > 0; }"
    )
    shell(tmp_path, f"{COMPILE} app.c -o app")
    write_core(tmp_path / "core", tmp_path / "app")
    frames = run(crashmill, "core")[0]
    if frames[0]["image"] != "[vdso]":
        pytest.skip("this system tells the time with no vDSO")
    assert "time" in frames[0]["function"]
    assert (frames[1]["function"], frames[1]["trust"]) == ("main", "cfi")


def opened_by(paths, action):
    """Which of the files any process opens meanwhile."""
    in_open, libc = 0x20, ctypes.CDLL(None)
    watcher = libc.inotify_init1(os.O_NONBLOCK)
    watched = {libc.inotify_add_watch(watcher, bytes(each), in_open): each for each in paths}
    assert -1 not in watched
    with os.fdopen(watcher, "rb", 0) as events:
        action()
        return {watched[each[0]] for each in struct.iter_unpack("iIII", events.read() or b"")}


def test_a_debug_file_that_comes_later(crashmill, home):
    app = home / "app"
    shell(home, f"{SPLIT} && mkdir .debug && mv part later")
    frames, said = run(crashmill, "home/core")
    assert own_names(frames) == CALLS[:3] and "has no debug file" in said
    again = []
    assert not opened_by([app], lambda: again.append(run(crashmill, "home/core")))
    assert again == [(frames, said)]
    shell(home, "mv later .debug/part")
    assert calls(crashmill) == CALLS


def test_a_dwz_file_that_comes_later(crashmill, home):
    shell(home, "cp library.so twin && dwz -m shared library.so twin && mv shared later")
    assert calls(crashmill) != CALLS
    shell(home, "mv later shared")
    assert calls(crashmill) == CALLS


def test_debuginfod(crashmill, home, started):
    web, ids = started(WebServer(home / "web")), {}
    for name in ("app", "library.so"):
        ids[name] = oracle.build_id(home / name)
        shell(home, f"objcopy --only-keep-debug {name} part && strip {name}")
        web.put(f"buildid/{ids[name]}/debuginfo", (home / "part").read_bytes())
    web.put(f"buildid/{ids['app']}/executable", (home / "app").read_bytes())
    (home / "app").unlink()
    assert calls(crashmill) == ["library_call"]
    crashmill.variables = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{free_port()} {web.url}/"}
    frames, said = run(crashmill, "home/core")
    assert own_names(frames) == CALLS and said.count("symbol server 1") == 1
    assert {each["trust"] for each in frames} == {"context", "cfi"}
    assert sorted(web.requests) == sorted(
        [f"/buildid/{id}/debuginfo" for id in ids.values()] + [f"/buildid/{ids['app']}/executable"]
    )
    assert calls(crashmill) == CALLS and len(web.requests) == 3
    shutil.rmtree(crashmill.folder / "user-cache/crashmill/local/blobs")
    assert calls(crashmill) == CALLS


def test_a_server_is_asked_again_only_after_a_failure(crashmill, home, started):
    web, app = started(WebServer(home / "web")), home / "app"
    path = f"/buildid/{oracle.build_id(app)}/debuginfo"
    shell(home, "strip app")
    crashmill.variables = {"DEBUGINFOD_URLS": web.url}
    web.statuses[path] = 503
    assert "503" in run(crashmill, "home/core")[1]
    web.statuses.clear()
    web.requests.clear()
    assert calls(crashmill) == CALLS[:3] and path in web.requests
    web.requests.clear()
    assert calls(crashmill) == CALLS[:3] and not web.requests


@pytest.mark.parametrize("cache", ["/proc/none", "a-file", ""])
def test_with_no_cache_to_write(crashmill, original, tmp_path, cache):
    app, temporary = original / "app", tmp_path / "temporary"
    temporary.mkdir()
    (tmp_path / "a-file").touch()
    report = event_in(app, oracle.build_id(app), oracle.symbol(app, "main").start)
    env = {"XDG_CACHE_HOME": cache and str(tmp_path / cache), "HOME": "", "TMPDIR": str(temporary)}
    assert calls(crashmill, "-", stdin=json_lines([report]), env=env) == ["main"]
    assert not list(temporary.iterdir())


def test_the_cache_keeps_to_its_size(crashmill, home):
    assert calls(crashmill, "home/core", "--store-cache-size", 0) == CALLS
    assert not list(crashmill.folder.glob("user-cache/crashmill/local/blobs/*/*"))


def test_what_is_no_program_is_not_read(crashmill, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(1 << 40)
    (tmp_path / "cut").write_bytes(b"\x7fELF\x02\x01")
    (tmp_path / "loop").symlink_to("loop")
    paths = [tmp_path / name for name in ("fifo", "huge", "cut", "loop")] + [tmp_path, "/dev/zero"]
    reports = json_lines(event_in(path, "ab" * 20, 0x10) for path in paths)
    done = []
    assert not opened_by(
        paths[:1], lambda: done.append(crashmill.run("symbolicate", "-", stdin=reports))
    )
    text = done[0].stdout.decode()
    assert text.count("+0x10  ??") == len(paths)
    assert "fifo: it is empty, or no regular file" in text and "huge: it is no program" in text


def test_explain_and_chain(crashmill, home):
    (explained,) = crashmill.json("explain", "home/core")
    assert explained["signature"] == CALLS
    assert "library.so!update at " in crashmill.run("chain", "home/core").stdout.decode()


def test_nothing_else_opens_a_report_s_paths(crashmill, original, topics, start_worker, started):
    files = [shutil.copy(original / "app", crashmill.folder / "app")]
    report = event_in(files[0], oracle.build_id(files[0]), oracle.symbol(files[0], "main").start)
    (crashmill.folder / "crash.json").write_bytes(json_lines([report]))
    crashmill.store.mkdir()

    def everything_else():
        assert calls(crashmill, "crash.json", "--store", crashmill.store) == []
        assert calls(crashmill, "crash.json", env={"CRASHMILL_STORE": str(crashmill.store)}) == []
        crashmill.run("send", *topics.flags, "crash.json")
        start_worker().await_events(1)
        crashmill.run("reprocess", *topics.flags, "--store", crashmill.store)
        server = started(Server(crashmill, "--upload-token", TOKEN))
        assert own_names(frames_of(server.symbolicate(json.dumps(report)).lines[0])) == []

    assert not opened_by(files, everything_else)
    assert len(topics.read("unsymbolicated")) == 1 and not topics.read("grouped")
    assert opened_by(files, lambda: calls(crashmill, "crash.json"))
