"""A linear model of words and word pairs. It errs where the network does not, so the two are averaged.

text/src/phrases.rs computes the same, from the bytes that `export` returns.
"""

import torch
from network import EDGE, Batch
from torch import Tensor, nn
from torch.nn import functional

BITS = 18
# What the hash multiplies a word by, the one before it and the one before that.
WORD, LAST, BEFORE_LAST = 0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D
# Counted as part of every piece, so that one word of a short piece is weak evidence.
PADDING = 6
DROPOUT = 0.2


class Phrases(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(1 << BITS, 3))
        self.bias = nn.Parameter(torch.full((3,), -2.0))

    def forward(self, batch: Batch) -> Tensor:
        """For each piece, the logits of its direct, planted and hijack scores."""
        tokens = batch.tokens.long()
        words = (tokens != EDGE).nonzero()[:, 0]
        word, last = tokens[words] * WORD, tokens[words - 1]
        before_last = tokens[words - 2].where(last != EDGE, EDGE)
        hashes = torch.stack([word, word + (last + 1) * LAST, word + (before_last + 1) * BEFORE_LAST], 1)
        weights = functional.embedding((hashes & 0xFFFFFFFF) >> (32 - BITS), self.weights, sparse=True)
        weights = functional.dropout1d(weights, DROPOUT, self.training).sum(1)
        sums = functional.embedding_bag(torch.arange(len(words)), weights, batch.starts, mode="sum")
        lengths = batch.starts.diff(append=torch.tensor([len(words)]))
        return sums / (lengths[:, None] + PADDING).sqrt() + self.bias

    def export(self) -> bytes:
        step = self.weights.abs().max() / 127
        floats = torch.cat([step[None], self.bias]).detach().numpy().astype("<f4")
        return b"".join([floats.tobytes(), (self.weights / step).round().char().numpy().tobytes()])
