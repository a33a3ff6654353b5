"""The queue's contract suite, on real Kafka."""

import subprocess

import pytest
from support import ENVIRONMENT


@pytest.mark.parametrize("implementation", ["kafka", "kafka-exactly-once"])
def test_the_contract_holds(build, kafka, topics, implementation):
    if not (build / "queue-contract").exists():
        pytest.skip("this build has no tests")
    command = [build / "queue-contract", implementation, kafka.brokers, topics.prefix]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and "PASSED" in done.stderr, done.stdout + done.stderr
