"""logs.py PROGRAM [WORD]...: whether the time to read a log grows no faster than the log.

Each text report of tests/field goes into logs of 4 MiB and of just under 64 MiB, in three shapes.
It prints the CPU seconds for the large log, and its time for each byte over the small log's.
The words pick the reports whose names hold them.
"""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

FIELD = Path(__file__).resolve().parents[1] / "tests/field"
SMALL, LARGE = 4 << 20, 63 << 20
CHATTER = b"2026-01-02 10:00:01.120 INFO [pool-3] request 4121 for /cart/items served in 12 ms\n"


def fill(piece: bytes, size: int) -> bytes:
    return piece * (size // len(piece))


def one_long_stack(report: bytes, size: int) -> bytes:
    lines = report.splitlines(keepends=True)
    middle = len(lines) * 2 // 3
    return b"".join([*lines[:middle], fill(lines[middle].strip() + b"\n", size), *lines[middle:]])


SHAPES: dict[str, Callable[[bytes, int], bytes]] = {
    "amid chatter": lambda report, size: report.join([fill(CHATTER, size // 2)] * 2),
    "repeated": fill,
    "one long stack": one_long_stack,
}


def cpu_seconds(program: str, log: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    words = [program, "symbolicate", "--json", "--store", str(log.parent), str(log)]
    done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    if done.returncode not in (0, 1):
        sys.exit(f"{program} ended with {done.returncode}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    print(f"{'':34}" + "".join(f"{shape:>18}" for shape in SHAPES))
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        for path in sorted(FIELD.glob("*/report.txt")):
            if sys.argv[2:] and not any(word in path.parent.name for word in sys.argv[2:]):
                continue
            print(f"{path.parent.name:34}", end="")
            for make in SHAPES.values():
                seconds = []
                for size in (SMALL, LARGE):
                    log.write_bytes(make(path.read_bytes(), size))
                    seconds.append(cpu_seconds(sys.argv[1], log))
                ratio = seconds[1] / LARGE / (seconds[0] / SMALL)
                print(f"{seconds[1]:10.2f} s {ratio:5.2f}", end="", flush=True)
            print()


if __name__ == "__main__":
    main()
