"""Functions whose debug entry has addresses and inlined calls, and no name."""

import re

import oracle
from profiles import shell
from support import CORPUS, event, functions_of, needs_corpus

SOURCE = """
volatile int sink;
static inline __attribute__((always_inline)) void inner(void) { sink = 1; }
__attribute__((noinline)) void closure(void) { inner(); sink = 2; }
int main(void) { closure(); }
"""


def test_the_symbol_table_names_one(crashmill, tmp_path):
    (tmp_path / "app.c").write_text(SOURCE)
    code = shell(tmp_path, "clang-19 -g -O1 -S -emit-llvm app.c -o -").stdout
    (tmp_path / "app.ll").write_text(code.replace('name: "closure", ', ""))
    shell(tmp_path, "clang-19 -Wl,--build-id app.ll -o app")
    program = tmp_path / "app"
    start = oracle.symbol(program, "closure").start
    (wanted,) = oracle.chains(program, [start])
    assert [name for name, _, _ in wanted] == ["inner", "closure"]
    crashmill.add(program)
    (chain,) = crashmill.lookup(oracle.build_id(program), [start])
    assert [(each["function"], each["file"], each["line"]) for each in chain] == wanted


def test_a_public_record_names_one(crashmill):
    crashmill.add_text(
        f"MODULE Linux x86_64 {'aa' * 20} app\nINLINE_ORIGIN 0 inner\nPUBLIC 1000 0 closure\n"
        "FUNC 1000 20 0 <name omitted>\nINLINE 0 3 0 0 1010 8\n"
        "FUNC 2000 20 0 <name omitted>\nINLINE 0 3 0 0 2010 8\n"
    )
    result = crashmill.result(event(["app!0x1012", "app!0x2012"], {"app": "aa" * 20}))
    assert functions_of(result) == ["inner", "closure", None]


@needs_corpus
def test_those_of_a_swift_app_have_the_chains_that_llvm_gives(crashmill):
    (path,) = CORPUS.glob("sentry-event-ios-arm64-swift/symbols/CrashLibiOS.dSYM/*/*/DWARF/*")
    addresses = []
    for entry in oracle.output("llvm-dwarfdump-19", "--debug-info", path).split("\n\n"):
        span = re.findall(r"DW_AT_(?:low|high)_pc\s+\((\w+)", entry)
        if span and "DW_TAG_subprogram" in entry and not re.search("name|origin|specif", entry):
            addresses += range(int(span[0], 16), int(span[1], 16), 4)
    # LLVM also lists inlined calls that have no name anywhere.
    wanted = [[line for name, _, line in chain if name] for chain in oracle.chains(path, addresses)]
    assert max(map(len, wanted)) > 1
    (added,) = crashmill.add(path)
    chains = crashmill.lookup(added["id"], addresses)
    assert [[each.get("line", 0) for each in chain] for chain in chains] == wanted
