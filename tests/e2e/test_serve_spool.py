"""Where `serve` keeps reports while Kafka is down, and what it does when it cannot."""

import pytest
from services import preloading
from serving import NoKafka, Server, crash, wrappers
from support import ENVIRONMENT, wait_for

# As release 0.1.0 wrote it.
OLD_NAME = "1798520400000000-0f8e3c1b5a7d49e2b6c4a19d3e5f7081.report"
OLD_REPORT = (
    b'{"schema":"crashmill.report/1","id":"old","project":"p",'
    b'"received_at":"2026-12-29T05:00:00Z"}\n' + crash()
)


@pytest.fixture
def no_kafka(started):
    return started(NoKafka())


@pytest.fixture
def serve(crashmill, started):
    return lambda *words, **options: started(Server(crashmill, *words, **options))


def leave_old_report(folder):
    folder.mkdir(parents=True)
    (folder / ".lock").touch()
    (folder / OLD_NAME).write_bytes(OLD_REPORT)


def test_a_failed_sync_is_never_answered_200(serve, no_kafka, tmp_path):
    control, spool = tmp_path / "failing", tmp_path / "above/spool"
    asan = ENVIRONMENT["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    env = preloading("failing_sync", tmp_path) | {"FAILING_SYNC": control, "ASAN_OPTIONS": asan}
    server = serve(*no_kafka.flags, "--spool", spool, env=env)
    for number, failing in enumerate(["*.raw", "*.raw/*", "*/spool", "*/above"]):
        control.write_text(failing)
        spool.parent.rename(tmp_path / str(number))
        replies = [server.post("/v1/crashes", crash()) for _ in range(2)]
        assert [each.status for each in replies] == [503, 503], failing
        assert "Input/output" in replies[0].message and str(tmp_path) not in replies[0].message
        assert server.get("/readyz")[0] == 503
    control.unlink()
    wait_for(lambda: server.get("/readyz")[0] == 200)
    assert server.post("/v1/crashes", crash()).id


def test_readiness_follows_the_spool_with_no_report_to_show_it(serve, no_kafka, tmp_path):
    assert serve(*no_kafka.flags, "--spool-size", "0").get("/readyz")[0] == 503
    (tmp_path / "disk").mkdir()
    (tmp_path / "spool").symlink_to("disk")
    server = serve(*no_kafka.flags, "--spool", "spool")
    assert server.get("/readyz")[0] == 200
    (tmp_path / "disk").rename(tmp_path / "away")
    wait_for(lambda: server.get("/readyz")[0] == 503, 20)
    (tmp_path / "away").rename(tmp_path / "disk")
    wait_for(lambda: server.get("/readyz")[0] == 200)


def test_the_spool_is_found_under_another_order_of_the_brokers(serve, no_kafka, started):
    other = started(NoKafka())
    assert serve(*no_kafka.flags).post("/v1/crashes", crash()).id
    assert serve("--brokers", f"{other.address},{no_kafka.address}").metric("spool_reports") == 1


@pytest.mark.parametrize("words", [[], ["--spool", "chosen"]])
def test_a_spool_in_the_store_is_drained_and_removed(serve, crashmill, topics, words):
    leave_old_report(crashmill.store / f"spool/{topics.prefix}.raw")
    serve(*topics.flags, *words).await_drained()
    assert wrappers(topics)["old"]["project"] == "p"
    wait_for(lambda: not (crashmill.store / "spool").exists(), 20)


def test_a_remote_stores_old_spool_is_drained_by_no_folder_store(serve, topics, no_kafka, tmp_path):
    leave_old_report(tmp_path / f"state/crashmill/spool/{topics.prefix}.raw")
    assert serve(*topics.flags, *no_kafka.flags).metric("spool_reports") == 0
    bucket = {"AWS_ENDPOINT_URL": f"http://{no_kafka.address}", "XDG_CACHE_HOME": tmp_path}
    bucket |= {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret"}
    serve(*topics.flags, "--store", "s3://symbols", env=bucket).await_drained()
    assert list(wrappers(topics)) == ["old"]
