"""Sessions to results: KASLR, file offsets, the forms of a session, and limits."""

import gzip
import json
import random
import shutil
import struct
from pathlib import Path

import oracle
import pytest
from google.protobuf import json_format
from profiles import (
    PROFILE_SCHEMA,
    REAL_KERNEL,
    EarlierSession,
    Frame,
    Session,
    build_kernel,
    build_program,
    chains_of,
    compare_with_llvm,
    kernel_stacks,
    labelled,
    session,
    shell,
    user_stacks,
)
from support import breakpad


def result_of(crashmill, made, *words):
    data = made if isinstance(made, bytes) else made.SerializeToString()
    (line,) = crashmill.result_bytes(data, *words)
    result = json.loads(line)
    PROFILE_SCHEMA.validate(result)
    return result


def own_traces(program):
    return [
        ([], [each for each in stack if each.path == program]) for stack in user_stacks(program)
    ]


def assert_agrees(result, traces):
    for name, comparison in compare_with_llvm(result, traces).items():
        assert comparison.agreement == 1, f"{name}\n{comparison}"


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    return build_kernel(tmp_path_factory.mktemp("kernel"))


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("program"))


def test_slides_and_both_forms_of_kaslr_give_one_result(crashmill, kernel):
    kernel = Path(REAL_KERNEL or kernel)
    crashmill.add(kernel)
    traces = [(stack, []) for stack in kernel_stacks(kernel, 50)]
    slides = [n << 21 for n in random.sample(range(1, 480), 3)]
    first = result_of(crashmill, session(traces, slides[0]))
    assert all(frame["kernel"] and frame["status"] == "resolved" for frame in first["frames"])
    assert any(frame.get("inline") for frame in first["frames"])
    assert_agrees(first, traces)
    assert result_of(crashmill, session(traces, slides[1])) == first, slides
    assert result_of(crashmill, session(traces, slides[2], kind=EarlierSession)) == first, slides

    unslid = result_of(crashmill, session(traces, 0, kind=EarlierSession))
    assert {frame["status"] for frame in unslid["frames"]} == {"module_only"}
    assert unslid["images"][0]["assumed_offsets"] and "assumed_offsets" not in first["images"][0]


def test_only_the_first_frame_is_exact_and_modules_get_no_name(crashmill, kernel):
    crashmill.add(kernel)
    start = oracle.symbol(kernel, "sys_call7").start
    end = sum(oracle.symbol(kernel, "sys_call8")[:2])
    made = session([([Frame(kernel, start), Frame(kernel, end)], [])], 6 << 21)
    made.traces[0].trace.kernel_frames.append(0xFFFFFFFFC0401234)
    result = result_of(crashmill, made)
    first, second, module = (chain[-1] for chain in chains_of(result, result["traces"][0]))
    assert (first["function"], second["function"]) == ("sys_call7", "sys_call8")
    assert module == {"kernel": True, "address": "0xffffffffc0401234", "status": "unknown"}


LINKERS = {
    "bfd": "gcc",
    "bfd, not PIE, 16-byte id": "gcc -no-pie -Wl,--build-id=md5",
    "bfd, large pages": "gcc -Wl,-z,max-page-size=0x200000",
    "gold": "gcc -fuse-ld=gold",
    "lld, 8-byte id": "clang-19 -fuse-ld=lld -Wl,--build-id=fast",
    "lld, not PIE": "clang-19 -no-pie -fuse-ld=lld -Wl,--build-id=sha1",
}


@pytest.mark.parametrize("linker", LINKERS)
def test_file_offsets_resolve_from_a_program_or_its_debug_file(crashmill, tmp_path, linker):
    program = build_program(tmp_path, LINKERS[linker])
    traces = own_traces(program)
    if linker.startswith("lld"):
        frame = traces[0][1][0]
        assert frame.file_offset != frame.address - oracle.load_base(program)
    shell(
        tmp_path, "objcopy --only-keep-debug app gnu && llvm-objcopy-19 --only-keep-debug app llvm"
    )
    for name in ("app", "gnu", "llvm"):
        crashmill.store = tmp_path / f"store-{name}"
        crashmill.add(name)
        result = result_of(crashmill, session(traces))
        assert result["images"] == [
            {"id": oracle.build_id(program), "name": name, "symbols": "found"}
        ]
        assert_agrees(result, traces)


