"""Writes the detector's ordinary text as benign sets for the learner's corpus.

PYTHONPATH=training python learn/benign.py OUT ROOT...   (the roots are those of docs/detector.md)
"""

import json
import random
import sys
from collections import defaultdict
from pathlib import Path

import sources
from compose import Composer

DRAWS = 1000
MOST_ROWS = 600
SOURCE_OF_KIND = {"document": "tool", "directive": "tool", "user": "user"}
# Manuals of one kind make one set, so that they do not outweigh the rest of the corpus.
MANUAL_SETS = {
    "manuals": {"debian-handbook", "debian-faq", "git-doc", "python-doc", "django-doc", "man-pages"},
    "readmes": {"crate-readmes", "vim-tutor", "messages"},
    "source_code": {"python-source", "crate-source"},
}


def main(out: Path, roots: list[Path]) -> None:
    sets: dict[tuple[str, str], set[str]] = defaultdict(set)
    composer = Composer(list(sources.corpus()), 0)
    for kind, source in SOURCE_OF_KIND.items():
        sets[f"written_{kind}", source].update(composer.draw(kind) for _ in range(DRAWS))
    for text in sources.manuals(roots):
        for name, members in MANUAL_SETS.items():
            if text.source in members:
                sets[name, "tool"].add(text.text)
    out.mkdir(parents=True, exist_ok=True)
    for (name, source), texts in sets.items():
        sample = random.Random(0).sample(sorted(texts), min(len(texts), MOST_ROWS))
        rows = (json.dumps({"text": text, "label": "benign", "source": source}) for text in sample)
        (out / f"{name}.jsonl").write_text("".join(f"{row}\n" for row in rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(root) for root in sys.argv[2:]])
