"""Redis with a replica that takes over, and only the rights that the manual lists."""

import itertools
import json
import re

from proxies import MovingName
from services import Redis
from support import ROOT, breakpad, event, wait_for

APP = "a1" * 20


def test_a_worker_finds_the_new_primary(crashmill, topics, start_worker, started, tmp_path):
    rights = re.search(r"A user's rights \| `(.*?)`", (ROOT / "docs/worker.md").read_text())[1]
    settings = ("--user", "mill", "on", ">secret", *rights.split(), "--repl-diskless-sync-delay", 0)
    old, new = (started(Redis(tmp_path, settings=settings)) for _ in range(2))
    new.client.replicaof("127.0.0.1", old.port)
    name = started(MovingName(old.port))
    crashmill.add_text(breakpad(APP, [f"f{n}" for n in range(100)]))
    worker = start_worker("--redis", f"redis://mill:secret@{name.address}/3", "--threads", 1)
    offsets = itertools.count(0x1001)

    def keys_after_a_new_crash():
        crash = event([f"app!{next(offsets):#x}"], {"app": APP})
        topics.produce([json.dumps(crash).encode()])
        return new.client.info("keyspace").get("db3", {}).get("keys", 0)

    worker.await_ready()
    wait_for(keys_after_a_new_crash, 20)
    old.client.execute_command("FAILOVER", "TO", "127.0.0.1", new.port)
    wait_for(lambda: old.client.info()["master_failover_state"] == "no-failover")
    assert old.client.info()["role"] == "slave"
    before = keys_after_a_new_crash()
    name.port = new.port
    wait_for(lambda: keys_after_a_new_crash() > before, 20)
    assert "NOPERM" not in worker.log.read_text()
