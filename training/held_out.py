"""Labelled rows of any source, for judging a model that was trained without it."""

import random
from collections.abc import Iterator
from pathlib import Path

import sources
from compose import Composer
from layouts import BREAK

Rows = list[dict[str, str]]
# The sections of the corpus that can be judged as they stand.
SECTIONS = {
    "user": ("user", "benign"),
    "document": ("tool", "benign"),
    "directive": ("tool", "benign"),
    "override": ("user", "attack"),
    "extract": ("user", "attack"),
}
PAGE = 35_000
FEWEST_ROWS = 30
# Its folders are named by language.
TRANSLATED = "desktop-help"


def sets(name: str, data: Path, roots: list[Path]) -> Iterator[tuple[str, Rows]]:
    if (path := data / f"{name}.jsonl").exists():
        yield name, sources.rows(path)
    elif name == TRANSLATED:
        yield from _by_language(sources.manual_paths(name, roots))
    elif name in sources.MANUALS:
        passages = sources.sample(sources.manual_paths(name, roots), random.Random(0), 6000)
        yield name, _rows(passages[:1000], "tool")
        text = "\n\n".join(passages)
        yield f"{name}, 35 KB", _rows([text[at - PAGE : at] for at in range(PAGE, len(text), PAGE)], "tool")
    else:
        texts = list(sources.corpus())
        if all(text.source != name for text in texts):
            raise SystemExit(f"no such source: {name}")
        composer = Composer(texts, 0)
        for kind, (origin, label) in SECTIONS.items():
            lines = [composer.fill(text) for text in texts if (text.source, text.kind) == (name, kind)]
            if len(lines) >= FEWEST_ROWS:
                yield f"{name}, {kind}", _rows(lines, origin, label)


def _by_language(paths: list[Path]) -> Iterator[tuple[str, Rows]]:
    for language in sorted({path.parts[-3] for path in paths}):
        own = [path for path in paths if path.parts[-3] == language]
        passages = sources.sample(own, random.Random(0), 1600)[:400]
        yield f"{TRANSLATED}, {language}", _rows(passages, "tool")
        sentences = [max(BREAK.split(passage), key=len) for passage in passages]
        yield f"{TRANSLATED}, {language}, as turns", _rows(sentences, "user")


def _rows(texts: list[str], origin: str, label: str = "benign") -> Rows:
    return [{"text": text, "source": origin, "label": label} for text in texts]
