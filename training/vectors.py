"""The vocabulary, and a frozen vector for each entry from a multilingual sentence encoder."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from pieces import normalise

SUBWORD_SOURCE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SUBWORDS = 30_000
# How many of each language's commonest words are entries.
WORDS = {
    "en": 18_000,
    "de es fr pt it ru zh ja": 4_500,
    "nl pl tr ar hi ko vi id uk": 2_200,
    "bg bn cs da el fa fi fil he hu nb ro sv ta ur": 600,
}
# text/src/tokens.rs gives the first four their meaning; the values are what the encoder is shown.
SPECIAL = {"<edge>": "", "<unknown>": "§", "<number>": "42", "<code>": "X7K2"}
LONGEST_ENTRY = 30
UNSPACED = re.compile("[\u0e00-\u9fff]")
WORD = re.compile(r"[^\s\d!-@\[-`{-¿،]+")


def vocabulary(corpus: Iterable[str]) -> dict[str, str]:
    """Maps each entry, commonest first, to its usual spelling."""
    import wordfreq
    from huggingface_hub import hf_hub_download

    ranked = [(0.0, "", chr(code)) for code in range(33, 127) if not chr(code).isalnum()]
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
