"""ELF and DWARF in every form, against llvm-symbolizer."""

import random
import shutil
import subprocess
import uuid

import oracle
import pytest
from support import event, functions_of

SOURCES = {
    "shapes.h": """
        #include <vector>
        template <typename T> struct Sum { T total; void add(T x) { total += x * x; } };
        inline int twice(int x) { Sum<int> s{x}; s.add(x + 1); return s.total; }
        int area(const std::vector<int> &sides);
    """,
    "shapes.cpp": """
        #include <cstdlib>
        #include "shapes.h"
        namespace { __attribute__((noinline)) int check(int x) { if (x == 77) abort(); return x; } }
        int area(const std::vector<int> &sides) {
            Sum<int> sum{0};
            auto take = [&](int side) { sum.add(check(twice(side))); };
            for (int side : sides) take(side);
            return sum.total;
        }
    """,
    "main.cpp": """
        #include "shapes.h"
        volatile int sink;
        #ifdef LONG
        #define TEN(x) x x x x x x x x x x
        #else
        #define TEN(x) x
        #endif
        void never_called() { TEN(TEN(TEN(sink = twice(sink);))) }
        int main(int argc, char **) { return area(std::vector<int>(argc, twice(argc))); }
    """,
}
GCC, CLANG = "g++ -g -O2", "clang++-19 -g -O2 -fuse-ld=lld -Wl,--build-id"


def shell_in(folder):
    for name, text in SOURCES.items():
        (folder / name).write_text(text)
    return lambda line: subprocess.run(line, shell=True, check=True, cwd=folder)


@pytest.fixture
def shell(tmp_path):
    return shell_in(tmp_path)


@pytest.fixture
def plain(made_once, tmp_path):
    """Copies the program, as gcc builds it, to `plain`."""
    folder = made_once("shapes", lambda folder: shell_in(folder)(WHOLE))
    shutil.copy(folder / "plain", tmp_path)


def every_address(path):
    return [address for each in oracle.code_ranges(path) for address in each][:6000]


def our_chains(crashmill, target, path, addresses):
    base = oracle.load_base(path)
    return crashmill.lookup(target, [address - base for address in addresses])


def assert_agrees(crashmill, target, plain, addresses=None):
    addresses = addresses or every_address(plain)
    chains = our_chains(crashmill, target, plain, addresses)
    comparison = oracle.Comparison(plain, addresses, chains)
    # Start-up code has symbols of size 0, which LLVM stretches to the next symbol.
    assert set(comparison.kinds) <= {*comparison.AGREEING, "LLVM names the symbol before"}, str(
        comparison
    )
    assert any(len(chain) > 1 for chain in chains), "nothing was inlined"
    return chains


@pytest.mark.parametrize("name", ["libc", "libstdc++", "python"])
def test_real_debug_files(crashmill, tmp_path, name):
    path = oracle.real_debug_files()[name]
    (added,) = crashmill.add(path)
    assert added["id"] == oracle.build_id(path)
    addresses = oracle.random_addresses(path, 10_000)
    comparison = oracle.Comparison(
        path, addresses, our_chains(crashmill, added["id"], path, addresses)
    )
    print(comparison)
    assert comparison.agreement >= 0.995
    assert set(comparison.kinds) <= {*comparison.AGREEING, "LLVM names the symbol before"}
    oracle.output("llvm-objcopy-19", "--decompress-debug-sections", path, tmp_path / "plain")
    assert (tmp_path / "plain").stat().st_size / added["size"] >= 25


@pytest.mark.parametrize(
    "compiler",
    [f"{each} -gdwarf-{version}" for each in (GCC, CLANG) for version in (2, 3, 4, 5)]
    + [
        f"{GCC} -flto",
        f"{CLANG} -flto=thin",
        f"{GCC} -no-pie",
        f"{CLANG} -gdwarf64",
        f"{GCC} -fdebug-types-section",
    ],
)
def test_compilers(crashmill, tmp_path, shell, compiler):
    # A long dropped function overlaps live code, which misleads LLVM. So LLVM reads a twin, in
    # which that function is short.
    shell(f"{compiler} -ffunction-sections -w -c shapes.cpp")
    line = f"{compiler} shapes.o main.cpp -ffunction-sections -Wl,--gc-sections"
    shell(f"{line} -DLONG -o app & {line} -o twin && wait $!")
    assert oracle.symbols(tmp_path / "app") == oracle.symbols(tmp_path / "twin")
    assert_agrees(crashmill, "app", tmp_path / "twin")


