"""A log with several reports, through each way in."""

import json

from serving import Server, grouped
from support import ROOT

FIELD = ROOT / "tests/field"
CASES = ["qt-fatal-frames", "tsan-race-order", "tsan-race-order"]
REPORTS = [(FIELD / case / "report.txt").read_bytes() for case in CASES]
LOG = b"serving\n".join([b"", *REPORTS, b""])


def test_each_report_of_a_log_reaches_a_worker(crashmill, started, topics, start_worker):
    expected = [crashmill.result(report)["signature"] for report in REPORTS]
    assert [each["signature"] for each in crashmill.results(LOG)] == expected
    crashmill.run("send", *topics.flags, "-", stdin=LOG)
    server = started(Server(crashmill, *topics.flags)).await_drained()
    ids = [line["id"] for line in server.post("/v1/crashes", LOG).lines]
    results = grouped(topics, start_worker, 2 * len(REPORTS))
    assert [results.pop(id)["signature"] for id in ids] == expected
    assert sorted(each["signature"] for each in results.values()) == sorted(expected)


def test_processes_that_interleave_stay_apart(crashmill):
    first = (FIELD / "valgrind/report.txt").read_text()
    second = first.replace("4120", "77").replace("drain", "fill")
    pairs = zip(first.splitlines(True), second.splitlines(True), strict=True)
    results = crashmill.results("".join(a + b for a, b in pairs).encode())
    assert results == [crashmill.result(first.encode()), crashmill.result(second.encode())]


def test_a_refusal_names_the_line_and_the_formats(crashmill):
    error = crashmill.result(b"starting\nready\n#0 mystery\n", status=1)["error"]
    assert "line 3, '#0 mystery'" in error["message"]
    assert "gdb" in error["message"] and "Valgrind" in error["message"]


def test_each_diagnostic_of_a_metrickit_payload_counts(crashmill):
    payload = json.loads((ROOT / "tests/field/metrickit/report.json").read_text())
    (diagnostic,) = payload["crashDiagnostics"]
    (stack,) = diagnostic["callStackTree"]["callStacks"]
    frame = stack["callStackRootFrames"][0]
    for _ in range(300):  # Each frame holds its caller, so a deep stack is deep JSON.
        stack["callStackRootFrames"] = [frame | {"subFrames": stack["callStackRootFrames"]}]
    payload["crashDiagnostics"] *= 2
    results = crashmill.results(json.dumps(payload).encode())
    assert [len(each["threads"][0]["frames"]) for each in results] == [303, 303]
    assert results[0]["id"] != results[1]["id"]
