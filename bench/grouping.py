"""How well crashes are grouped, beside Mozilla's siggen and a hash of the top three frames.

The truth is known because the bugs are planted. A third of them have each shape:
- direct: the faulty function crashes, and each path calls it itself;
- nested: the faulty function crashes, and all paths reach it through one caller;
- helper: the faulty function misuses a library or a shared helper, which crashes.
"""

import importlib
import json
import resource
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests/e2e"))
import oracle  # noqa: E402

CRASHMILL = ROOT / "build/crashmill"
FOLDER = ROOT / "build/grouping"
PLANTED = ROOT / "bench/planted"
HANDLER = FOLDER / "handler.o"
DEBUG_FILES = oracle.real_debug_files()
# The debug libstdc++ is a build of its own, so the programs run on it.
ENVIRONMENT = {"LD_LIBRARY_PATH": str(DEBUG_FILES["libstdc++"].parent)}
PATHS = 4
LEVELS = ["-O0", "-O2", "-Os", "-O3 -flto"]
C_FLAGS = ["-g", "-w", "-pthread", "-Wl,--build-id", str(HANDLER)]
RUST_FLAGS = ["-g", "--edition=2021", "-Cpanic=abort", f"-Clink-arg={HANDLER}", "-Clink-arg=-lc"]
BUILDS = {
    "shop.c": [f"{cc} {level}" for cc in ("gcc", "clang-19 -fuse-ld=lld") for level in LEVELS],
    "editor.cpp": [
        f"{cc} {level}" for cc in ("g++", "clang++-19 -fuse-ld=lld") for level in LEVELS
    ],
    "queue.rs": [f"rustc -Copt-level={level}" for level in "01s3"],
}

# These keep each function's own code and frame, at any level.
LLVM_APART = ["-enable-tail-merge=false", "-simplifycfg-sink-common=false"]
APART = {
    "g": "-fno-optimize-sibling-calls -fno-crossjumping -fno-tree-tail-merge -fno-ipa-icf",
    "clang": "-fno-optimize-sibling-calls "
    + " ".join(f"-mllvm {each} -Wl,-mllvm,{each}" for each in LLVM_APART),
    "rustc": " ".join(f"-Cllvm-args={each}" for each in LLVM_APART),
}

Result = dict[str, Any]


class Crash(NamedTuple):
    source: str
    bug: str
    shape: str
    build: str
    event: bytes


def build_program(source: str, build: str) -> Path:
    program = FOLDER / "programs" / build.replace(" ", "") / Path(source).stem
    newest = max(each.stat().st_mtime for each in PLANTED.iterdir())
    if not program.exists() or program.stat().st_mtime < newest:
        program.parent.mkdir(parents=True, exist_ok=True)
        flags = RUST_FLAGS if source.endswith(".rs") else C_FLAGS
        subprocess.run([*build.split(), PLANTED / source, *flags, "-o", program], check=True)
    return program


def crash_everywhere(source: str, build: str) -> list[Crash]:
    program = build_program(source, build)
    crashes = []
    for number, line in enumerate(subprocess.check_output([program], text=True).splitlines()):
        bug, shape = line.split()
        for path in range(PATHS):
            done = subprocess.run(
                [program, str(number), str(path)], capture_output=True, env=ENVIRONMENT
            )
            if done.returncode >= 0 or not done.stdout.startswith(b"{"):
                sys.exit(f"{bug} did not crash on path {path}, built by {build}")
            crashes.append(Crash(source, bug, shape, build, done.stdout))
    return crashes


def crash_all(keeps_apart: bool) -> list[Crash]:
    def flags(build: str) -> str:
        return next(f" {APART[name]}" for name in APART if build.startswith(name))

    return [
        crash
        for source, builds in BUILDS.items()
        for build in builds
        for crash in crash_everywhere(source, build + (flags(build) if keeps_apart else ""))
    ]


def frames_of(result: Result) -> list[dict[str, Any]]:
    return list(result["threads"][0]["frames"])


def top_three(result: Result) -> Hashable:
    return tuple(each.get("function", each.get("image")) for each in frames_of(result)[:3])


SIGGEN = importlib.import_module("siggen.generator").SignatureGenerator()


def siggen(result: Result) -> Hashable:
    frames = [
        {"module": each.get("image"), "module_offset": each.get("offset")}
        | {key: each.get(key) for key in ("function", "file", "line")}
        for each in frames_of(result)
    ]
    reason = "EXCEPTION_STACK_OVERFLOW" if "overflow" in result["reason"] else result["reason"]
    crash = {"os": "Linux", "reason": reason, "crashing_thread": 0, "threads": [{"frames": frames}]}
    return str(SIGGEN.generate(crash).signature)


