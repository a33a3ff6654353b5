"""Nothing that `serve` answered with 200 is lost."""

import contextlib
import http.client
import os
import signal
import threading

import pytest
from services import Kafka, Service, Topics
from serving import APP_SYMBOLS, FORM, NoKafka, Server, crash, form, grouped, wrappers
from support import wait_for


class Uploaders:
    """Clients that never retry."""

    def __init__(self, server):
        self.accepted, self.refused, self.has_ended = [], [], threading.Event()
        self.threads = [threading.Thread(target=self.upload, args=(server,)) for _ in range(3)]
        for thread in self.threads:
            thread.start()

    def upload(self, server):
        while not self.has_ended.wait(0.05):
            with contextlib.suppress(ConnectionError, http.client.HTTPException):
                reply = server.post(
                    "/v1/crashes", form({}, {"upload_file_minidump": crash()}), FORM
                )
                (self.accepted if reply.status == 200 else self.refused).append(reply)

    def await_more(self):
        wanted = len(self.accepted) + 15
        wait_for(lambda: len(self.accepted) >= wanted)

    def kill(self):
        self.has_ended.set()
        for thread in self.threads:
            thread.join()


def test_kafka_and_serve_are_killed_during_uploads(crashmill, started, tmp_path):
    quick_return = ["broker.session.timeout.ms=3000", "broker.heartbeat.interval.ms=300"]
    kafka = started(Kafka(tmp_path, *quick_return))
    topics = Topics(kafka)
    topics.create("raw")
    server = started(Server(crashmill, *topics.flags)).await_drained()
    clients = started(Uploaders(server))

    def kill_and_restart():
        server.process.kill()
        server.process.wait()
        return started(Server(crashmill, *topics.flags, port=server.port))

    clients.await_more()
    assert server.metric("intake_reports_total", outcome="sent")
    server = kill_and_restart()
    clients.await_more()

    with kafka.frozen():  # It takes requests, and acknowledges none.
        clients.await_more()
        assert server.metric("spool_reports") and server.get("/readyz")[0] == 200
    wait_for(lambda: server.metric("spool_drained_total"))

    kafka.process.send_signal(signal.SIGSTOP)  # What it is sent now dies with it.
    wait_for(lambda: not server.metric("intake_connected"))
    kafka.kill()
    clients.await_more()
    server = kill_and_restart()
    clients.await_more()
    clients.kill()

    assert server.metric("spool_reports") >= 25
    started(Service(kafka.process.args, kafka.log))
    server.await_drained()
    assert not clients.refused
    assert not {reply.id for reply in clients.accepted} - set(wrappers(topics))
    assert not list(tmp_path.rglob("*.report"))


def test_a_full_spool_answers_503_and_is_drained_by_the_next_start(
    crashmill, started, topics, start_worker
):
    crashmill.add_text(APP_SYMBOLS)
    flags = [*topics.flags, "--spool", "waiting", "--spool-size", "3"]
    large = crash(padding=os.urandom(600_000).hex())
    with NoKafka() as no_kafka:
        server = started(Server(crashmill, *flags, *no_kafka.flags))
        ids = [server.post("/v1/crashes?project=p", body).id for body in (large, large, crash())]
        assert server.get("/readyz")[0] == 200
        reply = server.post("/v1/crashes", large)
        assert (reply.status, reply.headers["Retry-After"]) == (503, "10")
        assert "--spool-size" in reply.message
        with pytest.raises(http.client.RemoteDisconnected):
            server.post("/api/1/store/", large)
        assert (server.get("/readyz")[0], server.get("/healthz")[0]) == (503, 200)
        server.process.kill()
        server.process.wait()
    started(Server(crashmill, *flags)).await_drained()
    results = grouped(topics, start_worker, 3)
    assert [results[id]["project"] for id in ids] == ["p"] * 3


def test_a_report_waits_for_the_store_and_holds_up_no_other(crashmill, started, topics):
    crashmill.store.mkdir()
    (crashmill.store / "reports").write_text("in the folder's way")
    topics.create("raw", config={"max.message.bytes": "20000"})
    server = started(Server(crashmill, *topics.flags)).await_drained()
    large = server.post("/v1/crashes", crash(padding=os.urandom(20_000).hex())).id
    small = server.post("/v1/crashes", crash()).id
    wait_for(lambda: small in wrappers(topics))
    assert large not in wrappers(topics)
    (crashmill.store / "reports").unlink()
    server.await_drained()
    assert "ref" in wrappers(topics)[large]
