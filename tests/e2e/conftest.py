import resource
from pathlib import Path

import pytest
from counting import Groups
from services import Kafka, Redis, Topics, Worker
from support import ROOT, Crashmill

resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


def pytest_addoption(parser):
    parser.addoption("--build", default=ROOT / "build", help="the folder that holds the programs")


@pytest.fixture(scope="session")
def build(request):
    return Path(request.config.getoption("--build")).resolve()


@pytest.fixture
def crashmill(build, tmp_path):
    return Crashmill(build, tmp_path)


@pytest.fixture
def started():
    """Takes services, and ends them after the test."""
    services = []

    def take(service):
        services.append(service)
        return service

    yield take
    for service in services:
        service.kill()


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    node = Kafka(tmp_path_factory.mktemp("kafka"))
    yield node
    node.kill()


@pytest.fixture
def topics(kafka):
    return Topics(kafka)


@pytest.fixture
def redis(tmp_path, started):
    return started(Redis(tmp_path))


@pytest.fixture
def start_worker(crashmill, topics, started):
    return lambda *words, **options: started(Worker(crashmill, topics, *words, **options))


@pytest.fixture
def groups(crashmill):
    return Groups(crashmill)
