"""`serve --grpc`, with grpcio and curl as its clients."""

import itertools
import json
import random
import socket
import subprocess
import threading
from pathlib import Path

import grpc
import oracle
from profiles import (
    METHOD,
    REAL_KERNEL,
    build_kernel,
    build_program,
    compare_with_llvm,
    kernel_stacks,
    labelled,
    session,
    user_stacks,
)
from services import Service, WebServer, free_port

SMALL = labelled({("main",): 1}).SerializeToString()
Status = grpc.StatusCode


class Intake(Service):
    """With no brokers given, Kafka is down, so what is accepted lies in the spool."""

    def __init__(self, crashmill, *words):
        self.port, self.spool = free_port(), crashmill.folder / "spool"
        words = words if "--brokers" in words else ("--brokers", f"127.0.0.1:{free_port()}", *words)
        command = [crashmill.program, "serve", "--listen", "127.0.0.1:0", "--spool", self.spool]
        command += ["--grpc", f"127.0.0.1:{self.port}", "--store", crashmill.store, *words]
        super().__init__(command, crashmill.folder / f"serve-{self.port}.log", self.port)
        self.channel = self.connect()

    def connect(self):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        return grpc.insecure_channel(f"127.0.0.1:{self.port}", options)

    def begin(self, messages, method=METHOD, **options):
        return self.channel.stream_unary(method).future(iter(messages), timeout=60, **options)

    def call(self, message, method=METHOD, **options):
        return self.channel.unary_unary(method).future(message, timeout=60, **options)

    def spooled(self):
        return [path for path in self.spool.rglob("[!.]*") if path.is_file()]

    def kill(self):
        self.channel.close()
        super().kill()


def test_a_real_session_reaches_the_profiles_topic(
    crashmill, tmp_path, topics, started, start_worker
):
    kernel, program = Path(REAL_KERNEL or build_kernel(tmp_path)), build_program(tmp_path)
    crashmill.add(kernel, oracle.real_debug_files()["libc"])
    # The program's symbols come from a server, which knows its id without the padding.
    web = started(WebServer(tmp_path / "web"))
    web.put(f"buildid/{oracle.build_id(program)}/debuginfo", program.read_bytes())
    web.delays[f"/buildid/{oracle.build_id(program)}/debuginfo"] = 0.5
    users = user_stacks(program)
    traces = [(stack, users[n % len(users)]) for n, stack in enumerate(kernel_stacks(kernel, 60))]
    slides = [n << 21 for n in random.sample(range(1, 480), 3)]
    sessions = [
        session(traces, slide, f"s{n}").SerializeToString() for n, slide in enumerate(slides)
    ]

    worker = start_worker("--source", f"debuginfod={web.url}").await_ready()
    intake = started(Intake(crashmill, *topics.flags))
    assert intake.call(sessions[0]).result() == b""
    assert intake.call(sessions[1], compression=grpc.Compression.Gzip).result() == b""
    crashmill.run("send", *topics.flags, "--project", "p", "-", stdin=sessions[2])
    worker.await_events(3)
    intake.stop()

    messages = sorted(topics.read("profiles"), key=lambda each: each.key())
    assert [each.key() for each in messages] == [b"s0", b"s1", b"s2"]
    assert worker.metric("events_total", outcome="profile") == 3
    assert not topics.results() and not topics.read("pending") and not topics.read("rejected")
    results = [json.loads(each.value()) for each in messages]
    comparisons = compare_with_llvm(results[0], traces)
    assert set(comparisons) == {kernel.name, "app", "libc.so.6"}
    assert all(each.agreement == 1 for each in comparisons.values()), list(
        map(str, comparisons.values())
    )
    assert {frame["status"] for frame in results[0]["frames"]} == {"resolved"}
    for result in results:
        assert result.pop("id") and result.pop("received_at")
    assert results[0] == results[1] and results[2] == results[0] | {"project": "p"}, slides

    originals = sorted(topics.read("raw"), key=lambda each: each.key().split(b"/")[-1])
    assert crashmill.result_bytes(originals[0].value()) == [messages[0].value()]


def test_what_was_answered_ok_outlasts_an_outage_and_a_kill(
    crashmill, topics, started, start_worker
):
    intake = started(Intake(crashmill, "--topic-prefix", topics.prefix))
    ids = [f"s{n}" for n in range(100)]
    calls = [intake.call(labelled({("f",): 1}, id).SerializeToString()) for id in [*ids, "", ""]]
    assert {call.code() for call in calls} == {Status.OK}
    intake.kill()
    started(Intake(crashmill, *topics.flags))
    start_worker().await_events(102)
    keys = {each.key().decode() for each in topics.read("profiles")}
    assert len(keys) == 102 and keys > set(ids)


