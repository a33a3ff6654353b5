"""Mapping size, conversion time and memory, beside LLVM's GSYM and Sentry's SymCache."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests/e2e"))
import oracle  # noqa: E402

CRASHMILL = ROOT / "build/crashmill"
SYMCACHE = """
import sys
from symbolic.debuginfo import Archive
with open(sys.argv[2], "wb") as out:
    next(Archive.open(sys.argv[1]).iter_objects()).make_symcache().dump_into(out)
"""


class Conversion(NamedTuple):
    size: int
    seconds: float
    peak_bytes: int


def convert(command: list[str | Path], output: Path) -> Conversion:
    """The peak is that of the largest process that the command ran."""
    report = output.with_suffix(".peak")
    start = time.monotonic()
    subprocess.run(["time", "-f", "%M", "-o", report, *command], check=True, capture_output=True)
    seconds = time.monotonic() - start
    files = [output] if output.is_file() else [each for each in output.rglob("*") if each.is_file()]
    return Conversion(
        sum(each.stat().st_size for each in files), seconds, int(report.read_text()) * 1024
    )


def agreement(path: Path, store: Path) -> oracle.Comparison:
    addresses, base = oracle.random_addresses(path, 10_000), oracle.load_base(path)
    offsets = "".join(f"{address - base:#x}\n" for address in addresses)
    lines = oracle.output(
        CRASHMILL, "lookup", "--json", "--store", store, oracle.build_id(path), stdin=offsets
    )
    return oracle.Comparison(
        path, addresses, [json.loads(each)["frames"] for each in lines.splitlines()]
    )


def measure(name: str, path: Path, work: Path) -> None:
    plain, store, gsym, symcache = (work / each for each in ("plain", "store", "gsym", "symcache"))
    oracle.output("llvm-objcopy-19", "--decompress-debug-sections", path, plain)
    size = plain.stat().st_size
    plain.unlink()
    conversions = {
        "crashmill": convert([CRASHMILL, "symbols", "add", "--store", store, path], store),
        "GSYM": convert(["llvm-gsymutil-19", "--quiet", "--convert", path, "-o", gsym], gsym),
        "SymCache": convert([sys.executable, "-c", SYMCACHE, path, symcache], symcache),
    }
    print(f"\n{name}: {size / 1e6:.1f} MB uncompressed")
    print(f"  {'':10} {'size, kB':>10} {'times smaller':>14} {'seconds':>8} {'peak MB':>8}")
    for tool, done in conversions.items():
        print(
            f"  {tool:10} {done.size / 1e3:10.0f} {size / done.size:14.1f} {done.seconds:8.2f} {done.peak_bytes / 1e6:8.0f}"
        )
    comparison = agreement(path, store)
    print(f"  {comparison.agreement:.2%} of 10,000 addresses agree with llvm-symbolizer:")
    print(comparison)


def main() -> None:
    files = {
        os.path.basename(each): Path(each) for each in sys.argv[1:]
    } or oracle.real_debug_files()
    for name, path in files.items():
        with tempfile.TemporaryDirectory() as work:
            measure(name, path, Path(work))


if __name__ == "__main__":
    main()
