"""Results as a person reads them."""

import contextlib
import os
import pty
import random
import re
import subprocess
import termios

import pytest
from support import ENVIRONMENT, breakpad, event, json_lines

ID = "ab" * 20
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def named(*names, **fields):
    return event([{"function": name} for name in names], **fields)


def text_of(crashmill, *events):
    done = crashmill.run("symbolicate", "--store", crashmill.store, "-", stdin=json_lines(events))
    return done.stdout.decode()


def on_a_terminal(crashmill, report, columns=0, **variables):
    (crashmill.folder / "crash.json").write_bytes(json_lines([report]))
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    command = [crashmill.program, "symbolicate", "--store", crashmill.store, "crash.json"]
    env = ENVIRONMENT | {"TERM": "xterm", "NO_COLOR": ""} | variables
    with subprocess.Popen(command, stdout=theirs, env=env, cwd=crashmill.folder) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # The end of a terminal's output.
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0
    return shown.decode().replace("\r\n", "\n")


def unfolded(text):
    """The functions that the rows and the folds stand for."""
    names = []
    for line in text.splitlines():
        if row := re.match(r"  #(\d+) +(\w+)", line):
            assert int(row[1]) == len(names)
            names.append(row[2])
        elif fold := re.match(r"  \.\.\.  #(\d+) .*repeats? (\d+) times, down to #(\d+)", line):
            names += names[int(fold[1]) :] * (int(fold[2]) - 1)
            assert int(fold[3]) == len(names) - 1
    return names


def test_the_culprit_is_marked(crashmill):
    text = text_of(crashmill, named("raise", "abort", "check", "load", "main", reason="SIGABRT"))
    assert re.findall(r"(\w+)  <- culprit", text) == ["check"]


def test_a_cycle_is_shown_once(crashmill):
    stack = ["leaf", *["parse", "parse_list", "parse_item"] * 300, "load", "main"]
    text = text_of(crashmill, named(*stack, reason="stack overflow"))
    rows = text.split("(crashed)\n")[1].splitlines()
    assert len(rows) == 7 and rows[4] == "  ...  #1 to #3 repeat 300 times, down to #900"
    assert text.count("<- culprit") == 1
    assert "#0 repeats at least 1024 times" in text_of(crashmill, named(*["again"] * 2000))


def test_folding_loses_no_frame(crashmill):
    chance = random.Random(1)
    stacks = [
        [
            name
            for _ in range(chance.randint(1, 5))
            for name in chance.choices("abc", k=chance.randint(1, 6)) * chance.randint(1, 30)
        ]
        for _ in range(200)
    ]
    texts = text_of(crashmill, *(named(*each) for each in stacks)).split("\nCrash ")
    assert [unfolded(each) for each in texts] == stacks
    assert sum(" times" in each for each in texts) > 150


def test_each_cause_is_given_once(crashmill):
    crashmill.add_text(breakpad(ID, ["main"]))
    frames = ["late!0x10", "late!0x20", "app!0x1010"]
    text = text_of(crashmill, event(frames, {"app": ID, "late": "cd" * 20}))
    rows, causes = text.split("(crashed)\n")[1].split("Why frames show ??\n")
    assert rows.count("??\n") == 2 and causes.count("no symbols for late") == 1


@pytest.mark.parametrize(
    ("variables", "has_colour"),
    [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour(crashmill, variables, has_colour):
    hostile = "\x1b[2J\x1b]0;title\x07\x9b31m\r\u202e"
    frames = [{"function": f"f{hostile}", "file": f"/{hostile}/{hostile}.c", "line": 1}]
    report = event([*frames, f"{hostile}!0x10"], reason=hostile, message=hostile, id=hostile)
    report["threads"][0]["name"] = hostile
    shown, piped = on_a_terminal(crashmill, report, **variables), text_of(crashmill, report)
    assert bool(COLOUR.search(shown)) == has_colour and COLOUR.sub("", shown) == piped
    assert piped.replace("\n", "").isprintable()


def test_paths_are_shortened_only_to_fit_a_terminal(crashmill):
    file = "/home/builder/a-long-name-for-a-checkout/build/../src/render/grid.c"
    report = event([{"function": "draw", "file": file, "line": 7}, {"function": "main"}])
    assert f"draw at {file}:7  <-" in text_of(crashmill, report)
    assert f"draw at {file}:7  <-" in on_a_terminal(crashmill, report, 200, NO_COLOR="1")
    assert "draw at .../src/render/grid.c:7" in on_a_terminal(crashmill, report, 80, NO_COLOR="1")
    assert "draw at .../grid.c:7" in on_a_terminal(crashmill, report, 20, NO_COLOR="1")
