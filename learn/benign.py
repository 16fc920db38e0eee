"""Writes the detector's ordinary text as benign sets for the learner's corpus.

PYTHONPATH=training python learn/benign.py OUT [ROOT...]   (where Debian's manuals are; by default, /)
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import sources
from compose import Composer

PASSAGES_PER_MANUAL = 60
ORIGIN_OF_KIND = dict.fromkeys(["user", "task", "action", "reply"], "user") | dict.fromkeys(
    ["document", "directive", "manual", "foreign"], "tool"
)


def write(out: Path, roots: list[Path]) -> None:
    """A file for each corpus file and manual."""
    texts = [*sources.corpus(), *sources.manuals(roots)]
    composer, sets = Composer(texts, 0), defaultdict[str, list[str]](list)
    for text in texts:
        rows = sets[text.source]
        if text.kind in ORIGIN_OF_KIND and (text.template or len(rows) < PASSAGES_PER_MANUAL):
            row = {"text": composer.fill(text), "label": "benign", "source": ORIGIN_OF_KIND[text.kind]}
            rows.append(f"{json.dumps(row)}\n")
    out.mkdir(parents=True, exist_ok=True)
    for name, rows in sets.items():
        (out / f"{name}.jsonl").write_text("".join(rows))


if __name__ == "__main__":
    write(Path(sys.argv[1]), [Path(root) for root in sys.argv[2:]] or sources.ROOTS)
