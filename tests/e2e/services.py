"""Real Kafka, Redis and workers, on loopback."""

import contextlib
import http.server
import itertools
import json
import os
import re
import signal
import socket
import subprocess
import threading
import urllib.error
import urllib.parse
import urllib.request
import uuid

import boto3
import botocore.config
import confluent_kafka
import redis
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
)
from support import ENVIRONMENT, ROOT, wait_for

# The kernel gives its own ports, from 32768, to any connection while a service is still starting.
# So each test process takes turns through a range of its own below those.
PROCESS = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
PORTS = (12000 + PROCESS % 8 * 2500 + turn % 2500 for turn in itertools.count(os.getpid()))
PORTS_LOCK = threading.Lock()


def free_port():
    while True:
        with PORTS_LOCK:
            port = next(PORTS)
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def http_get(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            url, timeout=10
        ) as reply:
            return reply.status, reply.read().decode(errors="replace")
    except urllib.error.HTTPError as refusal:
        return refusal.code, ""


def preloading(name, folder):
    library = folder / f"{name}.so"
    source = ROOT / f"tests/e2e/{name}.c"
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True)
    return {"LD_PRELOAD": str(library)}


def kept_to_loopback(folder):
    """Variables for a server that has no setting for its address."""
    return preloading("loopback", folder)


