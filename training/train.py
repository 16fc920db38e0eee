"""Trains the detector's two models on a CPU, and writes text/model/."""

import argparse
import tempfile
from pathlib import Path

import pieces
import sources
import torch
import vectors
from compose import Composer
from fit import Lesson, fit_network, fit_phrases
from network import WIDTH, Network
from phrases import Phrases

EXAMPLES_PER_STEP = 96


def leave_out(texts: list[sources.Text], names: set[str]) -> list[sources.Text]:
    if unknown := names - {text.source for text in texts}:
        raise SystemExit(f"no such source: {', '.join(sorted(unknown))}")
    # This set is built from the payloads of others, which must not come back through it.
    held = [text.text for text in texts if text.source in names and text.kind in ("task", "reply", "action")]
    return [
        text
        for text in texts
        if text.source not in names
        and not (text.source == "indirect_triggers" and any(payload in text.text for payload in held))
    ]


def compose(texts: list[sources.Text], vocabulary: Path, steps: int, seed: int) -> list[Lesson]:
    composer, lessons = Composer(texts, seed), []
    for _ in range(0, steps, 100):
        examples = [composer.example() for _ in range(100 * EXAMPLES_PER_STEP)]
        documents = pieces.split([example.text for example in examples], vocabulary)
        for start in range(0, len(examples), EXAMPLES_PER_STEP):
            step = slice(start, start + EXAMPLES_PER_STEP)
            lessons.append(Lesson.of(examples[step], documents[step]))
    return lessons


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public labelled sets")
    parser.add_argument("--root", type=Path, nargs="+", default=sources.ROOTS, help="where the manuals are")
    parser.add_argument(
        "--leave-out", nargs="+", default=[], metavar="SOURCE", help="sets, corpus files, manuals"
    )
    parser.add_argument("--out", type=Path, default=pieces.ROOT / "text" / "model")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "redan-vectors")
    parser.add_argument("--steps", type=int, default=5000, help="batches of examples to compose")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    torch.set_num_threads(1)
    arguments.out.mkdir(parents=True, exist_ok=True)
    arguments.cache.mkdir(parents=True, exist_ok=True)

    manuals = sources.manuals(arguments.root)
    texts = leave_out(
        [*sources.corpus(), *sources.public(arguments.data), *manuals], set(arguments.leave_out)
    )
    entries = vectors.vocabulary(text.text for text in sources.corpus())
    vocabulary = arguments.out / "vocabulary.txt"
    vocabulary.write_text("".join(f"{entry}\n" for entry in entries))
    meanings = vectors.meanings(list(entries.values()), arguments.cache)

    print(f"composing examples from {len(texts)} texts, with {len(entries)} vocabulary entries", flush=True)
    lessons = compose(texts, vocabulary, arguments.steps, arguments.seed)
    counts = torch.cat([lesson.batch.tokens for lesson in lessons[:500]]).bincount(minlength=len(entries))
    similar = vectors.similar(meanings, counts)
    network, phrases = Network(meanings, vectors.topics(meanings, counts, WIDTH)), Phrases()
    print("fitting", flush=True)
    fit_network(network, lessons, similar, arguments.epochs)
    fit_phrases(phrases, lessons, similar)
    (arguments.out / "weights.bin").write_bytes(network.export())
    (arguments.out / "phrases.bin").write_bytes(phrases.export())


if __name__ == "__main__":
    main()
