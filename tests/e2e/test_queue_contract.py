"""The queue's contract suite, on real Kafka and on the local queue."""

import subprocess

import pytest
from support import ENVIRONMENT


def check_contract(build, *words):
    if not (build / "queue-contract").exists():
        pytest.skip("this build has no tests")
    command = [build / "queue-contract", *words]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and "PASSED" in done.stderr, done.stdout + done.stderr


@pytest.mark.parametrize("implementation", ["kafka", "kafka-exactly-once"])
def test_the_contract_holds_on_kafka(build, kafka, topics, implementation):
    check_contract(build, implementation, kafka.brokers, topics.prefix)


def test_the_contract_holds_on_the_local_queue(build, tmp_path):
    check_contract(build, "local", tmp_path, "queue")
