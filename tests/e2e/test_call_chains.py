"""Procedure call chains, of native events and of WinDbg's stacks."""

import json

import pytest
from support import CORPUS, RESULT_SCHEMA, breakpad, json_lines, schema

ARTICLE = CORPUS.parent / "sources/trace-patterns.txt"
DISPATCH = """RPCRT4!Invoke RPCRT4!NdrStubCall2 RPCRT4!NdrServerCall2 RPCRT4!DispatchToStubInC
RPCRT4!RPC_INTERFACE::DispatchToStubWorker RPCRT4!RPC_INTERFACE::DispatchToStub
RPCRT4!LRPC_SCALL::DealWithRequestMessage RPCRT4!LRPC_ADDRESS::ReceiveLotsaCalls
RPCRT4!BaseCachedThreadRoutine RPCRT4!ThreadStartRoutine kernel32!BaseThreadStart""".split()
WAIT = """nt!KiSwapContext nt!KiSwapThread nt!KeWaitForSingleObject nt!NtRequestWaitReplyPort
nt!KiFastCallEntry ntdll!KiFastSystemCallRet ntdll!ZwRequestWaitReplyPort
RPCRT4!LRPC_CCALL::SendReceive RPCRT4!I_RpcSendReceive RPCRT4!NdrSendReceive
RPCRT4!NdrClientCall2""".split()


def rows(sites):
    return [f"0012ff30 77e799f4 {site}+0x30" for site in sites]


def save(crashmill, fragments, encoding="utf-8", newline="\n"):
    paths = [f"{number}.txt" for number in range(len(fragments))]
    for path, lines in zip(paths, fragments, strict=True):
        (crashmill.folder / path).write_text("\n".join(lines), encoding, newline=newline)
    return paths


def sites(result):
    return [f"{each['image']}!{each['function']}" for each in result["call_chain"]]


def links(result):
    return [(each["thread"], each.get("function")) for each in result["call_chain"]]


def thread(id, names, **fields):
    return {"id": id, "frames": [{"function": name} for name in names], **fields}


