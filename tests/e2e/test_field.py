"""Small made-up reports in the shapes that people really have. The right results are model-labelled.

Each folder of tests/field has a report or a script that makes one, any symbols that it needs, and `expected.json`.
"""

import itertools
import json
import random
import re
import subprocess
from pathlib import Path

import pytest
from crashing_programs import WRITES_CORES
from support import ROOT

CASES = sorted(each.parent for each in (ROOT / "tests/field").glob("*/expected.json"))
TEXTS = [case / "report.txt" for case in CASES if (case / "report.txt").exists()]


def names_of(frame):
    if "function" in frame:
        name = frame["function"]
        return {name, re.sub(r"(?<=[\w>])\(.*", "", name)}
    image, address = frame.get("image"), frame.get("address")
    return {f"{image}+{frame.get('offset')}", image or address or "<gap>", address}


def built(crashmill, case):
    if not WRITES_CORES:
        pytest.skip("the kernel writes its core files elsewhere")
    subprocess.run(["sh", case / "build.sh"], cwd=crashmill.folder, check=True, capture_output=True)
    crashmill.add(crashmill.folder / "app", *Path("/usr/lib").glob("*-linux-gnu/libc.so.6"))
    return next(crashmill.folder.glob("core*"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_report_from_the_field(crashmill, case):
    expected = json.loads((case / "expected.json").read_text())
    if (case / "symbols").is_dir():
        crashmill.add(case / "symbols")
    report = built(crashmill, case) if (case / "build.sh").exists() else next(case.glob("report.*"))
    result = crashmill.result(report.read_bytes())
    assert result["bucket"] == expected["bucket"]

    (frames,) = (iter(each["frames"]) for each in result["threads"] if each["crashed"])
    for name in expected.get("frames", []):
        assert any(name in names_of(frame) for frame in frames), name

    signature, start = result["signature"], expected.get("signature_starts", [])
    assert signature[: len(start)] == start
    assert set(signature) >= set(expected.get("signature_has", []))
    assert not set(signature) & set(expected.get("signature_lacks", []))
    assert expected.get("reason_has", "") in result.get("reason", "") + result.get("message", "")
    if "same_signature_as" in expected:
        twin = crashmill.result((case / expected["same_signature_as"]).read_bytes())
        assert (twin["signature"], twin["family_id"]) == (signature, result["family_id"])


def results_of(crashmill, texts):
    """The results of each text, from one run. A refusal is left out."""
    marker = {"id": "marker", "threads": []}
    (crashmill.folder / "marker").write_text(json.dumps(marker))
    for number, text in enumerate(texts):
        (crashmill.folder / str(number)).write_text(text)
    words = [word for number in range(len(texts)) for word in (number, "marker")]
    results = [[]]
    for each in crashmill.json("symbolicate", "--store", crashmill.store, *words, status=None):
        if each.get("id") == "marker":
            results.append([])
        elif "error" not in each:
            results[-1].append(each)
    assert len(results) == len(texts) + 1
    return results[:-1]


def neighbours(result):
    for thread in result["threads"]:
        rows = [
            tuple(map(f.get, ("function", "image", "offset", "address"))) for f in thread["frames"]
        ]
        yield from itertools.pairwise(rows)


def damaged(line, pick):
    words = line.split(" ")
    at = pick.randrange(len(words))
    return pick.choice(
        [
            "~ unreadable ~",
            line[: pick.randrange(len(line))] + "~",
            " ".join([*words[:at], "~", *words[at + 1 :]]),
        ]
    )


@pytest.mark.parametrize("report", TEXTS, ids=lambda report: report.parent.name)
def test_no_row_is_dropped_without_a_gap(crashmill, report):
    pick, lines = random.Random(report.parent.name), report.read_text().splitlines()
    texts = [
        "\n".join([*lines[:at], damaged(line, pick), *lines[at + 1 :]])
        for at, line in enumerate(lines)
        for _ in range(4 if line.strip() else 0)
    ]
    (whole,), *others = results_of(crashmill, ["\n".join(lines), *texts])
    pairs = set(neighbours(whole))
    known = {row for pair in pairs for row in pair if any(row)}
    for text, results in zip(texts, others, strict=True):
        for pair in itertools.chain(*map(neighbours, results)):
            assert pair in pairs or not known.issuperset(pair), text


def essence(result):
    return result.get("reason"), result["signature_id"], result["family_id"], result["threads"]


@pytest.mark.parametrize("report", TEXTS, ids=lambda report: report.parent.name)
def test_a_report_in_a_log_gives_what_it_gives_alone(crashmill, report):
    text = report.read_text()
    prefixes = [
        "    ",
        "2026-01-02T10:00:0{0}.1{0}Z ",
        "Jan  2 10:00:0{0} box app[81]: ",
        "web-1  | ",
    ]
    logs = [
        "starting up\n"
        + "".join(
            prefix.format(number % 10) + line for number, line in enumerate(text.splitlines(True))
        )
        + "\nexited\n"
        for prefix in prefixes
    ]
    (alone,), *others = results_of(crashmill, [text, text.replace("\n", "\r\n"), *logs])
    for results in others:
        assert [essence(each) for each in results] == [essence(alone)]


# These have no line that opens a report, so a second one cannot be told from another thread.
HEADLESS = {"junk-after-sigtramp", "visual-studio-stack", "crash-sdk-frames"}


@pytest.mark.parametrize("report", TEXTS, ids=lambda report: report.parent.name)
def test_every_report_in_a_log_counts(crashmill, report):
    if report.parent.name in HEADLESS:
        pytest.skip("it has no heading")
    text = report.read_text()
    (alone,), several = results_of(crashmill, [text, "starting up\n".join(["", text, text, text])])
    assert [essence(each) for each in several] == [essence(alone)] * 3
    assert len({each["id"] for each in several}) == 3
