"""Reports in very long logs, with odd bytes, or past a limit. bench/limits.py times the last kind."""

import json
import random

import pytest
from support import functions_of

LOG = b"2026-01-01 10:00:00 INFO request 0x1f3a done in 12 ms, as most of them are these days\n"
FRAME_LIKE_LOG = LOG.replace(b"request", b"request #7")
OOPS = b"[ 9.1] Oops: 0002\n[ 9.1] Call Trace:\n[ 9.1]  draw+0x46/0x1d0\n[ 9.1]  flush+0x6/0x10\n"
GDB = b"#0  draw (row=3) at a.cc:12\n#1  0x00005131 in flush () at a.cc:20\n"
EVENT = {
    "platform": "native",
    "exception": {
        "values": [{"stacktrace": {"frames": [{"function": "flush"}, {"function": "draw"}]}}]
    },
}


def megabytes(count, line):
    return line * (count * 2**20 // len(line))


@pytest.mark.parametrize("report", [OOPS, GDB], ids=["kernel", "gdb"])
@pytest.mark.parametrize(
    "before, after", [(LOG, LOG), (FRAME_LIKE_LOG, b"\n" * 99)], ids=["amid a log", "at its end"]
)
def test_a_report_in_a_long_log_gives_the_result_that_it_gives_alone(
    crashmill, report, before, after
):
    alone = crashmill.result(report)
    assert functions_of(alone) == ["draw", "flush"]
    assert crashmill.result(megabytes(5, before) + report + megabytes(3, after)) == alone


def test_every_thread_of_a_long_report_is_read(crashmill):
    remarks = b"No locals.\n" * 200
    text = b"".join(b"Thread %d (LWP %d):\n" % (n, n) + GDB + remarks for n in range(1, 2501))
    (line,) = crashmill.result_bytes(text)
    threads = json.loads(line)["threads"]
    assert [len(thread["frames"]) for thread in threads] == [2] * 2500


def test_a_run_of_zeros_does_not_make_a_log_binary(crashmill):
    assert crashmill.result(LOG + bytes(4096) + b"\n" + OOPS) == crashmill.result(OOPS)


@pytest.mark.parametrize("start", [b"XDMP", b"XDMP\n{", b"{\x01", b"[\x01"])
def test_a_binary_file_is_refused_once_whatever_text_it_holds(crashmill, start):
    noise = random.Random(1).randbytes(1 << 16).replace(b"{", b"(")
    content = start + noise + b"\n{ 1 }\n{name}\napp!draw\napp!main\n"
    assert "error" in crashmill.result(content, status=1)


@pytest.mark.parametrize("has_length", [True, False])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_envelope_is_read_with_any_line_ends(crashmill, end, has_length):
    payload = json.dumps(EVENT)
    item = {"type": "event"} | ({"length": len(payload)} if has_length else {})
    lines = ['{"event_id":"e1"}', json.dumps(item), payload, '{"type":"session"}', "{}", ""]
    result = crashmill.result(end.join(lines).encode())
    assert (result["id"], functions_of(result)) == ("e1", ["draw", "flush"])


def as_json(**fields):
    return json.dumps(fields).encode()


IPS = b'{"bug_type":"309"}\n'
WITH_COUNT = {
    "Sentry threads": lambda n: as_json(**EVENT, threads={"values": [{}] * n}),
    "Sentry images": lambda n: as_json(**EVENT, debug_meta={"images": [{}] * n}),
    ".ips threads": lambda n: IPS + as_json(threads=[{}] * n),
    ".ips images": lambda n: IPS + as_json(threads=[{}], usedImages=[{}] * n),
    "tombstone threads": lambda n: b"\x30\x01" + b"\x82\x01\x04\x12\x02\x08\x01" * n,
    "session mappings": lambda n: b"\x0a\x01a\x1a\x00" + b"\x42\x00" * n,
    "JSON session mappings": lambda n: as_json(sessionId="a", metadata={}, mappings=[{}] * n),
}


@pytest.mark.parametrize("name", WITH_COUNT)
def test_a_count_is_refused_just_past_its_limit(crashmill, name):
    crashmill.result_bytes(WITH_COUNT[name](9_999 if name == "Sentry threads" else 10_000))
    error = crashmill.result(WITH_COUNT[name](10_001), status=1)["error"]
    assert error["code"] == "too_large"
    assert "10000" in error["message"] and name.split()[-1] in error["message"]


def doubling_names(times):
    """Names in which each step refers twice to the one before it."""
    steps = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:times]
    inner = "?$a@H@"
    for _ in steps:
        inner = f"?$a@V{inner}@V1@@"
    return [
        # libiberty does not know the constraint at the end, so LLVM gets this one.
        "_Z1fIiEv1aIiE" + "".join(f"S0_IS{n}_S{n}_E" for n in steps[1:]) + "Q1C",
        f"?f@@YAXV{inner}@@Z",
        "$s1a1bV"
        + "Sg"
        + "".join(f"_A{chr(ord('C') + n)}tSg" for n in range(min(times, 23)))
        + "D",
    ]


def test_a_name_that_doubles_at_each_step_stays_mangled(crashmill):
    def shown(names):
        threads = [{"frames": [{"function": name} for name in names]}]
        return functions_of(crashmill.result({"threads": threads}))

    assert all(a != b for a, b in zip(shown(doubling_names(4)), doubling_names(4), strict=True))
    assert shown(doubling_names(36)) == doubling_names(36)


def test_a_report_has_a_budget_for_demangling_and_the_next_has_its_own(crashmill):
    filler = {"frames": [{"function": doubling_names(12)[1]}] * 400}  # Each grows to 94 KB.
    crashed = {"crashed": True, "frames": [{"function": "_Z4drawv"}]}
    events = [{"threads": [filler, crashed]}, {"threads": [crashed]}]
    results = crashmill.results(events, "--crashed-thread-only")
    assert [functions_of(result) for result in results] == [["_Z4drawv"], ["draw()"]]
