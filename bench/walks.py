"""Times crashmill and minidump-stackwalk on the same dumps, and compares their frames."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import oracle

ROOT = Path(__file__).resolve().parents[1]
CORPUS = ROOT.parent / "shared/corpus"
OURS = ROOT / "build/crashmill"
PEERS = ROOT / "build/peers/bin"
BUGS = ["null-pointer", "failed-assert", "uncaught-exception", "second-thread", "stack-overflow"]
REPEATS, COPIES = 7, 100
Frame = tuple[str, int]


@dataclass
class Case:
    name: str
    dump: Path
    symbols: list[Path]


def run(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=True
    ).stdout


def cpu_ms(*command: object) -> float:
    """The median CPU time. Unlike wall time, other work on the machine hardly changes it."""

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    times = []
    for _ in range(REPEATS):
        before = spent()
        run(*command)
        times.append(spent() - before)
    return 1000 * statistics.median(times)


def corpus_cases() -> list[Case]:
    dumps = sorted(CORPUS.glob("minidump-*/report.dmp"))
    cases = [
        Case(each.parent.name, each, list(each.parent.glob("symbols/*.sym"))) for each in dumps
    ]
    # The peer reads only Breakpad's files.
    return [each for each in cases if each.symbols or not (each.dump.parent / "symbols").exists()]


def real_cases(folder: Path) -> list[Case]:
    example, program, handler = ROOT / "docs/example", folder / "viewer", folder / "hand_over.so"
    run("gcc", "-O2", "-c", example / "crash_handler.c", "-o", folder / "handler.o")
    run("g++", "-g", "-O2", "-pthread", example / "viewer.cpp", folder / "handler.o", "-o", program)
    run(
        "gcc",
        "-D_GNU_SOURCE",
        "-shared",
        "-fPIC",
        ROOT / "tests/e2e/dump_writer/hand_over.c",
        "-o",
        handler,
    )
    libc, libstdcxx = (
        next(Path("/usr/lib").glob(f"*-linux-gnu/{name}"))
        for name in ("libc.so.6", "libstdc++.so.6")
    )
    symbols = []
    for files in ([program], [libstdcxx], [libc, oracle.real_debug_files()["libc"]]):
        symbols.append(folder / f"{files[0].name}.sym")
        symbols[-1].write_text(run(PEERS / "dump_syms", "--inlines", *files))
    for bug in BUGS:
        run(
            ROOT / "build/rust/debug/dump-writer",
            folder / f"{bug}.dmp",
            handler,
            program,
            bug,
        )
    return [Case(f"viewer {bug}", folder / f"{bug}.dmp", symbols) for bug in BUGS]


def lay_out(case: Case, folder: Path) -> None:
    """A symbol folder as the peer wants it, under the names that the dump has."""
    modules = json.loads(run(PEERS / "minidump-stackwalk", "--json", case.dump))["modules"]
    for path in case.symbols:
        id = path.open().readline().split()[3]
        for name in (Path(each["debug_file"]).name for each in modules if each["debug_id"] == id):
            (folder / name / id).mkdir(parents=True)
            (folder / name / id / f"{name.removesuffix('.pdb')}.sym").symlink_to(path)


def sure_frames(frames: list[dict[str, Any]], image: str, offset: str) -> list[Frame]:
    """Down to the first that was found by scanning."""
    found = []
    for each in frames:
        if "scan" in each["trust"] or not each.get(image):
            break
        if not each.get("inline"):
            found.append((each[image], int(each[offset], 16)))
    return found


def compare(ours: dict[str, Any], theirs: dict[str, Any]) -> tuple[int, list[str]]:
    """How many frames agree, and how the threads that do not agree differ."""
    agreeing, differences = 0, []
    by_id = {each["id"]: each for each in ours["threads"]}
    for thread in (each for each in theirs["threads"] if each["thread_id"] in by_id):
        our = sure_frames(by_id[thread["thread_id"]]["frames"], "image", "offset")
        their = sure_frames(thread["frames"], "module", "module_offset")
        # The peer steps back from a return address, by up to one instruction.
        same = [a[0] == b[0] and 0 <= a[1] - b[1] <= 4 for a, b in zip(our, their, strict=False)]
        count = [*same, False].index(False)
        agreeing += count
        if count < max(len(our), len(their)):
            rests = [[f"{name}+{at:#x}" for name, at in each[count:][:3]] for each in (our, their)]
            differences.append(
                f"thread {thread['thread_id']} after {count} frames: ours {rests[0]}, theirs {rests[1]}"
            )
    return agreeing, differences


def measure(case: Case, folder: Path, start_up: float) -> list[str]:
    store, symbols = folder / "store", folder / "symbols"
    store.mkdir(parents=True)
    symbols.mkdir()
    lay_out(case, symbols)
    if case.symbols:
        run(OURS, "symbols", "add", "--store", store, *case.symbols)
    ours = (OURS, "symbolicate", "--store", store, "--json")
    theirs = (PEERS / "minidump-stackwalk", "--json", case.dump, symbols)
    agreeing, differences = compare(json.loads(run(*ours, case.dump)), json.loads(run(*theirs)))
    peer, alone = cpu_ms(*theirs), cpu_ms(*ours, case.dump)
    running = cpu_ms(*ours, *[case.dump] * COPIES) / COPIES
    print(
        f"| {case.name} | {agreeing} | {len(differences)} | {peer:.1f} | {running:.2f} "
        f"| {running / (peer - start_up):.3f} | {alone:.1f} | {alone / peer:.2f} |"
    )
    return [f"{case.name}, {each}" for each in differences]


def main() -> None:
    if not CORPUS.is_dir():
        print(
            "The corpus is absent, so only crashes that are made here are walked.", file=sys.stderr
        )
    start_up = cpu_ms(PEERS / "minidump-stackwalk", "--version")
    print(
        f"CPU milliseconds. Starting takes the peer {start_up:.1f} and crashmill {cpu_ms(OURS, '--version'):.1f}.\n"
    )
    print(
        "| dump | frames that agree | threads that differ | peer | ours, running | ratio | ours, alone | ratio |"
    )
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as name:
        cases = corpus_cases() + real_cases(Path(name))
        notes = [
            note
            for number, case in enumerate(cases)
            for note in measure(case, Path(name) / str(number), start_up)
        ]
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
