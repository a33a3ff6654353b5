"""The rights that the manual lists are enough, on a broker that soon forgets transactional ids."""

import json
import random
import re
import uuid

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)
from services import Kafka, Service, Topics, Worker
from serving import Server, crash
from support import ROOT, breakpad, event, json_lines, wait_for
from test_sessions import session

APP, LATE = "a1" * 20, "b2" * 20
RESOURCES = {
    "Topics": ResourceType.TOPIC,
    "Groups": ResourceType.GROUP,
    "Transactional ids": ResourceType.TRANSACTIONAL_ID,
}


def rule(kind, prefix, right, permission=AclPermissionType.ALLOW):
    pattern, operation = ResourcePatternType.PREFIXED, AclOperation[right.upper()]
    return AclBinding(RESOURCES[kind], prefix, pattern, "User:mill", "*", operation, permission)


def grant_what_the_manual_lists(kafka):
    manual = (ROOT / "docs/worker.md").read_text()
    rows = re.findall(rf"^\| ({'|'.join(RESOURCES)}) \| `(\S+)` \| ([\w, ]+) \|$", manual, re.M)
    assert len(rows) == 3
    bindings = [
        rule(kind, prefix, right) for kind, prefix, rights in rows for right in rights.split(", ")
    ]
    for each in kafka.admin.create_acls(bindings).values():
        each.result()


def test_every_command_works_with_them(crashmill, groups, started, tmp_path):
    kafka = started(
        Kafka(
            tmp_path,
            "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users=User:ANONYMOUS",
            "transactional.id.expiration.ms=1000",
            "transaction.remove.expired.transaction.cleanup.interval.ms=200",
        )
    )
    grant_what_the_manual_lists(kafka)
    topics = Topics(kafka, "crashes")
    for ending in ("raw", "grouped", "unsymbolicated", "rejected", "pending", "profiles"):
        topics.create(ending, 1, {"max.message.bytes": "20000"})  # Which it may not read.
    crashmill.variables = {
        "CRASHMILL_BROKERS": kafka.secure_brokers,
        "CRASHMILL_STORE": str(crashmill.store),
        "CRASHMILL_X": "security.protocol=sasl_ssl\nsasl.mechanism=PLAIN\nsasl.username=mill\n"
        f"sasl.password=s3 cr,et\nssl.ca.location={kafka.certificate.file}",
    }
    crashmill.add_text(breakpad(APP, ["main"]))
    crashes = [
        event(["late!0x1010"], {"late": LATE}, id=f"r{n}", release=random.randbytes(100).hex())
        for n in range(400)
    ]
    crashes[7]["unused"] = random.randbytes(30_000).hex()
    crashmill.run("send", "-", stdin=json_lines(crashes))

    words = ("--brokers", kafka.secure_brokers, "--group", "crashmill", "--exactly-once")
    worker = started(Worker(crashmill, topics, *words, env=crashmill.variables))
    command = [crashmill.program, "reprocess", "--watch"]
    watcher = started(Service(command, tmp_path / "watch.log", env=crashmill.variables))
    worker.await_events(400)
    assert [each["crashes"] for each in crashmill.json("symbols", "missing")] == [400]
    wait_for(lambda: watcher.process.poll() is not None or not kafka.transactional_ids())
    crashmill.add_text(breakpad(LATE, ["main"]))
    wait_for(lambda: watcher.process.poll() is not None or len(topics.read("grouped")) >= 400)
    watcher.stop()
    worker.stop()
    assert len(topics.read("grouped")) == 400 and not topics.read("rejected")
    assert len({json.loads(each.value())["id"] for each in topics.read("grouped")}) == 400
    done = groups.run("ingest", "--exit-when-idle", 0)
    assert [each["count"] for each in groups.top()] == [400] and "Kafka" not in done.stderr

    topics.create("sessions", 1)
    denial = rule("Topics", "crashes.sessions", "Write", AclPermissionType.DENY)
    kafka.admin.create_acls([denial])[denial].result()
    server = started(Server(crashmill, env=crashmill.variables))
    for _ in range(3):
        server.post("/api/7/envelope/", session(uuid.uuid4(), "exited"))
        server.post("/v1/crashes", crash())
    assert len(topics.read("raw")) == 403, "crashes do not wait behind sessions"
    assert "we lack the right to write to crashes.sessions" in server.log.read_text()
