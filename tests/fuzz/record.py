"""A pytest plugin that keeps what the tests give to crashmill, as seeds in $FUZZ_SEEDS."""

import hashlib
import os
from pathlib import Path

from support import Crashmill

SEEDS = Path(os.environ["FUZZ_SEEDS"])
LARGEST = 256 * 1024
MOST_LINES = 3
run = Crashmill.run


def keep(data):
    if len(data) > 8192 and data.startswith(b"{"):
        data = b"\n".join(data.split(b"\n")[:MOST_LINES])
    if 0 < len(data) <= LARGEST:
        (SEEDS / hashlib.sha1(data).hexdigest()).write_bytes(data)


def run_and_keep(self, *words, stdin=b"", **options):
    keep(stdin)
    for word in words:
        if os.path.isfile(path := self.folder / str(word)) and path.stat().st_size <= LARGEST:
            keep(path.read_bytes())
    done = run(self, *words, stdin=stdin, **options)
    if done.stdout.startswith(b'{"schema":"crashmill.profile/'):
        keep(done.stdout)
    return done


Crashmill.run = run_and_keep