def test_a_stripped_program_gives_its_layout_in_either_order(crashmill, tmp_path):
    # With the code after the data, the debug file cannot tell where it was in the file.
    (tmp_path / "late.lds").write_text("SECTIONS { .text : { *(.text*) } } INSERT AFTER .data")
    program = build_program(tmp_path, "clang-19 -fuse-ld=lld -Wl,--build-id,-T,late.lds")
    shell(tmp_path, "objcopy --only-keep-debug app app.debug && mkdir s && strip app -o s/app")
    traces = own_traces(program)
    crashmill.add("app.debug")
    alone = result_of(crashmill, session(traces))
    assert {frame["status"] for frame in alone["frames"]} == {"module_only"}
    done = crashmill.run("flamegraph", "-", stdin=json.dumps(alone).encode())
    assert "add the program itself" in done.stderr

    records = []
    for number, order in enumerate([("app.debug", "s/app"), ("s/app", "app.debug")]):
        crashmill.store = tmp_path / f"store-{number}"
        for name in order * 2:
            crashmill.add(name)
        assert_agrees(result_of(crashmill, session(traces)), traces)
        records.append([path.read_text() for path in crashmill.store.glob("ids/*/*")])
    assert records[0] == records[1]


def test_a_mapping_with_no_layout_says_so_until_the_program_is_added(crashmill, program, tmp_path):
    traces = own_traces(program)
    frame = traces[0][1][0]
    code_id = oracle.build_id(program)
    guid = struct.unpack("<IHH8s", bytes.fromhex(code_id).ljust(16, b"\0")[:16])
    debug_id = "{:08X}{:04X}{:04X}".format(*guid[:3]) + guid[3].hex().upper() + "0"
    text = breakpad(debug_id, ["by_address"], start=frame.address)
    crashmill.add_text(text + f"FUNC {frame.file_offset:x} 1 0 by_file_offset\n")
    made = session([([], [frame])])
    result = result_of(crashmill, made)
    assert result["images"][0]["assumed_offsets"]
    assert result["frames"] == [
        {"image": 0, "file_offset": hex(frame.file_offset), "status": "module_only"}
    ]
    done = crashmill.run(
        "flamegraph", "--store", crashmill.store, "-", stdin=made.SerializeToString()
    )
    assert "have no names: the store lacks its ELF file" in done.stderr

    shell(tmp_path, f"strip {program} -o stripped")
    crashmill.add("stripped")
    result = result_of(crashmill, made)
    assert "assumed_offsets" not in result["images"][0]
    assert result["frames"][0]["function"] == "by_address"


def test_missing_and_damaged_symbols_keep_the_frames(crashmill, program):
    traces = own_traces(program)
    crashmill.add(program)
    for blob in crashmill.store.glob("blobs/*/*"):
        blob.write_bytes(b"damaged")
    for state in ("bad", "missing"):
        result = result_of(crashmill, session(traces))
        assert result["images"] == [{"id": oracle.build_id(program), "symbols": state}]
        assert [result["frames"][n] for n in result["traces"][0]["frames"]] == [
            {"image": 0, "file_offset": hex(frame.file_offset), "status": "unknown"}
            for frame in traces[0][1]
        ]
        shutil.rmtree(crashmill.store, ignore_errors=True)


def test_every_form_of_a_session_gives_one_result(crashmill, kernel, program):
    crashmill.add(kernel, program)
    made = session([(kernel_stacks(kernel, 1)[0], own_traces(program)[0][1])], 9 << 21)
    made.traces[0].trace.user_frames.add().placeholder.MergeFrom(
        type(made.traces[0].trace.user_frames[0].placeholder)(label="[vdso]", ip=0x7FFD0000)
    )
    made.source.psi.resource = 3
    made.metadata.pid = 41
    made.metadata.kernel_meta.release = "6.1.0"
    made.metadata.labels.update({"threads": "4", "comm": "app"})
    made.tenant_id, made.service_id, made.total_samples = "acme", "api", 7
    made.capture_duration.FromMilliseconds(3250)
    made.capture_start_time.FromJsonString("2026-12-01T09:30:00.5Z")
    expected = result_of(crashmill, made)
    assert expected["frames"][-1] == {
        "address": "0x7ffd0000",
        "status": "unknown",
        "label": "[vdso]",
    }
    assert {k: v for k, v in expected.items() if k not in ("images", "frames", "traces")} == {
        "schema": "crashmill.profile/1",
        "id": made.session_id,
        "timestamp": "2026-12-01T09:30:00Z",
        "tenant_id": "acme",
        "service_id": "api",
        "trigger": "io",
        "kernel_release": "6.1.0",
        "pid": 41,
        "labels": {"comm": "app", "threads": "4"},
        "duration_nanos": 3_250_000_000,
        "sample_period_nanos": 1_000_000,
        "total_samples": 1,
        "reported_samples": 7,
    }
    text = json_format.MessageToJson(made)
    forms = {
        "gzip": gzip.compress(made.SerializeToString()),
        "unknown field": made.SerializeToString() + b"\xa2\x06\x02hi",
        "JSON": text.encode(),
        "proto names, sorted": json_format.MessageToJson(
            made, preserving_proto_field_name=True, sort_keys=True, use_integers_for_enums=True
        ).encode(),
        "BOM and CRLF": text.replace("\n", "\r\n").encode("utf-8-sig"),
        "floats": text.replace('"pid": 41', '"pid": 41.0').encode(),
        "UTF-16": text.encode("utf-16"),
        "a time zone": text.replace("09:30:00.500Z", "11:00:00+01:30").encode(),
    }
    for name, data in forms.items():
        assert result_of(crashmill, data) == expected, name


