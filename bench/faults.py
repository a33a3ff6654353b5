"""Runs the long fault suite, and measures a worker under a burst, without Redis, and for memory."""

import argparse
import contextlib
import functools
import gzip
import json
import re
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from services import Kafka, Redis, Topics, Worker
from storm import Storm, add_symbols
from support import ROOT, Crashmill, wait_for
from traffic import Feeder, Traffic

MODES: dict[str, list[str]] = {"at least once": [], "exactly once": ["--exactly-once"]}


class Run(contextlib.ExitStack):
    """One measurement's folder, broker and services."""

    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__()
        self.options = options
        folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.crashmill = Crashmill(options.build.resolve(), folder)
        self.kafka = self.started(Kafka(folder))

    def started(self, service: Any) -> Any:
        self.callback(service.kill)
        return service

    def traffic(self, **shape: Any) -> Traffic:
        traffic = Traffic(Topics(self.kafka), self.options.seed, **shape)
        traffic.topics.create("raw", 12)
        add_symbols(self.crashmill, [*traffic.libraries, "fragile"], traffic.functions)
        return traffic

    def worker(self, traffic: Traffic, *words: object) -> Any:
        return self.started(Worker(self.crashmill, traffic.topics, *words)).await_ready()


def report(name: str, **figures: object) -> None:
    print(json.dumps({"measurement": name, **figures}), flush=True)


def check(audit: dict[str, int], mode: str) -> None:
    if audit["lost"] or audit["wrong"] or (MODES[mode] and audit["repeated"]):
        sys.exit(f"{mode}: the promise is broken: {audit}")


def await_events(worker: Any, count: int) -> float:
    wait_for(lambda: worker.metric("events_total") >= count, 1200)
    return time.monotonic()


def storm(run: Run, mode: str) -> None:
    seed, events = run.options.seed, run.options.events
    faults = [*Storm.FAULTS] * 3 + [*Storm.LONG_FAULTS] + [Storm.worker_killed] * 12
    audit = Storm(run.crashmill, run.kafka, run.started, seed, events // 250, MODES[mode]).run(
        faults, events
    )
    report("storm", mode=mode, seed=seed, **audit)
    check(audit, mode)


def burst(run: Run, mode: str) -> None:
    usual, seconds = 1000, 10
    traffic, redis = run.traffic(), run.started(Redis(run.crashmill.folder))
    worker = run.worker(traffic, "--redis", redis.address, *MODES[mode])
    feeder = run.started(Feeder(traffic, usual))
    # Made beforehand, or Python could not send them fast enough.
    kinds = ["same" if n % 10 else "plain" for n in range(50 * usual * seconds)]
    time.sleep(10)
    with feeder.pause:
        messages = traffic.prepare(kinds)
    start, step = time.monotonic(), len(messages) // 100
    for tick in range(100):
        time.sleep(max(start + tick * seconds / 100 - time.monotonic(), 0))
        traffic.produce(messages[tick * step : (tick + 1) * step])
    end, count = time.monotonic(), len(traffic.kinds)
    behind = count - worker.metric("events_total")
    drained = await_events(worker, count)
    feeder.kill()
    traffic.flush()
    await_events(worker, len(traffic.kinds))
    worker.stop()
    audit = traffic.audit(run.crashmill.store)
    times = {"sent_in_s": round(end - start, 1), "drained_after_s": round(drained - end, 1)}
    report("burst", mode=mode, behind_at_end=behind, **times, **audit)
    check(audit, mode)


