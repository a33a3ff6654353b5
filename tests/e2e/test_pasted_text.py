"""Symbol and rules files with no-break spaces or colour codes in them."""

import pytest
from support import breakpad, event, json_lines

SYMBOLS = breakpad("aa" * 20, ["draw(int, char)"]) + "STACK CFI INIT 1000 10 .cfa: $rsp 8 +\n"
NO_BREAK, COLOUR = "a no-break space", "a terminal's colour codes"
CRASH = event([{"function": name} for name in ("log", "draw", "main")])


@pytest.mark.parametrize(
    ("plain", "pasted", "message"),
    [
        (" ", "\xa0", f"line 1 has {NO_BREAK}"),
        ("FUNC ", "FUNC\xa0", f"line 3 has {NO_BREAK}"),
        ("char)", "char)\xa0", f"line 3 has {NO_BREAK}"),
        ("$rsp 8", "$rsp\xa08", f"line 5 has {NO_BREAK}"),
        ("MODULE", "\x1b[1;32mMODULE\x1b[0m", f"line 1 has {COLOUR}"),
        ("draw", "\x1b[01;31m\x1b[Kdraw\x1b[m", f"line 3 has {COLOUR}"),
    ],
)
def test_a_symbol_file_is_refused_with_the_cause(crashmill, tmp_path, plain, pasted, message):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/app.sym").write_text(SYMBOLS.replace(plain, pasted))
    (line,) = crashmill.add("folder", status=1)
    assert message in line["error"]["message"]


def test_a_path_may_hold_a_no_break_space(crashmill):
    (line,) = crashmill.add_text(SYMBOLS.replace("/src/", "/my\xa0src/"))
    assert NO_BREAK in line["notes"]
    assert crashmill.lookup("aa" * 20, [0x1000])[0][0]["file"] == "/my\xa0src/app.cc"


@pytest.mark.parametrize(
    ("line", "mark", "status"),
    [
        ("noise\xa0log", NO_BREAK, 1),
        ("\x1b[32mnoise log\x1b[0m", COLOUR, 1),
        ("noise log\xa0", NO_BREAK, 0),
        ("noise log\xa0# and a comment", NO_BREAK, 0),
        ("noise \x1b[1mlog\x1b[0m", COLOUR, 0),
    ],
)
def test_a_rule_is_refused_or_read_as_it_looks(crashmill, tmp_path, line, mark, status):
    (tmp_path / "rules").write_text(f"depth 8\n{line}\n")
    (tmp_path / "crash").write_bytes(json_lines([CRASH]))
    done = crashmill.run("explain", "--rules", "rules", "crash", status=status)
    assert f"rules:2: the line has {mark}" in done.stderr
    assert status or b"  draw | main\n" in done.stdout