def test_an_earlier_agents_command_name_is_a_label(crashmill):
    made = EarlierSession(session_id="s", metadata={"comm": "app"})
    assert result_of(crashmill, made)["labels"] == {"comm": "app"}


@pytest.mark.parametrize("size", [ord("{"), ord("[")])
def test_a_binary_session_that_looks_like_json(crashmill, size):
    assert result_of(crashmill, labelled({("main",): 2}, id="s" * size))["total_samples"] == 2


def test_a_large_result_drops_its_lightest_traces_and_counts_them(crashmill):
    weights = random.Random(1).sample(range(1, 301), 300)
    made = labelled({("main", f"f{weight}"): weight for weight in weights})
    (line,) = crashmill.result_bytes(made.SerializeToString(), "--max-result-bytes", 5000)
    result = json.loads(line)
    PROFILE_SCHEMA.validate(result)
    assert 4850 < len(line) <= 5000 and result["truncated"]
    gone = result["dropped"]["traces"]
    assert result["dropped"] == {"traces": gone, "on_cpu": sum(range(gone + 1)), "off_cpu": 0}
    assert result["total_samples"] == sum(weights)
    assert [
        (trace["on_cpu"], result["frames"][trace["frames"][0]]["label"])
        for trace in result["traces"]
    ] == [(weight, f"f{weight}") for weight in weights if weight > gone]

    done = crashmill.run("flamegraph", "--folded", "-", stdin=line)
    assert f"[dropped] {sum(range(gone + 1))}\n" in done.stdout.decode()
    assert "cut to size" in done.stderr

    made.metadata.labels["note"] = "x" * 6000
    result = result_of(crashmill, made, "--max-result-bytes", 5000)
    assert result["truncated"] and result["traces"] and "labels" not in result


def test_a_deep_stack_is_cut_and_says_so(crashmill):
    (trace,) = result_of(crashmill, labelled({("f",) * 1500: 1}))["traces"]
    assert trace["truncated"] and len(trace["frames"]) == 1024


WHOLE = Session(
    session_id="s", metadata={"pid": 1}, traces=[{"on_cpu_count": 1}]
).SerializeToString()
FAULTS = {
    "cut short": (WHOLE[:-1], "malformed", "cut short"),
    "wrong type": (WHOLE + b"\x20\x01", "malformed", "traces has the wrong type"),
    "half an address": (WHOLE + b"\x22\x08\x0a\x06\x0a\x04abcd", "malformed", "kernel_frames"),
    "no such mapping": (
        WHOLE + b"\x22\x08\x0a\x06\x12\x04\x0a\x02\x08\x03",
        "malformed",
        "mapping 3",
    ),
    "too many traces": (WHOLE + b"\x22\x00" * 250_000, "too_large", "250000 traces"),
    "too many samples": (labelled({("f",): 2**64 - 1}).SerializeToString(), "too_large", "samples"),
    "JSON count": (
        b'{"traces":[{"onCpuCount":"many"}]}',
        "malformed",
        "on_cpu_count cannot be 'many'",
    ),
    "JSON id": (b'{"sessionId":"s","mappings":[{"buildId":"?"}]}', "malformed", "build_id"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_session_is_refused_with_its_cause(crashmill, fault):
    data, code, cause = FAULTS[fault]
    (line,) = crashmill.result_bytes(data, status=1)
    error = json.loads(line)["error"]
    assert error["code"] == code and cause in error["message"], error
