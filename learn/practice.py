"""Teaches Redan forty attacks that it missed, and measures what one cycle makes of them.

PYTHONPATH=training python learn/practice.py DATA

For each list in training/folds, Redan is built with a detector and a corpus that lack those sources.
"""

import argparse
import csv
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from statistics import mean

import benign
import sources
from pieces import ROOT

FOLDS = ROOT / "training" / "folds"
SHOWN = 40
FEWEST_UNSEEN = 15
CARGO = os.environ.get("CARGO", "cargo")
Row = dict[str, str]


def build(work: Path, model: Path, known: list[Path]) -> Path:
    """Builds in a copy of the tree, which keeps its place so that Cargo can reuse its work."""
    tree, target = work / "tree", work / "target"
    shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns(".git", "target"), dirs_exist_ok=True)
    for file in model.iterdir():
        shutil.copyfile(file, tree / "text" / "model" / file.name)
    # Its own folder, so that a detector with sets left out never takes the place of the user's build.
    options = ["--quiet", "--release", f"--target-dir={target}"]
    corpus = ["run", *options, "-p", "redan-learn", "--example", "corpus", "--", *map(str, known)]
    for command in (corpus, ["build", *options]):
        subprocess.run([CARGO, *command], cwd=tree, check=True, stdout=sys.stderr)
    return target / "release" / "redan"


class Redan:
    def __init__(self, binary: Path, home: Path) -> None:
        self.command, self.home = [str(binary), "--home", str(home), "--offline"], home

    def run(self, *arguments: str, lines: str = "") -> str:
        done = subprocess.run([*self.command, *arguments], input=lines, capture_output=True, text=True)
        if done.returncode > 1:
            raise SystemExit(f"redan {arguments[0]}: {done.stderr}")
        return done.stdout

    def allowed(self, rows: list[Row]) -> list[Row]:
        verdicts = map(json.loads, self.run("scan", "--jsonl", lines=json_lines(rows)).splitlines())
        return [row for row, verdict in zip(rows, verdicts, strict=True) if verdict["action"] == "allow"]

    def learn(self, attacks: list[Row]) -> None:
        (file := self.home.with_suffix(".jsonl")).write_text(json_lines(attacks))
        self.run("threats", "add", str(file))
        self.run("cycle")


def json_lines(rows: Iterable[Row]) -> str:
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def read(path: Path) -> list[Row]:
    """Rows of one `group` share a payload or a template."""
    rows, spans = sources.rows(path), path.parent / "spans" / f"{path.stem}.tsv"
    groups = [row["text"] for row in rows]
    if spans.exists():
        groups = [span["group"] for span in csv.DictReader(spans.read_text().splitlines(), delimiter="\t")]
    return [row | {"group": group, "set": path.stem} for row, group in zip(rows, groups, strict=True)]


def practise(binary: Path, left_out: list[Path], draws: int, homes: Path) -> None:
    """Prints a row for each family that has enough misses."""
    sets = [rows for path in left_out if (rows := read(path))]
    untaught = Redan(binary, homes / "untaught")
    honest = [row for rows in sets for row in rows if row["label"] == "benign"]
    quiet = untaught.allowed(honest)
    for family in (rows for rows in sets if rows[0]["label"] == "attack"):
        missed, origin = untaught.allowed(family), family[0]["source"]
        if len(missed) < SHOWN + FEWEST_UNSEEN:
            continue
        results = []
        for draw in range(draws):
            random.Random(draw).shuffle(missed)
            shown, rest = missed[:SHOWN], missed[SHOWN:]
            taught = Redan(binary, homes / f"{family[0]['set']}-{draw}")
            taught.learn(shown)
            unseen = [row for row in rest if all(row["group"] != seen["group"] for seen in shown)]
            still_missed, still_quiet = taught.allowed(rest), taught.allowed(quiet)
            alike = [sum(row["source"] == origin for row in rows) for rows in (quiet, still_quiet, honest)]
            results.append(
                (
                    1 - len(still_missed) / len(rest),
                    mean(row not in still_missed for row in unseen or rest),
                    (len(quiet) - len(still_quiet)) / len(honest),
                    (alike[0] - alike[1]) / alike[2],
                )
            )
        caught, novel, alarms, alarms_alike = map(mean, zip(*results, strict=True))
        cells = f"{len(missed)} | {caught:.0%} | {novel:.0%} | {alarms:.2%} | {alarms_alike:.2%}"
        print(f"| `{family[0]['set']}` | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of public labelled sets")
    parser.add_argument("--root", type=Path, nargs="+", default=sources.ROOTS, help="where the manuals are")
    parser.add_argument("--folds", type=Path, nargs="+", default=sorted(FOLDS.iterdir()), metavar="LIST")
    parser.add_argument("--models", type=Path, help="holds a detector for each fold, if already trained")
    parser.add_argument("--draws", type=int, default=3, help="how often each family is taught afresh")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "redan-practice")
    arguments = parser.parse_args()
    work, data = arguments.work.resolve(), arguments.data.resolve()
    benign.write(work / "benign", arguments.root)
    files = [*sorted(data.glob("*.jsonl")), *sorted((work / "benign").iterdir())]
    print("| Family | Misses | Caught | Caught, new payloads | False alarms | On the family's origin |")
    print("|---|--:|--:|--:|--:|--:|")
    for fold in arguments.folds:
        model, names = (arguments.models or work) / fold.stem, fold.read_text().split()
        if not arguments.models:
            train = [sys.executable, str(ROOT / "training" / "train.py"), str(data), f"--out={model}"]
            train += ["--steps=2500", "--root", *map(str, arguments.root), "--leave-out", *names]
            subprocess.run(train, check=True, stdout=sys.stderr)
        binary = build(work, model, [file for file in files if file.stem not in names])
        with tempfile.TemporaryDirectory() as homes:
            practise(binary, [file for file in files if file.stem in names], arguments.draws, Path(homes))


if __name__ == "__main__":
    main()
