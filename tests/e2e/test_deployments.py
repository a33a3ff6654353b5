"""Kafka with TLS and SASL; Redis with TLS, users and Cluster."""

import itertools
import json
import subprocess

import pytest
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion
from services import Certificate, Redis, free_port
from support import breakpad, event, wait_for

APP, PASSWORD = "a1" * 20, "s3 cr,et"


@pytest.fixture(autouse=True)
def symbols(crashmill):
    crashmill.add_text(breakpad(APP, ["main"] + [f"f{n}" for n in range(200)]))


def crashes(seed, count=60):
    events = (
        event([f"app!{0x1100 + seed * count + n:#x}", "app!0x1010"], {"app": APP}, id=f"r{n}")
        for n in range(count)
    )
    return [json.dumps(each).encode() for each in events]


def librdkafka_version():
    script = "import ctypes; print(ctypes.CDLL('librdkafka.so.1').rd_kafka_version())"
    return int(subprocess.run(["python3", "-c", script], capture_output=True, check=True).stdout)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_kafka_over_tls_and_sasl(crashmill, kafka, topics, start_worker, tmp_path, mechanism):
    if mechanism != "PLAIN":
        if librdkafka_version() < 0x02060100:
            pytest.skip("Kafka 4 refuses the SCRAM of librdkafka before 2.6.1")
        how = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        user = UserScramCredentialUpsertion("mill", how, PASSWORD.encode())
        kafka.admin.alter_user_scram_credentials([user])["mill"].result()

    def login(password=PASSWORD, authority=kafka.certificate.file):
        lines = ["security.protocol=sasl_ssl", f"ssl.ca.location={authority}"]
        lines += [f"sasl.mechanism={mechanism}", "sasl.username=mill", f"sasl.password={password}"]
        return {"CRASHMILL_X": "\n".join(lines)}

    secure = ("--brokers", kafka.secure_brokers)
    for variables, cause in [
        (login("not the s3cret"), "SASL authentication error"),
        (login(authority=Certificate(tmp_path, "other").file), "certificate verify failed"),
    ]:
        worker = start_worker(*secure, env=variables)
        wait_for(lambda: cause in worker.log.read_text())  # noqa: B023
        assert worker.get("/readyz")[0] == 503 and "s3cret" not in worker.log.read_text()
        worker.kill()

    crashmill.run("send", *topics.flags, *secure, "-", stdin=b"\n".join(crashes(0)), env=login())
    worker = start_worker(*secure, "--exactly-once", env=login()).await_events(60)
    worker.stop()
    sent = b"\n".join(each.value() for each in topics.read("raw"))
    assert topics.results() == sorted(crashmill.result_bytes(sent))
    assert PASSWORD not in worker.log.read_text()


@pytest.fixture
def shares(crashmill, topics, start_worker):
    """Checks that a second worker finds in Redis all that a first has resolved."""

    def check(*words, env=None):
        for _ in range(2):
            topics.produce(crashes(0))
            worker = start_worker(*words, env=env).await_events(60)
            lookups = worker.metric("mapping_lookups_total")
            worker.stop()
        assert lookups == 0, worker.log.read_text()
        assert topics.results() == sorted(crashmill.result_bytes(b"\n".join(crashes(0) * 2)))

    return check


def add_user(redis, *more_rights):
    rights = ("~cm1:*", "+ping", "+mget", "+set", *more_rights)
    redis.client.execute_command("ACL", "SETUSER", "mill", "on", f">{PASSWORD}", *rights)


