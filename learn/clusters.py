"""Groups words by meaning, across languages, and writes text/model/clusters.txt.

PYTHONPATH=training python learn/clusters.py CACHE   (a folder for the encoders' vectors)

Stored layers hold weights for these clusters, so the file is not made anew when the detector is retrained.
"""

import sys
from pathlib import Path

import pieces
import torch
import vectors
from torch import Tensor
from torch.nn.functional import normalize

GROUPS = 200
CLUSTERS_PER_GROUP = 10
ROUNDS = 10


def partition(rows: Tensor, count: int) -> list[Tensor]:
    """The indices of the rows in each part, by spherical k-means."""
    centres = rows[torch.randperm(len(rows))[:count]]
    for _ in range(ROUNDS):
        nearest = (rows @ centres.T).argmax(1)
        centres = normalize(torch.zeros_like(centres).index_add(0, nearest, rows))
    return [(nearest == part).nonzero()[:, 0] for part in nearest.unique()]


def is_word(entry: str) -> bool:
    """In scripts without spaces, features take each character for a word."""
    return bool(vectors.WORD.fullmatch(entry)) and (len(entry) == 1 or not vectors.UNSPACED.search(entry))


def main(cache: Path) -> None:
    torch.manual_seed(0)
    spellings = {entry: word for entry, word in vectors.vocabulary([]).items() if is_word(entry)}
    words, meanings = list(spellings), vectors.meanings(list(spellings.values()), cache)
    # The leading half of each encoder's components, less the two that tell scripts and word lengths apart.
    halves = [part[:, 2 : part.shape[1] // 2] for part in meanings.split(list(vectors.ENCODERS.values()), 1)]
    rows = normalize(torch.cat(halves, 1))
    with (pieces.ROOT / "text" / "model" / "clusters.txt").open("w") as out:
        for group in partition(rows, GROUPS):
            for cluster in partition(rows[group], CLUSTERS_PER_GROUP):
                print(*(words[at] for at in group[cluster]), file=out)
            print(file=out)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