def test_objects_of_two_compilers(crashmill, tmp_path, shell):
    shell(f"{GCC} -gdwarf-4 -c shapes.cpp && {CLANG} shapes.o main.cpp -o app")
    assert_agrees(crashmill, "app", tmp_path / "app")


def test_rust(crashmill, tmp_path, shell):
    (tmp_path / "app.rs").write_text(
        'fn main() { println!("{:?}", std::env::args().collect::<Vec<_>>()); }'
    )
    shell("rustc -g -O app.rs")
    assert_agrees(
        crashmill, "app", tmp_path / "app", oracle.random_addresses(tmp_path / "app", 3000)
    )


SPLIT = "shapes.cpp main.cpp -gsplit-dwarf -c && {} shapes.o main.o -o app"
PACK = "llvm-dwp-19 -e app -o app.dwp && rm *.dwo"
WHOLE = f"{GCC} shapes.cpp main.cpp -o plain"
DEBUG_LINK = "objcopy --only-keep-debug plain part && objcopy -S --add-gnu-debuglink=part plain app"
DWZ = "cp plain app && cp plain twin && dwz -m part app twin"


@pytest.mark.parametrize(
    "recipe",
    [
        "objcopy --compress-debug-sections=zlib plain app",
        "objcopy --compress-debug-sections=zlib-gnu plain app",
        "objcopy --compress-debug-sections=zstd plain app",
        DEBUG_LINK,
        DEBUG_LINK + " && mkdir .debug && mv part .debug",
        DWZ,
        DWZ.replace("dwz", "dwz -5"),
        "xz -c plain >app",
    ],
)
def test_repackaged_files_give_the_plain_answers(crashmill, tmp_path, shell, plain, recipe):
    shell(recipe)
    (added,) = crashmill.add("app")
    assert "notes" not in added
    chains = assert_agrees(crashmill, added["id"], tmp_path / "plain")
    assert chains == our_chains(
        crashmill, "plain", tmp_path / "plain", every_address(tmp_path / "plain")
    )


@pytest.mark.parametrize(
    "compiler", [f"{each} -gdwarf-{version}" for each in (GCC, CLANG) for version in (4, 5)]
)
def test_split_dwarf(crashmill, tmp_path, shell, compiler):
    link = "g++" if compiler.startswith("g++") else CLANG
    compiler = compiler.replace("-fuse-ld=lld -Wl,--build-id", "")
    shell(f"{compiler} -c shapes.cpp main.cpp && {link} shapes.o main.o -o plain")
    shell(f"{compiler} {SPLIT.format(link)}")
    assert_agrees(crashmill, "app", tmp_path / "plain")
    shell(PACK)
    assert_agrees(crashmill, "app", tmp_path / "plain")


@pytest.mark.parametrize(
    ("recipe", "part", "said"),
    [
        (DEBUG_LINK, "part", "its debug file part is absent"),
        (DWZ, "part", "its dwz file part is absent"),
        (f"{GCC} {SPLIT.format('g++')}", "main.dwo", "main.dwo is absent"),
    ],
)
def test_an_absent_part_is_named_and_the_whole_file_wins(
    crashmill, shell, plain, recipe, part, said
):
    shell(f"{recipe} && mv {part} away")
    assert said in crashmill.add("app")[0]["notes"]
    shell(f"mv away {part}")
    assert crashmill.add("app")[0]["change"] == "replaced"
    shell(f"rm {part} && echo >>app")
    assert crashmill.add("app")[0]["change"] == "kept_better"


def test_a_stripped_file_does_not_miss_its_dwz_file(crashmill, tmp_path, shell, plain):
    shell(f"{DWZ} && strip --keep-section=.gnu_debugaltlink app && rm part")
    assert ".gnu_debugaltlink" in oracle.output("llvm-readelf-19", "-S", tmp_path / "app")
    assert "dwz" not in crashmill.add("app")[0]["notes"]


def test_mini_debug_info(crashmill, tmp_path, shell, plain):
    shell("objcopy --only-keep-debug plain part && strip -g part && xz part")
    shell("objcopy -S --add-section .gnu_debugdata=part.xz plain app")
    check = oracle.symbol(tmp_path / "plain", "_ZN12_GLOBAL__N_15checkEi")
    assert crashmill.lookup("app", [check.start + 1]) == [
        [{"function": "(anonymous namespace)::check(int)"}]
    ]