# A crash in the failure bucket is a group of its own.
GROUPERS: dict[str, Callable[[Result], Hashable]] = {
    "signature": lambda result: result["signature_id"] or id(result),
    "family": lambda result: result["family_id"] or id(result),
    "siggen": siggen,
    "top three": top_three,
}


def bcubed(bugs: list[str], groups: list[Hashable], chosen: list[int]) -> tuple[float, ...]:
    """Precision, recall and F1, as means over the chosen crashes."""
    of_bug, of_group = Counter(bugs), Counter(groups)
    of_both = Counter(zip(bugs, groups, strict=True))
    precision = sum(of_both[bugs[i], groups[i]] / of_group[groups[i]] for i in chosen) / len(chosen)
    recall = sum(of_both[bugs[i], groups[i]] / of_bug[bugs[i]] for i in chosen) / len(chosen)
    return precision, recall, 2 * precision * recall / (precision + recall)


def merged_bugs(bugs: list[str], groups: list[Hashable]) -> dict[Hashable, list[str]]:
    members = defaultdict(set)
    for bug, group in zip(bugs, groups, strict=True):
        members[group].add(bug)
    return {group: sorted(each) for group, each in members.items() if len(each) > 1}


def in_own_program(
    crashes: list[Crash], results: list[Result], grouper: Callable[[Result], Hashable]
) -> list[Hashable]:
    """Each program is a project of its own, and no group spans projects."""
    return [(crash.source, grouper(result)) for crash, result in zip(crashes, results, strict=True)]


def score(title: str, crashes: list[Crash], results: list[Result]) -> None:
    bugs = [crash.bug for crash in crashes]
    parts = defaultdict(list)
    for index, crash in enumerate(crashes):
        parts[crash.shape].append(index)
    for index, crash in enumerate(crashes):
        parts[crash.source].append(index)
    failures = sum(not result["signature_id"] for result in results)
    print(f"\n{title}: {len(crashes)} crashes of {len(set(bugs))} bugs, {failures} failures\n")
    columns = ["", "groups", "mixed", "precision", "recall", "F1", *(f"F1 {p}" for p in parts)]
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    for name, grouper in GROUPERS.items():
        groups = in_own_program(crashes, results, grouper)
        figures = [*bcubed(bugs, groups, list(range(len(bugs))))]
        figures += [bcubed(bugs, groups, chosen)[2] for chosen in parts.values()]
        counts = f"{len(set(groups))} | {len(merged_bugs(bugs, groups))}"
        print(f"| {name} | {counts} | " + " | ".join(f"{each:.3f}" for each in figures) + " |")
    signatures = in_own_program(crashes, results, lambda r: " | ".join(r["signature"]) or id(r))
    mixed = merged_bugs(bugs, signatures)
    print(f"\n{sum(each in mixed for each in signatures)} crashes share a signature across bugs:")
    for signature, merged in mixed.items():
        builds = {c.build for c, s in zip(crashes, signatures, strict=True) if s == signature}
        print(f"- {signature}: {', '.join(merged)} ({', '.join(sorted(builds))})")
    for title, fields in ("addresses", ["offset"]), ("names and lines", ["function", "line"]):
        stacks: list[Hashable] = [
            (crash.source, tuple(frame.get(f) for frame in frames_of(result) for f in fields))
            for crash, result in zip(crashes, results, strict=True)
        ]
        equal = merged_bugs(bugs, stacks)
        print(f"{sum(each in equal for each in stacks)} share all their {title} across bugs")


def symbolicate(store: Path, files: list[Path], crashes: list[Crash]) -> list[Result]:
    subprocess.run(
        [CRASHMILL, "symbols", "add", "--store", store, *files], check=True, capture_output=True
    )
    output = subprocess.check_output(
        [CRASHMILL, "symbolicate", "--store", store, "--json", "-", *sys.argv[1:]],
        input=b"".join(crash.event for crash in crashes),
    )
    store.with_suffix(".jsonl").write_bytes(output)
    return [json.loads(line) for line in output.splitlines()]


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    FOLDER.mkdir(exist_ok=True)
    handler = ROOT / "docs/example/crash_handler.c"
    subprocess.run(["gcc", "-g", "-O2", "-fPIC", "-c", handler, "-o", HANDLER], check=True)
    crashes = crash_all(keeps_apart=False)
    apart = crash_all(keeps_apart=True)
    own = [FOLDER / "programs"]
    system = [DEBUG_FILES["libc"], DEBUG_FILES["libstdc++"]]
    score("With the system's symbols", crashes, symbolicate(FOLDER / "all", own + system, crashes))
    score("Without them", crashes, symbolicate(FOLDER / "own", own, crashes))
    score("Built to keep code apart", apart, symbolicate(FOLDER / "apart", own + system, apart))


if __name__ == "__main__":
    main()
