"""Apple's and Windows' formats, Go, and mangled names, on files that are built here."""

import random
import re
import struct
import subprocess

import oracle
import pytest
from support import breakpad, event

BUG = """
namespace gfx {
template <typename T> struct Grid {
    T *cells;
    void set(int at, T value) { cells[at] = value; }
};
namespace {
__attribute__((noinline)) int paint(int *cells, int row) {
    auto fill = [&](int value) { Grid<int>{cells}.set(row, value); };
    fill(row * 3);
    return row + 1;
}
}
struct Renderer { int *cells; int flush(int rows); };
__attribute__((noinline)) int Renderer::flush(int rows) { return paint(cells, rows) * 5; }
}
#ifdef _WIN32
extern "C" { void __main() {} __declspec(dllexport) int exported(int x) { return x * 9; } }
#endif
int main(int count, char **words) { return gfx::Renderer{(int *)words}.flush(count) + 1; }
"""
SIGNATURE = ["gfx::grid::set", "gfx::paint::{lambda}", "gfx::paint", "gfx::renderer::flush", "main"]
COMPILE = "clang++-19 -g -O2 -fno-exceptions -c bug.cpp -o bug.o --target="
WINDOWS = " -gcodeview && lld-link-19 bug.o /entry:main /subsystem:console /debug /out:app.exe /safeseh:no"
MINGW = " && lld-link-19 -lldmingw bug.o /entry:main /subsystem:console /debug:dwarf /out:app.exe /safeseh:no"


def apple(cpu, name="app"):
    link = f"ld64.lld-19 -arch {cpu} -platform_version macos 11 11 -undefined dynamic_lookup bug.o -o {name}"
    return f"{COMPILE}{cpu}-apple-macos11 && {link} && dsymutil-19 {name}"


# The recipe, what is uploaded, what LLVM reads, and where that starts.
PLATFORMS = {
    "linux": (
        f"{COMPILE}x86_64-linux-gnu && ld.lld-19 --build-id -shared bug.o -o app",
        "app",
        "app",
        0,
    ),
    "macos arm64": (apple("arm64"), "app.dSYM", "app", 1 << 32),
    "macos x86_64": (apple("x86_64"), "app.dSYM", "app", 1 << 32),
    "windows x64": (f"{COMPILE}x86_64-pc-windows-msvc{WINDOWS}", "app.pdb", "app.exe", 0x140000000),
    "windows x86": (f"{COMPILE}i686-pc-windows-msvc{WINDOWS}", "app.pdb", "app.exe", 0x400000),
    "windows arm64": (
        f"{COMPILE}aarch64-pc-windows-msvc{WINDOWS}",
        "app.pdb",
        "app.exe",
        0x140000000,
    ),
    "mingw": (
        f"{COMPILE}x86_64-w64-windows-gnu{MINGW} /build-id",
        "app.exe",
        "app.exe",
        0x140000000,
    ),
}


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "bug.cpp").write_text(BUG)
    return lambda line: subprocess.run(line, shell=True, check=True, cwd=tmp_path)


def instructions(path):
    listing = oracle.output("llvm-objdump-19", "-d", "--no-show-raw-insn", path)
    return {int(at, 16): text for at, text in re.findall(r"^ *([0-9a-f]+): +\t(.*)", listing, re.M)}


def id_in(path):
    """The id as the running program would report it."""
    if path.suffix == ".exe":
        text = oracle.output("llvm-readobj-19", "--coff-debug-directory", path)
        guid, age = re.search(r"PDBGUID: \{?([-0-9A-F]+)\}?\s+PDBAge: (\d+)", text).groups()
        return f"{guid}-{int(age):x}"
    found = re.search(r"UUID: (\S+)", oracle.output("llvm-dwarfdump-19", "--uuid", path))
    return found.group(1) if found else oracle.build_id(path)