def test_gcc_and_clang_agree_on_names_without_linkage(crashmill, tmp_path, shell):
    signatures = []
    for compiler in (GCC, CLANG):
        shell(f"{compiler} shapes.cpp main.cpp -o app")
        id, app = crashmill.add("app")[0]["id"], tmp_path / "app"
        check = oracle.symbol(app, "_ZN12_GLOBAL__N_15checkEi").start
        addresses = every_address(app)
        in_lambda = next(
            address
            for address, chain in zip(addresses, oracle.chains(app, addresses), strict=True)
            if len(chain) == 2 and chain[0][2] == 7
        )
        frames = [
            {"address": f"app!{at:#x}", "exact": True}
            for at in (check, in_lambda, oracle.symbol(app, "main").start)
        ]
        signatures.append(crashmill.result(event(frames, {"app": id}))["signature"][:3])
    assert signatures == [["check", "area::{lambda}", "area"]] * 2


def test_a_stripped_library_lends_no_name(crashmill, tmp_path, shell):
    (tmp_path / "lib.c").write_text(
        "static int inner(int);\nint outer(int x) { return inner(x); }\nstatic int inner(int x) { return x * 3; }"
    )
    shell("gcc -shared -fPIC lib.c -o plain && strip plain -o lib.so")
    id = crashmill.add("lib.so")[0]["id"]
    frames = [
        f"lib.so!{oracle.symbol(tmp_path / 'plain', name).start + 2:#x}"
        for name in ("inner", "outer")
    ]
    result = crashmill.result(event(frames, {"lib.so": id}))
    assert [frame["status"] for frame in result["threads"][0]["frames"]] == [
        "module_only",
        "resolved",
    ]


def test_assembly_keeps_its_lines_and_a_symbol_of_size_0_its_first_byte(crashmill, tmp_path, shell):
    lines = [
        '.file 1 "thunk.s"',
        ".text",
        ".type thunk,@function",
        "thunk:",
        ".loc 1 7",
        "nop",
        "ret",
        ".size thunk,2",
    ]
    (tmp_path / "thunk.s").write_text(
        "\n".join([*lines, ".type bare,@function", "bare: nop", "nop", ""])
    )
    shell("gcc -g -shared -nostdlib thunk.s -o lib.so")
    start = oracle.symbol(tmp_path / "lib.so", "thunk").start
    thunk, bare, after = crashmill.lookup("lib.so", [start + 1, start + 2, start + 3])
    assert (thunk[0]["function"], thunk[0]["line"], bare[0]["function"], after) == (
        "thunk",
        7,
        "bare",
        [],
    )


def test_return_addresses_and_first_bytes(crashmill, tmp_path, shell):
    (tmp_path / "lib.c").write_text(
        "_Noreturn void die(void);\nvoid first(void) { die(); }\nint second(int *p) { return *p; }"
    )
    shell("gcc -g -Os -fno-toplevel-reorder -shared -fPIC lib.c -o lib.so")
    first, second = (oracle.symbol(tmp_path / "lib.so", name) for name in ("first", "second"))
    assert first.start + first.size == second.start
    crash = event([f"lib.so!{second.start:#x}"] * 2, {"lib.so": crashmill.add("lib.so")[0]["id"]})
    assert functions_of(crashmill.result(crash)) == ["second", "first"]


def test_merged_traps_have_no_line(crashmill, tmp_path, shell):
    (tmp_path / "lib.c").write_text(
        "int f(int *a) {\nif (a[0]) __builtin_trap();\na[2] = 5;\nif (a[1]) __builtin_trap();\nreturn 0; }"
    )
    shell("clang-19 -g -O2 -shared lib.c -o lib.so")
    f = oracle.symbol(tmp_path / "lib.so", "f")
    addresses = range(f.start, f.start + f.size)
    expected = [chain[-1][2] for chain in oracle.chains(tmp_path / "lib.so", addresses)]
    assert 0 in expected
    assert [chain[-1].get("line", 0) for chain in crashmill.lookup("lib.so", addresses)] == expected


