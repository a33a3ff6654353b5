"""The demo and the bench tool. Speed is not judged here."""

import json
import subprocess

import pytest
from support import ENVIRONMENT, ROOT


@pytest.fixture(autouse=True)
def plain_build_only(build):
    if build != ROOT / "build":
        pytest.skip("these run the plain build")


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_demo_prints_the_groups_in_the_readme():
    printed = run(ROOT / "scripts/demo")
    groups = printed.split("== Groups\n")[1].split("\n\n")[0]
    title, *rows = [line for line in groups.splitlines() if " releases " not in line]
    assert [row.split()[0] for row in rows] == ["2"] * 8
    assert "\n".join([title, *rows[:2]]) in (ROOT / "README.md").read_text()
    assert "release 1.2: no symbols for viewer" in printed


def test_the_bench_checks_a_workers_results(build, kafka, redis):
    # Two threads may both miss one stack, so only one thread's hits are the load's repeats.
    flags = ["--events", "500", "--threads", "1", "--rate", "100", "--seconds", "1", "--json"]
    figures = json.loads(
        run(
            build / "crashmill-bench",
            "--brokers",
            kafka.brokers,
            "--redis",
            redis.address,
            "--scale",
            "2",
            *flags,
        )
    )
    assert (figures["events"], figures["wrong"]) == (500, 0)
    assert 55 < figures["thread_hit_percent"] < 65 and 0 < figures["p50_ms"] <= figures["p99_ms"]
    assert 0 < figures["kafka_cpu_us_per_event"] < figures["cpu_us_per_event"]