def test_redis_with_tls_and_a_user(topics, start_worker, started, tmp_path, shares):
    own, other = Certificate(tmp_path, "redis"), Certificate(tmp_path, "other")
    redis = started(Redis(tmp_path, password="for the default user", certificate=own))
    add_user(redis)
    variables = {"CRASHMILL_REDIS_PASSWORD": PASSWORD}
    good = ("--redis", f"rediss://mill:@{redis.address}", "--redis-ca", own.file)
    good += ("--redis-cert", own.file, "--redis-key", own.key)
    shares(*good, env=variables)

    for words, cause in [
        (("--redis-ca", other.file), "self-signed certificate"),
        (("--redis", f"rediss://mill:@localhost:{redis.port}"), "not for localhost"),
        (("--redis-password", "wrong"), "refused the password"),
    ]:
        topics.produce(crashes(0))
        worker = start_worker(*good, *words, env=variables).await_events(60)
        assert worker.metric("cache_lookups_total", tier="redis", result="hit") == 0
        worker.stop()
        assert cause in worker.log.read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (
            ("--redis", "rediss://127.0.0.1:1", "--redis-ca", "absent.pem"),
            "absent.pem: No such file",
        ),
        (("--redis", "127.0.0.1:1", "--redis-ca", "ca.pem"), "need a rediss://"),
        (("--redis", "rediss://127.0.0.1:1", "--redis-key", "key.pem"), "needs --redis-cert"),
    ],
)
def test_wrong_tls_settings(crashmill, words, cause):
    done = crashmill.run("worker", "--brokers", "127.0.0.1:1", "--store", ".", *words, status=2)
    assert cause in done.stderr


def start_cluster(folder, started, certificate):
    """Three masters, and a replica of the first."""
    nodes, buses = [], [free_port() for _ in range(4)]
    for bus in buses:
        settings = ["--cluster-enabled", "yes", "--cluster-port", bus, "--tls-cluster", "yes"]
        settings += ["--cluster-config-file", f"{bus}.conf", "--cluster-node-timeout", 2000]
        settings += ["--cluster-require-full-coverage", "no", "--tls-replication", "yes"]
        settings += ["--masterauth", PASSWORD, "--repl-diskless-sync-delay", 0]
        nodes.append(started(Redis(folder, None, PASSWORD, certificate, settings)))

    def ask(node, *words):
        return node.client.execute_command("CLUSTER", *words)

    for node, slots in zip(nodes, [(0, 5000), (5001, 11000), (11001, 16383)], strict=False):
        ask(node, "ADDSLOTSRANGE", *slots)
    for (node, _), (other, bus) in itertools.combinations(zip(nodes, buses, strict=True), 2):
        ask(node, "MEET", "127.0.0.1", other.port, bus)
    wait_for(lambda: all(b"slots_ok:16384" in ask(node, "INFO") for node in nodes))
    ask(nodes[3], "REPLICATE", ask(nodes[0], "MYID"))
    wait_for(
        lambda: all(
            b"slave" in ask(node, "NODES") and b"state:ok" in ask(node, "INFO") for node in nodes
        )
    )
    return nodes


def test_redis_cluster(crashmill, topics, start_worker, started, tmp_path, shares):
    own = Certificate(tmp_path, "redis")
    first, second, third, replica = start_cluster(tmp_path, started, own)
    for node in (first, second, third, replica):
        add_user(node, "+get", "+cluster|slots")
    words = ("--redis", f"rediss://mill:@{replica.address}", "--redis-password", PASSWORD)
    words += ("--redis-ca", own.file, "--redis-cert", own.both)
    shares(*words)
    assert all(node.client.dbsize() for node in (first, second, third))

    worker = start_worker(*words, "--threads", 1)
    sent = crashes(0) * 2

    def misses_after_more(node):
        values = crashes(len(sent) // 60)
        sent.extend(values)
        topics.produce(values)
        worker.await_events(len(sent) - 120)
        return node.client.info("stats")["keyspace_misses"]

    def await_questions(node):
        before = misses_after_more(node)
        wait_for(lambda: misses_after_more(node) > before)

    await_questions(first)
    replica.client.execute_command("CLUSTER", "FAILOVER", "TAKEOVER")  # Its slots move.
    await_questions(replica)
    wait_for(lambda: first.client.info("replication")["role"] == "slave")
    replica.kill()  # The only node that the worker was told of.
    await_questions(second)
    first.client.execute_command("CLUSTER", "FAILOVER", "TAKEOVER")
    await_questions(first)
    worker.stop()
    assert topics.results() == sorted(crashmill.result_bytes(b"\n".join(sent)))
