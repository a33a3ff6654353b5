"""Symbol servers, and stores that are not folders."""

import datetime
import gzip
import json
import shutil
import subprocess
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import oracle
import pytest
from proxies import Proxy, s3_error
from services import Bucket, Service, WebServer, free_port, http_get, kept_to_loopback
from stored_reports import decrypt, path_of
from support import ENVIRONMENT, breakpad, event, functions_of, json_lines, wait_for

APP = "a1" * 20
BREAKPAD_ID = "A1" * 16 + "0"
SYM = f"app/{BREAKPAD_ID}/app.sym"
CRASH = event(["app!0x1010"], {"app": APP})


@pytest.fixture
def web(tmp_path, started):
    return started(WebServer(tmp_path / "web"))


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS is absent; scripts/test installs it where it finds micromamba")
    service = Bucket(tmp_path_factory.mktemp("seaweedfs"))
    yield service
    service.kill()


@pytest.fixture
def proxy(crashmill, bucket, started):
    """Stands before the bucket, which holds a new store."""
    service = started(Proxy(bucket.variables["AWS_ENDPOINT_URL"]))
    crashmill.store = f"s3://symbols/{uuid.uuid4().hex}"
    crashmill.variables = bucket.variables | {"AWS_ENDPOINT_URL": service.url}
    crashmill.variables["CRASHMILL_STORE_CACHE_SIZE"] = "0"
    return service


def state_of(result):
    return result["images"][0]["symbols"], result.get("failure", {}).get("reason")


def test_debuginfod_with_a_dwz_file(crashmill, tmp_path, started):
    shared = "".join(f"struct s{n} {{ int a, b; }} v{n};\n" for n in range(20))
    (tmp_path / "a.c").write_text(
        shared
        + "static void inner(int *p) { *p = 1; }\nint main(int n, char **v) { inner((int *)v); return n; }"
    )
    (tmp_path / "served").mkdir()
    subprocess.run(
        "gcc -g -O2 ../a.c -o app && cp app ../plain && cp app twin && dwz -m part app twin",
        shell=True,
        check=True,
        cwd=tmp_path / "served",
    )
    port = free_port()
    started(
        Service(
            ["debuginfod", "-F", "-d", "index", "-p", port, "served"],
            tmp_path / "debuginfod.log",
            port,
            kept_to_loopback(tmp_path),
        )
    )
    id, main = oracle.build_id(tmp_path / "plain"), oracle.symbol(tmp_path / "plain", "main").start
    for each in (id, oracle.build_id(tmp_path / "served/part")):
        wait_for(
            lambda each=each: http_get(f"http://127.0.0.1:{port}/buildid/{each}/debuginfo")[0]
            == 200
        )
    source = ("--source", f"debuginfod=http://127.0.0.1:{port}")
    found, missing = crashmill.results([event([f"app!{main:#x}"], {"app": id}), CRASH], *source)
    assert (
        functions_of(found)
        == [name for name, _, _ in oracle.chains(tmp_path / "plain", [main])[0]]
        == ["inner", "main"]
    )
    assert state_of(missing) == ("missing", "missing_symbols")
    shutil.rmtree(crashmill.store)
    assert len(crashmill.lookup(id, [main], *source)[0]) == 2


@pytest.mark.parametrize("packed", [False, True], ids=["plain", "cabinet"])
def test_a_microsoft_symbol_server(crashmill, tmp_path, web, packed):
    (tmp_path / "a.c").write_text("int main(void) { return 0; }")
    link = "lld-link-19 a.obj /entry:main /subsystem:console /debug '/pdb:my app.pdb'"
    line = f"clang-19 --target=x86_64-pc-windows-msvc -g -gcodeview -c a.c -o a.obj && {link} && gcab -cz cabinet 'my app.pdb'"
    subprocess.run(line, shell=True, check=True, cwd=tmp_path)
    guid = (
        oracle.output("llvm-pdbutil-19", "dump", "--summary", tmp_path / "my app.pdb")
        .split("{")[1]
        .split("}")[0]
    )
    folder = f"my app.pdb/{guid.replace('-', '')}1"
    web.put(
        f"{folder}/my app.pd{'_' if packed else 'b'}",
        (tmp_path / ("cabinet" if packed else "my app.pdb")).read_bytes(),
    )
    crash = {
        "images": [{"name": "a.exe", "id": f"{guid}-1", "debug_file": "C:\\out\\my app.pdb"}],
        "threads": [{"frames": ["a.exe!0x1000"]}],
    }
    assert crashmill.result(crash, "--source", f"symsrv={web.url}")["signature"] == ["main"]


