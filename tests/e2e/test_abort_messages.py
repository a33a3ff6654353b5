"""A core file's message is what the program printed as it aborted."""

import subprocess

import oracle
import pytest
from local_cores import write_core

PROGRAM = r"""
#include <cassert>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>
struct Own { long table; const char *text; };
void fail(std::string bug) {
    try { throw std::runtime_error("this one was handled"); } catch (std::exception &) {}
    assert(bug != "assert" && "the cart is empty");
    if (bug == "throw") throw std::logic_error("no such cart: " + bug);
    if (bug == "at") std::vector<int>(3).at(7);
    if (bug == "own") throw Own{0, "no what()"};
    if (bug == "free") { void *volatile block = malloc(8); free(block); free(block); }
    abort();
}
int main(int count, char **words) {
    if (count > 2) std::thread(fail, words[1]).join(); else fail(words[1]);
}
"""


@pytest.mark.parametrize("compiler", ["g++ -O0", "clang++-19 -O2"])
def test_the_message_is_what_the_program_said(crashmill, tmp_path, compiler):
    (tmp_path / "app.cpp").write_text(PROGRAM)
    app, core = tmp_path / "app", tmp_path / "core"
    oracle.output(*compiler.split(), "-g", "-pthread", tmp_path / "app.cpp", "-o", app)
    crashmill.add(app)
    for bug in ["assert", "throw", "throw in-a-thread", "at", "free", "own", "plain"]:
        said = subprocess.run([app, *bug.split()], capture_output=True, text=True).stderr
        expected = None if bug in ("own", "plain") else said.split("what():")[-1].strip()
        write_core(core, app, *bug.split())
        for padding in (0, 64 << 20):  # Past the limit, a core is trimmed.
            with core.open("ab") as file:
                file.truncate(file.tell() + padding)
            (result,) = crashmill.json("symbolicate", "--store", crashmill.store, core)
            assert result.get("message") == expected, (bug, padding)
