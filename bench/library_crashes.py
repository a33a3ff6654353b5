"""Counts the cores that end in a system library and blame the right function, with only the
program in the store. The truth is by construction, and by the walk with the libraries' rules.

By default the programs are random ones. After `--`, give any other command to crash instead."""

import argparse
import collections
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests/e2e"))

import crashing_programs as programs  # noqa: E402

COMPILERS = ["gcc", "clang-19", "g++", "clang++-19"]
LEVELS = ["-O0", "-O2", "-O1 -no-pie", "-Os", "-O3 -fno-omit-frame-pointer"]
IMPORTS = ["", "-fno-plt", "-fcf-protection=full -Wl,-z,ibtplt -fstack-clash-protection"]
LIBRARIES = ["libc.so.6", "libm.so.6", "libz.so.1", "libstdc++.so.6", "libgcc_s.so.1"]
SPOILED = ["free", "realloc", "memcpy", "strlen", "memcmp"]  # As library_faults.c numbers them.
VERDICTS = ["right", "right, with fewer frames", "declined", "wrong caller", "wrong culprit"]
Result = dict[str, Any]


def results(crashmill: Path, store: Path, files: list[Path], cores: list[Path]) -> list[Result]:
    subprocess.run(
        [crashmill, "symbols", "add", "--store", store, *files], check=True, capture_output=True
    )
    command: list[str | Path] = [crashmill, "symbolicate", "--store", store, "--json", *cores]
    lines = (
        subprocess.run(command, capture_output=True, text=True).stdout.splitlines() if cores else []
    )
    return [json.loads(each) for each in lines]


def judge(alone: Result, exact: Result, image: str, functions: set[str]) -> str:
    """`functions` has those that may be blamed, or is empty for a program that may have no names."""
    ours, theirs = programs.own_frames(alone, image), programs.own_frames(exact, image)
    culprit = (alone.get("culprit") or {}).get("function", "").split("(")[0]
    if functions and culprit and culprit not in functions:
        return "wrong culprit"
    later = iter(theirs)  # A crash handler's frames may be left out.
    if not all(each in later for each in ours):
        return "wrong caller"
    if not (culprit if functions else ours):
        return "declined"
    return VERDICTS[0] if ours[:8] == theirs[:8] else VERDICTS[1]


def random_programs(options: argparse.Namespace, folder: Path) -> Iterator[tuple[str, Path, str]]:
    builds = list(enumerate(itertools.product(COMPILERS, LEVELS, IMPORTS), options.seed * 100))
    for seed, words in builds[:: options.every]:
        (folder / str(seed)).mkdir()
        app = programs.build(folder / str(seed), seed, " ".join(words))
        faults, cores = zip(
            *programs.crashes(app, "++" in words[0], range(seed, seed + options.runs)), strict=True
        )
        alone = results(options.crashmill, app.parent / "store", [app], list(cores))
        exact = results(options.crashmill, folder / "all", [app], list(cores))
        for fault, core, *both in zip(faults, cores, alone, exact, strict=True):
            functions = {f"fault_{fault}", *["own_free"] * ("by_pointer" in fault)}
            yield fault, core, judge(both[0], both[1], "app", functions)


def given_program(options: argparse.Namespace, folder: Path) -> Iterator[tuple[str, Path, str]]:
    app = Path(shutil.which(options.command[0]) or options.command[0]).resolve()
    preloaded, chance = folder / "faults.so", random.Random(options.seed)
    source = ROOT / "bench/preloaded/library_faults.c"
    subprocess.run(
        ["gcc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", preloaded], check=True
    )
    for run, (number, name) in itertools.product(range(options.runs), enumerate(SPOILED)):
        after = int(10 ** chance.uniform(1, 5))
        fault = {"LD_PRELOAD": str(preloaded), "FAULT_IN": str(number), "FAULT_AFTER": str(after)}
        core = folder / f"{name}-{run}.core"
        if programs.core_of(core, app, *options.command[1:], environment=os.environ | fault):
            (alone,) = results(options.crashmill, folder / "store", [app], [core])
            (exact,) = results(options.crashmill, folder / "all", [app], [core])
            if programs.own_frames(exact, app.name):
                yield name, core, judge(alone, exact, app.name, set())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crashmill", type=Path, default=ROOT / "build/crashmill")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=3, help="of each fault in each program")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth random program")
    parser.add_argument("--keep", type=Path, help="a new folder for the cores that miss")
    parser.add_argument("command", nargs="*")
    options = parser.parse_args()
    libraries = [next(Path("/usr/lib").glob(f"*-linux-gnu/{each}")) for each in LIBRARIES]
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    with tempfile.TemporaryDirectory() as name:
        folder = options.keep or Path(name)
        results(options.crashmill, folder / "all", libraries, [])
        crashes = given_program if options.command else random_programs
        for fault, core, verdict in crashes(options, folder):
            counts[fault][verdict] += 1
            if verdict != "right":
                print(verdict, core, file=sys.stderr)
            if verdict == "right" or not options.keep:
                core.unlink()
    counts["all"] = sum(counts.values(), collections.Counter())
    print("| fault |", " | ".join(VERDICTS), "|\n" + "|---" * (1 + len(VERDICTS)) + "|")
    for fault, count in counts.items():
        print(f"| {fault} |", " | ".join(str(count[each]) for each in VERDICTS), "|")


if __name__ == "__main__":
    main()
