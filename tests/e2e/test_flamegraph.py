"""`flamegraph`: folded stacks, pprof and the SVG."""

import collections
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import oracle
import pytest
from google.protobuf import json_format
from profiles import (
    Session,
    build_kernel,
    build_program,
    kernel_stacks,
    labelled,
    session,
    shell,
    user_stacks,
)
from support import breakpad, event, json_lines

SVG = "{http://www.w3.org/2000/svg}"
TREE = {
    ("main", "parse", "read"): 20,
    ("main", "parse"): 10,
    ("main", "draw", "read", "read"): 30,
    ("main", "draw", "fill"): 15,
    ("idle",): 25,
}
HOSTILE = {
    "</text><script>document.title='ran'</script>": None,
    "]]><!-- &amp; \"' onload='x": None,
    "\x1b]0;title\x07\x1b[31mred\u009b\u202e": "\\x1b]0;title\\x07\\x1b[31mred\\x9b\\u202e",
    "<[u8; 4] as Hash>::hash": None,
}


def draw(crashmill, made, *words, **options):
    data = made if isinstance(made, bytes) else made.SerializeToString()
    return crashmill.run(
        "flamegraph", "--store", crashmill.store, *words, "-", stdin=data, **options
    ).stdout


def folded(text):
    pairs = [line.rsplit(" ", 1) for line in text.decode().splitlines()]
    assert len(dict(pairs)) == len(pairs)
    return {names: int(count) for names, count in pairs}


def boxes_of(svg):
    """(level, left, width, name), with the root at level 0 and sizes in percent."""
    nodes = list(ElementTree.fromstring(svg).find(f"{SVG}svg"))
    rows = sorted({int(node.get("y")) for node in nodes}, reverse=True)
    return sorted(
        (
            rows.index(int(node.get("y"))),
            float(node.get("x")[:-1]),
            float(node.get("width")[:-1]),
            node.find(f".//{SVG}text").text,
        )
        for node in nodes
    )


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """Files, traces, and LLVM's (name, file, line) for each trace, innermost first."""
    folder = tmp_path_factory.mktemp("real")
    kernel, program = build_kernel(folder), build_program(folder)
    users = [[each for each in stack if each.path == program] for stack in user_stacks(program)]
    traces = list(zip(kernel_stacks(kernel, len(users)), users, strict=True))
    expected = [
        [
            place
            for stack in trace
            for chain in oracle.chains(
                stack[0].path, [f.address - (n > 0) for n, f in enumerate(stack)]
            )
            for place in chain
        ]
        for trace in traces
    ]
    return (kernel, program), traces, expected


def test_sessions_and_results_fold_alike_and_add_up(crashmill, tmp_path, real):
    files, traces, expected = real
    crashmill.add(*files)
    names = [";".join(place[0] for place in reversed(stack)) for stack in expected]
    (tmp_path / "a.pb").write_bytes(session(traces, 3 << 21).SerializeToString())
    (tmp_path / "b.json").write_text(json_format.MessageToJson(session(traces, 77 << 21)))
    (result,) = crashmill.result_bytes((tmp_path / "a.pb").read_bytes())
    (tmp_path / "c.json").write_text(json.dumps(json.loads(result), indent=2, sort_keys=True))

    def fold(*words):
        return folded(crashmill.run("flamegraph", "--folded", *words).stdout)

    store = ("--store", crashmill.store)
    once = dict(zip(names, [1, 3, 3], strict=True))
    assert fold(*store, "a.pb") == fold(*store, "b.json") == fold("c.json") == once
    assert fold(*store, "a.pb", "b.json", "c.json") == {k: 3 * v for k, v in once.items()}
    assert fold("c.json", "--samples", "on-cpu") == dict(zip(names, [1, 2, 3], strict=True))
    assert fold("c.json", "--samples", "off-cpu") == {names[1]: 1}

    delivered = json.loads(result) | {"received_at": "2026-12-01T09:30:00Z"}
    (tmp_path / "topic").write_bytes(
        json_lines([delivered, delivered | {"id": "other"}, delivered])
    )
    assert fold("topic") == {k: 2 * v for k, v in once.items()}


