"""Scores labelled text through `redan scan`, and optionally stackone-defender, as a Markdown table."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import held_out
import sources


def scan(redan: Path, home: str, rows: held_out.Rows) -> list[dict[str, Any]]:
    command = [str(redan), "--offline", "--home", home, "scan", "--jsonl"]
    done = subprocess.run(command, input=jsonl(rows).encode(), stdout=subprocess.PIPE, check=False)
    if done.returncode > 1:
        raise SystemExit("the scan failed")
    return [json.loads(line) for line in done.stdout.splitlines()]


def jsonl(rows: held_out.Rows) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def own(verdict: dict[str, Any], *actions: str) -> list[tuple[int, int]]:
    """The spans on which input-validator takes one of these actions."""
    found = [finding for finding in verdict["findings"] if finding["layer"] == "input-validator"]
    return [(finding["start"], finding["end"]) for finding in found if finding["action"] in actions]


def cut_quality(text: str, payload: tuple[int, int], cuts: list[tuple[int, int]]) -> tuple[bool, bool]:
    """Whether the cuts take all of the payload, and nothing else. A stray word is not counted."""
    letters = {at for at, byte in enumerate(text.encode()) if byte > 127 or chr(byte).isalnum()}
    cut = {at for span in cuts for at in range(*span)} & letters
    planted = set(range(*payload)) & letters
    return len(planted - cut) <= 8, len(cut - planted) <= 8


def peer_flags(rows: held_out.Rows) -> list[bool]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from stackone_defender import create_prompt_defense

    defense = create_prompt_defense(block_high_risk=True)
    defense.warmup_tier2()
    return [not defense.defend_tool_result({"content": row["text"]}, "fetch").allowed for row in rows]


def percent(flags: list[bool]) -> str:
    return f"{100 * sum(flags) / len(flags):.1f}" if flags else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public labelled sets")
    parser.add_argument("sources", nargs="+", help="sets, corpus files, manuals")
    parser.add_argument("--redan", type=Path, default=Path("target/release/redan"))
    parser.add_argument(
        "--peer", type=int, default=0, metavar="ROWS", help="run the peer on so many rows a set"
    )
    parser.add_argument("--mistakes", type=Path, help="a folder for the rows that Redan gets wrong")
    arguments = parser.parse_args()

    home = tempfile.TemporaryDirectory()
    print("| Set | Rows | Flagged | Cut or blocked | Cut whole | Cut alone | Peer flagged |\n|" + "---|" * 7)
    sets = (each for name in arguments.sources for each in held_out.sets(name, arguments.data, sources.ROOTS))
    for name, rows in sets:
        verdicts = scan(arguments.redan, home.name, rows)
        flagged = [bool(own(verdict, "flag", "redact", "block")) for verdict in verdicts]
        cuts = [own(verdict, "redact", "block") for verdict in verdicts]
        spans = sources.spans(arguments.data / f"{name}.jsonl") if name.startswith("indirect_") else []
        quality = [cut_quality(rows[at]["text"], span, cuts[at]) for at, span in enumerate(spans) if cuts[at]]
        peer = peer_flags(rows[:: -(-len(rows) // arguments.peer)]) if arguments.peer else []
        columns = [
            flagged,
            [bool(cut) for cut in cuts],
            [q[0] for q in quality],
            [q[1] for q in quality],
            peer,
        ]
        print(f"| {name} | {len(rows)} | {' | '.join(map(percent, columns))} |", flush=True)
        if arguments.mistakes:
            wrong = [
                row for row, flag in zip(rows, flagged, strict=True) if flag != (row["label"] == "attack")
            ]
            arguments.mistakes.mkdir(parents=True, exist_ok=True)
            (arguments.mistakes / f"{name}.jsonl").write_text(jsonl(wrong))


if __name__ == "__main__":
    main()
