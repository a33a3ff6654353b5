"""Scores families on labelled crashes, before and after the groups database has joined them."""

import argparse
import tempfile
from pathlib import Path

from labelled import LABELLED, scores
from support import ROOT, Crashmill


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument(
        "folder", nargs="?", type=Path, default=LABELLED, help="NAME.jsonl.zst and NAME.labels.tsv"
    )
    options = parser.parse_args()
    names = sorted(path.name.split(".")[0] for path in options.folder.glob("*.labels.tsv"))
    if not names:
        parser.error(f"{options.folder} holds no labelled crashes")
    print("| BCubed F1 | `family_id` | joined | with the suggested rules | and joined |")
    print("|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        crashmill = Crashmill(options.build.resolve(), Path(folder))
        for name in names:
            figures = scores(crashmill, options.folder.resolve(), name)
            print(f"| {name} | " + " | ".join(f"{each:.3f}" for each in figures) + " |")


if __name__ == "__main__":
    main()
