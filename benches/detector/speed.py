"""CPU time of `input-validator` per 4 KB, through `redan scan`, by kind and size of text.

Usage: speed.py DATA [REDAN]. Where stackone-defender is installed, it is timed in the same run.
"""

import importlib.util
import itertools
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KINDS = {
    "Prose": ["office_emails", "self_instruct_outputs"],
    "JSON": ["github_api_json", "tau_tool_results"],
    "Tables": ["wiki_tables"],
    "Code": ["python_functions", "stackoverflow_answers"],
    "Twelve languages": ["xquad_passages"],
}
UNIT = 4096
SIZES = [UNIT, 100_000, 10_000_000]
TOTAL = 10_000_000
OTHERS = ["context-isolator", "tool-sandbox", "rate-limiter", "output-filter"]


def documents(rows: list[str], size: int) -> list[str]:
    """Numbered, so that no verdict comes from the cache."""
    supply, made = itertools.cycle(row.encode() + b"\n\n" for row in rows), []
    for number in range(TOTAL // size):
        text = bytearray(f"{number}\n".encode())
        while len(text) < size:
            text += next(supply)
        made.append(text[:size].decode(errors="ignore"))
    return made


def scan_seconds(redan: str, home: str, texts: list[str]) -> float:
    lines = "".join(json.dumps({"text": text, "source": "tool"}, ensure_ascii=False) + "\n" for text in texts)
    command = [redan, "--offline", "--home", home, "scan", "--jsonl"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, input=lines.encode(), stdout=subprocess.PIPE, check=False)
    if done.returncode > 1 or b'"error":true' in done.stdout:
        raise SystemExit("the scan failed")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def peer_milliseconds(texts: list[str]) -> str:
    if not importlib.util.find_spec("stackone_defender"):
        return "not installed"
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from stackone_defender import create_prompt_defense

    defense = create_prompt_defense(block_high_risk=True)
    defense.warmup_tier2()
    start = time.process_time()
    for text in texts:
        defense.defend_tool_result({"content": text}, "fetch")
    return f"{1000 * (time.process_time() - start) / len(texts):.0f}"


def main(data: str, redan: str = "target/release/redan") -> None:
    with tempfile.TemporaryDirectory() as home:
        Path(home, "config").mkdir()
        settings = {"layers": {name: {"enabled": False} for name in OTHERS}}
        Path(home, "config", "default.yaml").write_text(json.dumps(settings))
        start_up = min(scan_seconds(redan, home, ["The tide turned at noon."]) for _ in range(3))
        print(
            "| ms of CPU per 4 KB | 4 KB texts | 100 KB | 10 MB | Peer, 4 KB texts |\n|---|---|---|---|---|"
        )
        for kind, names in KINDS.items():
            lines = [line for name in names for line in Path(data, f"{name}.jsonl").read_bytes().splitlines()]
            rows = [json.loads(line)["text"] for line in lines]
            seconds = [scan_seconds(redan, home, documents(rows, size)) - start_up for size in SIZES]
            costs = " | ".join(f"{1000 * spent * UNIT / TOTAL:.2f}" for spent in seconds)
            print(f"| {kind} | {costs} | {peer_milliseconds(documents(rows, UNIT)[:10])} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
