"""crashmill-bench's flags and outputs. Speed is not judged here."""

import json
import subprocess
from xml.etree import ElementTree

import oracle
import pytest
from support import ENVIRONMENT, ROOT, breakpad, event, json_lines

ID = "0123456789abcdef0123456789abcdef0"


@pytest.fixture
def bench(build):
    if build != ROOT / "build":
        pytest.skip("these run the plain build")

    def run(*words, status=0):
        command = [build / "crashmill-bench", "--events", "200", "--scale", "1", *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return run


def test_set_hit_rates_repeats_and_chart(bench, tmp_path):
    chart, python = tmp_path / "chart.svg", oracle.real_debug_files()["python"]
    flags = [
        "--thread-hits",
        30,
        "--frame-hits",
        50,
        "--dumps",
        0,
        "--repeats",
        3,
        "--svg",
        chart,
        "--json",
    ]
    figures = json.loads(bench(*flags, python))
    assert 25 < figures["thread_hit_percent"] < 35 and 45 < figures["frame_hit_percent"] < 55
    assert figures["wrong"] == 0 and "targets" not in figures
    _, median, _ = figures["samples"]["events_per_second"]
    assert median == figures["events_per_second"]
    assert str(median) in ElementTree.parse(chart).getroot().itertext()


def test_users_own_reports(bench, crashmill, tmp_path):
    crashmill.add_text(breakpad(ID, ["first", "main"]))
    reports = tmp_path / "reports.jsonl"
    reports.write_bytes(json_lines([event(["app!0x1000", "app!0x1101"], {"app": ID})]))
    table = " ".join(bench("--reports", reports, "--store", crashmill.store).split())
    assert "thread cache hits, % 100.0" in table and "results missing or wrong 0" in table
    assert "needs --store" in bench("--reports", reports, status=2)
    reports.write_text('{"id": "no threads"}')
    assert "report 1" in bench("--reports", reports, "--store", crashmill.store, status=1)