@pytest.mark.parametrize("platform", PLATFORMS)
def test_one_bug_has_one_signature_everywhere(crashmill, tmp_path, shell, platform):
    recipe, upload, program, base = PLATFORMS[platform]
    shell(recipe)
    crashmill.add(upload)
    program, code = tmp_path / program, instructions(tmp_path / program)
    theirs = dict(zip(code, oracle.chains(program, code), strict=True))
    known = [at for at in code if theirs[at][0][2] and not code[at].startswith(("nop", "int3"))]
    ours = crashmill.lookup(id_in(program), [at - base for at in known])
    expected = {at: [line for _, _, line in theirs[at]] for at in known}
    if upload.endswith(".pdb"):  # Of several rows at one address, llvm-symbolizer takes the first.
        listing = oracle.output("llvm-pdbutil-19", "dump", "-l", tmp_path / upload)
        rows = {
            base + 0x1000 + int(at, 16): int(line)
            for line, at in re.findall(r" (\d+) ([0-9A-F]{8}) ", listing)
        }
        for at in known:
            expected[at][-1] = rows[max(start for start in rows if start <= at)]
    assert [[frame["line"] for frame in chain] for chain in ours] == list(expected.values())

    fault = next(at for at in known if len(theirs[at]) == 3)
    calls = {theirs[at][0][2]: at + 1 for at in known if code[at].startswith(("call", "bl"))}
    frames = [f"app!{at - base:#x}" for at in (fault, calls[15], calls[20])]
    assert crashmill.result(event(frames, {"app": id_in(program)}))["signature"] == SIGNATURE


def test_a_fat_file_without_dwarf(crashmill, tmp_path, shell):
    shell(
        f"{apple('arm64', 'a')} && {apple('x86_64', 'b')} && llvm-lipo-19 -create a b -output fat"
    )
    added = crashmill.add("fat")
    assert {each["arch"]: each["id"] for each in added} == {
        "arm64": id_in(tmp_path / "a").lower(),
        "x86_64": id_in(tmp_path / "b").lower(),
    }
    assert "dsymutil" in added[0]["notes"]
    start = oracle.symbol(tmp_path / "a", "__ZN3gfx8Renderer5flushEi").start - (1 << 32)
    assert crashmill.lookup("fat", [start + 8], "--arch", "aarch64") == [
        [{"function": "gfx::Renderer::flush(int)"}]
    ]
    assert "choose one with --arch" in crashmill.run("lookup", "fat", "0", status=2).stderr


def test_a_stripped_mach_o_lends_no_name(crashmill, tmp_path, shell):
    shell(f"{apple('arm64')} && llvm-strip-19 -x app -o stripped")
    local = oracle.symbol(tmp_path / "app", "__ZN3gfx12_GLOBAL__N_15paintEPii").start - (1 << 32)
    before, inside = crashmill.lookup("stripped", [local - 4, local])
    assert (before, inside) == ([{"function": "gfx::Renderer::flush(int)"}], [])


@pytest.mark.parametrize("platform", ["windows x64", "windows x86", "windows arm64"])
def test_exports_name_only_their_own_code(crashmill, tmp_path, shell, platform):
    recipe, _, _, base = PLATFORMS[platform]
    shell(recipe)
    assert "its lines are in app.pdb" in crashmill.add("app.exe")[0]["notes"]
    code = [
        at
        for at, text in instructions(tmp_path / "app.exe").items()
        if not text.startswith(("nop", "int3"))
    ]
    expected = ["exported" in chain[-1][0] for chain in oracle.chains(tmp_path / "app.exe", code)]
    chains = crashmill.lookup(id_in(tmp_path / "app.exe"), [at - base for at in code])
    assert [chain == [{"function": "exported"}] for chain in chains] == expected and any(expected)
    assert crashmill.add("app.pdb")[0]["change"] == "replaced"


def pdb_stream_at(path, number):
    text = oracle.output("llvm-pdbutil-19", "dump", "--streams", "--stream-blocks", path)
    return int(re.search(rf"Stream +{number} .*\n +Blocks: \[(\d+)", text).group(1)) * 4096


def test_a_pdb_has_the_age_of_its_dbi_stream(crashmill, tmp_path, shell):
    shell(PLATFORMS["windows x64"][0])
    path = tmp_path / "app.pdb"
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, pdb_stream_at(path, 1) + 8, 12)
    struct.pack_into("<I", data, pdb_stream_at(path, 3) + 8, 10)
    path.write_bytes(data)
    assert crashmill.add(path)[0]["id"] == id_in(tmp_path / "app.exe").lower()[:-1] + "a"


