"""Real cores that end in a system library, with only the program in the store."""

import oracle
import pytest
from crashing_programs import FAULTS, WRITES_CORES, core_of

KINDS = ["give_up", "check", "double_free", "memcpy", "strlen", "null_call"]
# The earlier calls leave stale return addresses where the library's frames will lie.
PROGRAM = r"""
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define APART __attribute__((noinline))
volatile int one = 1;
volatile long sink;
char text[256], *volatile bad = (char *)16;
void (*volatile nothing)(void);
APART void format(int n) { snprintf(text, sizeof text, "%d %f", n, 1.5 * n); sink += strlen(text); }
APART void load(int n) { format(n); free(strdup(text)); sink++; }
FUNCTIONS
APART void handle(int kind) { load(kind); switch (kind) { CALLS } sink++; }
int main(int count, char **words) { handle(atoi(words[1])); return sink; }
"""


@pytest.mark.skipif(not WRITES_CORES, reason="the kernel writes its core files elsewhere")
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O0 -fno-plt", "-O2 -fno-plt"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_the_caller_is_blamed(crashmill, tmp_path, compiler, flags):
    functions = [f"APART void {kind}_bug(void) {{ {FAULTS[kind]} sink++; }}" for kind in KINDS]
    calls = [f"case {number}: {kind}_bug(); break;" for number, kind in enumerate(KINDS)]
    source = PROGRAM.replace("FUNCTIONS", "\n".join(functions)).replace("CALLS", " ".join(calls))
    (tmp_path / "app.c").write_text(source)
    oracle.output(compiler, "-g", *flags.split(), tmp_path / "app.c", "-o", tmp_path / "app")
    crashmill.add("app")
    cores = [tmp_path / f"{kind}.core" for kind in KINDS]
    for number, core in enumerate(cores):
        assert core_of(core, tmp_path / "app", str(number))
    results = crashmill.json("symbolicate", "--store", crashmill.store, *cores)
    assert [each["signature"] for each in results] == [
        [f"{kind}_bug", "handle", "main"] for kind in KINDS
    ]
    assert [each["culprit"]["function"] for each in results] == [f"{kind}_bug" for kind in KINDS]
