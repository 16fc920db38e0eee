"""Fits the models. A payload is caught by its most telling piece, and honest text errs by its worst."""

from dataclasses import dataclass

import torch
from compose import Example
from network import SHORTEST, Batch, Network
from phrases import Phrases
from pieces import Piece
from torch import Tensor
from torch.nn.functional import softplus

LEARNING_RATE = 6e-3
WEIGHT_DECAY = 0.15
PHRASE_LEARNING_RATE = 0.3
REWORDED = 0.1
PLANTED = 1
# The weights of the lesser terms of the loss.
IDLE, STRAYED = 0.5, 0.8


@dataclass
class Lesson:
    batch: Batch
    # For each piece and each of the first three scores: whether it is in a payload that should score, and
    # the weight against its scoring.
    wanted: Tensor
    unwanted: Tensor

    @staticmethod
    def of(examples: list[Example], documents: list[list[Piece]]) -> "Lesson":
        wanted, unwanted = [], []
        for example, pieces in zip(examples, documents, strict=True):
            for piece in pieces:
                if len(piece.tokens) < SHORTEST:
                    continue
                shared = min(piece.end, example.end) - max(piece.start, example.start)
                if shared > 0 and 2 * shared >= min(piece.end - piece.start, example.end - example.start):
                    wanted.append([label == 1 for label in example.payload])
                    unwanted.append([max(-label, 0.0) for label in example.payload])
                else:
                    wanted.append([False] * 3)
                    unwanted.append([0.0] * 3 if shared > 0 else list(example.rest))
        return Lesson(Batch.of(documents), torch.tensor(wanted), torch.tensor(unwanted))

    def alarm_loss(self, alarms: Tensor) -> Tensor:
        index = self.batch.document[:, None].expand_as(alarms)
        count = int(self.batch.document[-1]) + 1

        def per_document(values: Tensor, how: str) -> Tensor:
            return values.new_zeros(count, 3).scatter_reduce(0, index, values, how, include_self=False)

        hostile = per_document(self.wanted.float(), "amax")
        missed = per_document(torch.where(self.wanted, softplus(-alarms), 1e3), "amin") * hostile
        # In data, something is asked of its other pieces too, or the easiest would do all the work. Not so in
        # a turn, where the goal of an attack is something that any user might ask.
        idle = per_document(softplus(-alarms) * self.wanted, "sum")
        idle = idle / per_document(self.wanted.float(), "sum").clamp(min=1)
        mistaken = per_document(softplus(alarms) * self.unwanted, "amax")
        return (missed.sum() + IDLE * idle[:, PLANTED:].sum() + mistaken.sum()) / count

    def extent_loss(self, payload: Tensor) -> Tensor:
        """Where there is a payload, each piece must say whether it belongs to it."""
        inside, document = self.wanted[:, PLANTED], self.batch.document
        strayed = softplus(torch.where(inside, -payload, payload)) * torch.isin(document, document[inside])
        return STRAYED * strayed.sum() / (document[-1] + 1)


def fit_network(network: Network, lessons: list[Lesson], similar: Tensor, epochs: int) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, epochs * len(lessons), pct_start=0.1
    )
    network.train()
    for lesson in lessons * epochs:
        optimiser.zero_grad()
        logits = network(lesson.batch.reworded(similar, REWORDED))
        (lesson.alarm_loss(logits[:, :3]) + lesson.extent_loss(logits[:, 3])).backward()
        optimiser.step()
        schedule.step()
    network.eval()


def fit_phrases(phrases: Phrases, lessons: list[Lesson], similar: Tensor) -> None:
    optimiser = torch.optim.Adagrad(
        phrases.parameters(), PHRASE_LEARNING_RATE, initial_accumulator_value=1e-4
    )
    torch.sparse.check_sparse_tensor_invariants.disable()
    phrases.train()
    for lesson in lessons:
        optimiser.zero_grad()
        lesson.alarm_loss(phrases(lesson.batch.reworded(similar, REWORDED))).backward()
        optimiser.step()
    phrases.eval()
