"""Mapping size, conversion time and memory, beside LLVM's GSYM and Sentry's SymCache."""

import argparse
import json
import os
import shutil
import statistics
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
PEERS = ROOT / "build/peers"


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


def measure(name: str, path: Path, work: Path, repeats: int) -> None:
    plain, store, gsym, symcache = (work / each for each in ("plain", "store", "gsym", "symcache"))
    oracle.output("llvm-objcopy-19", "--decompress-debug-sections", path, plain)
    size = plain.stat().st_size
    plain.unlink()
    tools: dict[str, tuple[list[str | Path], Path]] = {
        "crashmill": ([CRASHMILL, "symbols", "add", "--store", store, path], store),
        "GSYM": ([PEERS / "llvm-gsymutil", "--quiet", "--convert", path, "-o", gsym], gsym),
        "SymCache": ([PEERS / "symbolic-peer", "convert", path, symcache], symcache),
    }
    runs: dict[str, list[Conversion]] = {tool: [] for tool in tools}
    for _ in range(repeats):
        shutil.rmtree(store, ignore_errors=True)
        gsym.unlink(missing_ok=True)
        symcache.unlink(missing_ok=True)
        for tool, (command, output) in tools.items():
            os.sync()  # So that no tool waits for the disk to take another's file.
            runs[tool].append(convert(command, output))
    seconds = {tool: statistics.median(each.seconds for each in runs[tool]) for tool in tools}
    peak = {tool: max(each.peak_bytes for each in runs[tool]) for tool in tools}
    print(f"\n{name}: {size / 1e6:.1f} MB uncompressed")
    print(f"  {'':10} {'size, kB':>10} {'times smaller':>14} {'peak MB':>8} {'seconds':>8}")
    for tool, done in runs.items():
        times = sorted(each.seconds for each in done)
        print(
            f"  {tool:10} {done[0].size / 1e3:10.0f} {size / done[0].size:14.1f}"
            f" {peak[tool] / 1e6:8.0f} {seconds[tool]:8.3f}  ({times[0]:.3f} to {times[-1]:.3f})"
        )
    print(f"  time, to GSYM's: {seconds['crashmill'] / seconds['GSYM']:.2f}")
    print(f"  time, to SymCache's: {seconds['crashmill'] / seconds['SymCache']:.2f}")
    print(f"  memory, to GSYM's: {peak['crashmill'] / peak['GSYM']:.2f}")
    comparison = agreement(path, store)
    print(f"  {comparison.agreement:.2%} of 10,000 addresses agree with llvm-symbolizer:")
    print(comparison, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/mappings", description=__doc__)
    parser.add_argument("--repeats", type=int, choices=range(1, 100), metavar="N", default=5)
    parser.add_argument("files", nargs="*", type=Path, metavar="ELF_FILE")
    options = parser.parse_args()
    files = {each.name: each for each in options.files} or oracle.real_debug_files()
    for name, path in files.items():
        with tempfile.TemporaryDirectory() as work:
            measure(name, path, Path(work), options.repeats)


if __name__ == "__main__":
    main()
