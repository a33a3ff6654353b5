"""The quick ways must give what the plain ways give."""

import json
import os
import random

import oracle
from support import breakpad, event, functions_of

ID = "0123456789abcdef0123456789abcdef0"
FRAMES = '"threads":[{"frames":["0x5001000","0x5001101","0x9000010"]}]'
APP = f'{{"name":"/opt/app","id":"{ID}","base":"0x5000000","size":65536}}'
OTHER = '{"name":"other","base":"0x9000000","size":4096}'
DECOY = '{"name":"decoy","base":"0x5000000","size":65536}'


def test_lists_of_images_read_alike_however_they_are_written(crashmill):
    crashmill.add_text(breakpad(ID, ["first", "second"]))
    turned = f'{{ "size" : "0x10000" ,\t"base": 83886080, "code_id":"{ID}", "name":"app" }}'
    odd = [
        '{"name":"C:\\\\x\\\\odd.dll","base":"0x10","size":1}',
        '{"name":"\u00f6dd","base":"0x10","size":18446744073709551615,"size":1}',
        '{"NAME":"odd","extra":{"images":[]}}',
        "{}",
        "null",
    ]
    members = [
        f'"images":[{APP},{OTHER}],{FRAMES}',
        f'{FRAMES},"images":[{OTHER},{APP}]',
        f'"images" : [ {turned} , {OTHER} ] , {FRAMES}',
        f'"unknown":{{"images":[{DECOY}]}},"images":[{APP},{OTHER}],{FRAMES}',
        f'"x\\"images":[{DECOY}],"images":[{APP},{OTHER}],{FRAMES}',
        f'"IMAGES":[{DECOY}],"images":[{APP},{OTHER}],{FRAMES}',
        f'"images":[{DECOY}],"images":[{APP},{OTHER}],{FRAMES}',
        FRAMES.replace("[{", f'[{{"images":[{APP},{OTHER}],') + f',"images":[{DECOY}]',
        *(f'"images":[{OTHER},{each},{APP}],{FRAMES}' for each in odd),
    ]
    results = crashmill.results("".join(f"{{{each}}}\n" for each in members).encode())
    assert len(results) == len(members)
    for written, result in zip(members, results, strict=True):
        assert functions_of(result) == ["first", "second", None], written
        assert [each["name"] for each in result["images"]] == ["app", "other"], written


def test_faults_in_a_list_of_images_are_still_named(crashmill):
    cases = {
        f"[{APP} {OTHER}]": "invalid JSON",
        f"[{APP}5]": "invalid JSON",
        f"[{APP},]": "invalid JSON",
        f"[{APP},0]": "image 1: expected an object",
        f'[{APP},{OTHER},{{"base":"0xZ"}}]': "image 2",
        f'[{APP},{{"size":18446744073709551616}}]': "image 1",
        f'[{APP},{{"size":1.5}}]': "image 1",
    }
    for images, cause in cases.items():
        refusal = crashmill.result(f'{{"images":{images},{FRAMES}}}'.encode(), status=1)
        assert cause in refusal["error"]["message"], images


def test_frames_find_their_images_in_any_order(crashmill):
    events = []
    for count in (2, 3, 8, 13, 64, 300):
        places = [number * 7 % count for number in range(count)]
        images = [{"name": f"lib{at}", "base": (at + 1) << 20, "size": 4096} for at in places]
        frames = [((at + 1) << 20) + 16 for at in range(count)]
        events.append({"images": images, "threads": [{"frames": frames}]})
    for result in crashmill.results(events):
        names = [frame["image"] for frame in result["threads"][0]["frames"]]
        assert names == [f"lib{at}" for at in range(len(names))]


def test_events_read_alike_as_their_spelling_changes_midway(crashmill):
    pick, events, wanted = random.Random(1), [], []
    spellings = [hex, int, lambda n: f"{n:X}", lambda n: f"{n:#018x}", lambda n: f"0X{n:x}"]
    for _ in range(300):
        bases = [at << pick.choice([24, 40, 56]) for at in pick.sample(range(1, 200), 12)]
        images, keys, spell = [], ["name", "id", "base", "size"], hex
        for number, base in enumerate(bases):
            if pick.random() < 0.2:
                keys, spell = pick.sample(keys, 4), pick.choice(spellings)
            id = pick.choice(["", "0" * 32, "g" * 32, "1" * 31 + "x", f"{number + 1:032x}"])
            image = {"name": "x" * pick.randrange(40) + str(number), "id": id}
            image |= {"base": spell(base), "size": spell(pick.randrange(0x1000, 1 << 24))}
            images.append({key: image[key] for key in keys})
        places = [(pick.randrange(12), pick.randrange(1, 0x1000)) for _ in range(7)]
        frames = [pick.choice([spell, *spellings[:2]])(bases[at] + far) for at, far in places]
        crash = {"arch": "x86_64", "images": images, "threads": [{"frames": frames}]}
        gaps = pick.choice([(",", ":"), (", ", ": "), (" " * 9 + ",", "\t: ")])
        events.append(json.dumps(crash, separators=gaps) + "\n")
        ids = [
            each["id"] if each["id"] == f"{n + 1:032x}" else None for n, each in enumerate(images)
        ]
        wanted.append([(images[at]["name"], ids[at], hex(far)) for at, far in places])
    for result, frames in zip(crashmill.results("".join(events).encode()), wanted, strict=True):
        ids = {each["name"]: each.get("id") for each in result["images"]}
        found = result["threads"][0]["frames"]
        assert [(each["image"], ids[each["image"]], each["offset"]) for each in found] == frames


def test_faults_in_a_list_of_frames_are_still_named(crashmill):
    for frames in ('"0x10" "0x20"', '"0x10",', '"0x10\n"', "16,1.5", '"0x1234567z"', "1e3", "-1"):
        crash = f'{{"threads":[{{"frames":[{frames}]}}],"message":"{"x" * 40}"}}'
        assert "error" in crashmill.results(crash.encode(), status=1)[0], frames


def test_the_frame_under_two_trampolines_is_exact_cached_or_not(crashmill):
    crashmill.add_text(breakpad(ID, ["handler", "__restore_rt", "before", "interrupted"]))
    crash = event([f"app!{offset:#x}" for offset in (0x1004, 0x1100, 0x1100, 0x1300)], {"app": ID})
    for result in crashmill.results([crash, crash | {"reason": "stack overflow"}] * 200):
        assert functions_of(result)[3] == "interrupted"


def test_short_names_are_escaped_at_every_position(crashmill):
    names = [
        "a" * at + special + "b" * (size - at)
        for size in [*range(2, 19), 33, 48, 49, 65, 100]
        for at in range(1, size)
        for special in '"\\\x01\u00e9'
    ]
    parts = [names[:1000], names[1000:]]
    crash = {"threads": [{"frames": [{"function": name} for name in part]} for part in parts]}
    result = crashmill.result(crash)
    assert [functions_of(result, 0), functions_of(result, 1)] == parts


def test_a_mapping_is_the_same_on_one_cpu_as_on_all(crashmill):
    def blobs(store):
        crashmill.store = crashmill.folder / store
        crashmill.add(oracle.real_debug_files()["libstdc++"])
        return sorted(each.name for each in (crashmill.store / "blobs").glob("*/*"))

    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cpus)})
    try:
        alone = blobs("alone")
    finally:
        os.sched_setaffinity(0, cpus)
    assert alone and blobs("together") == alone
