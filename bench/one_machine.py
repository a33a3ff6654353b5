"""Measures `crashmill run`: its speed beside Bugsink, its rest, and what it loses to faults."""

import argparse
import asyncio
import bisect
import collections
import concurrent.futures
import contextlib
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bugsink_peer import Bugsink
from groups import report
from running import Run, families_of, numbered, with_arrival
from services import Kafka, Topics, Worker, with_mishaps
from serving import APP_SYMBOLS
from support import ROOT, Crashmill, wait_for
from test_sentry_uploads import ELF, build, sentry_cli

CONNECTIONS, KILLS, STORM_REPORTS, STORED = 32, 30, 200_000, 1_000_000


@contextlib.contextmanager
def ended(service: Any) -> Iterator[Any]:
    try:
        yield service
    finally:
        service.kill()


async def post_all(address: str, path: str, bodies: list[bytes]) -> None:
    """One report to a request, as SDKs send them. A connection lasts while the server lets it."""
    waiting = iter(bodies)
    head = f"POST {path} HTTP/1.1\r\nHost: {address}\r\nX-Real-IP: 127.0.0.1\r\n".encode()

    async def post() -> None:
        writer = None
        for body in waiting:
            if not writer:
                reader, writer = await asyncio.open_connection(
                    "127.0.0.1", int(address.split(":")[1])
                )
            writer.write(b"%sContent-Length: %d\r\n\r\n%s" % (head, len(body), body))
            reply = (await reader.readuntil(b"\r\n\r\n")).lower()
            if not reply.startswith(b"http/1.1 200"):
                sys.exit(f"a report was refused: {reply!r}")
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", reply)[0]))
            if b"connection: close" in reply:
                writer.close()
                writer = None

    await asyncio.gather(*(post() for _ in range(CONNECTIONS)))


def rate(
    name: str, address: str, path: str, bodies: list[bytes], counted: Callable[[], int]
) -> float:
    before, began = counted(), time.monotonic()
    asyncio.run(post_all(address, path, bodies))
    while counted() < before + len(bodies):
        time.sleep(0.2)
    per_second = len(bodies) / (time.monotonic() - began)
    size = sum(map(len, bodies)) // len(bodies)
    report(name, events=len(bodies), bytes_each=size, per_second=round(per_second, 1))
    return per_second


def as_envelope(line: bytes) -> bytes:
    event = json.loads(line)
    images = [
        {
            "type": "elf",
            "code_file": each["name"],
            "code_id": each["id"],
            "debug_id": each["id"][:32],
            "image_addr": each["base"],
            "image_size": each["size"],
        }
        for each in event["images"]
    ]
    crashed, *others = (
        {
            "id": each["id"],
            "stacktrace": {"frames": [{"instruction_addr": at} for at in each["frames"][::-1]]},
        }
        for each in event["threads"]
    )
    header = {"event_id": f"{int(event['id']) + 1:032x}"}
    body = header | {
        "platform": "native",
        "level": "fatal",
        "release": event["release"],
        "timestamp": time.time(),
        "user": {"id": event["user"]},
        "exception": {
            "values": [
                {
                    "type": "SIGSEGV",
                    "stacktrace": crashed["stacktrace"],
                    "mechanism": {"type": "signalhandler", "handled": False},
                }
            ]
        },
        "threads": {"values": others},
        "debug_meta": {"images": images},
    }
    return "\n".join(
        json.dumps(each, separators=(",", ":")) for each in (header, {"type": "event"}, body)
    ).encode()


def measure_delay(name: str, run: Any, bodies: list[bytes]) -> None:
    """From the start of each request until the page's count includes it."""
    before, began = sum(run.totals()), time.monotonic()
    sent_at = [began + number / 100 for number in range(len(bodies))]

    def send() -> None:
        for at, body in zip(sent_at, bodies, strict=True):
            time.sleep(max(at - time.monotonic(), 0))
            run.post(body)

    threading.Thread(target=send).start()
    counts, times = [0], [began]
    while counts[-1] < len(bodies):
        time.sleep(0.02)
        counts.append(sum(run.totals()) - before)
        times.append(time.monotonic())
    delays = [times[bisect.bisect_right(counts, n)] - at for n, at in enumerate(sent_at)]
    report(
        name,
        median_ms=round(statistics.median(delays) * 1000),
        worst_ms=round(max(delays) * 1000),
    )


def measure_rest(name: str, run: Any) -> None:
    time.sleep(15)
    pids = [run.process.pid, *run.children()]

    def ticks() -> int:  # These include the threads that have ended.
        return sum(
            sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) for pid in pids
        )

    before = ticks()
    time.sleep(30)
    memory = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    sums = {
        f"{kind.lower()}_mb": sum(map(int, re.findall(rf"^{kind}: +(\d+)", memory, re.M)))
        * 1024
        // 10**6
        for kind in ("Pss", "Rss")
    }
    report(name, percent_of_a_core=round((ticks() - before) / 30, 2), **sums)


def make_load(crashmill: Any, count: int) -> list[bytes]:
    command = [
        crashmill.program.with_name("crashmill-bench"),
        "--save",
        crashmill.folder / "data",
        "--scale",
        "1",
    ]
    subprocess.run([*command, "--events", str(count)], check=True)
    crashmill.store = crashmill.folder / "data/store"
    file: Path = crashmill.folder / "data/events.jsonl"
    events = file.read_bytes().splitlines()
    file.unlink()
    return events