def test_sources_are_tried_in_order_and_once(crashmill, web):
    web.put(f"second/{SYM}", breakpad(BREAKPAD_ID, ["second"]))
    web.put(f"third/{SYM}", breakpad(BREAKPAD_ID, ["third"]))
    sources = [
        word
        for name in ("first", "second", "third")
        for word in ("--source", f"breakpad={web.url}/{name}/")
    ]
    unknown = event(["app!0x1010"], {"app": "b2" * 20})
    results = crashmill.results([CRASH, unknown] * 100, *sources)
    assert [functions_of(each) for each in results] == [["second"], [None]] * 100
    assert len(web.requests) == len(set(web.requests))
    assert sum("/app/" in each for each in web.requests) == 5
    web.requests.clear()
    crashmill.results([CRASH], *sources)
    assert not web.requests


def test_a_folder_as_a_source(crashmill, web):
    web.put(SYM, breakpad(APP, ["main"]))
    (fetched,) = crashmill.json(
        "symbols",
        "fetch",
        "--store",
        crashmill.store,
        "--source",
        f"breakpad={web.folder}",
        "--name",
        "app",
        APP,
    )
    assert fetched["id"] == APP and crashmill.result(CRASH)["signature"] == ["main"]


def test_several_processes_download_once(crashmill, web):
    web.put(SYM, breakpad(APP, ["main"]))
    web.delays[f"/{SYM}"] = 1
    with ThreadPoolExecutor(3) as pool:
        results = list(
            pool.map(lambda _: crashmill.result(CRASH, "--source", f"breakpad={web.url}"), range(3))
        )
    assert [each["signature"] for each in results] == [["main"]] * 3 and web.requests == [f"/{SYM}"]


@pytest.mark.parametrize(
    ("served", "expected"),
    [
        (None, ("missing", "missing_symbols")),
        ("<html>Please sign in</html>", ("bad", "bad_symbols")),
        (breakpad("b2" * 20, ["main"]), ("bad", "bad_symbols")),
        (breakpad(APP, ["main"]) + "\n" * (2 << 20), ("bad", "bad_symbols")),
        (503, ("unavailable", "source_unavailable")),
        ("silence", ("unavailable", "source_unavailable")),
    ],
    ids=["absent", "no debug file", "another build", "too large", "server error", "silence"],
)
def test_three_different_states(crashmill, web, served, expected):
    if served == "silence":
        web.delays[f"/{SYM}"] = 60
    elif served == 503:
        web.statuses[f"/{SYM}"] = served
    elif served:
        web.put(SYM, served)
    source = "breakpad=" + web.url.replace("//", "//user:secret@") + "?token=secret"
    words = (
        "symbolicate",
        "--store",
        crashmill.store,
        "--json",
        "--source",
        source,
        "--source-timeout",
        1,
        "--source-max-size",
        1,
        "-",
    )
    done = crashmill.run(*words, stdin=json_lines([CRASH]))
    assert state_of(json.loads(done.stdout)) == expected
    assert "secret" not in done.stderr and crashmill.list() == []


def test_errors_for_other_images_do_not_shut_a_source(crashmill, web):
    web.put(SYM, breakpad(APP, ["main"]))
    ids = {f"lib{n}": f"{n:02}" * 20 for n in range(10, 30)}
    web.statuses.update({f"/{name}/{id[:32]}0/{name}.sym": 500 for name, id in ids.items()})
    threads = [
        {"frames": [f"{name}!0x10" for name in ids]},
        {"crashed": True, "frames": ["app!0x1010"]},
    ]
    crash = event([], ids | {"app": APP}) | {"threads": threads}
    source = ("--source", f"breakpad={web.url}")
    assert crashmill.result(crash, *source)["signature"] == ["main"]
    web.requests.clear()
    assert crashmill.result(crash, *source, "--crashed-thread-only")["signature"] == ["main"]
    assert not web.requests


