"""Real Kafka, Redis and workers, on loopback."""

import contextlib
import re
import signal
import socket
import subprocess
import urllib.error
import urllib.request
import uuid

import confluent_kafka
import redis
from confluent_kafka.admin import AdminClient, NewTopic
from support import ENVIRONMENT, ROOT, wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Service:
    def __init__(self, command, log, port=None, env=None):
        self.log = log
        with log.open("ab") as out:
            self.process = subprocess.Popen(
                list(map(str, command)), stdout=out, stderr=out, env=ENVIRONMENT | (env or {}), cwd=log.parent
            )
        if port:
            wait_for(lambda: is_open(port) or self.process.poll() is not None, 120)
            assert self.process.poll() is None, log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


class Redis(Service):
    def __init__(self, folder, port=None, password=None):
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        command = ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        super().__init__(command + ["--requirepass", password or ""], folder / "redis.log", self.port)
        self.client = redis.Redis("127.0.0.1", self.port, password=password)


class Kafka(Service):
    def __init__(self, folder, *settings):
        port = free_port()
        self.brokers = f"127.0.0.1:{port}"
        command = [ROOT / "scripts/kafka", "--port", port, "--dir", folder / "kafka"]
        super().__init__(command + [w for each in settings for w in ("--set", each)], folder / "kafka.log", port)
        self.admin = AdminClient({"bootstrap.servers": self.brokers, "log_level": 0})
        self.admin.list_topics(timeout=60)


class Worker(Service):
    def __init__(self, crashmill, topics, *words, env=None):
        self.port = free_port()
        command = [crashmill.program, "worker", *topics.flags, "--group", topics.prefix]
        command += ["--store", crashmill.store, "--metrics", f"127.0.0.1:{self.port}", *words]
        super().__init__(command, crashmill.folder / f"worker-{self.port}.log", self.port, env)

    def get(self, path):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=10) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.code, ""

    def metric(self, name, **labels):
        series = re.findall(rf"^crashmill_{name}(\{{.*\}})? (\d+)$", self.get("/metrics")[1], re.M)
        values = [int(n) for has, n in series if all(f'{k}="{v}"' in has for k, v in labels.items())]
        assert values, f"no series {name} {labels}"
        return sum(values)

    def await_ready(self):
        wait_for(lambda: self.get("/readyz")[0] == 200)
        return self

    def await_events(self, count):
        self.await_ready()
        wait_for(lambda: self.metric("events_total") >= count)
        return self

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()


class Topics:
    """One test's topics, written and read by a client that is not ours."""

    def __init__(self, kafka):
        self.kafka = kafka
        self.prefix = f"t{uuid.uuid4().hex[:8]}"
        self.flags = ["--brokers", kafka.brokers, "--topic-prefix", self.prefix]

    def create(self, ending, partitions=4, config=None):
        name = f"{self.prefix}.{ending}"
        self.kafka.admin.create_topics([NewTopic(name, partitions, config=config or {})])[name].result()

    def produce(self, values, keys=None):
        settings = {"bootstrap.servers": self.kafka.brokers, "message.max.bytes": 20_000_000, "log_level": 0}
        producer = confluent_kafka.Producer(settings | {"compression.type": "gzip"})
        faults = []
        for number, value in enumerate(values):
            key = keys[number] if keys else str(number)
            producer.produce(f"{self.prefix}.raw", value, key, on_delivery=lambda e, _: faults.append(e))
        assert producer.flush(60) == 0 and not any(faults), faults

    def read(self, ending):
        """Everything that the topic holds now."""
        name = f"{self.prefix}.{ending}"
        settings = {"bootstrap.servers": self.kafka.brokers, "group.id": "reader", "log_level": 0}
        consumer = confluent_kafka.Consumer(settings | {"enable.partition.eof": True, "fetch.wait.max.ms": 5})
        unfinished = set(consumer.list_topics(name, 30).topics[name].partitions)
        consumer.assign([confluent_kafka.TopicPartition(name, n, confluent_kafka.OFFSET_BEGINNING) for n in unfinished])
        messages = []
        while unfinished:
            message = consumer.poll(60)
            if message.error():
                assert message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF
                unfinished.discard(message.partition())
            else:
                messages.append(message)
        consumer.close()
        return messages

    def results(self):
        return sorted(each.value() for ending in ("grouped", "unsymbolicated") for each in self.read(ending))
