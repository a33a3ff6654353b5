import json
import re

import pytest
from support import ROOT, Crashmill, breakpad, event, signature_id

VECTORS = [json.loads(line) for line in (ROOT / "tests/signature-vectors.jsonl").open()]
APP = "a1" * 20


def stack_symbols(stack, number=0):
    """The frames, the images' ids and their symbol files. Each `number` has ids of its own.

    In a stack, `image!name` is in another image, `image!?` has no mapping, and None neither.
    """
    places = [("app", *re.split("(?<!operator)!", each or "libthird.so!?"))[-2:] for each in stack]
    ids, files, frames = {}, {}, [None] * len(places)
    for image in dict.fromkeys(image for image, _ in places):
        ids[image] = f"{number:02x}{len(ids) + 1:02x}" * 10
        names = list(dict.fromkeys(name for each, name in places if each == image))
        if names != ["?"]:
            files[ids[image]] = breakpad(ids[image], names)
        for index, (each, name) in enumerate(places):
            if each == image:
                frames[index] = f"{image}!{0x1010 + names.index(name) * 0x100:#x}"
    return frames, ids, files


def stack_event(crashmill, stack, **fields):
    frames, ids, files = stack_symbols(stack)
    for text in files.values():
        crashmill.add_text(text)
    return event(frames, ids, **fields)


def test_two_builds_share_a_signature_and_an_unknown_build_has_none(crashmill):
    names = ["Renderer::drawFrame(int)", "Renderer::flush()", "main"]
    crashmill.add_text(breakpad("b1a2", names, "CrashRpt", start=0x1000))
    crashmill.add_text(breakpad("c3d4", names[::-1], "CrashRpt", start=0x7000))
    first, second, unknown = crashmill.results(
        event([f"CrashRpt!{offset:#x}" for offset in offsets], {"CrashRpt": id})
        for id, offsets in [
            ("b1a2", [0x1010, 0x1120, 0x1230]),
            ("c3d4", [0x7244, 0x7155, 0x7066]),
            ("dead", [0x1010, 0x1120, 0x1230]),
        ]
    )
    assert first["signature_id"] == second["signature_id"] == "68da62a2ca936be5"
    assert first["family_id"] == signature_id(["renderer::drawframe"])
    assert first["rules"] == "default/2"
    assert unknown["failure"]["reason"] == "missing_symbols"


def test_function_vectors(crashmill):
    vectors = [each for each in VECTORS if "function" in each]
    crashmill.add_text(breakpad(APP, ["main"] + [each["function"] for each in vectors]))
    results = crashmill.results(
        event([f"app!{0x1110 + number * 0x100:#x}", "app!0x1010"], {"app": APP})
        for number in range(len(vectors))
    )
    assert [each["signature"][0] for each in results] == [each["normalised"] for each in vectors]


def case(about, stack, outcome, **more):
    key = "failure" if outcome.startswith("=") else "signature"
    return {
        "about": about,
        "stack": stack.split(),
        key: outcome[1:] if key == "failure" else outcome.split(),
        **more,
    }


MORE = [
    case("a helper named like a starter", "f start_thread main", "f start_thread main"),
    case("a static program's starter", "f start_thread clone3", "f"),
    case(
        "a library named like the runtime",
        "libSwiftyJSON.dylib!f libswiftCore.dylib!g main",
        "f main",
    ),
    case("a crash in main", "main libc.so.6!? _start", "main"),
    case("four frames need no entry point", "a b c d", "a b c d"),
    case(
        "Windows' dispatcher",
        "on_fault ntdll.dll!KiUserExceptionDispatcher f wWinMain",
        "f wwinmain",
    ),
    case(
        "a cycle with a repeat inside",
        "a b a a b a a b a a b",
        "a b",
        reason="EXCEPTION_STACK_OVERFLOW",
    ),
    case("an overflow with no cycle", "a b main", "a b main", reason="stack-overflow"),
    case(
        "versions in image names",
        "libfoo-1.2.so!init Bar.DLL!init main",
        "libfoo!init bar!init main",
    ),
    case("noise", "my_log(int) f main", "f main", rules="noise my_*"),
    case(
        "noise pasted from a stack",
        "Log<int>::put(char*) f main",
        "f main",
        rules="noise Log<T>::put(char const*)",
    ),
    case("noise is a whole name", "my_log f main", "my_log f main", rules="noise log"),
    case("noise in one image", "libx.so!g g main", "g main", rules="noise libx!g"),
    case(
        "an operator is no image", "K::operator!=(K) f main", "f main", rules="noise k::operator!="
    ),
    case("noise-module", "libx.so.1!? f main", "f main", rules="noise-module libx*"),
    case("keep", "libc.so.6!free f main", "free f main", rules="keep free"),
    case("stop", "f run_loop g main", "f run_loop", rules="stop run_loop"),
    case("start-after", "write die f main", "f main", rules="start-after die"),
    case("qualify", "libx.so.2!init f main", "libx!init f main", rules="qualify init"),
    case("depth", "a b c d e main", "a b c", rules="depth 3"),
    case("a project's section", "a b main", "b main", rules="[project p]\nnoise a", project="p"),
    case(
        "another project's section",
        "a b main",
        "a b main",
        rules="[project q]\nnoise a",
        project="p",
    ),
    case("strict", "libc.so.6!qsort f main", "qsort f main", rules="strict"),
    case("strict needs system symbols", "libc.so.6!? f main", "=missing_symbols", rules="strict"),
]


