"""`explain` and `rules try`."""

import json

from support import CORPUS, breakpad, event, json_lines, needs_corpus, signature_id
from test_walks import APP, NAMES, SP, at, process, rules, stack_of


def named(stack, **fields):
    frames = [{"function": name} for name in stack.split()]
    return {"threads": [{"frames": frames}], **fields}


def explain(crashmill, report, *words):
    stdin = report if isinstance(report, bytes) else json_lines([report])
    (explained,) = crashmill.json("explain", "-", *words, stdin=stdin)
    return explained


def decisions(explained):
    return [each["decision"] for each in explained["frames"]]


def test_each_frame_is_shown_with_the_rule_that_decided(crashmill):
    (crashmill.folder / "mine").write_text(
        "# Ours\nnoise Log::*\nkeep free\nstart-after die\ndepth 4\n"
    )
    stack = {
        "on_signal": ("crash_handler", None),
        "__restore_rt": ("trampoline", None),
        "report": ("before_start", "start-after die (mine:4)"),
        "die": ("before_start", "start-after die (mine:4)"),
        "abort": ("noise", "noise abort (built in)"),
        "Log::fatal(int)": ("noise", "noise log::* (mine:2)"),
        "free": ("signed", "keep free (mine:3)"),
        "walk<int>": ("signed", None),
        "walk<char>": ("repeat", None),
        "load": ("signed", None),
        "open": ("signed", None),
        "main": ("too_deep", "stop main (built in)"),
        "_start": ("below_entry", "stop main (built in)"),
    }
    report = named(" ".join(stack))
    explained = explain(crashmill, report, "--rules", "mine")
    assert {e["function"]: (e["decision"], e.get("rule")) for e in explained["frames"]} == stack
    assert explained["signature_id"] == signature_id(["free", "walk", "load", "open"])
    text = crashmill.run("explain", "--rules", "mine", "-", stdin=json_lines([report])).stdout
    assert b"dropped  Log::fatal(int)\n" in text and b"noise log::* (mine:2)\n" in text


def test_a_failure_points_at_its_frame(crashmill):
    crashmill.add_text(breakpad(APP, ["draw", "main"]))
    frames = ["libc.so.6!0x10", "app!0x1010", "libx.so!0x10", "app!0x1110"]
    report = event(frames, {"app": APP, "libx.so": "c3" * 20})
    explained = explain(crashmill, report, "--store", crashmill.store)
    assert decisions(explained) == ["system", "counts", "untrusted", "counts"]
    assert explained["frames"][0]["rule"] == "noise-module libc (built in)"
    assert "no symbols for libx.so" in explained["frames"][2]["why"]
    assert explained["failure"]["reason"] == "missing_symbols"
    assert decisions(explain(crashmill, report))[1] == "untrusted"
    assert explain(crashmill, {"threads": []})["frames"] == []


def test_an_overflow_keeps_one_cycle(crashmill):
    explained = explain(crashmill, named("leaf b a b a main", reason="stack overflow"))
    assert [each.get("place") for each in explained["frames"]] == [None, None, 1, 2, None, None]
    assert decisions(explained).count("outside_cycle") == 4


def test_a_dumps_guessed_frames_are_dropped(crashmill):
    def without_rules_for(name):
        lines = rules().splitlines(keepends=True)
        return "".join(line for number, line in enumerate(lines) if NAMES[number] != name)

    crashmill.add_text(breakpad(APP, NAMES) + without_rules_for("load"))
    stack = stack_of(["draw", "flush", "load", "frame", "main", "_start"])
    dump = bytes(process().thread(stack, pc=at("leaf"), sp=SP))
    result = crashmill.result(dump)
    assert result["threads"][0]["frames"][4]["trust"] == "scan"
    explained = explain(crashmill, dump, "--store", crashmill.store)
    assert decisions(explained) == ["signed"] * 4 + ["guess"] + ["after_guess"] * 2
    assert explained["signature"] == result["signature"] == ["leaf", "draw", "flush", "load"]


def test_names_cannot_steer_the_terminal(crashmill):
    results = crashmill.result_bytes([named("a\x1b[2J b main", project="p\x1b")])
    (crashmill.folder / "mine").write_text("noise b")
    shown = crashmill.run("explain", "-", stdin=json_lines([named("a\x1b[2J main")])).stdout
    shown += crashmill.run("rules", "try", "--rules", "mine", "-", stdin=results[0]).stdout
    assert b"New id" in shown and b"\x1b" not in shown


def try_rules(crashmill, text, results, *words):
    (crashmill.folder / "new").write_text(text)
    done = crashmill.run(
        "rules", "try", "--json", "--rules", "new", "-", *words, stdin=json_lines(results)
    )
    assert done.stderr == ""

    def groups(side):
        assert all(each["signature_id"] == signature_id(each["signature"]) for each in side)
        return {" ".join(each["signature"]): each["count"] for each in side}

    changes = map(json.loads, done.stdout.splitlines())
    return [(each["change"], groups(each["from"]), groups(each["to"])) for each in changes]


