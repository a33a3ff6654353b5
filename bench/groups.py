"""Sends a million crashes through a worker, and measures `groups ingest` and the pages on them."""

import argparse
import collections
import contextlib
import functools
import json
import os
import random
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import confluent_kafka  # type: ignore[import-untyped]
from counting import DAY, Groups, stamp
from services import Kafka, Service, Topics, http_get
from support import ROOT, Crashmill, signature_id, wait_for
from traffic import LIBRARIES, id_of, symbols_of

STACKS, USERS, RELEASES, DAYS, DEPTH, FAILING_PERCENT = 20_000, 200_000, 6, 14, 12, 3
KILLS = 2


class Truth:
    """What a group must show, known from how its crashes were made."""

    def __init__(self) -> None:
        self.times: list[int] = []
        self.users: set[int] = set()
        self.releases: set[str] = set()

    def add(self, other: "Truth") -> None:
        self.times += other.times
        self.users |= other.users
        self.releases |= other.releases

    def figures(self) -> tuple[object, ...]:
        seen = stamp(min(self.times)), stamp(max(self.times))
        return len(self.times), len(self.users), *seen, sorted(self.releases)


def make_stack(number: int, fails: bool, others: int) -> tuple[str, str]:
    """The end of an event, and its signature's id. Every four share their first two frames."""
    family, own = random.Random(-1 - number // 4), random.Random(number)
    frames = [
        (pick.choice(LIBRARIES), depth * 50 + pick.randrange(50))
        for depth, pick in enumerate([family] * 2 + [own] * (DEPTH - 2))
    ]
    if fails:
        frames[0] = (f"absent{number % 300}", 0)
    threads = [frames]
    for pick in (random.Random(own.randrange(1000)) for _ in range(others)):
        threads.append([(pick.choice(LIBRARIES), pick.randrange(600)) for _ in range(25)])
    images = sorted({name for thread in threads for name, _ in thread})
    stack = {
        "images": [{"name": name, "id": id_of(name)} for name in images],
        "threads": [
            {"frames": [f"{name}!{0x1010 + n * 0x100:#x}" for name, n in thread]}
            for thread in threads
        ],
    }
    names = [f"{name}::f{n}" for name, n in frames[:8]]
    return json.dumps(stack)[1:], "" if fails else signature_id(names)


def make_events(count: int, others: int, truths: dict[str, Truth]) -> Iterator[str]:
    pick, start = random.Random(1), int(time.time()) - DAYS * DAY
    stack_of = functools.cache(lambda n: make_stack(n, n % 100 >= 100 - FAILING_PERCENT, others))
    for number in range(count):
        stack, signature = stack_of(int((STACKS + 1) ** pick.random()) - 1)  # Zipf's law.
        at, user = start + number * DAYS * DAY // count, int(pick.random() * USERS)
        release = f"1.{max(number * RELEASES // count - pick.getrandbits(1), 0)}"
        truth = truths[signature]
        truth.times.append(at)
        truth.users.add(user)
        truth.releases.add(release)
        yield (
            f'{{"id":"{pick.getrandbits(128):032x}","project":"viewer","release":"{release}",'
            f'"timestamp":"{time.strftime("%FT%TZ", time.gmtime(at))}","user":"u{user}",'
            f'"reason":"SIGSEGV",{stack}'
        )


def send(topics: Topics, events: Iterator[str]) -> None:
    settings = {"compression.type": "lz4", "linger.ms": 100, "queue.buffering.max.messages": 0}
    producer = confluent_kafka.Producer({"bootstrap.servers": topics.kafka.brokers} | settings)
    for event in events:
        producer.produce(f"{topics.prefix}.raw", event)
    if producer.flush(600):
        sys.exit("Kafka did not take every event")


def report(name: str, **figures: object) -> None:
    load = round(os.getloadavg()[0], 1)
    print(json.dumps({"measurement": name, **figures, "load": load}), flush=True)


@contextlib.contextmanager
def measured(name: str, count: int) -> Iterator[None]:
    """The CPU time is that of the processes that end meanwhile."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    yield
    wall, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    report(name, wall_s=round(wall, 1), cpu_s=round(cpu, 1), per_second=round(count / wall))


def finish(service: Any) -> None:
    if service.process.wait():
        sys.exit(service.log.read_text())


def audit(name: str, groups: Groups, truths: dict[str, Truth]) -> None:
    fields = ("count", "users", "first_seen", "last_seen", "releases")
    signatures, families = groups.top(), groups.top("--by", "family")
    found = {each["signature_id"]: tuple(each[f] for f in fields) for each in signatures}
    found |= {f"family {each['family_id']}": tuple(each[f] for f in fields) for each in families}
    sums: dict[str, Truth] = collections.defaultdict(Truth)
    for each in signatures:
        sums[f"family {each['family_id']}"].add(truths[each["signature_id"]])
    wanted = {key: truth.figures() for key, truth in (truths | sums).items() if key}
    wrong = sum(found.get(key) != wanted.get(key) for key in found.keys() | wanted.keys())
    wrong += groups.get("groups")["totals"]["failures"] != len(truths[""].times)
    size = groups.db.stat().st_size // 10**6
    report(name, groups=len(signatures), families=len(families), wrong=wrong, megabytes=size)
    if wrong:
        sys.exit("the counts are wrong")


def kill_midway(groups: Groups, topics: Topics, count: int) -> None:
    """Each kill comes in the middle of a transaction, whose work is lost."""

    def counted() -> int:
        time.sleep(0.5)
        return int(groups.get("failures?limit=1")["totals"]["crashes"])

    reached = [0]
    while len(reached) <= KILLS and reached[-1] < count // 2:
        ingester = groups.start("ingest", *topics.flags)
        try:
            wait_for(lambda: counted() > reached[-1], 600)
            time.sleep(random.random() / 2)
        finally:
            ingester.kill()
        reached.append(counted())
    report("killed", after=reached[1:])


def cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def time_pages(groups: Groups, pid: int) -> None:
    largest = groups.top("--limit", 1)[0]["signature_id"]
    lists = ["", "q=lib7+f1", "q=nothing", "mark=new", "release=1.3", "sort=users", "offset=15000"]
    lists = [f"fold=none&{query}" for query in lists] + ["", "hours=720&release=1.3&q=lib"]
    family = groups.top("--by", "family", "--limit", 1)[0]["family_id"]
    paths = [f"?{query}" for query in lists] + ["failures", f"group?id={largest}&hours=720"]
    for path in [*paths, f"family?id={family}&hours=720", "helpers", "api/groups"]:
        times, cpu = [], cpu_seconds(pid)
        for _ in range(5):
            began = time.monotonic()
            if http_get(f"{groups.url}/{path}")[0] != 200:
                sys.exit(f"/{path} failed")
            times.append(round((time.monotonic() - began) * 1000))
        cpu_ms = round((cpu_seconds(pid) - cpu) * 1000 / len(times))
        report(f"/{path}", median_ms=statistics.median(times), worst_ms=max(times), cpu_ms=cpu_ms)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--other-threads", type=int, default=0, help="of 25 frames each")
    parser.add_argument("--keep", type=Path, help="leave the database at this path")
    options = parser.parse_args()
    with contextlib.ExitStack() as ending:

        def started(service: Any) -> Any:
            ending.callback(service.kill)
            return service

        folder = Path(ending.enter_context(tempfile.TemporaryDirectory()))
        crashmill = Crashmill(options.build.resolve(), folder)
        topics = Topics(started(Kafka(folder)))
        for name in ("raw", "grouped", "unsymbolicated"):
            topics.create(name)
        for library in LIBRARIES:
            crashmill.add_text(symbols_of(library))
        truths: dict[str, Truth] = collections.defaultdict(Truth)
        send(topics, make_events(options.events, options.other_threads, truths))
        until_idle = [*topics.flags, "--exit-when-idle", 1]
        line = [crashmill.program, "worker", "--store", crashmill.store, *until_idle]
        line += ["--user-key", "bench"]
        with measured("worker", options.events):
            finish(started(Service(line, folder / "worker.log")))

        unharmed = Groups(crashmill, "unharmed.db")
        with measured("ingest", options.events):
            finish(started(unharmed.start("ingest", *until_idle)))
        started(unharmed.serve())
        audit("counts", unharmed, truths)

        groups = Groups(crashmill, options.keep.resolve() if options.keep else "groups.db")
        server = started(groups.serve())
        with measured("ingest, with its kills", options.events):
            kill_midway(groups, topics, options.events)
            finish(started(groups.start("ingest", *until_idle)))
        time_pages(groups, server.process.pid)
        audit("counts after the kills", groups, truths)


if __name__ == "__main__":
    main()