def test_waiting_reports_are_read_without_sources_too(crashmill, topics, start_worker, web):
    web.delays[f"/{SYM}"] = 600
    first = start_worker("--source", f"breakpad={web.url}").await_ready()
    topics.produce(json_lines([CRASH]).splitlines())
    wait_for(lambda: topics.read("waiting"))
    first.stop()
    start_worker("-X", "auto.offset.reset=latest").await_events(1).stop()
    assert topics.results() == crashmill.result_bytes([CRASH])


def test_a_name_stays_one_part_of_a_path(crashmill, web):
    events = [
        event(["0x10"], None) | {"images": [{"name": name, "id": APP, "base": 0, "size": 99}]}
        for name in ("..", "a?b#%2f")
    ]
    crashmill.results(events, "--source", f"breakpad={web.url}/root")
    names = ("a%3Fb%23%252f", "electron")
    assert web.requests == [f"/root/{name}/{BREAKPAD_ID}/{name}.sym" for name in names]


def test_a_server_that_hangs_slows_only_its_own_crashes(crashmill, topics, start_worker, web):
    ids = {"known": "b2" * 20, "quick": "c3" * 20}
    crashmill.add_text(breakpad(ids["known"], ["main"]))
    web.put(f"quick/{'C3' * 16}0/quick.sym", breakpad(ids["quick"], ["main"]))
    web.put(SYM, breakpad(APP, ["main"]))
    web.delays[f"/{SYM}"] = 600
    words = ("--source", f"breakpad={web.url}", "--source-timeout", 600, "--threads", 1)
    first = start_worker(*words).await_ready()
    held = [CRASH | {"id": f"held{n}"} for n in range(20)]
    others = [event([f"{name}!0x1010"], ids, id=f"{name}{n}") for name in ids for n in range(20)]
    topics.produce(json_lines(held).splitlines(), keys=["same"] * 20)
    wait_for(lambda: len(topics.read("waiting")) == 20)
    topics.produce(json_lines(others).splitlines(), keys=["same"] * 40)
    first.await_events(40).stop()
    assert topics.results() == sorted(crashmill.result_bytes(others))

    web.delays.clear()
    shutil.rmtree(crashmill.store / "claims")  # Otherwise the test would wait for it to lapse.
    second = start_worker(*words)
    wait_for(
        lambda: {json.loads(each)["id"] for each in topics.results()}
        >= {each["id"] for each in held}
    )
    second.stop()
    assert set(topics.results()) == set(crashmill.result_bytes(held + others))


def test_a_store_on_a_web_server_and_its_local_copies(crashmill, tmp_path, web):
    crashmill.store = web.folder
    noise = [uuid.uuid4().hex for _ in range(35_000)]  # Each mapping is over half a MiB.
    for id in (APP, "b2" * 20):
        crashmill.add_text(breakpad(id, ["main", *noise]))
    expected = crashmill.result(CRASH)
    crashmill.store, flags = web.url, ("--store-cache", "copies", "--store-cache-size", 1)

    def downloads(crash):
        web.requests.clear()
        assert crashmill.result(crash, *flags)["signature"] == expected["signature"]
        return sum("/blobs/" in each for each in web.requests)

    assert [
        downloads(CRASH),
        downloads(CRASH),
        downloads(event(["app!0x1010"], {"app": "b2" * 20})),
    ] == [1, 0, 1]
    (copy,) = (tmp_path / "copies").iterdir()
    copy.write_bytes(b"damaged")
    assert downloads(event(["app!0x1010"], {"app": "b2" * 20})) == 1
    (tmp_path / "new.sym").write_text(breakpad("cc", ["f"]))
    assert "only read" in crashmill.add("new.sym", status=1)[0]["error"]["message"]
    web.kill()
    assert state_of(crashmill.result(CRASH, *flags)) == ("unavailable", "source_unavailable")


def test_a_worker_keeps_its_last_answer_while_the_store_is_away(
    crashmill, topics, start_worker, web
):
    crashmill.store = web.folder
    crashmill.add_text(breakpad(APP, ["main"]))
    crashmill.store = web.url
    worker = start_worker("--store-cache", "copies")
    topics.produce(json_lines([CRASH]).splitlines())
    worker.await_events(1)
    web.kill()
    time.sleep(5.5)
    topics.produce(json_lines([event(["app!0x1020"], {"app": APP})]).splitlines())
    assert worker.await_events(2).metric("events_total", outcome="cluster") == 2