STACKS = [each for each in VECTORS if "stack" in each] + MORE


@pytest.fixture(scope="module")
def stack_results(build, tmp_path_factory):
    """The result of each of STACKS, from one store and one run for each set of rules."""
    crashmill = Crashmill(build, tmp_path_factory.mktemp("stacks"))
    symbols = crashmill.folder / "symbols"
    symbols.mkdir()
    by_rules = {}
    for number, vector in enumerate(STACKS):
        frames, ids, files = stack_symbols(vector["stack"], number)
        for id, text in files.items():
            (symbols / f"{id}.sym").write_text(text)
        crash = event(frames, ids, reason=vector.get("reason"), project=vector.get("project"))
        by_rules.setdefault(vector.get("rules", "default"), {})[number] = crash
    crashmill.add(symbols)
    results = {}
    for rules, crashes in by_rules.items():
        (crashmill.folder / "rules").write_text(rules)
        choice = rules if rules in ("default", "strict") else "rules"
        made = crashmill.results(crashes.values(), "--rules", choice)
        results.update(zip(crashes, made, strict=True))
    return results


@pytest.mark.parametrize("number", range(len(STACKS)), ids=[each["about"] for each in STACKS])
def test_stack_vectors(stack_results, number):
    vector, result = STACKS[number], stack_results[number]
    assert result.get("failure", {}).get("reason") == vector.get("failure")
    if "signature" in vector:
        assert result["signature"] == vector["signature"]
        assert result["signature_id"] == signature_id(vector["signature"])


@pytest.mark.parametrize(
    ("stack", "provisional"),
    [
        (["a", "b", "c", "d", None, "main"], True),
        (["a", "b", "c", "d", "e", "f", "g", "h", None, "main"], False),
        (["libc.so.6!?", "a", "main", None], False),
        (["perhaps_a_handler", "libc.so.6!?", "a", "main"], True),
    ],
)
def test_provisional_only_where_late_symbols_matter(crashmill, stack, provisional):
    assert crashmill.result(stack_event(crashmill, stack)).get("provisional", False) == provisional


def test_each_unresolved_frame_has_its_reason(crashmill, tmp_path):
    crashmill.add_text(breakpad(APP, ["f", "main"]))
    ids = {"app": APP, "zero": "00" * 16}
    tops = {
        "app!0x9000": "no_symbol_at_address",
        "0x1234": "unmapped_address",
        "zero!0x10": "no_build_id",
        "unlisted!0x10": "no_build_id",
    }
    events = [event([top, "app!0x1010", "app!0x1110"], ids) for top in tops]
    assert [each["failure"]["reason"] for each in crashmill.results(events)] == list(tops.values())
    (tmp_path / "rules").write_text("noise-unmapped")
    result = crashmill.result(events[1], "--rules", "rules")
    assert result["signature"] == ["f", "main"]


def test_scanned_frames_are_left_out(crashmill):
    crashmill.add_text(breakpad(APP, ["f", "stale", "main"]))
    frames = ["app!0x1010", {"address": "app!0x1110", "trust": "scan"}, "app!0x1210"]
    assert crashmill.result(event(frames, {"app": APP}))["signature"] == ["f", "main"]


RULES = "# ours\nnoise a\n[project p]\ndepth 2  # short\n"


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + RULES.replace("\n", "\r\n").encode(),
        RULES.encode("utf-16"),
        RULES.upper().encode(),
        ("Our crash rules\n\n" + RULES).encode(),
        RULES.replace("\n", " \n\t  ").encode(),
    ],
)
def test_a_rules_file_as_people_save_it(crashmill, tmp_path, saved):
    crash = stack_event(crashmill, ["a", "b", "c", "main"], project="p")
    (tmp_path / "clean").write_text(RULES)
    (tmp_path / "saved").write_bytes(saved)
    clean = crashmill.result(crash, "--rules", "clean")
    assert clean["signature"] == ["b", "c"] and clean["rules"].startswith("default/2+")
    assert crashmill.result(crash, "--rules", "saved") == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("noise a\nnosie b", "rules:2: unknown directive 'nosie'"),
        ("nosie b\nnoise a", "rules:1: unknown directive 'nosie'"),
        ("depth 0", "rules:1: expected a depth"),
        ("noise", "rules:1: expected a name"),
        ("[p]", "rules:1: expected [project NAME]"),
    ],
)
def test_a_wrong_rules_file_names_its_line(crashmill, tmp_path, text, cause):
    (tmp_path / "rules").write_text(text)
    assert (
        cause
        in crashmill.run("symbolicate", "--store", "s", "--rules", "rules", "-", status=1).stderr
    )
