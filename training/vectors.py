"""The vocabulary, and a frozen vector for each entry from two multilingual sentence encoders."""

import json
import re
import string
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from pieces import normalise
from torch import Tensor
from torch.nn.functional import normalize

SUBWORD_SOURCE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# How many dimensions are kept of each encoder.
ENCODERS = {"sentence-transformers/LaBSE": 320, SUBWORD_SOURCE: 160}
SUBWORDS = 30_000
# How many of each language's commonest words are entries.
WORDS = {
    "en": 18_000,
    "de es fr pt it ru zh ja": 4_500,
    "nl pl tr ar hi ko vi id uk": 2_200,
    "bg bn cs da el fa fi fil he hu nb ro sv ta ur": 600,
}
# text/src/tokens.rs gives the first six their meaning; the values are what the encoder is shown.
SPECIAL = {
    "<edge>": "",
    "<unknown>": "§",
    "<number>": "42",
    "<code>": "X7K2",
    "<link>": "https://example.com",
    "<address>": "name@mail.com",
}
FIRST_WORD = len(SPECIAL) + len(string.punctuation)
LONGEST_ENTRY = 30
UNSPACED = re.compile("[\u0e00-\u9fff]")
WORD = re.compile(r"[^\s\d!-@\[-`{-¿،]+")


def vocabulary(corpus: Iterable[str]) -> dict[str, str]:
    """Maps each entry, commonest first, to its usual spelling."""
    import wordfreq
    from huggingface_hub import hf_hub_download

    ranked = [(-1.0, "", mark) for mark in string.punctuation]
    for languages, count in WORDS.items():
        for language in languages.split():
            words = wordfreq.top_n_list(language, count)
            ranked += [(rank / count, "", word) for rank, word in enumerate(words) if WORD.fullmatch(word)]
    model = json.loads(Path(hf_hub_download(SUBWORD_SOURCE, "tokenizer.json")).read_text())["model"]
    subwords = [token for token, _ in sorted(model["vocab"][4:], key=lambda entry: -entry[1])]
    for rank, token in enumerate(subwords[: 4 * SUBWORDS]):
        word = token.removeprefix("▁")
        if WORD.fullmatch(word) and (rank < SUBWORDS or len(word) == 1):
            inside = word == token and not UNSPACED.match(word)
            ranked.append((1 + rank / SUBWORDS, "##" if inside else "", word))
    counts = Counter(word for text in corpus for word in WORD.findall(text.lower()))
    ranked += [(9.0, "", word) for word, count in counts.items() if count > 1 and not UNSPACED.search(word)]

    ranked.sort()
    entries = dict(SPECIAL)
    for (_, prefix, word), entry in zip(ranked, normalise([word for *_, word in ranked]), strict=True):
        if 0 < len(entry.encode()) <= LONGEST_ENTRY and " " not in entry:
            entries.setdefault(prefix + entry, word)
    return entries


def meanings(words: list[str], cache: Path) -> Tensor:
    """The principal components of each encoder's vectors, side by side."""
    parts = []
    for encoder, kept in ENCODERS.items():
        rows = normalize(
            torch.from_numpy(encode(words, encoder, cache / f"{Path(encoder).name}.npz")).float()
        )
        rows -= rows.mean(0)
        rows = rows @ torch.linalg.eigh(rows.T @ rows).eigenvectors.flip(1)[:, :kept]
        rows /= rows.std(0) ** 0.25
        parts.append(rows / rows.std())
    return torch.cat(parts, 1)


def topics(rows: Tensor, counts: Tensor, width: int) -> Tensor:
    """Vectors whose sum over a sentence says what it is about: the commoner the word, the shorter."""
    # The first two components tell scripts and word lengths apart.
    rows = rows[:, 2 : 2 + width] / rows[:, 2 : 2 + width].std(0)
    weights = 3e-4 / (3e-4 + counts / counts.sum())
    centre = (counts * weights) @ rows / (counts * weights).sum()
    return torch.mul(rows - centre, weights[:, None])


def similar(rows: Tensor, counts: Tensor) -> Tensor:
    """For each common word, the entries nearest in meaning; for any other entry, itself."""
    nearest = torch.arange(len(rows), dtype=torch.int32)[:, None].repeat(1, 24)
    common = counts[FIRST_WORD:].topk(8000).indices + FIRST_WORD
    rows = normalize(rows).bfloat16()
    for some in common.split(1000):
        nearest[some] = (rows[some] @ rows[FIRST_WORD:].T).float().topk(25).indices[:, 1:].int() + FIRST_WORD
    return nearest


def encode(words: list[str], encoder: str, cache: Path) -> NDArray[np.float16]:
    """Encodes each word alone. That takes minutes, so the vectors are kept in `cache`."""
    from transformers import AutoModel, AutoTokenizer

    known: dict[str, NDArray[np.float16]] = {}
    if cache.exists():
        with np.load(cache) as kept:
            known = dict(zip(kept["words"].tolist(), kept["vectors"], strict=True))
    if missing := sorted(set(words) - known.keys()):
        tokenizer = AutoTokenizer.from_pretrained(encoder)
        model = AutoModel.from_pretrained(encoder, dtype=torch.bfloat16)
        by_length: dict[int, list[tuple[str, list[int]]]] = {}
        for word, ids in zip(missing, tokenizer(missing)["input_ids"], strict=True):
            by_length.setdefault(len(ids), []).append((word, ids))
        for group in by_length.values():
            for start in range(0, len(group), 256):
                batch = dict(group[start : start + 256])
                with torch.inference_mode():
                    states = model(torch.tensor(list(batch.values()))).last_hidden_state
                known.update(zip(batch, states.float().mean(1).half().numpy(), strict=True))
        np.savez(cache, words=list(known), vectors=np.stack(list(known.values())))
    return np.stack([known[word] for word in words])