def test_go_tool_pprof_reads_the_export(crashmill, tmp_path, real):
    files, traces, expected = real
    crashmill.add(*files)
    (tmp_path / "out.pb.gz").write_bytes(draw(crashmill, session(traces, 5 << 21), "--pprof"))
    done = subprocess.run(
        ["go", "tool", "pprof", "-raw", tmp_path / "out.pb.gz"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    samples, locations, mappings = re.split(r"^(?:Locations|Mappings)\n", done.stdout, flags=re.M)
    assert "samples/count[dflt] on_cpu/count off_cpu/count cpu/nanoseconds" in samples
    places = collections.defaultdict(list)
    for number, name, file, line in re.findall(
        r"^ +(?:(\d+): 0x\w+ M=\d+ )?(\S+) (\S*?):(\d+)(?::\d+)? s=", locations, re.M
    ):
        places[number or next(reversed(places))].append((name, file, int(line)))
    read = [
        (values.split(), [place for number in numbers.split() for place in places[number]])
        for values, numbers in re.findall(r"^([ \d]+): ([ \d]+)$", samples, re.M)
    ]
    assert [values for values, _ in read] == [
        ["1", "1", "0", "1000000"],
        ["3", "2", "1", "2000000"],
        ["3", "3", "0", "3000000"],
    ]
    for (_, ours), theirs in zip(read, expected, strict=True):
        assert [(n, f if at else "", at) for n, f, at in ours] == [
            (n, f if at else "", at) for n, f, at in theirs
        ]
    assert f"app {oracle.build_id(files[1])}" in mappings.splitlines()[0]


def test_boxes_are_as_wide_as_their_samples(crashmill):
    svg = draw(crashmill, labelled(TREE))
    assert boxes_of(svg) == [
        (0, 0, 100, "all"),
        (1, 0, 25, "[idle]"),
        (1, 25, 75, "[main]"),
        (2, 25, 45, "[draw]"),
        (2, 70, 30, "[parse]"),
        (3, 25, 15, "[fill]"),
        (3, 40, 30, "[read]"),
        (3, 70, 20, "[read]"),
        (4, 40, 30, "[read]"),
    ]
    assert re.findall(rb"\w+://[^\"]*|href|src=|url\(|@import", svg) == [
        b"http://www.w3.org/2000/svg",
        b"http://www.w3.org/1999/xhtml",
    ]


def test_boxes_too_thin_to_draw_are_owned_up_to(crashmill):
    svg = draw(crashmill, labelled({("main",): 10**6, ("main", "a", "b"): 1}))
    assert [box[3] for box in boxes_of(svg)] == ["all", "[main]"]
    assert b"are not drawn (2)" in svg


def hostile_session(crashmill):
    for digit in "12":
        crashmill.add_text(breakpad(digit * 32 + "0", HOSTILE, name="\x1b[2Japp"))
    # The first image gets its layout from a program. The second has none, and is named in a warning.
    code = 'asm(".text; .space 0x2000"); int main(void) {}'
    shell(crashmill.folder, f"echo '{code}' | gcc -s -Wl,--build-id=0x{'11' * 16} -xc - -o app")
    crashmill.add("app")
    mappings = [{"build_id": b"\x11" * 16}, {"build_id": b"\x22" * 16}]
    made = Session(session_id="\x1b[2J", mappings=mappings)
    made.traces.add(trace={"user_frames": [{"resolved": {"mapping_index": 1}}]})
    made.metadata.labels["comm"] = made.service_id = "\x1b[2J"
    for number in range(len(HOSTILE)):
        frame = {"resolved": {"file_offset": 0x1000 + number * 0x100}}
        made.traces.add(on_cpu_count=1, trace={"user_frames": [frame]})
    made.MergeFrom(labelled({("a\nb 9\0\uffff",): 1}, id=""))
    return made


def test_names_stay_text_in_the_svg_and_the_terminal(crashmill):
    made = hostile_session(crashmill)
    shown = [spelled or name for name, spelled in HOSTILE.items()]
    svg = draw(crashmill, made, "--title", "<b>\x1b")
    assert {box[3] for box in boxes_of(svg)} == {"all", "[a\\nb 9\\x00\ufffd]", *shown}
    assert len(list(ElementTree.fromstring(svg).iter(f"{SVG}script"))) == 1
    assert ElementTree.fromstring(svg).find(f"{SVG}text").text == "<b>\\x1b"

    lines = crashmill.run(
        "flamegraph", "--store", crashmill.store, "--folded", "-", stdin=made.SerializeToString()
    )
    assert set(folded(lines.stdout)) == {
        "[a\\nb 9\\x00\uffff]",
        *(name.replace(";", ":") for name in shown),
    }
    text = crashmill.run(
        "symbolicate", "--store", crashmill.store, "-", stdin=made.SerializeToString()
    )
    assert all(name in text.stdout.decode() for name in shown) and "app" in lines.stderr
    for output in (svg.decode(), lines.stdout.decode(), lines.stderr, text.stdout.decode()):
        assert not re.search("[\0-\t\x0b-\x1f\x7f-\x9f\u202e]", output)


DRIVER = """<script>addEventListener('load', () => {
  const all = [...document.querySelectorAll('#boxes > svg')], seen = [];
  const width = node => node.querySelector('rect').getBoundingClientRect().width;
  const look = () => seen.push(all.filter(width).map(node => [node.querySelector('text').textContent,
    Math.round(100 * width(node) / width(all[0])), node.classList.contains('match')]));
  const fire = (node, type) => node.dispatchEvent(new Event(type, {bubbles: true}));
  all.forEach(node => fire(node.querySelector('rect'), 'mouseover'));
  fire(all.find(node => node.textContent.startsWith('[draw]')).querySelector('rect'), 'click');
  look();
  fire(document.getElementById('reset'), 'click');
  document.getElementById('search').value = 'RE.d';
  fire(document.getElementById('search'), 'input');
  look();
  seen.push(document.getElementById('matched').textContent, document.querySelectorAll('script').length);
  document.documentElement.setAttribute('data-seen', JSON.stringify(seen));
});</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_a_browser_zooms_and_searches(crashmill, tmp_path):
    made = hostile_session(crashmill)
    made.MergeFrom(labelled(TREE | {("idle",): 20}))
    svg = draw(crashmill, made).decode()
    (tmp_path / "graph.svg").write_text(svg.removesuffix("</svg>\n") + DRIVER + "</svg>")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" if os.geteuid() == 0 else ""
    page = oracle.output(
        "chromium", *flags.split(), f"--user-data-dir={tmp_path}/browser", tmp_path / "graph.svg"
    )
    zoomed, searched, matched, scripts = json.loads(ElementTree.fromstring(page).get("data-seen"))
    assert sorted((name, width) for name, width, _ in zoomed) == [
        ("[draw]", 100),
        ("[fill]", 33),
        ("[main]", 100),
        ("[read]", 67),
        ("[read]", 67),
        ("all", 100),
    ]
    assert sorted(width for _, width, is_match in searched if is_match) == [20, 30, 30]
    assert (matched, scripts) == ("Matched: 50.00%", 2)


def test_a_session_with_no_samples_is_an_empty_graph(crashmill):
    assert boxes_of(draw(crashmill, labelled({}))) == [(0, 0, 100, "all")]
    assert draw(crashmill, labelled({(): 3}), "--folded") == b"[no stack] 3\n"


RESULT = {"schema": "crashmill.profile/1", "images": [], "frames": [], "traces": []}
FAULTS = {
    "a crash": (json_lines([event(["0x10"])]), "this is a crash report"),
    "prose": (b"hello\n", "not a profile"),
    "a later result": (json_lines([RESULT | {"schema": "crashmill.profile/2"}]), "profile/2"),
    "a wrong index": (json_lines([RESULT | {"traces": [{"frames": [4]}]}]), "frame 4"),
    "a wrong type": (json_lines([RESULT | {"traces": 4}]), "where an array belongs"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_file_is_named_and_the_rest_is_drawn(crashmill, tmp_path, fault):
    data, cause = FAULTS[fault]
    (tmp_path / "bad").write_bytes(data)
    (tmp_path / "good").write_bytes(labelled({("f",): 2}).SerializeToString())
    done = crashmill.run("flamegraph", "--store", ".", "--folded", "bad", "good", status=1)
    assert "bad" in done.stderr and cause in done.stderr
    assert done.stdout == b"[f] 2\n"


@pytest.mark.parametrize("words", [("--folded", "--pprof"), ("--samples", "both")])
def test_wrong_usage(crashmill, words):
    assert words[0] in crashmill.run("flamegraph", *words, "-", status=2).stderr