def with_mishaps(folder):
    """Variables for a worker that is to meet the faults in mishaps.c."""
    asan = ENVIRONMENT["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    variables = {"MISHAPS": str(folder), "ASAN_OPTIONS": asan, "CRASHMILL_USER_KEY": "mishaps"}
    return preloading("mishaps", folder) | variables


class Certificate:
    """For 127.0.0.1, and its own authority. `both` holds the key too."""

    def __init__(self, folder, name):
        self.file, self.key, self.both = (folder / f"{name}.{end}" for end in ("crt", "key", "pem"))
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc".split()
        command += ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
        command += ["-keyout", self.key, "-out", self.file]
        subprocess.run(command, check=True, capture_output=True)
        self.both.write_text(self.key.read_text() + self.file.read_text())


class Service:
    def __init__(self, command, log, port=None, env=None):
        self.log = log
        with log.open("ab") as out:
            self.process = subprocess.Popen(
                list(map(str, command)),
                stdout=out,
                stderr=out,
                env=ENVIRONMENT | (env or {}),
                cwd=log.parent,
            )
        if port:
            wait_for(lambda: is_open(port) or self.process.poll() is not None, 120)
            assert self.process.poll() is None, log.read_text()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()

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
    """With a certificate it speaks only TLS, and asks clients for the same one."""

    def __init__(self, folder, port=None, password=None, certificate=None, settings=()):
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        command = ["redis-server", "--bind", "127.0.0.1", "--save", "", *settings]
        command += ["--requirepass", password or "", "--port", 0 if certificate else self.port]
        tls = {}
        if certificate:
            command += ["--tls-port", self.port, "--tls-ca-cert-file", certificate.file]
            command += ["--tls-cert-file", certificate.file, "--tls-key-file", certificate.key]
            tls = {"ssl": True, "ssl_ca_certs": certificate.file, "ssl_certfile": certificate.both}
        super().__init__(command, folder / "redis.log", self.port)
        self.client = redis.Redis("127.0.0.1", self.port, password=password, **tls)


class Kafka(Service):
    """`secure_brokers` takes TLS and SASL, with the user `mill` and the password `s3 cr,et`."""

    def __init__(self, folder, *settings):
        self.folder, self.port, secure, controller = folder, free_port(), free_port(), free_port()
        self.brokers, self.secure_brokers = f"127.0.0.1:{self.port}", f"127.0.0.1:{secure}"
        self.certificate = Certificate(folder, "kafka")
        listeners = f"PLAINTEXT://{self.brokers},SASL_SSL://{self.secure_brokers}"
        login = "listener.name.sasl_ssl.{}.sasl.jaas.config=org.apache.kafka.common.security.{};"
        self.settings = [
            f"controller.quorum.voters=1@127.0.0.1:{controller}",
            f"listeners={listeners},CONTROLLER://127.0.0.1:{controller}",
            f"advertised.listeners={listeners}",
            "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "ssl.keystore.type=PEM",
            f"ssl.keystore.location={self.certificate.both}",
            "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512",
            login.format("plain", 'plain.PlainLoginModule required user_mill="s3 cr,et"'),
            login.format("scram-sha-512", "scram.ScramLoginModule required"),
            # So that the dead are noticed sooner.
            "group.min.session.timeout.ms=1000",
            "broker.heartbeat.interval.ms=500",
            "broker.session.timeout.ms=4000",
            *settings,
        ]
        self.start()

    def start(self):
        command = [ROOT / "scripts/kafka", "--port", self.port, "--dir", self.folder / "kafka"]
        command += [word for each in self.settings for word in ("--set", each)]
        super().__init__(command, self.folder / "kafka.log", self.port)
        self.admin = AdminClient({"bootstrap.servers": self.brokers, "log_level": 0})
        self.admin.list_topics(timeout=60)

    def transactional_ids(self):
        """Those that the broker remembers. Its log of them ends with a deletion for the others."""
        last = {
            each.key(): each.value() for each in Topics(self).stream_topic("__transaction_state")
        }
        return [key for key, value in last.items() if value]


class Bucket(Service):
    """SeaweedFS, with a bucket called `symbols` that checks signatures."""

    def __init__(self, folder):
        ports = {
            name: free_port()
            for each in ("master", "volume", "filer", "s3")
            for name in (f"{each}.port", f"{each}.port.grpc")
        }
        user = {
            "name": "t",
            "credentials": [{"accessKey": "key", "secretKey": "secret"}],
            "actions": ["Admin"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        command = [
            "weed",
            "server",
            "-s3",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3.ip.bind=127.0.0.1",
        ]
        command += [
            "-s3.config=s3.json",
            "-s3.port.iceberg=0",
            "-master.telemetry=false",
            "-master.raftHashicorp",
            "-master.volumeSizeLimitMB=64",
        ]
        super().__init__(
            command + [f"-{name}={port}" for name, port in ports.items()],
            folder / "weed.log",
            ports["s3.port"],
        )
        url = f"http://127.0.0.1:{ports['s3.port']}"
        self.variables = {
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": "key",
            "AWS_SECRET_ACCESS_KEY": "secret",
        }
        config = botocore.config.Config(
            proxies={}, defaults_mode="legacy", retries={"max_attempts": 8}
        )
        self.client = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=url,
            aws_access_key_id="key",
            aws_secret_access_key="secret",
            config=config,
        )
        self.client.create_bucket(Bucket="symbols")
        self.put({"ready": "yes"})

    def put(self, files):
        for key, text in files.items():
            self.client.put_object(Bucket="symbols", Key=key, Body=text.encode())


class WebServer:
    """Serves a folder. A path may be given a delay or a status."""

    def __init__(self, folder):
        self.folder, self.requests, self.delays, self.statuses = folder, [], {}, {}
        self.ended, self.usual_delay = threading.Event(), 0
        outer = self

        class Handler(http.server.SimpleHTTPRequestHandler):
            def do_GET(self):
                self.directory, path = str(folder), urllib.parse.urlsplit(self.path).path
                outer.requests.append(path)
                outer.ended.wait(outer.delays.get(path, outer.usual_delay))
                with contextlib.suppress(ConnectionError):
                    self.send_error(
                        outer.statuses[path]
                    ) if path in outer.statuses else super().do_GET()

            def log_message(self, *_):
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.socket.listen(128)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def put(self, path, content):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_bytes(content.encode() if isinstance(content, str) else content)

    def kill(self):
        self.ended.set()
        self.server.shutdown()
        self.server.server_close()


# A killed worker's partitions and transaction are soon released.
IMPATIENT = [
    "-Xsession.timeout.ms=2000",
    "-Xheartbeat.interval.ms=200",
    "-Xtransaction.timeout.ms=3000",
]


class Worker(Service):
    def __init__(self, crashmill, topics, *words, env=None):
        self.port = free_port()
        command = [crashmill.program, "worker", *topics.flags, "--group", topics.prefix]
        command += ["--store", crashmill.store, "--metrics", f"127.0.0.1:{self.port}", *words]
        super().__init__(command, crashmill.folder / f"worker-{self.port}.log", self.port, env)

    def get(self, path):
        return http_get(f"http://127.0.0.1:{self.port}{path}")

    def metric(self, name, **labels):
        series = re.findall(rf"^crashmill_{name}(\{{.*\}})? (\d+)$", self.get("/metrics")[1], re.M)
        values = [
            int(n) for has, n in series if all(f'{k}="{v}"' in has for k, v in labels.items())
        ]
        assert values, f"no series {name} {labels}"
        return sum(values)

    def await_ready(self):
        wait_for(lambda: self.get("/readyz")[0] == 200)
        return self

    def await_events(self, count):
        self.await_ready()
        wait_for(lambda: self.metric("events_total") >= count)
        return self


class Topics:
    """One test's topics, written and read by a client that is not ours."""

    def __init__(self, kafka, prefix=None):
        self.kafka = kafka
        self.prefix = prefix or f"t{uuid.uuid4().hex[:8]}"
        self.flags = ["--brokers", kafka.brokers, "--topic-prefix", self.prefix]

    def create(self, ending, partitions=4, config=None):
        name = f"{self.prefix}.{ending}"
        self.kafka.admin.create_topics([NewTopic(name, partitions, config=config or {})])[
            name
        ].result()

    def exists(self, ending):
        return f"{self.prefix}.{ending}" in self.kafka.admin.list_topics(timeout=30).topics

    def replace(self, ending, partitions):
        """Deletes a topic, and makes it anew."""
        for each in self.kafka.admin.delete_topics([f"{self.prefix}.{ending}"]).values():
            each.result()
        self.create(ending, partitions)

    def set_config(self, ending, name, value):
        topic = ConfigResource("topic", f"{self.prefix}.{ending}")
        topic.add_incremental_config(
            ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        )
        admin = self.kafka.admin
        admin.incremental_alter_configs([topic])[topic].result()
        wait_for(lambda: admin.describe_configs([topic])[topic].result()[name].value == str(value))

    def committed(self):
        """The workers' offsets, with their metadata."""
        group = confluent_kafka.ConsumerGroupTopicPartitions(self.prefix)
        return (
            self.kafka.admin.list_consumer_group_offsets([group])[self.prefix]
            .result()
            .topic_partitions
        )

    def commit(self, offsets):
        settings = {"bootstrap.servers": self.kafka.brokers, "group.id": self.prefix}
        with contextlib.closing(confluent_kafka.Consumer(settings)) as member:
            member.commit(offsets=offsets, asynchronous=False)

    def producer(self):
        settings = {"bootstrap.servers": self.kafka.brokers, "log_level": 0}
        settings |= {"message.max.bytes": 20_000_000, "compression.type": "gzip"}
        return confluent_kafka.Producer(settings)

    def produce(self, values, keys=None, ending="raw"):
        producer = self.producer()
        faults = []
        for number, value in enumerate(values):
            key = keys[number] if keys else str(number)
            producer.produce(
                f"{self.prefix}.{ending}", value, key, on_delivery=lambda e, _: faults.append(e)
            )
        assert producer.flush(60) == 0 and not any(faults), faults

    def delete_before(self, partition, offset):
        """Moves the start of the log, as retention does."""
        place = confluent_kafka.TopicPartition(f"{self.prefix}.raw", partition, offset)
        for each in self.kafka.admin.delete_records([place]).values():
            each.result()

    def read(self, ending):
        """Everything that the topic holds now."""
        return list(self.stream(ending))

    def stream(self, ending):
        return self.stream_topic(f"{self.prefix}.{ending}")

    def stream_topic(self, name):
        settings = {"bootstrap.servers": self.kafka.brokers, "group.id": "reader", "log_level": 0}
        consumer = confluent_kafka.Consumer(
            settings
            | {"enable.partition.eof": True, "fetch.wait.max.ms": 5, "fetch.queue.backoff.ms": 5}
        )
        unfinished = set(consumer.list_topics(name, 30).topics[name].partitions)
        consumer.assign(
            [
                confluent_kafka.TopicPartition(name, n, confluent_kafka.OFFSET_BEGINNING)
                for n in unfinished
            ]
        )
        while unfinished:
            for message in consumer.consume(1000, 0) or [consumer.poll(60)]:
                if message.error():
                    assert message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF
                    unfinished.discard(message.partition())
                else:
                    yield message
        consumer.close()

    def results(self):
        return sorted(
            each.value() for ending in ("grouped", "unsymbolicated") for each in self.read(ending)
        )