def test_every_kind_of_change_is_told(crashmill):
    stacks = ["log draw main"] * 2 + ["draw main", "free sort main", "malloc sort main"]
    stacks += ["log save main", "quiet main", "a b c log", "x loop"]
    results = crashmill.results([named(stack, id=id) for id, stack in enumerate(stacks)])
    elsewhere = crashmill.results([named("save main", id=0, project="other")])
    text = "noise log\nkeep free\nstop loop"
    assert try_rules(crashmill, text, results + elsewhere + results) == [
        ("merge", {"log draw main": 2, "draw main": 1}, {"draw main": 3}),
        ("split", {"sort main": 2}, {"sort main": 1, "free sort main": 1}),
        ("rename", {"log save main": 1}, {"save main": 1}),
        ("lost", {"a b c log": 1}, {}),
        ("gained", {}, {"x loop": 1}),
    ]
    assert try_rules(crashmill, f"[project other]\n{text}", results) == []
    done = crashmill.run("rules", "try", "--rules", "strict", "-", stdin=json_lines(results))
    assert done.stdout == b"Of 9 crashes, 0 would change group and 0 would change family.\n"


def test_a_helper_rule_is_explained_and_previewed(crashmill):
    reports = [named(f"take {caller} main", id=caller) for caller in ("draw", "save")]
    results = crashmill.results(reports)
    assert results[0]["family_id"] == results[1]["family_id"]
    (crashmill.folder / "new").write_text("helper take")
    explained = explain(crashmill, reports[0], "--rules", "new")
    assert [each.get("blame") for each in explained["frames"]] == ["helper", "culprit", None]
    assert "helper take (new:1)" in explained["frames"][0]["why"]
    assert explained["signature_id"] == results[0]["signature_id"]

    (change,) = crashmill.json("rules", "try", "--rules", "new", "-", stdin=json_lines(results))
    assert change["change"] == "family_split"
    assert [each["family_id"] for each in change["from"]] == [results[0]["family_id"]]
    assert [(each["family_id"], each["culprit"]) for each in change["to"]] == [
        (each["family_id"], each["culprit"])
        for each in crashmill.results(reports, "--rules", "new")
    ]


def test_the_first_rules_are_refused_with_the_upgrade_step(crashmill):
    assert (
        "use 'default/2'" in crashmill.run("explain", "--rules", "default/1", "-", status=1).stderr
    )


def test_results_of_other_rules_are_compared_with_those(crashmill):
    (crashmill.folder / "old").write_text("noise log")
    results = crashmill.results([named("log draw main")], "--rules", "old")
    assert try_rules(crashmill, "depth 8", results, "--current", "old") == [
        ("rename", {"draw main": 1}, {"log draw main": 1})
    ]
    done = crashmill.run("rules", "try", "--rules", "new", "-", stdin=json_lines(results))
    assert "--current" in done.stderr


def test_a_system_folder_is_no_change(crashmill):
    frames = [
        {"address": "/system/lib64/libgui.so!0x10", "function": "queue"},
        *({"address": "app!0x10", "function": name} for name in ("log", "draw", "main")),
    ]
    results = crashmill.results([{"threads": [{"frames": frames}]}])
    assert try_rules(crashmill, "noise log", results) == [
        ("rename", {"log draw main": 1}, {"draw main": 1})
    ]


def test_what_is_no_result_is_refused(crashmill):
    stdin = json_lines([named("a main"), *crashmill.results([named("a main")])])
    done = crashmill.run("rules", "try", "--rules", "strict", "-", stdin=stdin, status=1)
    assert "-:1: not a result" in done.stderr and b"Of 1 crash," in done.stdout
    crashmill.run("rules", "try", "-", status=2)


@needs_corpus
def test_real_reports_are_explained_and_replayed(crashmill):
    crashmill.add(*CORPUS.glob("mi*dump-*/symbols"))
    reports = sorted(CORPUS.glob("*/report.*"))
    results = crashmill.json("symbolicate", "--store", crashmill.store, *reports)
    explanations = crashmill.json("explain", "--store", crashmill.store, *reports)
    for result, explained in zip(results, explanations, strict=True):
        (frames,) = (each["frames"] for each in result["threads"] if each["crashed"])
        assert len(explained["frames"]) == len(frames)
        signed = sorted((e["place"], e["normalised"]) for e in explained["frames"] if "place" in e)
        assert [name for _, name in signed] == [n.split("!")[-1] for n in result["signature"]]
    assert try_rules(crashmill, "depth 8", results) == []

    # What `rules try` foretells from the results is what the reports then give.
    foretold = try_rules(crashmill, "depth 2\nnoise main", results)
    after = crashmill.json("symbolicate", "--store", crashmill.store, "--rules", "new", *reports)
    changed = {
        " ".join(new["signature"])
        for old, new in zip(results, after, strict=True)
        if old["signature"] != new["signature"] != []
    }
    assert {name for _, _, to in foretold for name in to} == changed != set()


def test_a_result_is_explained_as_its_report_is(crashmill):
    frames = [
        {"address": "/system/lib64/libgui.so!0x10", "function": "queue"},
        *({"address": "app!0x10", "function": name} for name in ("draw", "main")),
    ]
    (result,) = crashmill.results([{"threads": [{"frames": frames}]}])
    assert decisions(explain(crashmill, result)) == ["system", "signed", "signed"]

    frames[0] = "/usr/lib64/libgui.so!0x10"
    (unnamed,) = crashmill.results([{"threads": [{"frames": frames}]}])
    assert decisions(explain(crashmill, unnamed)) == ["system", "signed", "signed"]

    # An older result does not say where the library lay.
    del result["images"][0]["system_folder"]
    for words in (["explain"], ["rules", "try", "--rules", "strict"]):
        done = crashmill.run(*words, "-", stdin=json_lines([result]))
        assert "a release that did not record" in done.stderr
    assert b"Of 0 crashes" in done.stdout
