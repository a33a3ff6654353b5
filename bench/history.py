"""Fills a groups database with a long history, and measures ingest, size and every page."""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from counting import DAY, Groups, stamp
from services import http_get
from support import ROOT, Crashmill, signature_id

VARIANTS, RELEASES, USERS, DAYS = 50_000, 10_000, 1_000_000, 30
TAGS = {"environment": 3, "dist": 20, "os.version": 60, "device.model": 2000, "gpu.name": 150}
AT_ONCE = 1_000_000


def end_of_result(variant: int) -> str:
    """Every five variants are one family. The stack has 16 frames."""
    family, pick = variant // 5, random.Random(variant)
    names = [f"lib{family % 40}::bug{family}", f"caller{variant}"]
    names += [f"app::f{pick.randrange(3000)}" for _ in range(14)]
    frames = [
        {
            "image": "app",
            "offset": hex(pick.randrange(1 << 24)),
            "status": "resolved",
            "trust": "cfi",
            "function": name,
            "file": f"src/{name[-3:]}.cc",
            "line": 7,
        }
        for name in names
    ]
    end = {
        "bucket": "cluster",
        "signature_id": signature_id(names[:8]),
        "family_id": signature_id(names[:1]),
        "culprit": {key: frames[0][key] for key in ("function", "image", "file", "line")},
        "signature": names[:8],
        "rules": "default/2",
        "images": [{"name": "app", "id": "a" * 40, "symbols": "found"}],
        "threads": [{"crashed": True, "frames": frames}],
    }
    return json.dumps(end, separators=(",", ":"))[1:]


def results(
    numbers: range, total: int, start: int, ends: list[str], unique_tag: bool
) -> Iterator[bytes]:
    """Variants and tags follow Zipf's law. At any time, 20 releases have crashes."""
    pick = random.Random(numbers.start)
    choose = pick.random
    pool = [
        ",".join(f'"{k}":"{k[0]}{int((n + 1) ** choose())}"' for k, n in TAGS.items())
        for _ in range(100_000)
    ]
    for first in numbers[::100]:
        when, newest = stamp(start + first * DAYS * DAY // total), first * RELEASES // total
        yield "".join(
            f'{{"schema":"crashmill.result/1","id":"{pick.getrandbits(128):032x}","project":"viewer",'
            f'"kind":"crash","release":"1.{max(newest - int(20 * choose()), 0)}","timestamp":"{when}",'
            f'"user":"{int(choose() * USERS) * 0x9E3779B97F4B % 2**64:016x}","reason":"SIGSEGV","tags":{{'
            + (f'"request":"r{number}",' if unique_tag else "")
            + f"{pool[int(choose() * len(pool))]}}},{ends[number if number < VARIANTS else int(VARIANTS ** choose()) - 1]}\n"
            for number in range(first, first + 100)
        ).encode()


def report(name: str, **figures: object) -> None:
    print(json.dumps({"measurement": name, **figures}), flush=True)


def ingest(groups: Groups, chunks: Iterator[bytes]) -> float:
    """Returns the seconds. It reads a file, so that making the results takes no share of them."""
    path = groups.crashmill.folder / "results.jsonl"
    with path.open("wb") as file:
        file.writelines(chunks)
    began = time.monotonic()
    subprocess.run(
        [groups.crashmill.program, "groups", "ingest", "--db", groups.db, path],
        check=True,
        capture_output=True,
    )
    return time.monotonic() - began


def fill(name: str, groups: Groups, total: int, unique_tag: bool) -> None:
    start, ends = int(time.time()) - DAYS * DAY, list(map(end_of_result, range(VARIANTS)))
    for first in range(0, total, AT_ONCE):
        numbers = range(first, min(first + AT_ONCE, total))
        seconds = ingest(groups, results(numbers, total, start, ends, unique_tag))
        report(name, up_to=numbers.stop, per_second=round(len(numbers) / seconds))
    report_size(name, groups)


def report_size(name: str, groups: Groups) -> None:
    ((whole,),) = groups.ask("SELECT sum(pgsize) FROM dbstat('main', 1) WHERE name = 'results'")
    ((crashes,),) = groups.ask("SELECT count(*) FROM crashes")
    size = groups.db.stat().st_size
    report(
        name,
        crashes=crashes,
        megabytes=size // 10**6,
        megabytes_of_results=whole // 10**6,
        other_bytes_each=(size - whole) // crashes,
    )


def time_pages(groups: Groups) -> None:
    family = groups.get("groups?fold=family&limit=1")["families"][0]
    family_id, signature = family["family_id"], family["groups"][0]["signature_id"]
    crash = groups.get(f"family?id={family_id}")["samples"][0]["id"]
    filters = [
        "",
        "release=1.9990",
        "since=24h",
        "since=7d",
        "tag=gpu.name:g7",
        "tag=environment:e1",
    ]
    paths = [
        f"?{each}"
        for each in [
            *filters,
            "sort=users",
            "sort=users&since=7d",
            "fold=none",
            "q=bug77",
            "q=nothing",
            f"q={crash}",
        ]
    ]
    paths += [f"family?id={family_id}&{each}" for each in filters]
    paths += [
        f"group?id={signature}",
        f"crash?id={crash}",
        "releases",
        "releases?release=1.9990",
        "failures",
        "helpers",
        "api/groups?fold=family",
    ]
    for path in paths:
        times = []
        for _ in range(3):
            began = time.monotonic()
            if http_get(f"{groups.url}/{path}")[0] != 200:
                sys.exit(f"/{path} failed")
            times.append(round((time.monotonic() - began) * 1000))
        report(f"/{path}", median_ms=statistics.median(times), worst_ms=max(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--crashes", type=int, default=10_000_000)
    parser.add_argument(
        "--keep", type=Path, help="leave the database here, or measure the pages of the one that is"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        crashmill = Crashmill(options.build.resolve(), Path(folder))
        groups = Groups(crashmill, options.keep.resolve() if options.keep else "groups.db")
        if not groups.db.exists():
            fill("history", groups, options.crashes, False)
            fill(
                "a tag that never repeats",
                Groups(crashmill, "tagged.db"),
                min(options.crashes, AT_ONCE),
                True,
            )
        server = groups.serve()
        try:
            time_pages(groups)
        finally:
            server.kill()


if __name__ == "__main__":
    main()
