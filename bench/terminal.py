"""The time from a core file of Debian's Python to its stack, beside gdb's."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import local_cores
from local_cores import NULL_READ, PYTHON

ROOT = Path(__file__).resolve().parents[1]


def run(command: list[str | Path], cache: Path) -> tuple[float, bytes]:
    env = {name: value for name, value in os.environ.items() if not name.startswith("CRASHMILL_")}
    env |= {"XDG_CACHE_HOME": str(cache), "DEBUGINFOD_URLS": ""}
    start = time.monotonic()
    done = subprocess.run(command, check=True, capture_output=True, env=env)
    return time.monotonic() - start, done.stdout


def compare_frames(ours: list[str | Path], core: Path, cache: Path) -> str:
    frames = local_cores.frames_of(json.loads(run([*ours, "--json"], cache)[1]))
    expected = local_cores.frames_by_gdb(PYTHON, core)
    rest = iter(local_cores.names_and_lines(frames))
    if not all(each in rest for each in expected):
        raise SystemExit("crashmill lacks some of gdb's frames")
    return f"crashmill gives all {len(expected)} of gdb's frames, and {len(frames)} in all."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--program", type=Path, default=ROOT / "build/crashmill")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        core = Path(name) / "core"
        local_cores.write_core(core, PYTHON, "-c", NULL_READ)
        ours: list[str | Path] = [flags.program, "symbolicate", core]
        gdb: list[str | Path] = ["gdb", "-batch", "-ex", "bt", PYTHON, core]
        ways = {
            "gdb -batch -ex bt": gdb,
            "crashmill, first run": ours,
            "crashmill, second run": ours,
        }
        print(compare_frames(ours, core, Path(name) / "cache"))
        times: dict[str, list[float]] = {way: [] for way in ways}
        for repeat in range(flags.repeats):
            for way, command in ways.items():
                times[way].append(run(command, Path(name) / f"cache-{repeat}")[0])
    medians = {way: statistics.median(each) for way, each in times.items()}
    for way, seconds in medians.items():
        share = seconds / medians["gdb -batch -ex bt"]
        print(f"{way:24}{seconds * 1000:7.0f} ms  {share:.3f} of gdb's time")


if __name__ == "__main__":
    main()
