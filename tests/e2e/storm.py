"""The fault suite: workers under steady traffic, while one thing after another goes wrong.

Each fault waits for a sign that it has bitten, and the next begins without waiting for recovery.
"""

import contextlib
import json
import random
import threading
import time

import confluent_kafka
from services import IMPATIENT, Redis, Topics, WebServer, Worker, with_mishaps
from support import wait_for
from traffic import FUNCTIONS, LARGEST_MESSAGE, LIBRARIES, Feeder, Traffic, id_of, symbols_of

PARTITIONS, PATIENCE = 6, 90


def add_symbols(crashmill, libraries, functions=FUNCTIONS):
    folder = crashmill.folder / "symbols"
    folder.mkdir(exist_ok=True)
    for name in libraries:
        (folder / f"{name}.sym").write_text(symbols_of(name, functions))
    crashmill.add(folder)


def is_drained(topics, group, ending):
    """Whether the group has committed every message. Markers and aborted ones do not count."""
    name = f"{topics.prefix}.{ending}"
    settings = {"bootstrap.servers": topics.kafka.brokers, "group.id": group, "log_level": 0}
    settings |= {"enable.auto.commit": False, "enable.partition.eof": True, "fetch.wait.max.ms": 5}
    reader = confluent_kafka.Consumer(settings | {"auto.offset.reset": "earliest"})
    with contextlib.closing(reader):
        count = len(reader.list_topics(name, 30).topics[name].partitions)
        reader.assign([confluent_kafka.TopicPartition(name, n) for n in range(count)])
        return all((each := reader.poll(10)) is not None and each.error() for _ in range(count))


class Fleet:
    """Workers of one group. One that exits is replaced, as a supervisor would."""

    def __init__(self, start):
        self.start, self.workers, self.exits = start, [], []
        self.lock, self.ended = threading.RLock(), threading.Event()
        self.thread = threading.Thread(target=self.supervise, daemon=True)
        self.thread.start()

    def supervise(self):
        while not self.ended.wait(0.05):
            with self.lock:
                for worker in [each for each in self.workers if each.process.poll() is not None]:
                    self.exits.append((worker.process.returncode, worker.log))
                    self.workers.remove(worker)
                    self.add()

    def add(self):
        with self.lock:
            self.workers.append(worker := self.start())
            return worker

    def stop(self, worker):
        with self.lock:
            self.workers.remove(worker)
        worker.process.terminate()
        # A broker that is too busy to answer makes it give up, and that must lose nothing either.
        gave_up = worker.process.wait(60) == 1 and "stopped before Kafka" in worker.log.read_text()
        status = worker.process.returncode
        assert status == 0 or gave_up, f"exit status {status}: {worker.log.read_text()}"

    def stop_all(self):
        for worker in self.workers[:]:
            self.stop(worker)

    def total(self, name, **labels):
        total = 0
        for worker in self.workers[:]:
            with contextlib.suppress(OSError, AssertionError):  # It is dead, or has just started.
                total += worker.metric(name, **labels)
        return total

    def await_rise(self, name, **labels):
        lowest = [self.total(name, **labels)]

        def has_risen():
            lowest.append(min(now := self.total(name, **labels), lowest.pop()))
            return now > lowest[0]

        wait_for(has_risen, PATIENCE)

    def kill(self):
        self.ended.set()
        self.thread.join()
        for worker in self.workers:
            worker.kill()


