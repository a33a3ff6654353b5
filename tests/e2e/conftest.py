import fcntl
import resource
import shutil
from pathlib import Path

import pytest
from browser import Browser
from counting import Groups
from services import Kafka, Redis, Topics, Worker
from support import ENVIRONMENT, ROOT, Crashmill

resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
# A test's broker is too short-lived to gain from Java's optimising compiler. These halve its CPU time.
ENVIRONMENT["JDK_JAVA_OPTIONS"] = (
    "-XX:TieredStopAtLevel=1 -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)


def pytest_addoption(parser):
    parser.addoption("--build", default=ROOT / "build", help="the folder that holds the programs")
    parser.addoption("--shared-folder", help="where several processes share what `made_once` makes")


def pytest_collection_modifyitems(items):
    """The files whose tests wait longest start first, so that none of them is left to run alone."""
    items.sort(key=lambda item: item.path.name not in ("test_faults.py", "test_sources.py"))


@pytest.fixture(scope="session")
def build(request):
    return Path(request.config.getoption("--build")).resolve()


@pytest.fixture(scope="session")
def made_once(request, tmp_path_factory):
    """`made_once(name, make)` gives a folder that `make(folder)` has filled. Tests only read it."""
    root = Path(request.config.getoption("--shared-folder") or tmp_path_factory.mktemp("shared"))
    root.mkdir(parents=True, exist_ok=True)

    def get(name, make):
        folder, done = root.resolve() / name, root / f"{name}.done"
        with (root / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                make(folder)
                done.touch()
        return folder

    return get


@pytest.fixture
def crashmill(build, tmp_path):
    return Crashmill(build, tmp_path)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    one = Browser(tmp_path_factory.mktemp("browser"))
    yield one
    one.kill()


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
