"""Counts the requests of an idle worker and an idle watcher, and times uploads."""

import contextlib
import json
import tempfile
import time
from pathlib import Path
from typing import Any

from services import Kafka, Service, Topics, WebServer, Worker
from support import ROOT, Crashmill, breakpad, event, wait_for

ABSENT, IDLE_SECONDS, UPLOADS = 2000, 30, 5


def id_of(number: int) -> str:
    return f"{number + 1:032x}0"


def crash_in(number: int, name: str) -> str:
    return json.dumps(event(["app!0x1010"], {"app": id_of(number)}, id=f"{name}{number}"))


def is_grouped(topics: Topics, number: int, name: str, sends_it: bool) -> bool:
    if sends_it:
        topics.produce([crash_in(number, name)])
    return f"{name}{number}" in [json.loads(each.value())["id"] for each in topics.read("grouped")]


def measure(folder: Path, stack: contextlib.ExitStack) -> None:
    def started(service: Any) -> Any:
        stack.callback(service.kill)
        return service

    crashmill, topics = Crashmill(ROOT / "build", folder), Topics(started(Kafka(folder)))
    crashmill.add_text(breakpad(id_of(ABSENT), ["main"]))
    stores = {name: started(WebServer(crashmill.store)) for name in ("worker", "watcher")}
    flags = {name: ["--store", each.url, "--store-cache-size", 0] for name, each in stores.items()}
    worker = started(Worker(crashmill, topics, *flags["worker"]))
    topics.produce([crash_in(number, "early") for number in range(ABSENT)])
    worker.await_events(ABSENT)
    command = [crashmill.program, "reprocess", "--watch", *topics.flags, "--group", topics.prefix]
    watcher = started(Service(command + flags["watcher"], folder / "watch.log"))
    wait_for(lambda: f"{ABSENT} of the crashes that were run" in watcher.log.read_text(), 300)
    stores["watcher"].requests.clear()  # It now asks for each image once more, to learn its state.
    wait_for(lambda: stores["watcher"].requests[-2:] == ["/changes"] * 2, 300)

    for each in stores.values():
        each.requests.clear()
    time.sleep(IDLE_SECONDS)
    for name, each in stores.items():
        print(f"The idle {name}: {len(each.requests) / IDLE_SECONDS:.2f} requests a second")

    for name, is_new in (("early", False), ("new", True)):
        seconds = []
        for number in range(is_new * UPLOADS, (is_new + 1) * UPLOADS):
            handled = worker.metric("events_total")
            topics.produce([crash_in(number, "before")])  # So the worker remembers its absence.
            worker.await_events(handled + 1)
            crashmill.add_text(breakpad(id_of(number), ["main"]))
            grouped, start = worker.metric("events_total", outcome="cluster"), time.monotonic()
            while not is_grouped(topics, number, name, is_new) or (
                is_new and worker.metric("events_total", outcome="cluster") == grouped
            ):
                time.sleep(0.1)
            seconds.append(time.monotonic() - start)
        who = "the worker groups a new crash" if is_new else "a waiting crash is grouped"
        print(f"From an upload until {who}: {min(seconds):.1f} to {max(seconds):.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        measure(Path(name), stack)
