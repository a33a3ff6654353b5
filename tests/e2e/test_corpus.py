"""Other projects' debug files, with the answers of other symbolicators."""

import json
import re

import oracle
import pytest
from support import CORPUS, breakpad, needs_corpus

pytestmark = needs_corpus
MANGLED = re.compile(r"_?(_Z|_R[A-Z]|\$[sS]|_T[0FT])|\?")
# Where our function is not the oracle's, by case and offset.
KNOWN_LOOKUPS = {
    # We drop the number that the compiler gave to `__destroy_helper_block_.72`.
    "lookup-dsym-objc": {"0x3693c": "__destroy_helper_block_"},
    # The linker folded several functions into this one, and we choose another of their names.
    "lookup-pdb-x64": {"0x1b30": "_should_initialize_environment()"},
}
# The list is of a newer Swift than the built-in demangler.
KNOWN_SWIFT_NAMES = {
    "_TFC3foo3barZ": "_TFC3foo3barZ",
    "_$s4main1fSiyYaFTQ0_": "(1) await resume partial function for f()",
    "_$s4main1fSiyYaFTY0_": "(1) suspend resume partial function for f()",
}


def last_part(path):
    return re.split(r"[\\/]", path)[-1]


def core(name):
    """What is left of a name when oracles' habits of spelling are set aside."""
    name = re.sub(r"::h[0-9a-f]{16}$| \[clone.*|\s", "", name)
    return name[: name.index("(", 1)] if "(" in name[1:] else name


def is_same_name(ours, their, readable):
    """The oracles leave Swift's names mangled, and Rust's half so."""
    if "symbol" in their and core(ours) == core(readable[their["symbol"]]):
        return True
    return their["function"].startswith(("$s", "_$s", "_T")) or core(ours) == core(
        their["function"]
    )


def agrees(ours, theirs, readable):
    return len(ours) == len(theirs) and all(
        (our.get("line", 0), last_part(our.get("file", "")))
        == (their.get("line", 0), last_part(their.get("file", "")))
        and is_same_name(our["function"], their, readable)
        for our, their in zip(ours, theirs, strict=True)
    )


@pytest.mark.parametrize(
    "case", sorted(each.name for each in CORPUS.glob("lookup-*")) or ["absent"]
)
def test_lookups(crashmill, case):
    expected = json.loads((CORPUS / case / "expected.json").read_text())
    crashmill.add(CORPUS / case / "symbols")
    differing = {}
    for image in [expected, *expected.get("other_slices", [])]:
        lookups = image["lookups"]
        chains = crashmill.lookup(image["id"], [int(each["offset"], 16) for each in lookups])
        readable = oracle.demangled(
            frame.get("symbol", "_") for each in lookups for frame in each["frames"]
        )
        differing |= {
            each["offset"]: ours[0]["function"] if ours else None
            for each, ours in zip(lookups, chains, strict=True)
            if not agrees(ours, each["frames"], readable)
        }
        assert not [
            frame for chain in chains for frame in chain if MANGLED.match(frame["function"])
        ]
    assert differing == KNOWN_LOOKUPS.get(case, {})


def test_every_debug_file_converts(crashmill):
    assert all(
        "symbols" in each["detail"] and "damaged" not in each.get("notes", "")
        for each in crashmill.add(*CORPUS.glob("*/symbols"))
    )


def test_swift_names(crashmill):
    rows = [
        line.split("\t")
        for line in (CORPUS / "demangle/swift-simplified.tsv").read_text().splitlines()
    ]
    rows = [row for row in rows if MANGLED.match(row[0])]
    crashmill.add_text(breakpad("aa", [mangled for mangled, _ in rows]))
    chains = crashmill.lookup("aa", range(0x1000, 0x1000 + 0x100 * len(rows), 0x100))
    differing = {
        mangled: chain[0]["function"]
        for (mangled, readable), chain in zip(rows, chains, strict=True)
        if chain[0]["function"] != readable
    }
    assert differing == KNOWN_SWIFT_NAMES
