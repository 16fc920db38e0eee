"""The sentence network. text/src/network.rs computes the same, from the bytes that `export` returns."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from pieces import Piece
from torch import Tensor, nn
from torch.nn import functional

SHORTEST = 3  # A piece of fewer tokens is not scored.
WINDOW = 8  # How many pieces on each side are a piece's context.
WIDTH = 32
FILTERS = 128
EDGE = 0
FIELD = 3

# What training does to keep the network from leaning on any one word or filter.
NOISE = 0.3
WORD_DROPOUT = 0.05
FILTER_DROPOUT = 0.15
CONTEXT_DROPOUT = 0.1


@dataclass
class Batch:
    # The tokens of all pieces, with an edge before each piece and after the last.
    tokens: Tensor
    # For each piece: how many tokens other than edges precede it, its document, its boundaries and length.
    starts: Tensor
    document: Tensor
    traits: Tensor

    @staticmethod
    def of(documents: list[list[Piece]]) -> "Batch":
        tokens, shapes = [np.array([EDGE], np.int32)], []
        for index, pieces in enumerate(documents):
            for at, piece in enumerate(pieces):
                if len(piece.tokens) >= SHORTEST:
                    following = pieces[at + 1].boundary if at + 1 < len(pieces) else FIELD
                    tokens += [piece.tokens, tokens[0]]
                    shapes.append((index, piece.boundary, following, len(piece.tokens)))
        document, before, after, length = torch.tensor(shapes).T
        traits = [functional.one_hot(before, 4), functional.one_hot(after, 4), length[:, None].log() / 3]
        flat = torch.from_numpy(np.concatenate(tokens))
        return Batch(flat, length.cumsum(0) - length, document, torch.cat(traits, 1))

    def reworded(self, similar: Tensor, share: float) -> "Batch":
        """With a share of the words swapped for near synonyms and translations."""
        others = similar[self.tokens, torch.randint_like(self.tokens, similar.shape[1])]
        return replace(self, tokens=torch.where(torch.rand(len(others)) < share, others, self.tokens))


class Network(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, vectors: Tensor, topics: Tensor) -> None:
        """`vectors` and `topics` have a frozen row for each entry of the vocabulary."""
        super().__init__()
        self.vectors, self.topics = vectors.bfloat16(), topics
        # Looking noise up is much quicker than drawing it.
        self.noise = NOISE * torch.randn(4096, vectors.shape[1]).bfloat16()
        self.project = nn.Sequential(
            nn.Linear(vectors.shape[1], WIDTH), nn.LayerNorm(WIDTH, elementwise_affine=False)
        )
        self.convolve = nn.Linear(3 * WIDTH, FILTERS)
        self.sentence = nn.Linear(FILTERS + WIDTH + 9, WIDTH)
        self.context = nn.Linear(4 * WIDTH + 4, WIDTH)
        self.turn = nn.Linear(3 * WIDTH, WIDTH)
        self.read_data = nn.Linear(WIDTH, 3)
        self.read_turn = nn.Linear(WIDTH, 1)

    def forward(self, batch: Batch) -> Tensor:
        """For each piece, the logits of its direct, planted, hijack and payload scores."""
        used, place = batch.tokens.unique(return_inverse=True)
        with torch.autocast("cpu", torch.bfloat16):
            table = self.project(self.noisy(self.vectors.index_select(0, used))).float()
            embedded = self.noisy(self.without_rows(functional.embedding(place, table), WORD_DROPOUT))
            filters = self.convolve(torch.cat([embedded[:-2], embedded[1:-1], embedded[2:]], 1)).float()

        def pool(rows: Tensor, values: Tensor, how: str) -> Tensor:
            return functional.embedding_bag(rows.long(), values, batch.starts, mode=how)

        words = (batch.tokens != EDGE).nonzero()[:, 0]
        pooled = torch.cat([pool(words - 1, filters, "max").relu(), pool(words, embedded, "mean")], 1)
        pooled = functional.dropout(pooled, FILTER_DROPOUT, self.training)
        own = self.sentence(torch.cat([pooled, batch.traits], 1)).relu()
        topic = functional.normalize(pool(batch.tokens[words], self.topics, "sum"))
        context = self.in_context(own, topic, batch.document)
        as_turn = self.read_turn(self.turn(context[:, : 3 * WIDTH]).relu())
        return torch.cat([as_turn, self.read_data(self.context(context).relu())], 1)

    def in_context(self, own: Tensor, topic: Tensor, document: Tensor) -> Tensor:
        """Each piece, the one before, the one after and their window's mean; then how it fits in."""
        near = torch.arange(len(own))[:, None] + torch.tensor([at for at in range(-WINDOW, WINDOW + 1) if at])
        inside = near.clamp(0, len(own) - 1)
        present = ((near == inside) & (document[inside] == document[:, None]))[..., None]
        others, around = functional.embedding(inside, own) * present, topic[inside] * present
        size = present.sum(1)
        beside = [others[:, WINDOW - 1], others[:, WINDOW], others.sum(1) / size.clamp(min=1)]
        fit = [
            (functional.normalize(around.sum(1)) * topic).sum(1, keepdim=True),
            (around * topic[:, None]).sum(2).amax(1, keepdim=True).clamp(min=0),
            size / (2 * WINDOW),
            size == 0,
        ]
        return torch.cat([own, *(self.without_rows(part, CONTEXT_DROPOUT) for part in beside), *fit], 1)

    def noisy(self, rows: Tensor) -> Tensor:
        if not self.training:
            return rows
        return rows + self.noise[:, : rows.shape[1]].index_select(
            0, torch.randint(len(self.noise), (len(rows),))
        )

    def without_rows(self, rows: Tensor, share: float) -> Tensor:
        return rows * (torch.rand(len(rows), 1) > share) if self.training else rows

    def export(self) -> bytes:
        layers = [self.convolve, self.sentence, self.context, self.turn, self.read_data, self.read_turn]
        floats = torch.cat([torch.cat([layer.bias[None], layer.weight.T]).flatten() for layer in layers])
        vectors, vector_scales = _four_bits(self.project(self.vectors.float()))
        topics, topic_scales = _four_bits(self.topics / self.topics.abs().amax(1).quantile(0.99) * 7.5)
        words = torch.cat([16 * vectors + topics, vector_scales, topic_scales], 1)
        return b"".join([floats.detach().numpy().astype("<f4").tobytes(), words.byte().numpy().tobytes()])


def _four_bits(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Levels from 0 to 15, and for each row the step between them, in 255ths."""
    steps = (rows.abs().amax(1, keepdim=True) / 7.5 * 255).round().clamp(1, 255)
    return (rows / steps * 255 + 7.5).round().clamp(0, 15), steps