class Storm:
    def __init__(self, crashmill, kafka, started, seed, rate, words):
        """`started` takes a service, and ends it afterwards."""
        self.crashmill, self.kafka, self.started = crashmill, kafka, started
        self.folder, self.chance = crashmill.folder, random.Random(seed)
        self.excuses, self.expected_exits = [], {-9}
        crashmill.add_text(symbols_of("fragile"))
        (self.fragile,) = (each for each in crashmill.store.glob("blobs/*/*"))
        add_symbols(crashmill, LIBRARIES)
        self.topics = Topics(kafka)
        self.topics.create("raw", PARTITIONS)
        self.topics.create("grouped", config={"max.message.bytes": str(LARGEST_MESSAGE)})
        self.redis, self.web = started(Redis(self.folder)), started(WebServer(self.folder / "web"))
        words = [*words, *IMPATIENT, "--threads", 2, "--redis", self.redis.address]
        words += ["--source", f"breakpad={self.web.url}", "--cache-memory", 16, "--hang-timeout", 4]
        # librdkafka 2.0 leaks a request if a broker goes away while a transaction takes its offsets.
        (self.folder / "leaks").write_text("leak:librdkafka.so\n")
        variables = with_mishaps(self.folder)
        variables["LSAN_OPTIONS"] = f"suppressions={self.folder / 'leaks'}"
        self.fleet = started(Fleet(lambda: Worker(crashmill, self.topics, *words, env=variables)))
        self.fleet.add().await_ready()
        self.fleet.add()
        self.traffic = Traffic(self.topics, seed)
        self.feeder = started(Feeder(self.traffic, rate))

    def busy_worker(self):
        self.fleet.await_rise("events_total")
        time.sleep(self.chance.random() / 4)
        with self.fleet.lock:  # One that was just killed may not have been replaced yet.
            living = [each for each in self.fleet.workers if each.process.poll() is None]
            return self.chance.choice(living)

    def worker_killed(self):
        self.busy_worker().kill()

    def worker_frozen_until_evicted(self):
        with self.busy_worker().frozen():
            time.sleep(3)

    def worker_joins_and_another_leaves(self):
        leaver = self.busy_worker()
        self.fleet.add().await_ready()
        self.fleet.stop(leaver)

    def broker_restarted(self):
        self.busy_worker()
        self.chance.choice([self.kafka.process.kill, self.kafka.process.terminate])()
        self.kafka.process.wait()
        self.kafka.start()

    def broker_frozen(self):
        self.busy_worker()
        with self.kafka.frozen():
            time.sleep(4)

    def redis_killed(self):
        self.redis.kill()
        self.fleet.await_rise("redis_failures_total")
        self.redis = self.started(Redis(self.folder, self.redis.port))

    def redis_frozen(self):
        with self.redis.frozen():
            self.fleet.await_rise("redis_failures_total")

    def redis_full(self):
        self.redis.client.config_set("maxmemory", 1)
        self.fleet.await_rise("redis_refused_writes_total")
        self.redis.client.config_set("maxmemory", 0)

    def redis_holds_wrong_values(self):
        keys = wait_for(self.redis.client.keys, PATIENCE)
        values, writes = self.redis.client.mget(keys), self.redis.client.pipeline(False)
        for number, key in enumerate(keys):
            wrong = [values[number - 1], values[number][:-1] + b"?", self.chance.randbytes(40), b""]
            writes.set(key, wrong[number % 4])
        writes.execute()

    def disk_full(self):
        """A download writes to the store first, so an absent library is then only unavailable."""
        since = time.time()
        (self.folder / "full").touch()
        self.traffic.send(["large"])
        wait_for((self.folder / "refused").exists, PATIENCE)
        time.sleep(0.5)
        (self.folder / "full").unlink()
        (self.folder / "refused").rmdir()
        self.excuses.append(("in absent", "source_unavailable", since, time.time() + 5))

    def mapping_damaged(self):
        """A worker that has the mapping open would never notice, so a new one joins."""
        sound, since = self.fragile.read_bytes(), time.time()
        damaged = bytearray(sound)
        damaged[self.chance.randrange(len(sound))] ^= 0x10
        self.fragile.write_bytes(self.chance.choice([damaged, sound[: len(sound) // 2]]))
        leaver = self.busy_worker()
        newcomer = self.fleet.add()
        self.fleet.stop(leaver)
        newcomer.await_ready()
        self.redis.client.flushall()  # Nor would one that finds every frame there.
        self.fleet.await_rise("failures_total", reason="bad_symbols")
        self.fragile.write_bytes(sound)
        self.excuses.append(("in fragile", "bad_symbols", since, time.time() + 5))

    def result_too_large(self):
        self.traffic.send(["large"] * 3)

    def slow_symbol_server(self):
        name = f"late{len(self.traffic.kinds)}"
        path = f"{name}/{id_of(name)}/{name}.sym"
        self.web.put(path, symbols_of(name))
        self.web.delays[f"/{path}"] = 0.5
        self.traffic.send([f"in {name}"] * 100)
        wait_for(lambda: any(each["name"] == name for each in self.crashmill.list()), PATIENCE)

    def report_kills_its_worker(self):
        self.expected_exits.add(-6)
        count = self.traffic.kinds.count("abort") + 1
        self.traffic.send(["abort"])

        def poisons():
            codes = (
                (m.key(), dict(m.headers())["error-code"]) for m in self.topics.read("rejected")
            )
            return {key for key, code in codes if code == b"poison"}

        self.await_work(lambda: len(poisons()) == count)

    def backlog_past_retention(self):
        with self.feeder.pause:
            self.drain()
            self.fleet.stop_all()
            count = self.chance.randrange(100, 1000)
            self.traffic.send(["expired"] * count)
            self.traffic.flush()
            for partition in range(PARTITIONS):
                self.topics.delete_before(partition, confluent_kafka.OFFSET_END)
        worker = self.fleet.add().await_ready()
        wait_for(lambda: worker.metric("expired_total") >= count, PATIENCE)
        assert worker.metric("expired_total") == count and "are lost" in worker.log.read_text()
        self.fleet.add()

    def topic_made_anew(self):
        """Twice, so that the last topic is longer than the one that it replaces."""
        with self.feeder.pause:
            for count in (100, 600):
                self.drain()
                with contextlib.ExitStack() as all_frozen:
                    for worker in self.fleet.workers[:]:
                        all_frozen.enter_context(worker.frozen())
                    self.topics.replace("raw", PARTITIONS)
                    self.traffic.connect()
                    self.traffic.send(["plain"] * count)
                    self.traffic.flush()
            self.drain()

    def limit_lowered(self):
        """Each result still fits, but a batch of them does not."""
        self.busy_worker()
        with self.feeder.pause:
            self.topics.set_config("grouped", "max.message.bytes", 8000)
            self.traffic.send(["plain"] * 2000)
            self.drain()
            self.topics.set_config("grouped", "max.message.bytes", LARGEST_MESSAGE)

    def report_in_the_store(self):
        """`send` puts it there, for a topic that is too small. Returns the reference."""
        key, report = self.traffic.numbered("stored")
        aside = Topics(self.kafka)
        aside.create("raw", 1, {"max.message.bytes": "10000"})
        padded = json.dumps(json.loads(report) | {"unused": "x" * 20_000}).encode()
        self.crashmill.run("send", *aside.flags, "--store", self.crashmill.store, "-", stdin=padded)
        return key, aside.read("raw")[0].value()

    @contextlib.contextmanager
    def store_outage(self, seconds):
        """Yields for the outage to begin. It ends once a stored report has waited for so long."""
        reference, since = self.report_in_the_store(), time.time()
        yield
        self.traffic.produce([reference])
        self.await_work(lambda: self.fleet.total("reports_waiting_for_store"))
        time.sleep(seconds)
        self.excuses.append(("any", "store", since, time.time() + 10))

    def store_is_an_empty_mount_point(self):
        store = self.crashmill.store
        with self.store_outage(1):
            away = store.rename(self.folder / "away")
            store.mkdir()
        away.replace(store)  # It fails if anything was written there.

    def store_is_down_for_minutes(self):
        with self.store_outage(130):
            (self.folder / "down").touch()
        (self.folder / "down").unlink()

    def store_is_slow(self):
        with self.feeder.pause:
            self.drain()
            (self.folder / "slow").touch()
            start = time.monotonic()
            self.traffic.send(["scattered"])
            self.drain()
            assert time.monotonic() - start > 4, "the store was not slower than the hang timeout"
            (self.folder / "slow").unlink()

    def burst(self):
        """A fifth of a second's worth at 50 times the rate, nine in ten the same crash."""
        self.traffic.send(["same" if n % 10 else "plain" for n in range(self.feeder.rate * 10)])

    FAULTS = (
        worker_killed,
        worker_frozen_until_evicted,
        worker_joins_and_another_leaves,
        broker_restarted,
        broker_frozen,
        redis_killed,
        redis_frozen,
        redis_full,
        redis_holds_wrong_values,
        disk_full,
        mapping_damaged,
        result_too_large,
        slow_symbol_server,
        report_kills_its_worker,
        backlog_past_retention,
        topic_made_anew,
        limit_lowered,
        store_is_an_empty_mount_point,
        burst,
    )
    LONG_FAULTS = (store_is_down_for_minutes, store_is_slow)

    def await_work(self, is_done):
        """Waits for as long as the workers get on."""
        events, deadline = None, 0
        while not is_done():
            if events != (events := self.fleet.total("events_total")):
                deadline = time.monotonic() + PATIENCE
            assert time.monotonic() < deadline, self.stall_report()
            time.sleep(0.5)

    def stall_report(self):
        return "\n".join(each.log.read_text()[-3000:] for each in self.fleet.workers)

    def drain(self):
        self.traffic.flush()
        self.await_work(lambda: is_drained(self.topics, self.topics.prefix, "raw"))
        self.await_work(lambda: is_drained(self.topics, f"{self.topics.prefix}.waiting", "waiting"))

    def run(self, faults, least_events=0):
        """Returns the audit."""
        start = time.monotonic()
        for fault in self.chance.sample(faults, len(faults)):
            elapsed, sent = time.monotonic() - start, len(self.traffic.kinds)
            print(f"{elapsed:6.1f} s {sent:8} sent  {fault.__name__}", flush=True)
            fault(self)
        least_sent = least_events + self.traffic.kinds.count("expired")
        wait_for(lambda: len(self.traffic.kinds) >= least_sent, 3600)
        self.feeder.kill()
        self.drain()
        self.fleet.stop_all()
        for status, log in self.fleet.exits:
            text = log.read_text()
            # A planted report aborts in silence. A library that aborts says why.
            assert status in self.expected_exits and "Assertion" not in text, text
        seconds = round(time.monotonic() - start)
        audit = self.traffic.audit(self.crashmill.store, self.excuses)
        return audit | {"faults": len(faults), "seconds": seconds}
