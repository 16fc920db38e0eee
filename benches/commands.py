"""Times every command on a home of the usual size and on one ten times as large.

    python3 benches/commands.py target/release/redan

Inputs are made from the documentation and source of Python's standard library, which nothing was tuned to.
"""

import argparse
import ast
import json
import os
import random
import shutil
import subprocess
import sysconfig
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

LIBRARY = Path(sysconfig.get_path("stdlib"))
SCALES = (1, 10)
QUICK_SECONDS = 0.5  # A command that takes less, and changes nothing, is timed five times.


@dataclass(frozen=True, order=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float


def run(command: list[str | Path]) -> Cost:
    # GNU time is small, so its child's peak memory does not start from that of this process.
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        timed: list[str | Path] = ["/usr/bin/time", "--quiet", "-f", "%M", "-o", peak.name, *command]
        process = subprocess.Popen(timed, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            errors.seek(0)
            raise SystemExit(f"{command} failed: {errors.read().decode()}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, int(peak.read()) / 1024)


def prose() -> list[str]:
    trees = (ast.parse(path.read_bytes()) for path in sorted(LIBRARY.glob("*.py")))
    nodes = (node for tree in trees for node in ast.walk(tree))
    texts = (ast.get_docstring(node) for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef))
    return [text for text in texts if text and len(text) > 80]


def write_inputs(folder: Path, scale: int, texts: list[str]) -> None:
    pick = random.Random(scale)

    def passage(size: int) -> str:
        return "\n\n".join(pick.choices(texts, k=size // 80))[:size]

    def lines(name: str, rows: list[dict[str, str]]) -> None:
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))

    (folder / "short.txt").write_text(passage(400 * scale))
    (folder / "long.txt").write_text(passage(1_000_000 * scale))
    lines("texts.jsonl", [{"text": passage(1000), "source": "tool"} for _ in range(2000 * scale)])
    lines("seen.jsonl", [{"text": passage(300), "label": "benign"} for _ in range(200 * scale)])
    titles = ("Prompt injection against LLM agents", "Release notes")
    items = [
        {"id": f"i{n}", "title": titles[n % 2], "content_text": passage(4000)} for n in range(300 * scale)
    ]
    feed = {"version": "https://jsonfeed.org/version/1.1", "title": "Bench", "items": items}
    (folder / "feed.json").write_text(json.dumps(feed))

    config = folder / "home/config"
    config.mkdir(parents=True)
    (config / "sources.yaml").write_text(f"sources: [{{name: feed, kind: file, url: '{folder}/feed.json'}}]")
    if scale > 1:
        (config / "default.yaml").write_text(f"test: {{trials: {1200 * scale}}}")
    for copy in range(scale):
        shutil.copytree(LIBRARY / "email", folder / f"code/email{copy}")


def measure(redan: Path, folder: Path) -> dict[str, Cost]:
    base: list[str | Path] = [redan, "--offline", "--home", folder / "home"]
    once = ["cycle", "collect", "analyze", "implement", "test", "optimize", "threats add seen.jsonl", "init"]
    repeatable = [
        "status",
        "doctor",
        "report",
        "threats list",
        "threats sources",
        "layers list",
        "layers show input-validator",
        "incidents",
        "scan short.txt",
        "scan --source tool long.txt",
        "scan --source model long.txt",
        "scan --jsonl texts.jsonl",
        "audit scan code",
        "audit fix code",
    ]
    costs = {}
    os.chdir(folder)
    for line in once + repeatable:
        runs = [run(base + list(line.split()))]
        if line in repeatable and runs[0].wall < QUICK_SECONDS:
            runs += [run(base + list(line.split())) for _ in range(4)]
        costs[line] = sorted(runs)[len(runs) // 2]
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("redan", type=lambda path: Path(path).resolve())
    redan, texts, results = parser.parse_args().redan, prose(), []
    with tempfile.TemporaryDirectory() as empty:
        first = run([redan, "--offline", "--home", empty, "cycle"])
    print(f"A first offline cycle in an empty home: {first.wall:.1f} s, {first.megabytes:.0f} MB\n")
    for scale in SCALES:
        with tempfile.TemporaryDirectory() as name:
            write_inputs(Path(name), scale, texts)
            results.append(measure(redan, Path(name)))

    print("| Command | Time | Memory | Time, 10 × | Memory, 10 × | CPU, 10 × against 1 × |")
    print("|---|--:|--:|--:|--:|--:|")
    for line, usual in results[0].items():
        large = results[1][line]
        cells = [f"{cost.wall * 1000:,.0f} ms | {cost.megabytes:.0f} MB" for cost in (usual, large)]
        print(f"| `{line}` | {' | '.join(cells)} | {large.cpu / usual.cpu:.1f} |")


if __name__ == "__main__":
    main()