def test_a_store_in_a_bucket(crashmill, tmp_path, bucket, topics, start_worker):
    crashmill.store, crashmill.variables = "s3://symbols/team a/store", bucket.variables
    for number in range(8):
        (tmp_path / str(number)).write_text(
            breakpad(APP, ["main"] + [f"f{n}" for n in range(number)])
        )
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(crashmill.add, reversed(range(8))))
    assert crashmill.lookup(APP, [0x1700], "--store-cache", "copies")[0][0]["function"] == "f6"
    assert [each["id"] for each in crashmill.list()] == [APP]

    large = CRASH | {"unused": uuid.uuid4().hex * 50_000}
    crashmill.run("send", *topics.flags, "--store", crashmill.store, "-", stdin=json_lines([large]))
    worker = start_worker("--store-cache", "copies", env=bucket.variables).await_events(1)
    assert worker.metric("events_total", outcome="cluster") == 1

    refused = crashmill.add("0", status=1, env={"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert "SignatureDoesNotMatch" in refused[0]["error"]["message"]


def test_a_listing_of_several_pages(crashmill, bucket):
    crashmill.store, crashmill.variables = "s3://symbols/many", bucket.variables
    ids = [f"{n:032x}0" for n in range(1, 1011)]
    bucket.put({f"many/ids/00/{id}": json.dumps({"debug_id": id, "lines": "1" * 32}) for id in ids})
    assert [each["id"].replace("-", "") + "0" for each in crashmill.list()] == ids


@pytest.mark.parametrize("path", [SYM, f"a1/{APP[2:]}/breakpad", f".build-id/a1/{APP[2:]}.debug"])
def test_a_bucket_as_a_source(crashmill, bucket, path):
    prefix = uuid.uuid4().hex
    bucket.put({f"{prefix}/{path}": breakpad(APP, ["main"])})
    result = crashmill.result(CRASH, "--source", f"s3=s3://symbols/{prefix}", env=bucket.variables)
    assert result["signature"] == ["main"]


@pytest.mark.parametrize(
    ("name", "filed_as", "file"),
    [
        ("notes", "electron", "electron.sym"),
        ("org.social.notes", "electron", "electron.sym"),
        ("Notes.exe", "electron.exe.pdb", "electron.exe.sym"),
        ("Notes Helper (GPU)", "Electron Helper (GPU)", "Electron Helper (GPU).sym"),
        ("Notes Framework", "Electron Framework", "Electron Framework.sym"),
    ],
)
def test_a_renamed_electron_program(crashmill, web, name, filed_as, file):
    web.put(f"{filed_as}/{BREAKPAD_ID}/{file}", breakpad(BREAKPAD_ID, ["main"], filed_as))
    crash = event([f"{name}!0x1010"], {name: BREAKPAD_ID})
    assert crashmill.result(crash, "--source", f"breakpad={web.url}")["signature"] == ["main"]


def test_a_download_larger_than_the_memory_for_converting(crashmill, web):
    web.put(SYM, breakpad(APP, ["main"]) + f"INFO {'x' * 4000}\n" * 20_000)
    # ASan cannot run under --convert-memory, and has a limit of its own.
    variables = {"ASAN_OPTIONS": ENVIRONMENT["ASAN_OPTIONS"] + ":max_allocation_size_mb=64"}
    words = ("--source", f"breakpad={web.url}", "--convert-memory", 64, "--name", "app", APP)
    crashmill.run("symbols", "fetch", "--store", crashmill.store, *words, env=variables)
    assert crashmill.result(CRASH)["signature"] == ["main"]


def test_a_packed_download_over_half_the_memory_for_converting(crashmill, web):
    text = breakpad(APP, ["main"]) + f"INFO {'x' * 4000}\n" * 18_000
    web.put(SYM, gzip.compress(text.encode(), 1))
    variables = {"ASAN_OPTIONS": ENVIRONMENT["ASAN_OPTIONS"] + ":max_allocation_size_mb=100"}
    words = ("--source", f"breakpad={web.url}", "--convert-memory", 120, "--name", "app", APP)
    crashmill.run("symbols", "fetch", "--store", crashmill.store, *words, env=variables)


def test_thirty_absent_libraries_are_asked_for_together(crashmill, proxy):
    crashmill.add_text(breakpad(APP, ["main"]))
    ids = {f"libthirdparty-number-{n}.so": f"{n}" * 20 for n in range(10, 40)}
    all_have_come = threading.Barrier(30, timeout=10)

    def answer_only_together(request):
        if "/ids/" in request.path:
            all_have_come.wait()

    proxy.requests.clear()
    proxy.answer = answer_only_together
    result = crashmill.result(event([f"{name}!0x10" for name in ids], ids))
    assert [each["symbols"] for each in result["images"]] == ["missing"] * 30
    assert len(proxy.requests) <= 3 * 30 + 1


@pytest.mark.parametrize(
    "fault",
    [
        s3_error(500, "InternalError"),
        s3_error(503, "SlowDown"),
        (429, b""),
        s3_error(400, "RequestTimeout"),
    ],
    ids=lambda fault: str(fault[0]),
)
def test_a_buckets_passing_faults_are_retried(crashmill, proxy, fault):
    proxy.answer = lambda request: fault if proxy.count(request) == 1 else None
    crashmill.add_text(breakpad(APP, ["main"]))
    proxy.requests.clear()
    assert crashmill.result(CRASH)["signature"] == ["main"]


def test_a_stored_report_is_absent_only_when_the_bucket_shows_the_marker(crashmill, proxy):
    reference = {"schema": "crashmill.report/1", "ref": "reports/00/" + "0" * 32}

    def code(*words):
        return crashmill.result(reference, *words, status=1)["error"]["code"]

    assert code() == code("--store", "s3://no-such-bucket") == "unavailable"
    crashmill.add_text(breakpad(APP, ["main"]))
    assert code() == "not_found"
    for fault in (s3_error(503, "SlowDown"), s3_error(403, "AccessDenied"), (404, b"")):
        proxy.answer = lambda _, fault=fault: fault
        assert code() == "unavailable"


@pytest.mark.parametrize("role", ["store", "source"])
def test_a_bucket_that_may_not_be_listed_refuses_absent_files(crashmill, proxy, role):
    crashmill.add_text(breakpad("b2" * 20, ["main"]))
    words = ("--store", "own", "--source", f"s3={crashmill.store}") if role == "source" else ()
    proxy.in_place_of_404 = s3_error(403, "AccessDenied")
    assert state_of(crashmill.result(CRASH, *words)) == ("missing", "missing_symbols")
    proxy.in_place_of_404 = s3_error(403, "InvalidAccessKeyId")
    assert state_of(crashmill.result(CRASH, *words)) == ("unavailable", "source_unavailable")


def test_a_key_that_may_not_read_the_changes_still_sees_uploads(
    crashmill, bucket, proxy, topics, start_worker
):
    crashmill.add_text(breakpad("b2" * 20, ["main"]))
    denial = s3_error(403, "AccessDenied")
    proxy.answer = lambda r: denial if r.method == "GET" and r.path.endswith("/changes") else None
    worker = start_worker(env=crashmill.variables)
    topics.produce([json.dumps(CRASH)])
    worker.await_events(1)
    assert "without the store's file `changes`" in worker.log.read_text()
    crashmill.run(
        "symbols",
        "add",
        "--store",
        crashmill.store,
        "-",
        stdin=breakpad(APP, ["main"]).encode(),
        env=bucket.variables,
    )
    wait_for(lambda: topics.produce([json.dumps(CRASH)]) or topics.read("grouped"), 30)


def test_prune_in_a_bucket(crashmill, bucket, proxy):
    for image in (APP, "b2" * 20):
        crashmill.add_text(breakpad(image, ["main"]))
    root, now = crashmill.store.split("/")[-1], int(time.time())
    ids = [each["debug_id"].replace("-", "").lower().ljust(33, "0") for each in crashmill.list()]
    bucket.put({f"{root}/uploaded/{each[:2]}/{each}": "1" for each in ids})
    bucket.put({f"{root}/used/{1:012}-0": "0", f"{root}/used/{now:012}-0": ids[0]})
    bucket.put({f"{root}/sources/{each[:2]}/{each}/0": "text" for each in ids})
    (removed,) = crashmill.json("symbols", "prune", "--store", crashmill.store)
    listing = bucket.client.list_objects_v2(Bucket="symbols", Prefix=root)["Contents"]
    folders = [each["Key"].split("/")[1] for each in listing]
    assert [folders.count(each) for each in ("blobs", "ids", "sources", "retired")] == [1, 1, 1, 0]
    assert removed not in crashmill.list() and state_of(crashmill.result(CRASH))[0] == "found"


def test_a_source_has_its_own_endpoint_region_and_key(crashmill, bucket, proxy, web):
    crashmill.store = crashmill.folder / "store"
    bucket.put({f"vendor/{SYM}": breakpad(APP, ["main"])})
    source = f"s3=s3://symbols/vendor?endpoint={proxy.url}&region=eu-west-3"
    crashmill.variables = {
        "AWS_ENDPOINT_URL": web.url,
        "AWS_ACCESS_KEY_ID": "ours",
        "AWS_SECRET_ACCESS_KEY": "ours",
        "AWS_SESSION_TOKEN": "ours",
        "VENDOR_ACCESS_KEY_ID": "key",
        "VENDOR_SECRET_ACCESS_KEY": "secret",
    }
    crashmill.result(CRASH, "--source", source)
    assert proxy.requests and not any("Authorization" in each.headers for each in proxy.requests)
    assert crashmill.result(CRASH, "--source", f"{source}&credentials=VENDOR")["signature"] == [
        "main"
    ]
    assert "/eu-west-3/s3/" in proxy.requests[-1].headers["Authorization"]
    assert not web.requests and not any("ours" in str(each.headers) for each in proxy.requests)
    for option, cause in [
        ("credentials=AWS", "only for AWS_ENDPOINT_URL"),
        ("credentials=UNSET", "NAME_ACCESS_KEY_ID"),
        ("secret=hunter2", "an s3:// URL takes"),
    ]:
        words = ("symbolicate", "--store", "store", "--source", f"{source}&{option}", "-")
        said = crashmill.run(*words, status=2).stderr
        assert cause in said and "hunter2" not in said


def test_a_bucket_is_followed_to_its_region(crashmill, proxy):
    moved = (*s3_error(301, "PermanentRedirect"), {"x-amz-bucket-region": "ap-south-1"})
    proxy.answer = lambda asked: None if "/ap-south-1/" in asked.headers["Authorization"] else moved
    crashmill.add_text(breakpad(APP, ["main"]))
    assert crashmill.result(CRASH)["signature"] == ["main"]


def test_a_buckets_reports_are_encrypted_and_expire(crashmill, bucket, topics, start_worker):
    prefix = "r&d's store"
    crashmill.store, crashmill.variables = f"s3://symbols/{prefix}", bucket.variables
    today = datetime.datetime.now(datetime.UTC).date()

    def stored(number, days_ago):
        mark = f"report-days/{today - datetime.timedelta(days_ago)}/{number:032x}"
        return {f"{prefix}/{each}": "\n" for each in (mark, f"reports/00/{number:032x}")}

    def keys(folder):
        pages = bucket.client.get_paginator("list_objects_v2")
        found = pages.paginate(Bucket="symbols", Prefix=f"{prefix}/{folder}/")
        return {each["Key"] for page in found for each in page.get("Contents", [])}

    # The mark that spares report 2 is on the listing's second page.
    bucket.put(stored(1, 9) | stored(2, 8) | stored(2, 1))
    day = f"{prefix}/report-days/{today - datetime.timedelta(5)}"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(bucket.put, ({f"{day}/{n:032x}": "\n"} for n in range(10, 1010))))
    large = json_lines([CRASH | {"user": "ada@example.com", "unused": uuid.uuid4().hex * 50_000}])
    crashmill.run("send", *topics.flags, "--store", crashmill.store, "-", stdin=large)
    worker = start_worker("--report-retention", 7, "--store-cache", "copies", env=bucket.variables)
    wait_for(lambda: "removed 1 stored report" in worker.log.read_text(), 20)

    (ref,) = (json.loads(each.value())["ref"] for each in topics.read("raw"))
    file = f"{prefix}/{path_of(ref)}"
    assert keys("reports") == {file, f"{prefix}/reports/00/{2:032x}"}
    assert len(keys("report-days")) == 1002
    encrypted = bucket.client.get_object(Bucket="symbols", Key=file)["Body"].read()
    assert b"ada@" not in encrypted and decrypt(encrypted, ref).strip() == large.strip()