@pytest.mark.skipif(not ARTICLE.exists(), reason="../shared/sources is absent")
@pytest.mark.parametrize("saved_as", [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_the_articles_fragments_are_glued_into_its_chain(crashmill, saved_as):
    lines = ARTICLE.read_text().splitlines()
    first = next(at for at, line in enumerate(lines) if "nt!KiSwapContext" in line)
    shown = lines[first : lines.index("", first)]
    # Each server's last frame returns to RPCRT4!Invoke.
    one, two = (at + 1 for at, line in enumerate(shown) if line.split()[1] == "77e799f4")
    fragments = [
        shown[:one] + rows(DISPATCH),
        rows(WAIT) + shown[one:two] + rows(DISPATCH),
        rows(WAIT) + shown[two:],
    ]
    paths = save(crashmill, fragments, *saved_as)
    expected = [line.split()[2].split("+")[0] for line in shown]

    (result,) = crashmill.json("chain", *paths)
    RESULT_SCHEMA.validate(result)
    assert sites(result) == expected
    assert [id for id, _ in links(result)] == [1] * one + [2] * (two - one) + [3] * len(shown[two:])
    alone = crashmill.result((crashmill.folder / paths[0]).read_bytes())
    assert result["signature"] == alone["signature"] != []
    text = crashmill.run("chain", *paths).stdout.decode()
    assert [line.split()[1] for line in text.splitlines() if "#" in line] == expected


def test_only_the_joints_lose_frames(crashmill):
    server = ["ntdll!RtlEnterCriticalSection", "svc!Lock", "RPCRT4!NdrFree", "svc!Open"]
    loop = ["combase!ThreadWndProc", "USER32!DispatchMessageW", "svc!Pump", "svc!WinMain"]
    client = ["app!Open", "USER32!DispatchMessageW", "app!WinMain", "kernel32!BaseThreadInitThunk"]
    paths = save(crashmill, [rows(server + DISPATCH[:2] + loop), rows(WAIT + client)])
    assert sites(crashmill.json("chain", *paths)[0]) == server + client


def test_a_fragment_that_cannot_be_read_is_named(crashmill):
    good, bad = save(crashmill, [rows(WAIT), ["a shopping list"]])
    (crashmill.folder / "two.json").write_bytes(json_lines([{"threads": [thread(1, "ab")]}] * 65))
    for path, cause in [(bad, "not a crash report"), ("gone", "No such"), ("two.json", "several")]:
        done = crashmill.run("chain", good, path, status=1)
        assert done.stdout == b"" and path in done.stderr and cause in done.stderr


JOINTS = {
    "Binder": (
        ["android::BBinder::transact(unsigned int)", "android::IPCThreadState::executeCommand(int)"]
        + ["android::IPCThreadState::joinThreadPool(bool)", "serve", "main", "__libc_init"],
        ["__ioctl", "ioctl", "android::IPCThreadState::talkWithDriver(bool)"]
        + ["android::IPCThreadState::transact(int)", "android::BpBinder::transact(unsigned int)"],
    ),
    "XPC": (
        ["_xpc_connection_call_event_handler", "_xpc_connection_mach_event"]
        + ["_dispatch_mach_msg_invoke", "_pthread_wqthread", "start_wqthread"],
        ["mach_msg2_trap", "mach_msg", "dispatch_mach_send_with_result_and_wait_for_reply"]
        + ["xpc_connection_send_message_with_reply_sync"],
    ),
    "gRPC": (
        ["std::function<grpc::Status ()>::operator()() const"]
        + ["grpc::internal::RpcMethodHandler<S, A, B>::RunHandler(P const&)"]
        + ["grpc::ThreadManager::MainWorkLoop()", "start_thread", "clone3"],
        ["epoll_wait", "pollset_work(grpc_pollset*)", "cq_pluck(grpc_completion_queue*)"]
        + ["grpc::CompletionQueue::Pluck(void*)", "grpc::internal::BlockingUnaryCall<A, B>()"],
    ),
    "a queue": (
        ["std::__invoke_impl<void>()", "execute_native_thread_routine", "start_thread"],
        ["__futex_abstimed_wait_common", "std::__future_base::_State_baseV2::wait()"]
        + ["std::future<int>::get()"],
    ),
}


@pytest.mark.parametrize("kind", JOINTS)
def test_the_defaults_know_the_middleware(crashmill, kind):
    dispatch, wait = JOINTS[kind]
    server = thread(7, ["store", "handle", *dispatch], crashed=True)
    client = thread("ui", [*wait, "request", "main"])
    event = {"threads": [client, thread(9, ["idle"]), server | {"called_from": "ui"}]}
    schema("event").validate(event)
    glued = crashmill.result(event)
    assert links(glued) == [(7, "store"), (7, "handle"), ("ui", "request"), ("ui", "main")]
    del glued["call_chain"]
    plain = crashmill.result({"id": glued["id"], "threads": [client, thread(9, ["idle"]), server]})
    assert glued == plain


def test_rules_add_middleware_and_keep_frames(crashmill):
    (crashmill.folder / "rules").write_text("middleware Bus::*\nkeep poll\n")
    server = thread(1, ["f", "Bus::log", "g", "Bus::deliver", "Bus::run", "main"], called_from=2)
    event = {"threads": [server, thread(2, ["read", "Bus::call", "poll", "main"])]}
    glued = crashmill.result(event, "--rules", "rules")
    assert links(glued) == [(1, "f"), (1, "Bus::log"), (1, "g"), (2, "poll"), (2, "main")]
    assert glued["signature"] == crashmill.result(event)["signature"]


@pytest.mark.parametrize(
    ("callers", "order", "unknown"),
    [
        ([2, 3, 1], [1, 2, 3], None),
        ([3, None, "2"], [1, 3, 2], None),
        ([2, 2, None], [1, 2], None),
        ([1, None, None], [1], None),
        ([2, 99, None], [1, 2], "99"),
        ([99, None, None], [1], "99"),
    ],
)
def test_cycles_and_unknown_ids_end_the_chain(crashmill, callers, order, unknown):
    threads = [thread(id, [f"f{id}"], called_from=by) for id, by in enumerate(callers, 1)]
    result = crashmill.result({"threads": threads})
    assert links(result) == [(id, f"f{id}") for id in order]
    assert result.get("unknown_caller") == unknown


def test_a_crash_in_the_middleware_keeps_its_stack(crashmill):
    server = thread(1, ["grpc::Slice::size", "grpc::Server::Run"], called_from=2)
    result = crashmill.result({"threads": [server, thread(2, ["cq_pluck", "main"])]})
    assert links(result) == [(1, "grpc::Slice::size"), (1, "grpc::Server::Run"), (2, "main")]


@pytest.fixture
def two_processes(crashmill):
    crashmill.add_text(breakpad("a1" * 20, ["store", "handle", "grpc::Server::Run"]))
    crashmill.add_text(breakpad("b2" * 20, ["grpc::Call::Wait", "request", "main"]))
    frames = ["0x401010", "0x401110", "0x401210"]
    place = {"base": "0x400000", "size": 0x10000}
    client = {"id": 2, "images": [place | {"name": "client", "id": "b2" * 20}], "frames": frames}
    return {
        "images": [place | {"name": "server", "id": "a1" * 20}],
        "threads": [{"id": 1, "called_from": 2, "frames": frames}, client],
    }


def test_a_caller_in_another_process_has_its_own_images(crashmill, two_processes):
    result = crashmill.result(two_processes)
    expected = ["server!store", "server!handle", "client!request", "client!main"]
    assert sites(result) == expected
    assert result["call_chain"][2] == result["threads"][1]["frames"][1] | {"thread": 2}
    assert "call_chain" not in crashmill.result(two_processes, "--crashed-thread-only")
    for command in "symbolicate", "chain":
        done = crashmill.run(
            command, "--store", crashmill.store, "-", stdin=json_lines([two_processes])
        )
        assert [line.split()[1] for line in done.stdout.decode().splitlines() if "!" in line] == (
            expected
        )


def test_threads_from_the_workers_cache_give_the_same_chain(
    crashmill, two_processes, topics, start_worker
):
    events = [two_processes | {"id": f"r{number}"} for number in range(3)]
    topics.produce([json.dumps(each).encode() for each in events])
    worker = start_worker().await_events(len(events))
    assert worker.metric("cache_lookups_total", level="thread", tier="memory", result="hit") > 0
    worker.stop()
    assert topics.results() == sorted(crashmill.result_bytes(events))


def test_a_long_chain_is_cut_before_the_crashed_thread(crashmill):
    names = [f'f{number}}},{{"x' for number in range(200)]
    event = {"threads": [thread(1, names[:5], called_from=2), thread(2, names[5:])]}
    (line,) = crashmill.result_bytes([event], "--max-result-bytes", 3000)
    result = json.loads(line)
    assert 2900 < len(line) <= 3000 and result["truncated"]
    assert len(result["threads"][0]["frames"]) == 5
    assert [name for _, name in links(result)] == names[: len(result["call_chain"])]


def test_a_chain_that_is_too_long_marks_the_result(crashmill):
    for count in (256, 257):
        threads = [{"id": n, "called_from": n + 1, "frames": ["0x1"]} for n in range(count)]
        result = crashmill.result({"threads": threads})
        assert (len(result["call_chain"]), "truncated" in result) == (256, count > 256)