def test_each_fault_gets_its_status_and_the_connection_goes_on(crashmill, started):
    intake = started(Intake(crashmill, "--spool-size", 1))
    huge = bytes((64 << 20) + 1)
    too_many = SMALL + b"\x22\x00" * 250_000
    faults = [
        (
            intake.call(SMALL, "/bistouri.v1.CaptureService/Other"),
            Status.UNIMPLEMENTED,
            "only method",
        ),
        (intake.call(SMALL[:-1]), Status.INVALID_ARGUMENT, "cut short"),
        (intake.call(b""), Status.INVALID_ARGUMENT, "no id"),
        (intake.call(b'{"threads":[]}'), Status.INVALID_ARGUMENT, "not protobuf"),
        (intake.call(huge), Status.RESOURCE_EXHAUSTED, "64 MiB"),
        (
            intake.call(huge, compression=grpc.Compression.Gzip),
            Status.RESOURCE_EXHAUSTED,
            "decompressed",
        ),
        (intake.call(too_many), Status.RESOURCE_EXHAUSTED, "250000 traces"),
        (intake.begin([]), Status.UNIMPLEMENTED, "got none"),
        (intake.begin([SMALL, SMALL]), Status.UNIMPLEMENTED, "several"),
        (intake.call(SMALL, compression=grpc.Compression.Deflate), Status.OK, ""),
    ]
    for call, status, cause in faults:
        assert call.code() == status and cause in call.details(), (call.code(), call.details())
    larger_than_the_spool = labelled({("f" * (2 << 20),): 1}).SerializeToString()
    assert intake.call(larger_than_the_spool).code() == Status.UNAVAILABLE
    assert len(intake.spooled()) == 1
    intake.stop()


def test_a_client_key_is_asked_for(crashmill, started):
    intake = started(Intake(crashmill, "--client-key", "k-secret"))
    for header, status in [
        (("other", "k-secret"), Status.UNAUTHENTICATED),
        (("authorization", "Bearer wrong"), Status.UNAUTHENTICATED),
        (("authorization", "Bearer k-secret"), Status.OK),
    ]:
        assert intake.call(SMALL, metadata=[header]).code() == status
    endless = intake.begin(itertools.repeat(SMALL))
    assert endless.code() == Status.UNAUTHENTICATED
    assert len(intake.spooled()) == 1 and "k-secret" not in intake.log.read_text()


def test_slow_clients_time_out_while_others_go_on(crashmill, started):
    intake = started(Intake(crashmill, "--grpc-timeout", 2))
    ended = threading.Event()

    def never_ends():
        yield SMALL
        ended.wait()

    with socket.create_connection(("127.0.0.1", intake.port), timeout=30) as silent:
        slow = intake.begin(never_ends())
        try:
            assert intake.call(SMALL).code() == Status.OK
            assert slow.code() == Status.DEADLINE_EXCEEDED and "2 seconds" in slow.details()
        finally:
            ended.set()
        while silent.recv(4096):
            pass
    assert len(intake.spooled()) == 1


def test_an_idle_connection_gives_way_past_the_limit(crashmill, started):
    intake = started(Intake(crashmill, "--grpc-connections", 1))
    with socket.create_connection(("127.0.0.1", intake.port), timeout=20) as idle:
        assert idle.recv(4096)
        assert intake.call(SMALL).code() == Status.OK
        while idle.recv(4096):
            pass


def test_broken_requests_from_a_plain_http2_client(crashmill, started):
    intake = started(Intake(crashmill))
    framed = len(SMALL).to_bytes(4, "big") + SMALL
    is_grpc = ["-H", "content-type: application/grpc"]
    for words, body, expected in [
        ([], b"\0" + framed, "HTTP/2 415"),
        (is_grpc, b"\0" + framed[:-1], "grpc-status: 13"),
        (is_grpc, b"\0" + framed, "grpc-status: 0"),
    ]:
        command = ["curl", "-s", "--noproxy", "*", "--http2-prior-knowledge", "-D", "-", *words]
        command += ["--data-binary", "@-", f"http://127.0.0.1:{intake.port}{METHOD}"]
        reply = subprocess.run(command, input=body, capture_output=True, timeout=60).stdout
        assert expected.encode() in reply, (words, body, reply)
    assert len(intake.spooled()) == 1
