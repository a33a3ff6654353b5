"""The parameters in WinDbg's kp and kP."""

import pytest

PARAMETERS = [
    "class std::map<int, long> * rows = 0x0012fe00",
    'char * text = 0x00402000 "a, b)+0x1 app!c"',
    "char comma = 0n44 ','",
    "<function> * done = 0x00401000",
]
STACK = """0:000> kP
 # ChildEBP RetAddr
00 (Inline) -------- app!at+0x3
01 0012ff30 00401050 app!draw({})+0x10 [c:\\src\\app.cc @ 12]
02 0012ff40 00401090 app!flush (FPO: [1,0,0])
03 0012ff50 004010a0 app!main(void)+0x25
"""


@pytest.mark.parametrize(
    "listed", [", ".join(PARAMETERS), "\n\t\t\t" + ", \n\t\t\t".join(PARAMETERS)], ids=["kp", "kP"]
)
def test_only_a_frame_trace_shows_them(crashmill, listed):
    report = STACK.format(listed).encode()
    traced = crashmill.result(report, "--frame-trace")
    (thread,) = traced["frame_trace"]
    assert [each.get("parameters") for each in thread["frames"]] == [
        "\n".join(PARAMETERS),
        None,
        None,
    ]
    plain = crashmill.result(report)
    assert plain == crashmill.result(STACK.format("").encode())
    assert plain["threads"][0]["frames"][1]["line"] == 12