def speed(crashmill: Any) -> None:
    events = make_load(crashmill, 85_000)
    envelopes = list(map(as_envelope, events[60_000:80_000]))
    with ended(Run(crashmill)) as run:
        os.sync()  # Making the load leaves much to write.
        measure_delay("to the page, at 100 a second", run, events[83_000:])
        native = rate(
            "run",
            run.address,
            f"/v1/crashes?key={run.key}",
            events[:60_000],
            lambda: sum(run.totals()),
        )
        ours = rate(
            "run, Sentry events",
            run.address,
            f"/api/1/envelope/?sentry_key={run.key}",
            envelopes,
            lambda: sum(run.totals()),
        )
        measure_delay("the same, right after that load", run, events[80_000:83_000])
        report("the queue", bytes_each=(run.folder / "queue.db").stat().st_size // len(events))
        measure_rest("at rest after that", run)
    with ended(Bugsink(crashmill.folder / "bugsink")) as peer:
        rate("Bugsink, warming up", peer.address, peer.path, envelopes[:100], peer.counted)
        theirs = rate(
            "Bugsink, Sentry events", peer.address, peer.path, envelopes[100:1100], peer.counted
        )
    report(
        "run to Bugsink", ratio=round(native / theirs, 1), on_sentry_events=round(ours / theirs, 1)
    )


def same_bytes(crashmill: Any) -> None:
    bodies = list(map(with_arrival, make_load(crashmill, 5000)))
    with ended(Run(crashmill, "--user-key", "bench")) as run:
        local = collections.Counter(run.results_of(bodies))
    with ended(Kafka(crashmill.folder)) as kafka:
        topics = Topics(kafka)
        topics.produce(bodies)
        with ended(Worker(crashmill, topics, "--user-key", "bench")) as worker:
            worker.await_events(len(bodies))
        different = (local - collections.Counter(topics.results())).total()
    report("both queues", results=local.total(), different=different)
    if different:
        sys.exit("the results differ")


def rest(crashmill: Any) -> None:
    with ended(Run(crashmill)) as run:
        run.upload(APP_SYMBOLS)
        for first in range(0, STORED, 1000):
            run.send(map(numbered, range(first, first + 1000)))
        run.await_totals(STORED, seconds=600)
        run.stop()
        began = time.monotonic()
        run.start()
        run.totals()
        run.send([numbered(STORED)])
        report(
            "start, to the first page and report",
            stored=STORED,
            ms=round((time.monotonic() - began) * 1000),
        )
        measure_rest("at rest", run)


def large_upload(crashmill: Any) -> None:
    padding, library = crashmill.folder / "padding", crashmill.folder / "draw.so"
    with padding.open("wb") as out:
        out.writelines(random.randbytes(1 << 20) for _ in range(1024))
    build(crashmill.folder, ELF, "objcopy --add-section .padding=padding draw.so")
    with ended(Run(crashmill)) as run:
        words = ["debug-files", "upload", "--wait", library]
        status, said = sentry_cli(run.url, *words, token=run.secrets["UPLOAD_TOKEN"])
        if status or not list((run.folder / "store/blobs").iterdir()):
            sys.exit(said)
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{run.process.pid}/status").read_text())
    report("sentry-cli", file_mb=library.stat().st_size >> 20, server_peak_mb=int(peak[0]) >> 10)


def fill_disk(folder: Path, run: Any) -> None:
    with contextlib.suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
        while filler.write(bytes(1 << 16)):
            pass
    wait_for(lambda: "disk is full" in run.log.read_text())
    time.sleep(3)
    run.die()
    threading.Timer(3, (folder / "filler").unlink).start()
    run.start()


def storm(crashmill: Any) -> None:
    disk, pick = crashmill.folder / "disk", random.Random(1)
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=600m", "tmpfs", disk], check=True)
    with contextlib.ExitStack() as ending:
        ending.callback(subprocess.run, ["umount", "--lazy", disk])
        run = ending.enter_context(
            ended(Run(crashmill, env=with_mishaps(crashmill.folder), folder=disk / "data"))
        )
        run.upload(APP_SYMBOLS)
        pool = ending.enter_context(concurrent.futures.ThreadPoolExecutor(8))
        batches = [
            pool.submit(
                lambda n: run.send_until_taken(list(map(numbered, range(n, n + 10)))), first
            )
            for first in range(0, STORM_REPORTS, 10)
        ]
        for number, at in enumerate(sorted(pick.sample(range(len(batches) - 1000), KILLS))):
            batches[at].result()
            if number == KILLS // 3:
                fill_disk(disk, run)
            if number == KILLS // 2:
                run.send_until_taken([numbered(-1, user="abort")])
            run.die()
            run.start()
        concurrent.futures.wait(batches)
        wait_for(lambda: not run.kept()["unhandled"] and not run.ask("SELECT 1 FROM results"), 600)
        counted, set_aside = run.families(), run.kept()["rejected"]
        report("faults", acknowledged=STORM_REPORTS, counted=run.totals()[0], set_aside=set_aside)
        if counted != families_of(range(STORM_REPORTS)) or set_aside != 1:
            sys.exit("the counts are wrong")


def main() -> None:
    parts = {each.__name__: each for each in (speed, same_bytes, rest, large_upload, storm)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    for name in options.only or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Crashmill(options.build.resolve(), Path(folder)))


if __name__ == "__main__":
    main()