def without_redis(run: Run) -> None:
    """The worker's own caches are small, so that every batch has questions for Redis."""
    traffic, folder = run.traffic(stacks=500_000), run.crashmill.folder
    count = run.options.events * 6 // 10
    traffic.send(["plain"] * count)
    traffic.flush()
    redis = run.started(Redis(folder))
    for state in ["warming up", *["normal", "frozen", "gone"] * 3]:
        words = ("--redis", redis.address, "--cache-memory", 16, "--group", time.time())
        worker = run.worker(traffic, *words)
        await_events(worker, 1)
        with redis.frozen() if state == "frozen" else contextlib.nullcontext():
            if state == "gone":
                redis.kill()
            start, before = time.monotonic(), worker.metric("events_total")
            rate = (count - before) / (await_events(worker, count) - start)
        if state == "gone":
            redis = run.started(Redis(folder, redis.port))
        start = time.monotonic()
        hits = functools.partial(worker.metric, "cache_lookups_total", tier="redis", result="hit")
        hits_before = hits()
        while (
            redis.client.info("commandstats").get("cmdstat_mget") is None or hits() == hits_before
        ):
            traffic.send(["plain"] * 2000)
            traffic.flush()
            time.sleep(0.1)
        back = round(time.monotonic() - start, 1)
        report("redis", state=state, events_a_second=round(rate), hits_again_after_s=back)
        worker.stop()


def megabytes(worker: Any, field: str) -> int:
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return round(int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6)


def memory(run: Run) -> None:
    """Ten times the usual builds, enough to fill every cache. One report in 50 lists 3,000 images."""
    count, libraries = run.options.events, [f"lib{n}" for n in range(200)]
    traffic = run.traffic(libraries=libraries, functions=30_000, stacks=run.options.stacks)
    traffic.send("plain" if n % 50 else "crowded" for n in range(count))
    traffic.flush()
    redis = run.started(Redis(run.crashmill.folder, settings=["--maxmemory", "512mb"]))
    for mode, words in MODES.items():
        worker = run.worker(traffic, "--redis", redis.address, "--group", len(words), *words)
        tenths, stalled = [], 0
        for tenth in range(1, 11):
            await_events(worker, count * tenth // 10)
            tenths.append(megabytes(worker, "VmRSS"))
            if tenth == 5:
                with run.kafka.frozen():
                    time.sleep(30)
                    stalled = megabytes(worker, "VmRSS")
        peak = megabytes(worker, "VmHWM")
        report("memory", mode=mode, mb_at_each_tenth=tenths, mb_stalled=stalled, mb_peak=peak)
        worker.stop()


def limits(run: Run) -> None:
    """From sending each to the worker counting its rejection."""
    thread, image = '{"frames":["a!0x1"]}', '{"name":"a","id":"0123456789"}'
    padded = f'{{"threads":[{thread}],"x":"{"x" * (64 << 20)}"}}'.encode()
    inputs = {
        "64 MiB and a little, compressed": gzip.compress(padded),
        "nested 65 deep": f'{{"threads":[{thread}],"x":{"[" * 64}{"]" * 64}}}'.encode(),
        "nested 400,000 deep": f'{{"threads":[{thread}],"x":{"[" * 400000}{"]" * 400000}}}'.encode(),
        "10,001 images": f'{{"threads":[{thread}],"images":[{",".join([image] * 10001)}]}}'.encode(),
        "10,001 threads": f'{{"threads":[{",".join([thread] * 10001)}]}}'.encode(),
    }
    traffic = run.traffic()
    worker = run.worker(traffic)
    traffic.send(["malformed"])
    await_events(worker, 1)
    for number, (name, value) in enumerate(inputs.items(), 1):
        start = time.monotonic()
        traffic.produce([(name, value)])
        seconds = await_events(worker, number + 1) - start
        if worker.metric("rejections_total", reason="too_large") != number:
            sys.exit(f"{name}: it was not refused as too large")
        report("limit", input=name, seconds=round(seconds, 2))


MEASUREMENTS: dict[str, list[Callable[[Run], None]]] = {
    "storm": [functools.partial(storm, mode="at least once")],
    "storm-exactly-once": [functools.partial(storm, mode="exactly once")],
    "burst": [functools.partial(burst, mode=mode) for mode in MODES],
    "redis": [without_redis],
    "memory": [memory],
    "limits": [limits],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=MEASUREMENTS, help="may repeat")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--stacks", type=int, default=50_000, help="different ones, for memory")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for name in options.only or MEASUREMENTS:
        for measure in MEASUREMENTS[name]:
            with Run(options) as run:
                measure(run)


if __name__ == "__main__":
    main()
