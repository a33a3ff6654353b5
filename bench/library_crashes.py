"""Counts the cores that end in a system library and blame the right function, with only the
program in the store. The truth is by construction, and by the walk with the libraries' rules."""

import argparse
import collections
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests/e2e"))

import crashing_programs as programs  # noqa: E402

COMPILERS = ["gcc", "clang-19", "g++", "clang++-19"]
LEVELS = ["-O0", "-O2", "-O1 -no-pie", "-Os", "-O3 -fno-omit-frame-pointer"]
IMPORTS = ["", "-fno-plt", "-fcf-protection=full -Wl,-z,ibtplt -fstack-clash-protection"]
LIBRARIES = ["libc.so.6", "libm.so.6", "libz.so.1", "libstdc++.so.6", "libgcc_s.so.1"]
Result = dict[str, Any]


def results(crashmill: Path, store: Path, files: list[Path], cores: list[Path]) -> list[Result]:
    subprocess.run(
        [crashmill, "symbols", "add", "--store", store, *files], check=True, capture_output=True
    )
    command = [crashmill, "symbolicate", "--store", store, "--json", *cores]
    lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    return [json.loads(each) for each in lines]


def judge(function: str, alone: Result, exact: Result) -> str:
    ours, theirs = programs.own_frames(alone), programs.own_frames(exact)
    culprit = (alone.get("culprit") or {}).get("function")
    blamed = {function, "own_free"} if "by_pointer" in function else {function}
    if ours != theirs[: len(ours)] or (culprit and culprit.split("(")[0] not in blamed):
        return "wrong"
    if not culprit:
        return "declined"
    return "right" if alone["signature_id"] == exact["signature_id"] else "right, shorter"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crashmill", type=Path, default=ROOT / "build/crashmill")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=3, help="of each fault in each build")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth build")
    parser.add_argument("--keep", type=Path, help="a folder for the builds that miss")
    options = parser.parse_args()
    libraries = [next(Path("/usr/lib").glob(f"*-linux-gnu/{each}")) for each in LIBRARIES]
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    builds = list(enumerate(itertools.product(COMPILERS, LEVELS, IMPORTS), options.seed * 100))
    with tempfile.TemporaryDirectory() as name:
        for seed, words in builds[:: options.every]:
            folder = Path(name) / str(seed)
            folder.mkdir()
            app = programs.build(folder, seed, " ".join(words))
            faults, cores = zip(
                *programs.crashes(app, "++" in words[0], range(options.runs)), strict=True
            )
            alone = results(options.crashmill, folder / "store", [app], list(cores))
            exact = results(options.crashmill, Path(name) / "all", [app, *libraries], list(cores))
            for fault, core, *both in zip(faults, cores, alone, exact, strict=True):
                verdict = judge(f"fault_{fault}", *both)
                counts[fault][verdict] += 1
                if verdict == "right":
                    core.unlink()
                else:
                    print(verdict, seed, core.name, *words, file=sys.stderr)
            if options.keep and any(folder.glob("*.core")):
                shutil.copytree(folder, options.keep / folder.name, dirs_exist_ok=True)
            shutil.rmtree(folder)
    counts["all"] = sum(counts.values(), collections.Counter())
    columns = ["right", "right, shorter", "declined", "wrong"]
    print("| fault |", " | ".join(columns), "|\n" + "|---" * 5 + "|")
    for fault, count in counts.items():
        print(f"| {fault} |", " | ".join(str(count[each]) for each in columns), "|")


if __name__ == "__main__":
    main()
