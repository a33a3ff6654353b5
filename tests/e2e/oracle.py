"""What LLVM says about a debug file, to hold our answers against."""

import bisect
import collections
import json
import random
import re
import subprocess
from pathlib import Path


def output(*command, stdin=None):
    return subprocess.run(
        [str(word) for word in command],
        input=stdin,
        capture_output=True,
        errors="replace",
        check=True,
    ).stdout


def describe(path, *options):
    text = output("llvm-readobj-19", "--elf-output-style=JSON", *options, path)
    return json.loads(text)[0]


def build_id(path):
    return re.search(r"Build ID: (\w+)", output("llvm-readelf-19", "-n", path)).group(1)


def load_base(path):
    first = re.search(r"LOAD +\w+ (\w+)", output("llvm-readelf-19", "-lW", path))
    return int(first.group(1), 16) & ~0xFFF


def real_debug_files():
    """The debug files of libc6-dbg, libstdc++6-12-dbg and python3.11-dbg."""
    libc = build_id(next(Path("/usr/lib").glob("*-linux-gnu/libc.so.6")))
    return {
        "libc": Path(f"/usr/lib/debug/.build-id/{libc[:2]}/{libc[2:]}.debug"),
        "libstdc++": next(Path("/usr/lib").glob("*-linux-gnu/debug/libstdc++.so.6.0.??")),
        "python": Path("/usr/bin/python3.11d"),
    }


def code_ranges(path):
    """The code, without the linker's stubs: no function covers those, and LLVM calls them _init."""
    sections = [each["Section"] for each in describe(path, "--sections")["Sections"]]
    return [
        range(each["Address"], each["Address"] + each["Size"])
        for each in sections
        if each["Flags"]["Value"] & 4
        and each["Size"]
        and not each["Name"]["Name"].startswith(".plt")
    ]


def random_addresses(path, count, seed=1):
    ranges = code_ranges(path)
    chance = random.Random(seed)
    return [chance.choice(each) for each in chance.choices(ranges, map(len, ranges), k=count)]


Symbol = collections.namedtuple("Symbol", "start size name")


def symbols(path):
    """The function symbols, by address."""
    lines = output("llvm-nm-19", "--defined-only", "--print-size", "--numeric-sort", path)
    rows = [line.split(None, 3) for line in lines.splitlines()]
    return [Symbol(int(a, 16), int(n, 16), name) for a, n, kind, name in rows if kind in "TtWwi"]


def symbol(path, name):
    (found,) = {each for each in symbols(path) if each.name == name}
    return found


def chains(path, addresses):
    """For each address, llvm-symbolizer's (symbol, file, line), innermost first."""
    text = output(
        "llvm-symbolizer-19",
        *("--output-style=JSON", "--no-demangle", "--no-debuginfod", f"--obj={path}"),
        stdin="".join(f"{address:#x}\n" for address in addresses),
    )
    return [
        [
            (each["FunctionName"], each["FileName"], each["Line"])
            for each in json.loads(line)["Symbol"]
        ]
        for line in text.splitlines()
    ]


def demangled(names):
    names = sorted(set(names))
    readable = output(
        "c++filt", "--no-verbose", "--no-recurse-limit", stdin="\n".join(names) + "\n"
    )
    return dict(zip(names, readable.splitlines(), strict=True))


def bare(name):
    """Without what the symbol table adds to a function's name, and a Rust hash."""
    name = re.sub(r" \[clone [^]]*\]|@.*|::h[0-9a-f]{16}$|\[[0-9a-f]{12,16}\]", "", name)
    return re.sub(r"(\.(cold|part|isra|constprop|lto_priv|abi0|localalias|llvm|\d+))+$", "", name)


class Comparison:
    """Sorts addresses by how our chain relates to llvm-symbolizer's.

    llvm-symbolizer takes the outermost name from the symbol table, where one function may have
    several. Any of those at the function's address counts as the same name.
    """

    AGREEING = ("same", "same, under another name of the function", "no function on either side")

    def __init__(self, path, addresses, ours):
        theirs = chains(path, addresses)
        self.symbols = symbols(path)
        self.starts = [each.start for each in self.symbols]
        self.readable = demangled(
            [name for chain in theirs for name, _, _ in chain]
            + [each.name for each in self.symbols]
        )
        self.places = collections.defaultdict(set)
        for each in self.symbols:
            self.places[bare(self.readable[each.name])].add(each.start)
        self.kinds = collections.defaultdict(list)
        for address, their, our in zip(addresses, theirs, ours, strict=True):
            self.kinds[self.kind(address, their, our)].append((hex(address), their, our))
        self.agreement = sum(len(self.kinds.get(kind, ())) for kind in self.AGREEING) / len(
            addresses
        )

    def is_covered(self, address):
        end = bisect.bisect_right(self.starts, address)
        nearby = self.symbols[max(0, end - 64) : end]
        return any(address < each.start + max(each.size, 1) for each in nearby)

    def is_same_name(self, theirs, ours):
        theirs = bare(self.readable[theirs])
        # Without a linkage name, LLVM gives the last part only, and we give its scopes too.
        return bare(ours) == theirs or ours.endswith("::" + theirs)

    def kind(self, address, theirs, ours):
        if not ours:
            if not any(name for name, _, _ in theirs):
                return "no function on either side"
            return "we name nothing" if self.is_covered(address) else "LLVM names the symbol before"
        if len(theirs) != len(ours):
            return "other depth"
        for (_, file, line), our in zip(theirs, ours, strict=True):
            # With no line, LLVM may guess a file from the symbol table.
            if line != our.get("line", 0) or (line and file != our.get("file", "")):
                return "other file or line"
        same = [self.is_same_name(a[0], b["function"]) for a, b in zip(theirs, ours, strict=True)]
        if all(same):
            return "same"
        shared = (
            self.places[bare(self.readable[theirs[-1][0]])]
            & self.places[bare(ours[-1]["function"])]
        )
        return self.AGREEING[1] if all(same[:-1]) and shared else "other name"

    def __str__(self):
        return "\n".join(
            f"{len(cases):6} {kind}" + ("" if kind in self.AGREEING else f", such as {cases[0]}")
            for kind, cases in sorted(self.kinds.items())
        )
