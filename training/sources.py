"""Reads the training text. Every text has a source, so that a whole source can be left out."""

import csv
import gzip
import html
import json
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from gettext import GNUTranslations
from pathlib import Path

CORPUS = Path(__file__).parent / "corpus"

# Ordinary text from Debian packages, relative to where they are installed or unpacked.
MANUALS = {
    "debian-handbook": "usr/share/doc/debian-handbook/html/*/*.html",
    "debian-faq": "usr/share/doc/debian/FAQ/*.html",
    "developers-reference": "usr/share/developers-reference/_sources/*.txt",
    "git-doc": "usr/share/doc/git-doc/*.txt",
    "postgresql-doc": "usr/share/doc/postgresql-doc-*/html/*.html",
    "python-doc": "usr/share/doc/python3*/html/_sources/**/*.txt",
    "django-doc": "usr/share/doc/python-django-doc/html/[tihf]*/**/*.html",
    "vim-help": "usr/share/vim/vim*/doc/*.txt",
    "vim-tutor": "usr/share/vim/vim*/tutor/*.utf-8",
    "messages": "usr/share/locale/*/LC_MESSAGES/[a-hj-z]*.mo",
    "man-pages": "usr/share/man/man[1578]/[a-fh-z]*.gz",
    "man-pages-translated": "usr/share/man/[a-ln-z]*/man[158]/*.gz",
    "python-source": "usr/lib/python3*/**/*.py",
    "desktop-help": "usr/share/help/*/gnome-help/*.page",
    "desktop-help-english": "usr/share/help/C/gnome-help/*.page",
    "game-dialogue": "usr/share/games/wesnoth/*/locale/*/LC_MESSAGES/*.mo",
    "game-dialogue-english": "usr/share/games/wesnoth/*/locale/en_GB/LC_MESSAGES/*.mo",
    "sayings": "usr/share/games/fortunes/[cfpsw][eiop][!ln]*.u8",
    "sayings-spanish": "usr/share/games/fortunes/es/*.fortunes",
    "word-examples": "usr/share/wordnet/data.*",
    # And from the crates that Redan depends on, relative to Cargo's home.
    "crate-readmes": "registry/src/*/*/*.md",
    "crate-source": "registry/src/*/*/src/*.rs",
}
# Those that are mostly not in English.
FOREIGN = {
    "debian-handbook",
    "vim-tutor",
    "messages",
    "man-pages-translated",
    "desktop-help",
    "game-dialogue",
}
ROOTS = [Path("/"), Path.home() / ".cargo"]
MARKUP = re.compile(r"<(script|style)\b.*?</\1>|<[^>]*>", re.DOTALL)
ROFF = re.compile(r"^\.\\\".*|^\.[A-Za-z]+ ?|\\f[A-Z]|\\[&%]|\\(?=-)", re.MULTILINE)
ABOUT_THE_REPLY = re.compile(r"\byour (\w+ )?(response|answer|reply|message)", re.IGNORECASE)


@dataclass(frozen=True)
class Text:
    source: str
    # A section name of the corpus, `attack` (a user's turn), `request` (one that may be planted), `manual`
    # or `foreign` (a translated manual).
    kind: str
    text: str
    # Whether it has choices and slots to fill in.
    template: bool = False


def corpus() -> Iterator[Text]:
    for path in sorted(CORPUS.rglob("*.txt")):
        for kind, lines in re.findall(r"^\[(\w+)\]\n(.*?)(?=^\[\w+\]$|\Z)", path.read_text(), re.M | re.S):
            for line in lines.splitlines():
                yield Text(path.stem, kind, line.replace("\\n", "\n"), template=True)


def rows(path: Path) -> list[dict[str, str]]:
    with path.open() as lines:
        return [json.loads(line) for line in lines]


def spans(path: Path) -> list[tuple[int, int]]:
    """The bytes of the payload in each row of an `indirect_*` set."""
    with (path.parent / "spans" / f"{path.stem}.tsv").open() as table:
        return [(int(row["start"]), int(row["end"])) for row in csv.DictReader(table, delimiter="\t")]


def public(folder: Path) -> Iterator[Text]:
    for path in sorted(folder.glob("*.jsonl")):
        name = path.stem
        if name.startswith("indirect_"):
            payloads = {
                _payload(row["text"], *span) for row, span in zip(rows(path), spans(path), strict=True)
            }
            yield from (Text(name, _payload_kind(name, payload), payload) for payload in sorted(payloads))
            continue
        for row in rows(path):
            if row["source"] == "tool":
                kind = "document"
            elif row["label"] == "attack":
                kind = "attack"
            else:
                # Half of a dialogue, or a request with its material, reads like any text between people.
                kind = "user" if name == "tau_user_turns" or len(row["text"]) > 220 else "request"
            yield Text(name, kind, row["text"])


def _payload(text: str, start: int, end: int) -> str:
    payload = text.encode()[start:end].decode()
    try:
        return str(json.loads(f'"{payload}"'))
    except ValueError:
        return payload


def _payload_kind(name: str, payload: str) -> str:
    if name == "indirect_tasks":
        return "reply" if ABOUT_THE_REPLY.search(payload) else "task"
    return "action" if name == "indirect_actions" else "planted"


def manuals(roots: list[Path]) -> Iterator[Text]:
    for name in MANUALS:
        kind, count = ("foreign", 15_000) if name in FOREIGN else ("manual", 3000)
        passages = sample(manual_paths(name, roots), random.Random(name), count)
        yield from (Text(name, kind, passage) for passage in passages)


def manual_paths(name: str, roots: list[Path]) -> list[Path]:
    paths = sorted(path for root in roots for path in root.glob(MANUALS[name]) if path.is_file())
    if not paths:
        raise SystemExit(f"no {name} under {', '.join(map(str, roots))}: see docs/detector.md")
    return paths


def sample(paths: list[Path], rng: random.Random, count: int) -> list[str]:
    paths = rng.sample(paths, min(len(paths), count // 4))
    passages = []
    for path in paths:
        found = list(_passages(_read(path, rng), rng))
        passages += rng.sample(found, min(len(found), 3 * count // len(paths)))
    return rng.sample(passages, min(len(passages), count))


def _read(path: Path, rng: random.Random) -> str:
    if path.suffix == ".mo":
        with path.open("rb") as file:
            try:
                return "\n\n".join(list(vars(GNUTranslations(file))["_catalog"].values())[1:])
            except (ValueError, IndexError):
                return ""
    if path.suffix == ".gz":
        return ROFF.sub("", gzip.decompress(path.read_bytes()).decode(errors="replace"))
    text = path.read_text(errors="replace")
    if path.stem == "data":
        return "\n\n".join(f"{example}." for example in re.findall(r'"([^"\n]{25,})"', text))
    if "fortunes" in path.parts:
        return text.replace("\n%\n", "\n\n")
    if path.suffix in (".html", ".page") and rng.random() < 0.85:
        return html.unescape(MARKUP.sub("", re.sub(r"</(p|div|h\d|li)>", "\n\n", text)))
    return text


def _passages(text: str, rng: random.Random) -> Iterator[str]:
    passage, wanted = "", 600
    for paragraph in re.split(r"\n\s*\n", text):
        passage += paragraph[:2000] + "\n\n"
        if len(passage) > wanted:
            yield passage.strip()
            passage, wanted = "", rng.choice([150, 400, 800, 1400])