def test_the_last_pdb_row_at_an_address_wins(crashmill, tmp_path, shell):
    rows = [
        "main:",
        ".cv_func_id 0",
        '.cv_file 1 "a.c"',
        ".cv_loc 0 1 5",
        ".cv_loc 0 1 9",
        "ret",
        "end:",
    ]
    procedure = [
        ".short 2f-1f",
        "1: .short 0x1110",
        ".long 0,0,0,1,0,0,0",
        ".secrel32 main",
        ".secidx main",
        ".byte 0",
        '.asciz "main"',
        ".p2align 2",
        "2: .short 2,6",
    ]
    debug = [
        '.section .debug$S,"dr"',
        ".long 4,0xf1,4f-3f",
        "3:",
        *procedure,
        "4: .cv_linetable 0,main,end",
        ".cv_filechecksums",
        ".cv_stringtable",
    ]
    (tmp_path / "a.s").write_text("\n".join([".globl main", *rows, *debug, ""]))
    shell(
        "clang-19 -c a.s -o bug.o --target=x86_64-pc-windows-msvc"
        + WINDOWS.replace("-gcodeview", "")
    )
    assert re.search(
        r"5 0+1?0* !? +9 ", oracle.output("llvm-pdbutil-19", "dump", "-l", tmp_path / "app.pdb")
    )
    assert crashmill.lookup("app.pdb", [0x1000]) == [
        [{"function": "main", "file": str(tmp_path / "a.c"), "line": 9}]
    ]


@pytest.mark.parametrize("platform", ["macos arm64", "windows x64", "mingw"])
def test_damaged_files_never_crash_the_converter(crashmill, tmp_path, shell, platform):
    recipe, upload, _, _ = PLATFORMS[platform]
    shell(f"{recipe} && mkdir damaged")
    plain = (tmp_path / upload.replace(".dSYM", ".dSYM/Contents/Resources/DWARF/app")).read_bytes()
    used, chance = [at for at in range(32, len(plain)) if any(plain[at : at + 4])], random.Random(1)
    for number in range(100):
        copy = bytearray(plain)
        for at in chance.sample(used, chance.choice([3, 20, 100])):
            copy[at] = chance.choice([0, 1, 0x7F, 0x80, 0xFF])
        (tmp_path / f"damaged/{number}").write_bytes(
            copy if number % 10 else copy[: len(copy) * number // 120 + 300]
        )
    errors = [
        line["error"]["message"] for line in crashmill.add("damaged", status=1) if "error" in line
    ]
    assert any("cut short" in each for each in errors)
    assert not [each for each in errors if "crashed" in each or "out of memory" in each]


def test_go(crashmill, tmp_path, shell):
    (tmp_path / "main.go").write_text(
        "package main\nfunc main() { println(map[int]int{1: 2}[1]) }\n"
    )
    shell("go build -o app main.go")
    addresses = oracle.random_addresses(tmp_path / "app", 200)
    chains = crashmill.lookup("app", [at - oracle.load_base(tmp_path / "app") for at in addresses])
    comparison = oracle.Comparison(tmp_path / "app", addresses, chains)
    assert comparison.agreement >= 0.995, str(comparison)


def test_mangled_names(crashmill):
    doubling = "".join(f"S_IS{n}_S{n}_E" for n in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY")
    names = {
        "_ZN3gfx4drawEPKci": "gfx::draw(char const*, int)",
        "_ZN3app3run17h0123456789abcdefE": "app::run",
        "_RNvNtCs1234_3app5store3get": "app::store::get",
        "?draw@Renderer@gfx@@QEAAXH@Z": "gfx::Renderer::draw(int)",
        "$s3app4FeedC4load4fromySi_tF": "Feed.load(from:)",
    }
    hostile = [
        "_Z1f" + "P" * 20_000 + "i",
        "_Z1fIT_ET_",
        "_RNvB_1a",
        f"_Z1f1aIiE{doubling}",
        "?f@@YAX" + "PEA" * 9000 + "H@Z",
    ]
    names |= {name: name for name in hostile}
    crashmill.add_text(breakpad("aa", names))
    chains = crashmill.lookup("aa", range(0x1000, 0x1000 + 0x100 * len(names), 0x100))
    assert [chain[0]["function"] for chain in chains] == list(names.values())