@pytest.mark.parametrize("compiler", [CLANG, f"{GCC} -fuse-ld=gold", CLANG + " -g0"])
def test_folded_functions_get_one_name_in_any_link_order(crashmill, tmp_path, shell, compiler):
    for name in ("alpha", "beta"):
        (tmp_path / f"{name}.cpp").write_text(f"int {name}(int *p) {{ return *p * 7; }}")
    (tmp_path / "m.cpp").write_text(
        "int alpha(int *), beta(int *); int main(int n, char **) { return alpha(&n) + beta(&n); }"
    )
    for order in ("alpha.cpp beta.cpp", "beta.cpp alpha.cpp"):
        shell(f"{compiler} -ffunction-sections -Wl,--icf=all {order} m.cpp -o app")
        ((frame,),) = crashmill.lookup("app", [oracle.symbol(tmp_path / "app", "_Z4betaPi").start])
        assert (frame["function"], frame["ambiguous"]) == ("alpha(int*)", True)
        assert frame.get("file", "alpha.cpp").endswith("alpha.cpp")


@pytest.mark.parametrize("kind", ["fast", "md5", "sha1", "0x" + "ab" * 32])
def test_every_spelling_of_a_build_id(crashmill, tmp_path, shell, kind):
    shell(f"{CLANG} -Wl,--build-id={kind} shapes.cpp main.cpp -o app")
    crashmill.add("app")
    id = oracle.build_id(tmp_path / "app")
    guid = uuid.UUID(bytes_le=bytes.fromhex(id).ljust(16, b"\0")[:16])
    frame = f"app!{oracle.symbol(tmp_path / 'app', '_ZN12_GLOBAL__N_15checkEi').start:#x}"
    spellings = [id, id.upper(), str(guid), guid.hex.upper() + "0", f"{{{guid}}}", f"{guid}-0"]
    results = crashmill.results(event([frame], {"app": each}) for each in [*spellings, id + "01"])
    assert [each["images"][0]["symbols"] for each in results] == ["found"] * len(spellings) + [
        "missing"
    ]


def test_without_a_build_id_the_hash_of_the_text_is_used(crashmill, tmp_path, shell):
    shell(f"{WHOLE} -Wl,--build-id=none && objcopy -O binary -j .text plain text")
    text, expected = (tmp_path / "text").read_bytes().ljust(4096, b"\0"), 0
    for start in range(0, 4096, 16):
        expected ^= int.from_bytes(text[start : start + 16], "big")
    (added,) = crashmill.add("plain")
    assert (added["id"], "no build id" in added["notes"]) == (f"{expected:032x}", True)


@pytest.mark.parametrize(
    "target",
    [
        "armv7a-linux-androideabi24 -mthumb",
        "aarch64-linux-android24",
        "i686-linux-android24",
        "x86_64-linux-android24",
        "powerpc64-linux-gnu",
    ],
)
def test_other_cpus(crashmill, tmp_path, shell, target):
    (tmp_path / "lib.c").write_text(
        "static int square(int *p) { return *p * *p; }\nint f(int *p) { return square(p) + square(p + 9); }"
    )
    shell(
        f"clang-19 --target={target} -g -O2 -fuse-ld=lld -shared -nostdlib -Wl,--build-id lib.c -o lib.so"
    )
    step = 2 if "thumb" in target else 1
    assert_agrees(
        crashmill, "lib.so", tmp_path / "lib.so", every_address(tmp_path / "lib.so")[::step]
    )


def test_a_kernel_module(crashmill, tmp_path, shell):
    shell("g++ -g -O2 -fno-reorder-functions -fno-reorder-blocks-and-partition -c shapes.cpp")
    shell("ld -r --build-id shapes.o -o shapes.ko")
    addresses = list(oracle.code_ranges(tmp_path / "shapes.ko")[0])
    comparison = oracle.Comparison(
        tmp_path / "shapes.ko", addresses, crashmill.lookup("shapes.ko", addresses)
    )
    assert comparison.agreement == 1, str(comparison)


def test_damaged_files_never_crash_the_converter(crashmill, tmp_path, shell):
    shell(f"{GCC} -shared -fPIC shapes.cpp -o plain && mkdir damaged")
    plain, chance = (tmp_path / "plain").read_bytes(), random.Random(1)
    for number in range(150):
        copy = bytearray(plain)
        for _ in range(chance.choice([3, 30, 300])):
            copy[chance.randrange(4, len(copy))] = chance.choice([0, 1, 0x7F, 0x80, 0xFF])
        (tmp_path / f"damaged/{number}").write_bytes(
            copy[: len(copy) if number % 10 else number * 100 + 4]
        )
    lines = crashmill.add("damaged", "plain", status=1)
    errors = [line["error"]["message"] for line in lines if "error" in line]
    assert any("cut short" in each for each in errors)
    assert not [each for each in errors if "crashed" in each or "out of memory" in each]
    assert lines[-1]["source"] == "plain" and "inlines" in lines[-1]["detail"]
